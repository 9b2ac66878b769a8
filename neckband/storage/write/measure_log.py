"""Condenses the measuring code's frames into the rows that a segment keeps."""

import statistics
from bisect import bisect_left, bisect_right
from itertools import groupby, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from neckband.arrays import Flags
from neckband.storage.format.measures import MEASURES_STREAM, PITCH_STEP_HZ, ROW, WHOLE_SHARE, Kind
from neckband.turns import Turns

if TYPE_CHECKING:
    from neckband.dsp.measures import Frames

AMBIENT_ROW_SECONDS = 1.5
VOICE_ROW_SECONDS = 0.25
QUIET_POWER_RATIO = 10 ** (-25 / 10)  # to the loudest frame of a row
LEAST_QUIET_FRAMES = 3
MOST_ROWS_A_SECOND = 150  # turns and others' speech change at most once in 8 and 16 ms
Row = tuple[int, int, float, int, int, int]


class MeasuredBlock(NamedTuple):
    """What was measured of one block of audio."""

    frames: "Frames"  # those that cover the block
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
        table, start = _FrameTable(pieces), pieces[0].at
        tiles = _divided([(start, int(table.edges[-1]))], AMBIENT_ROW_SECONDS * self._rate)
        if not known:
            return [(*tile, np.nan, 0, Kind.NEITHER_KNOWN, 0) for tile in tiles]
        ambient, worn = table.means(table.frames.ambient_power, tiles), table.means(table.frames.worn > 0, tiles)
        rows: list[Row] = [
            (*tile, power, 0, Kind.BOTH_KNOWN, round(share * WHOLE_SHARE))
            for tile, power, share in zip(tiles, ambient, worn, strict=True)
        ]
        turns = _spans(np.concatenate([piece.block.speaking[piece.part] for piece in pieces]), start)
        rows += _voice_rows(table, _divided(turns, VOICE_ROW_SECONDS * self._rate))
        for first, last in _spans(table.frames.others, 0):
            rows.append((table.edges[first], table.edges[last], np.nan, 0, Kind.OTHERS, 0))
        return rows


class _FrameTable:
    """The frames of consecutive pieces, with the sample at which each begins."""

    def __init__(self, pieces: list[_Piece]) -> None:
        edges: list[int] = []
        parts = []
        for (frames, hop, first, *_), part, at in pieces:
            low, high = (part.start - first) // hop, -((first - part.stop) // hop)
            origin = first + at - part.start
            edges += [at, *range(origin + (low + 1) * hop, origin + high * hop, hop)]
            parts.append([values[low:high] for values in frames])
        self.edges = np.array([*edges, at + part.stop - part.start])
        self.frames = type(frames)(*map(np.concatenate, zip(*parts, strict=True)))
        self._lengths = self.edges[1:] - self.edges[:-1]

    def means(self, values: np.ndarray, spans: list[tuple[int, int]]) -> list[float]:
        totals = np.zeros(len(self.edges))
        np.cumsum(values * self._lengths, out=totals[1:])
        ends = np.interp(spans, self.edges, totals).tolist()
        return [max(high - low, 0) / (stop - start) for (low, high), (start, stop) in zip(ends, spans, strict=True)]


def _voice_rows(table: _FrameTable, spans: list[tuple[int, int]]) -> list[Row]:
    if not spans:
        return []
    edges, powers, pitches = table.edges.tolist(), table.frames.voice_power.tolist(), table.frames.pitch_hz.tolist()
    rows: list[Row] = []
    for start, stop in spans:
        low, high = bisect_right(edges, start) - 1, bisect_left(edges, stop)
        for first, last in pairwise(_quiet_ends_apart(powers, low, high)):
            begin, end = max(edges[first], start), min(edges[last], stop)
            voiced = [pitch for pitch in pitches[first:last] if pitch > 0]
            pitch = round(statistics.median(voiced) / PITCH_STEP_HZ) if voiced else 0
            power, share = sum(powers[first:last]) / (last - first), len(voiced) / (last - first)
            rows.append((begin, end, power, pitch, Kind.WEARER, round(share * WHOLE_SHARE)))
    return rows


def _quiet_ends_apart(powers: list[float], low: int, high: int) -> list[int]:
    """The cuts that give a quiet start or end its own row, so that a reader can tell a turn's margins from its talk."""
    floor = max(powers[low:high]) * QUIET_POWER_RATIO
    loud = [index for index in range(low, high) if powers[index] >= floor]
    before, after = loud[0] - low >= LEAST_QUIET_FRAMES, high - loud[-1] - 1 >= LEAST_QUIET_FRAMES
    return [low, *([loud[0]] if before else []), *([loud[-1] + 1] if after else []), high]


def _spans(flags: Flags, start: int) -> list[tuple[int, int]]:
    if not flags.any():
        return []
    finder = Turns(start)
    return finder.add(flags) + finder.finish()


def _divided(spans: list[tuple[int, int]], longest: float) -> list[tuple[int, int]]:
    step = round(longest)
    return [(at, min(at + step, stop)) for start, stop in spans for at in range(start, stop, step)]
