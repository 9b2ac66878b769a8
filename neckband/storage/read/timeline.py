"""What happened, in order: stretches of stored audio, and every gap with its cause."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from neckband.storage.format.record import Record, iso
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.segment import Segment

LAST_ENDINGS = ("stopped", "error", "damaged", "deleted")  # a run that ends in any other way was cut off


class Audio(NamedTuple):
    segment: Segment
    start: int
    stop: int


class Hole(NamedTuple):
    """A gap, whether a record lists it or it lies between two records."""

    utc: float
    clock_sure: bool
    seconds: float | None  # None when no clock spans it
    rate: int
    cause: str
    first: int | None = None  # the segments that hold it
    last: int | None = None
    clock_step: float = 0.0  # just before it

    def as_json(self) -> dict[str, Any]:
        return {
            "utc": iso(self.utc),
            "clock_sure": self.clock_sure,
            "seconds": self.seconds and round(self.seconds, 6),
            "samples": self.seconds and round(self.seconds * self.rate),
            "cause": self.cause,
        }


def timeline(catalog: Catalog, segments: Iterable[Segment], wanted: Range) -> Iterator[Audio | Hole]:
    held: Hole | None = None
    for item in _items(catalog, segments, wanted):
        goes_on = held and isinstance(item, Hole) and item.cause == held.cause and not item.clock_step
        if goes_on and held and held.seconds and isinstance(item, Hole) and item.seconds:
            seconds = held.seconds + item.seconds
            held = held._replace(seconds=seconds, first=held.first or item.first, last=item.last or held.last)
            continue
        if held:
            yield held
        held = item if isinstance(item, Hole) else None
        if not held:
            yield item
    if held:
        yield held


def _items(catalog: Catalog, segments: Iterable[Segment], wanted: Range) -> Iterator[Audio | Hole]:
    previous: Record | None = None
    previous_stop = 0
    for segment in segments:
        record = segment.record
        start, stop = wanted.cut(record)
        if previous:
            skipped = record.sequence > previous.sequence + 1
            if start or previous_stop < previous.samples or (skipped and catalog.holds(previous.sequence + 1)):
                # What was recorded in between bears times outside the range.
                yield Hole(previous.time_at(previous_stop), previous.clock_sure, None, record.rate, "clock-step")
            elif hole := between(previous, record):
                yield hole
        if record.streams:
            yield Audio(segment, start, stop)
        for gap in record.gaps:
            begin, end = max(gap["at"], start), min(gap["at"] + gap["samples"], stop)
            if begin < end:
                place = record.time_at(begin), record.clock_sure
                hole = Hole(*place, (end - begin) / record.rate, record.rate, gap["cause"])
                yield hole._replace(
                    first=record.sequence, last=record.sequence, clock_step=record.clock_step * (not begin)
                )
        previous, previous_stop = record, stop
    if previous and previous.ended == "damaged":
        yield Hole(previous.utc, previous.clock_sure, None, previous.rate, "damaged", *[previous.sequence] * 2)


def between(before: Record, after: Record) -> Hole | None:
    """Samples measure it within a run, the time since boot within a boot, and otherwise only sure clocks."""
    missing = after.sequence > before.sequence + 1
    seconds: float | None = None
    if before.run == after.run and before.boot_id == after.boot_id:
        seconds = (after.first_sample - before.first_sample - before.samples) / after.rate
        if seconds <= 0 and not missing:
            return None
    elif before.boot_id == after.boot_id:
        seconds = after.boot_seconds - before.boot_seconds - before.samples / before.rate
    elif before.clock_sure and after.clock_sure and after.utc >= before.end_utc:
        seconds = after.utc - before.end_utc
    explained = before.run == after.run or before.ended in LAST_ENDINGS
    cause = "missing" if missing else before.ended if explained else "crash"
    return Hole(before.end_utc, before.clock_sure, seconds and max(seconds, 0.0), after.rate, cause)
