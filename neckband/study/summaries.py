"""From stretches of measures to days, hours, conversations and turns."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date, datetime, timedelta
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from neckband.storage.format.layout import DAY_SECONDS
from neckband.storage.format.measures import PITCH_STEP_HZ
from neckband.study.spans import Spans, weighted_medians
from neckband.study.stretch import SUMS, Pitches, Stretch, Sums, Totals, added_up, zone
from neckband.study.types import Conversation, LevelUnit, Measures, Period, Speech, Turn

PERIOD_SECONDS = {"day": DAY_SECONDS, "hour": 3600}
QUIETEST_POWER = 1e-12  # digital silence has no level in decibels
MARGIN_SECONDS = 1  # around a conversation, so that exporting or deleting it takes its first and last sounds too
LEAST_SECONDS = 1e-6  # less is the rounding of a sum
NO_CELLS = np.zeros(0, SUMS)
Row = TypeVar("Row", bound=Measures)


class Charted(NamedTuple, Generic[Row]):
    """A row of a report, with the sums of equal parts of its time, from which a timeline is drawn."""

    row: Row
    cells: Sums


def rows_by(by: str, stretches: Iterable[Stretch], cells: int = 1) -> Iterator[Charted[Any]]:
    if by == "turn":
        return (Charted(turn, NO_CELLS) for stretch in stretches for turn in turns(stretch))
    return conversations(stretches, cells) if by == "conversation" else periods(stretches, by, cells)


def periods(stretches: Iterable[Stretch], by: str, cells: int = 1) -> Iterator[Charted[Period]]:
    adder = Periods(PERIOD_SECONDS[by], cells)
    for stretch in stretches:
        yield from adder.add(stretch)
    yield from adder.finish()


def conversations(stretches: Iterable[Stretch], cells: int = 1) -> Iterator[Charted[Conversation]]:
    numberer = Conversations(cells)
    for stretch in stretches:
        yield from numberer.add(stretch)


def turns(stretch: Stretch) -> Iterator[Turn]:
    """Those in the range, cut where it cuts them."""
    spans = _wanted_parts(stretch, stretch.turns)
    described = zip(_describe(stretch, spans), stretch.places(spans), strict=True)
    return (Turn(**fields, place=place) for fields, place in described)


def others(stretch: Stretch) -> Iterator[Speech]:
    spans = _wanted_parts(stretch, stretch.others)
    return map(Speech, stretch.moments(spans.starts), stretch.moments(spans.stops, is_stop=True))


class Conversations:
    """Numbers the conversations of consecutive stretches, which must be read from the start of a day."""

    def __init__(self, cells: int = 1) -> None:
        self._cells = cells
        self._counts: Counter[date] = Counter()
        self._first_day: date | None = None

    def add(self, stretch: Stretch) -> Iterator[Charted[Conversation]]:
        """Those that the range touches, each whole. One that began on a day before the range belongs to that day."""
        if self._first_day is None and len(starts := stretch.wanted.starts[stretch.wanted.lengths > 0]):
            self._first_day = stretch.moments(starts[:1])[0].date()
        spans, exchanges = stretch.conversations
        wanted = stretch.wanted.chosen(stretch.wanted.lengths > 0)
        touched = wanted.starts.searchsorted(spans.stops) > wanted.stops.searchsorted(spans.starts, "right")
        edges = np.linspace(spans.starts, spans.stops, self._cells + 1, axis=1)
        cells = stretch.sums(Spans(edges[:, :-1].ravel(), edges[:, 1:].ravel())).reshape(-1, self._cells)
        places = stretch.places(spans, MARGIN_SECONDS)
        for index, (fields, place) in enumerate(zip(_describe(stretch, spans), places, strict=True)):
            self._counts[day := fields["start"].date()] += 1
            if touched[index] and (spans.starts[index] >= wanted.starts[0] or day == self._first_day):
                row = Conversation(**fields, number=self._counts[day], exchanges=int(exchanges[index]), place=place)
                yield Charted(row, cells[index])


@dataclass
class _OpenPeriod:
    start: datetime
    cells: np.ndarray  # (cell, figure of SUMS)
    clock_sure: bool = True
    pitches: list[Pitches] = field(default_factory=list)


class Periods:
    """Adds stretches up by the band's local day or hour. A period with no recording has no row."""

    def __init__(self, seconds: int, cells: int = 1) -> None:
        self._seconds, self._cells = seconds, cells
        self._open: dict[tuple[int, LevelUnit], _OpenPeriod] = {}  # levels in two units cannot share a row

    def add(self, stretch: Stretch) -> Iterator[Charted[Period]]:
        """Gives the periods that are far enough behind to be complete, even if the clock is set back."""
        windows, segments, cells = _cell_windows(stretch, self._seconds / self._cells)
        if not len(cells):
            return
        sums = stretch.sums(windows).view(np.float64).reshape(len(cells), -1)
        numbers, offsets = cells // self._cells, stretch.utc_offsets[segments]
        changes = np.flatnonzero((np.diff(numbers) != 0) | (np.diff(offsets) != 0)) + 1
        for low, high in zip((0, *changes), (*changes, len(cells)), strict=True):
            local, offset = int(numbers[low]) * self._seconds, int(offsets[low])
            # When summer time ends, the hour that comes twice has two rows, but the day has one.
            key = local if self._seconds == DAY_SECONDS else local - offset, stretch.level_unit
            if key not in self._open:
                start = datetime.fromtimestamp(local - offset, zone(offset))
                self._open[key] = _OpenPeriod(start, np.zeros((self._cells, len(Totals._fields))))
            period = self._open[key]
            np.add.at(period.cells, cells[low:high] % self._cells, sums[low:high])
            period.clock_sure &= bool(stretch.clock_sure[segments[low:high]].all())
            part = slice(*stretch.pitches.middles.searchsorted((windows.starts[low], windows.stops[high - 1])))
            period.pitches.append(Pitches(*(values[part] for values in stretch.pitches)))  # type: ignore[arg-type]
        yield from self._close(other for other in self._open if abs(other[0] - key[0]) > 1.5 * DAY_SECONDS)

    def finish(self) -> Iterator[Charted[Period]]:
        return self._close(self._open)

    def _close(self, keys: Iterable[tuple[int, LevelUnit]]) -> Iterator[Charted[Period]]:
        for key in sorted(keys):
            period = self._open.pop(key)
            _, steps, seconds = map(np.concatenate, zip(*period.pitches, strict=True))
            (pitch,) = weighted_medians(np.zeros(len(steps), np.intp), steps, seconds, 1).tolist()
            cells = period.cells.view(SUMS)[:, 0]
            totals = Totals._make(added_up(cells)[0].tolist())
            if totals.recorded > LEAST_SECONDS:
                stop = period.start + timedelta(seconds=self._seconds)
                fields = _fields(period.start, stop, period.clock_sure, float(self._seconds), totals, pitch, key[1])
                knows_both = min(totals.wearer_known, totals.others_known) > LEAST_SECONDS
                yield Charted(
                    Period(**fields, conversations=round(totals.conversations) if knows_both else None), cells
                )


