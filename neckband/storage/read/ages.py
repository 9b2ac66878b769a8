"""Counts back along the recording. The boot clock measures it, and the wall clock only the time between boots."""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, Self

from neckband.storage.format import clock
from neckband.storage.format.record import Record
from neckband.storage.read.catalog import Catalog

# Takes a jump that only the wall clock shows, and how long ago it was, in seconds. Says whether to count it.
Belief = Callable[[float, float], bool]


class Now(NamedTuple):
    """The present, by both clocks."""

    boot_id: str
    boot_seconds: float
    utc: float
    clock_sure: bool

    @classmethod
    def by(cls, reading: clock.Clock) -> Self:
        seconds = clock.boot_seconds()
        return cls(clock.boot_id(), seconds, reading.boot_utc + seconds, reading.sure)


class Place(NamedTuple):
    """A moment in a store. The sample is negative if it came before that segment began."""

    sequence: int
    sample: float


class _Count(NamedTuple):
    """A point reached in counting back, with its age; and the last point passed whose clock was sure, with its age."""

    at: Record | Now
    age: float
    sure: Record | Now | None
    sure_age: float

    def back_to(self, record: Record, believes: Belief) -> "_Count":
        if record.boot_id == self.at.boot_id:
            age = self.age + max(self.at.boot_seconds - record.boot_seconds, record.seconds)
        else:  # of the time between two boots, only the later one's start-up is known
            age = self.age + record.seconds + (self.at.boot_seconds if isinstance(self.at, Record) else 0)
        if not record.clock_sure:
            return self._replace(at=record, age=age)
        if self.sure and self.sure.boot_id != record.boot_id:
            by_wall = self.sure_age + self.sure.utc - record.utc
            if by_wall >= self.age + record.seconds and believes(by_wall - age, self.sure_age):
                age = by_wall
        return _Count(record, age, record, age)


def place_ago(catalog: Catalog, seconds: float, now: Now, believes: Belief = lambda *_: True) -> Place:
    """Where the store was so long before now. Time that no clock spans counts as none."""
    count = _Count(now, 0.0, now if now.clock_sure else None, 0.0)
    for sequences, record_of in _stretches_backwards(catalog):
        newest = record_of(sequences[-1])
        if isinstance(count.at, Now) and newest.boot_id == now.boot_id:
            count = _ahead_of(count, newest)
        count = count.back_to(newest, believes)
        if count.age < seconds and len(sequences) > 1:
            count = _search(count, sequences[:-1], record_of, seconds, believes)
        if count.age >= seconds:
            break
    if isinstance(count.at, Now):
        return Place(0, -math.inf)
    return Place(count.at.sequence, round((count.age - seconds) * count.at.rate))


def _ahead_of(count: _Count, newest: Record) -> _Count:
    """The recording may have gone on since `now` was read, while `delete` waited for the recorder."""
    end = newest.boot_seconds + newest.seconds
    if end > clock.boot_seconds() + clock.STEP_SECONDS:  # a file, played faster than real time: count from its end
        return count
    return count._replace(age=min(count.at.boot_seconds - end, 0))


def _search(
    count: _Count, sequences: Sequence[int], record_of: Callable[[int], Record], seconds: float, believes: Belief
) -> _Count:
    """The newest of these segments that began at least so long ago, or else the oldest."""

    def is_younger(sequence: int) -> bool:
        return count.back_to(record_of(sequence), believes).age < seconds

    index = 0 if is_younger(sequences[0]) else bisect_left(sequences, True, key=is_younger) - 1
    return count.back_to(record_of(sequences[index]), believes)


def _stretches_backwards(catalog: Catalog) -> Iterator[tuple[Sequence[int], Callable[[int], Record]]]:
    """Segments whose times never go back, with a way to read their records."""
    still_open = {segment.record.sequence: segment.record for segment in catalog.open_segments()}
    days = catalog.days()
    for sequence in sorted(still_open, reverse=True):
        yield [sequence], still_open.__getitem__
    for day in reversed(days):
        if sequences := [each for each in day.sequences() if each < min(still_open, default=math.inf)]:
            yield sequences, lambda sequence, day=day: day.segment(sequence).record  # type: ignore[misc]
