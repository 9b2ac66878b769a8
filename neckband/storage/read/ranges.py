"""A part of a store, by time or by place."""

import math
from dataclasses import replace
from typing import NamedTuple

from neckband.storage.format.record import Record, Span

STAND_IN_SECONDS = 60  # how long a segment whose record is damaged is taken to be


class Range(NamedTuple):
    """A part of a store: the samples that lie both between its times and between its segments and samples."""

    start: float = -math.inf  # UTC
    stop: float = math.inf
    first: int = 0  # segment numbers, both included
    last: float = math.inf
    start_sample: float = -math.inf  # within the first segment
    stop_sample: float = math.inf  # within the last

    def cut(self, record: Record) -> Span:
        """The samples of a segment that lie within the range. The start is not below the stop if there are none."""
        start, stop = self._bounds(record)
        return round(min(max(start, 0), record.samples)), round(min(max(stop, 0), record.samples))

    def touches(self, record: Record) -> bool:
        if not self.first <= record.sequence <= self.last:
            return False
        start, stop = self.cut(record if record.samples else _standing_in(record))
        return start < stop

    def _bounds(self, record: Record) -> tuple[float, float]:
        start, stop = (self.start - record.utc) * record.rate, (self.stop - record.utc) * record.rate
        if record.sequence == self.first:
            start = max(start, self.start_sample)
        if record.sequence == self.last:
            stop = min(stop, self.stop_sample)
        return start, stop


EVERYTHING = Range()


def _standing_in(record: Record) -> Record:
    return replace(record, samples=STAND_IN_SECONDS * record.rate)