def _cell_windows(stretch: Stretch, cell_seconds: float) -> tuple[Spans, np.ndarray, np.ndarray]:
    """The wanted part of each segment, cut at the edges of cells of local time. With each, its segment and its cell."""
    segments = np.flatnonzero(stretch.wanted.lengths > 0)
    wanted = stretch.wanted.chosen(segments)
    local = stretch.utc(wanted.starts, segments) + stretch.utc_offsets[segments]
    first = (local // cell_seconds).astype(np.int64)
    counts = np.maximum(np.ceil((local + wanted.lengths) / cell_seconds).astype(np.int64) - first, 1)
    owner = np.repeat(np.arange(len(segments)), counts)
    cells = first[owner] + np.arange(len(owner)) - np.repeat(np.cumsum(counts) - counts, counts)
    starts, stops = (
        np.clip(wanted.starts[owner] + (edges * cell_seconds - local[owner]), wanted.starts[owner], wanted.stops[owner])
        for edges in (cells, cells + 1)
    )
    stops[np.cumsum(counts) - 1] = wanted.stops
    return Spans(starts, stops), segments[owner], cells


def _wanted_parts(stretch: Stretch, spans: Spans) -> Spans:
    wanted = stretch.wanted.chosen(stretch.wanted.lengths > 0).joined()
    return spans.less(Spans(np.append(-np.inf, wanted.stops), np.append(wanted.starts, np.inf)))


def _describe(stretch: Stretch, spans: Spans) -> Iterator[dict[str, Any]]:
    """The fields of `Measures` for each span."""
    middles, steps, seconds = stretch.pitches
    inside = spans.holds(middles)
    owners = spans.stops.searchsorted(middles[inside], "right")
    columns: Iterable[tuple[datetime, datetime, bool, float, Totals, float]] = zip(
        stretch.moments(spans.starts),
        stretch.moments(spans.stops, is_stop=True),
        stretch.clock_sure[stretch.segment_of(spans.starts)].astype(bool).tolist(),
        spans.lengths.tolist(),
        map(Totals._make, stretch.sums(spans).tolist()),
        weighted_medians(owners, steps[inside], seconds[inside], len(spans.starts)).tolist(),
        strict=True,
    )
    return (_fields(*column, stretch.level_unit) for column in columns)


def _fields(
    start: datetime, stop: datetime, sure: bool, seconds: float, totals: Totals, pitch_steps: float, unit: LevelUnit
) -> dict[str, Any]:
    knows_wearer = totals.wearer_known > LEAST_SECONDS
    return {
        "start": start,
        "stop": stop,
        "clock_sure": sure,
        "length_s": seconds,
        "recorded_s": totals.recorded,
        "known_s": totals.wearer_known,
        "worn_s": totals.worn,
        "wearer_s": totals.wearer if knows_wearer else None,
        "others_s": totals.others if totals.others_known > LEAST_SECONDS else None,
        "voiced_s": totals.voiced if knows_wearer else None,
        "turns": round(totals.turns) if knows_wearer else None,
        "f0_hz": None if math.isnan(pitch_steps) else round(pitch_steps * PITCH_STEP_HZ, 1),
        "voice_db": decibels(totals.voice_energy, totals.voice_time),
        "ambient_db": decibels(totals.ambient_energy, totals.ambient_time),
        "level_unit": unit,
    }


def decibels(energy: float, seconds: float) -> float | None:
    return 10 * math.log10(max(energy / seconds, QUIETEST_POWER)) if seconds > LEAST_SECONDS else None
