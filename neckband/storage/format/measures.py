"""A segment's measures: a table of rows that each describe a short span. docs/store-format.md gives the layout.

Rows have one size and need no header, so the pieces of a journal join by concatenation, and a week of them is read
with no parsing.
"""

from collections.abc import Collection
from enum import IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neckband.storage.format.record import MEASURED_TRACKS
from neckband.storage.format.record import MEASURES_STREAM as MEASURES_STREAM

PITCH_STEP_HZ = 0.1
WHOLE_SHARE = 255
LAST_SAMPLE = 2**32 - 1

ROW = np.dtype(
    [
        ("start", "<u4"),  # samples from the start of the segment
        ("stop", "<u4"),
        ("power", "<f4"),  # mean square, with full scale 1; NaN where it is not known
        ("pitch", "<u2"),  # the median, in PITCH_STEP_HZ; 0 where there is none
        ("kind", "u1"),
        ("share", "u1"),  # of the span, in parts of WHOLE_SHARE
    ]
)
Rows = NDArray[np.void]


class Kind(IntEnum):
    """What a row describes. The first four tile the recorded time, and say whose speech could be told in it."""

    NEITHER_KNOWN = 0  # in these four, `share` is the time in which the band is known to be worn
    WEARER_KNOWN = 1
    OTHERS_KNOWN = 2  # in this and the next, `power` is that of the ambient track, A-weighted
    BOTH_KNOWN = WEARER_KNOWN | OTHERS_KNOWN
    WEARER = 4  # a piece of a turn: `power` is that of the self track, and `share` is the voiced time
    OTHERS = 5  # a piece of other people's speech


def rows_of(data: bytes) -> Rows:
    return np.frombuffer(data, ROW)


def without(data: bytes, start: int, stop: int, tracks: Collection[str] = ()) -> bytes:
    """The measures without anything that came from these samples of these tracks. No tracks means every track."""
    if tracks and set(tracks).isdisjoint(MEASURED_TRACKS):
        return data
    rows, stop = rows_of(data), min(stop, LAST_SAMPLE)
    inside = _within(rows, start, stop if tracks else start)
    if "self" in tracks:
        inside = inside[inside["kind"] != Kind.WEARER]
        inside["kind"][inside["kind"] <= Kind.BOTH_KNOWN] &= Kind.OTHERS_KNOWN.value
        inside["share"] = 0
    if "ambient" in tracks:
        inside = inside[inside["kind"] != Kind.OTHERS]
        tiles = inside["kind"] <= Kind.BOTH_KNOWN
        inside["kind"][tiles] &= Kind.WEARER_KNOWN.value
        inside["power"][tiles] = np.nan
    return b"".join(part.tobytes() for part in (_within(rows, 0, start), inside, _within(rows, stop, LAST_SAMPLE)))


def spans(rows: Rows, kind: Kind) -> list[tuple[int, int]]:
    """Where rows of this kind lie, with those that touch made one."""
    chosen = rows[rows["kind"] == kind]
    starts, stops = chosen["start"], chosen["stop"]
    first, last = runs(starts, stops)
    return list(zip(starts[first].tolist(), stops[last].tolist(), strict=True))


def runs(starts: NDArray[Any], stops: NDArray[Any], pause: float = 0) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The first and the last index of each run of ordered spans that lie at most `pause` apart."""
    if not len(starts):
        return np.zeros(0, np.intp), np.zeros(0, np.intp)
    breaks = np.flatnonzero(starts[1:] > stops[:-1] + pause)
    return np.concatenate(([0], breaks + 1)), np.concatenate((breaks, [len(starts) - 1]))


def _within(rows: Rows, start: int, stop: int) -> Rows:
    starts, stops = np.maximum(rows["start"], start), np.minimum(rows["stop"], stop)
    inside = starts < stops
    kept: Rows = rows[inside]
    starts, stops = starts[inside], stops[inside]
    clipped = (kept["start"] != starts) | (kept["stop"] != stops)
    kept["start"], kept["stop"] = starts, stops
    # The averages of a clipped row still describe what was cut away.
    kept["power"][clipped], kept["pitch"][clipped] = np.nan, 0
    kept["share"][clipped & (kept["kind"] == Kind.WEARER)] = 0
    return kept
