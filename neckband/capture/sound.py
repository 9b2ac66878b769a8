"""What each reader of audio files gives."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from neckband.core.arrays import Floats


class Sound(NamedTuple):
    """An open audio file. Its `blocks` end with EOFError at a cut, and with any other error at damage."""

    rate: int
    channels: int
    fits_16_bits: bool
    length: int | None  # samples, if that is known before reading
    claimed: int | None  # samples, by the header
    blocks: Callable[[int], Iterator[Floats]]
    slack: int = 0  # samples by which an undamaged file may fall short of `claimed`
