"""What separation gives: two tracks, and how each stretch of them was made. Importing this does not load NumPy."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from neckband.core.methods import ABILITIES
from neckband.core.methods import Rung as Rung

if TYPE_CHECKING:
    from neckband.core.arrays import Flags, Floats

# The last five are of the body sensor alone, which then does not carry the wearer's voice.
Health = Literal["ok", "clipping", "dead", "stuck", "noise", "off-skin", "hum", "rumble", "hiss", "swapped"]
WORKING: tuple[Health, ...] = ("ok", "clipping")


class Status(NamedTuple):
    """How a stretch of the tracks was made."""

    rung: Rung
    reason: str  # why this is less than was asked for, or ""
    reference: int  # the input channel that the two tracks sum to
    health: dict[int, Health]  # by input channel
    with_body: bool = True  # false when there is no body sensor, or it has failed

    @property
    def knows_wearer(self) -> bool:
        """Whether each track can be trusted to hold only its own. The air alone is a good witness, not a sure one."""
        return ABILITIES[self.rung].knows_wearer and self.with_body


class Span(NamedTuple):
    """A stretch of the tracks with one status."""

    start: int  # samples since the stream began
    stop: int
    status: Status


def extend_spans(spans: list[Span], following: Iterable[Span]) -> None:
    """Neighbours of one status become one."""
    for span in following:
        if spans and spans[-1].status == span.status:
            spans[-1] = Span(spans[-1].start, span.stop, span.status)
        else:
            spans.append(span)


class Tracks(NamedTuple):
    """The wearer, the rest, whether each sample lies in a turn, and how they were made."""

    self: Floats
    ambient: Floats
    speaking: Flags
    spans: tuple[Span, ...]

    @staticmethod
    def join(parts: Iterable[Tracks]) -> Tracks:
        """One or more consecutive pieces as one."""
        import numpy as np

        own, ambient, speaking, pieces = zip(*parts, strict=True)
        spans: list[Span] = []
        for piece in pieces:
            extend_spans(spans, piece)
        return Tracks(np.concatenate(own), np.concatenate(ambient), np.concatenate(speaking), tuple(spans))
