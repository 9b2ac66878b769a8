"""Condenses the measuring code's frames into the rows that a segment keeps."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neckband.core.arrays import Flags
from neckband.storage.format.measures import MEASURES_STREAM, PITCH_STEP_HZ, ROW, WHOLE_SHARE, Kind
from neckband.turns import Turns

if TYPE_CHECKING:
    from neckband.dsp.measures import Frames

AMBIENT_ROW_SECONDS = 1.5
VOICE_ROW_SECONDS = 0.25
QUIET_POWER_RATIO = 10 ** (-25 / 10)  # a frame this far below the loudest of its row is quiet
LEAST_QUIET_FRAMES = 3
MOST_ROWS_A_SECOND = 150  # turns and others' speech change at most once in 8 and 16 ms
Row = tuple[int, int, float, int, int, int]
Frame = tuple[bool, float, float, float, int]  # the fields of Frames


def frame_list(frames: "Frames") -> list[Frame]:
    """A block has a dozen frames, for which lists cost far less than NumPy's calls."""
    return list(zip(*map(np.ndarray.tolist, frames), strict=True))


class MeasuredBlock(NamedTuple):
    """What was measured of one block of audio."""

    frames: list[Frame]  # those that cover the block
    hop: int
    first: int  # where the first frame begins, from the block's first sample: 0 or less
    speaking: Flags
    knows_wearer: bool

    def part(self, part: slice) -> "MeasuredBlock":
        return MeasuredBlock(self.frames, self.hop, self.first - part.start, self.speaking[part], self.knows_wearer)


class _Piece(NamedTuple):
    block: MeasuredBlock
    part: slice
    at: int  # samples from the start of the segment


class MeasureLog:
    """Gathers the measures of one segment. `add` only keeps references; the work is done in `take`."""

    name = MEASURES_STREAM

    def __init__(self, rate: int) -> None:
        self._rate, self._length = rate, 0
        self._pieces: list[_Piece] = []

    def add(self, facts: MeasuredBlock, part: slice) -> None:
        """This part of a block comes next in the segment."""
        self._pieces.append(_Piece(facts, part, self._length))
        self._length += part.stop - part.start

    def take(self, last: bool = True) -> bytes:
        """The rows of all that was added since the last call."""
        pieces, self._pieces = self._pieces, []
        alike = groupby(pieces, lambda piece: piece.block.knows_wearer)
        return np.array([row for known, run in alike for row in self._rows(list(run), known)], ROW).tobytes()

    def most_bytes(self, samples: int) -> int:
        """A size that the rows of so many samples stay under, whatever they hold."""
        return (samples * MOST_ROWS_A_SECOND // self._rate + 8) * ROW.itemsize

    def _rows(self, pieces: list[_Piece], known: bool) -> list[Row]:
        table = _table(pieces)
        edges = table.edges
        tiles = _divided([(edges[0], edges[-1])], AMBIENT_ROW_SECONDS * self._rate)
        if not known:
            return [(*tile, np.nan, 0, Kind.NEITHER_KNOWN, 0) for tile in tiles]
        rows: list[Row] = []
        for tile in tiles:
            low, high = table.frames_in(*tile)
            power, worn = table.mean(table.ambient_power, *tile), table.worn[low:high].count(1) * WHOLE_SHARE
            rows.append((*tile, power, 0, Kind.BOTH_KNOWN, worn // (high - low)))
        turns = _turns(np.concatenate([piece.block.speaking[piece.part] for piece in pieces]), edges[0])
        for span in _divided(turns, VOICE_ROW_SECONDS * self._rate):
            rows += _voice_rows(table, *span)
        low = 0
        for speaks, run in groupby(table.others):
            high = low + len(list(run))
            if speaks:
                rows.append((edges[low], edges[high], np.nan, 0, Kind.OTHERS, 0))
            low = high
        return rows


class _Table(NamedTuple):
    """The frames of consecutive pieces, by column."""

    hop: int
    edges: list[int]  # the sample at which each begins, and then the end
    others: tuple[bool, ...]
    pitch_hz: tuple[float, ...]
    voice_power: tuple[float, ...]
    ambient_power: tuple[float, ...]
    worn: tuple[int, ...]

    def frames_in(self, start: int, stop: int) -> tuple[int, int]:
        return bisect_right(self.edges, start) - 1, bisect_left(self.edges, stop)

    def mean(self, values: tuple[float, ...], start: int, stop: int) -> float:
        """The frames at the ends count only as far as they lie within the span."""
        low, high = self.frames_in(start, stop)
        if high == low + 1:
            return values[low]
        ends = values[low] * (self.edges[low + 1] - start) + values[high - 1] * (stop - self.edges[high - 1])
        return (ends + sum(values[low + 1 : high - 1]) * self.hop) / (stop - start)


def _table(pieces: list[_Piece]) -> _Table:
    edges: list[int] = []
    frames: list[Frame] = []
    for block, part, at in pieces:
        hop, origin = block.hop, block.first + at - part.start
        low, high = (part.start - block.first) // hop, -((block.first - part.stop) // hop)
        if frames and (part.start - block.first) % hop:  # this frame began in the piece before
            low += 1
        edges += range(origin + low * hop, origin + high * hop, hop)
        frames += block.frames[low:high]
    edges[0] = pieces[0].at
    return _Table(hop, [*edges, at + part.stop - part.start], *zip(*frames, strict=True))


def _voice_rows(table: _Table, start: int, stop: int) -> Iterator[Row]:
    for low, high in pairwise(_quiet_ends_apart(table.voice_power, *table.frames_in(start, stop))):
        voiced = sorted(filter(None, table.pitch_hz[low:high]))
        median = (voiced[len(voiced) // 2] + voiced[(len(voiced) - 1) // 2]) / 2 if voiced else 0
        span = max(table.edges[low], start), min(table.edges[high], stop)
        power, share = table.mean(table.voice_power, *span), len(voiced) / (high - low)
        yield *span, power, round(median / PITCH_STEP_HZ), Kind.WEARER, round(share * WHOLE_SHARE)


def _quiet_ends_apart(powers: tuple[float, ...], low: int, high: int) -> list[int]:
    """The cuts that give a quiet start or end its own row, so that a reader can tell a turn's margins from its talk."""
    floor = max(powers[low:high]) * QUIET_POWER_RATIO
    if min(powers[low], powers[high - 1]) >= floor:
        return [low, high]
    loud = [index for index in range(low, high) if powers[index] >= floor]
    before, after = loud[0] - low >= LEAST_QUIET_FRAMES, high - loud[-1] - 1 >= LEAST_QUIET_FRAMES
    return [low, *([loud[0]] if before else []), *([loud[-1] + 1] if after else []), high]


def _turns(flags: Flags, start: int) -> list[tuple[int, int]]:
    if not flags.any():
        return []
    finder = Turns(start)
    return finder.add(flags) + finder.finish()


def _divided(spans: list[tuple[int, int]], longest: float) -> list[tuple[int, int]]:
    step = round(longest)
    return [(at, min(at + step, stop)) for start, stop in spans for at in range(start, stop, step)]
