"""Reads a store's measures in stretches of a few hours, so that memory does not grow with the range."""

import math
import time
from collections.abc import Callable, Iterator
from typing import Any

from neckband.storage.format.layout import DAY_SECONDS
from neckband.storage.format.measures import Kind, rows_of
from neckband.storage.format.record import Damaged, Record
from neckband.storage.read.catalog import Catalog
from neckband.storage.read.ranges import EVERYTHING, Range
from neckband.storage.read.segment import Segment
from neckband.storage.read.timeline import seconds_between
from neckband.study.conversations import LULL_SECONDS, MONOLOGUE_SECONDS
from neckband.study.measuring import segment_measures
from neckband.study.stretch import Placed, Stretch

STRETCH_SECONDS = 3 * 3600  # after this, a stretch ends at the first lull
LONGEST_TALK_SECONDS = 12 * 3600  # after this it ends between two turns, and after twice this anywhere
LEAD_IN_SECONDS = 5 * MONOLOGUE_SECONDS  # enough to tell whether a conversation began before midnight


def utc_offset(record: Record) -> int:
    """The band's own. Format 1 does not record it, and gets this machine's."""
    return time.localtime(record.utc).tm_gmtoff if record.utc_offset is None else record.utc_offset


class StretchReader:
    """Iterates over the stretches of a range.

    With `whole_conversations`, it reads from the midnight before the range, which numbering needs, and on past its end
    to the next lull. `on_segment` is told of each segment before it is read.
    """

    def __init__(
        self,
        catalog: Catalog,
        wanted: Range,
        identities: list[Any],
        whole_conversations: bool = False,
        on_segment: Callable[[Segment], None] | None = None,
    ) -> None:
        self.damaged: list[int] = []  # segments that could not be read, and so count as not recorded
        self._catalog, self._wanted, self._identities, self._on_segment = catalog, wanted, identities, on_segment
        self._read = self._widened() if whole_conversations and wanted != EVERYTHING else wanted

    def __iter__(self) -> Iterator[Stretch]:
        takes_all, reached = self._wanted == EVERYTHING, False
        batch: _Batch | None = None
        for segment in self._catalog.segments(self._read):
            record = segment.record
            is_wanted = takes_all or self._wanted.touches(record)
            reached |= is_wanted
            is_beyond = reached and not is_wanted
            if batch and batch.ends_before(record, is_beyond):
                yield batch.stretch()
                batch = None
            if (batch or not is_beyond) and (measures := self._measures(segment, is_wanted)):
                batch = batch or _Batch(record)
                part = (0, record.samples) if takes_all else self._wanted.cut(record) if is_wanted else (0, 0)
                batch.add(record, measures, *part)
        if batch:
            yield batch.stretch()

    def _measures(self, segment: Segment, is_wanted: bool) -> bytes:
        if self._on_segment:
            self._on_segment(segment)
        try:
            if not segment.damage:
                return segment_measures(segment, self._identities)
        except Damaged:
            pass
        self.damaged += [segment.record.sequence] * is_wanted
        return b""

    def _widened(self) -> Range:
        wanted = self._wanted
        if not (first := next(self._catalog.segments(wanted), None)):
            return wanted
        start = first.record.time_at(wanted.cut(first.record)[0])
        midnight = start - (start + utc_offset(first.record)) % DAY_SECONDS
        stop = wanted.stop
        if wanted.last < math.inf and (last := self._catalog.segment(int(wanted.last))) and last.record.utc >= midnight:
            stop = min(stop, max(last.record.end_utc, start))
        return Range(midnight - LEAD_IN_SECONDS, stop + LONGEST_TALK_SECONDS)


class _Batch:
    """The segments of a stretch, as they are gathered."""

    def __init__(self, first: Record) -> None:
        self._placed: list[Placed] = []
        self._measures: list[bytes] = []
        self._last, self._rate = first, first.rate
        self._end = 0  # samples along the recording

    def add(self, record: Record, measures: bytes, start: int, stop: int) -> None:
        at = self._end + int(self._pause_before(record)) if self._placed else 0
        facts = at, at + start, at + stop, record.utc, utc_offset(record), record.clock_sure, record.sequence
        self._placed.append(Placed._make(facts))
        self._measures.append(measures)
        self._last, self._end = record, at + record.samples

    def ends_before(self, record: Record, is_beyond: bool) -> bool:
        if not record.has_content:
            return False
        if record.rate != self._rate or record.calibration_db != self._last.calibration_db:
            return True
        seconds, pause = self._end / self._rate, self._pause_before(record) / self._rate
        if pause > LULL_SECONDS or seconds > 2 * LONGEST_TALK_SECONDS:
            return True
        if seconds < STRETCH_SECONDS and not is_beyond:
            return False
        return self._quiet_seconds() + pause > (LULL_SECONDS if seconds < LONGEST_TALK_SECONDS else 0)

    def stretch(self) -> Stretch:
        return Stretch(self._placed, self._measures, self._rate, self._last.calibration_db)

    def _pause_before(self, record: Record) -> float:
        """In samples. Between two runs, the longer of what the clocks say; infinite where none spans it."""
        last = self._last
        if record.run == last.run and record.boot_id == last.boot_id:
            return max(record.first_sample - last.first_sample - last.samples, 0)
        seconds = seconds_between(last, record)
        if seconds is None or seconds < 0:
            return math.inf
        return max(round(max(seconds, record.utc - last.end_utc) * self._rate), 1)

    def _quiet_seconds(self) -> float:
        """Since anyone last spoke, counted only a little further than a lull."""
        for placed, measures in zip(reversed(self._placed), reversed(self._measures), strict=True):
            rows = rows_of(measures)
            last_speech = int(rows["stop"][rows["kind"] >= Kind.WEARER.value].max(initial=0))
            quiet = (self._end - placed.at - last_speech) / self._rate
            if last_speech or quiet > LULL_SECONDS:
                return quiet
        return math.inf
