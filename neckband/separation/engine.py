"""What a method must offer in order to run live."""

from typing import NamedTuple, Protocol

from neckband.core.arrays import Flags, Floats
from neckband.core.tracks import Health


class Estimate(NamedTuple):
    """One block of an engine's output."""

    voice: Floats  # the wearer as the reference microphone hears them
    speaking: Flags  # for each sample, whether it lies in a turn
    body: Health | None = None  # the body sensor's health, from an engine that watches it


class Engine(Protocol):
    """Takes blocks of one fixed size, so how the caller cuts the input cannot change the output."""

    block: int  # samples in, and out, at each step
    lag: int  # samples by which the output trails the input

    def step(self, samples: Floats) -> Estimate:
        """`samples` is (channel, block): the reference, the other air microphones, then the body one if it is used.

        It is the caller's memory: copy what must be kept, and change nothing."""
        ...
