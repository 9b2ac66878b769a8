"""What happened, in order: stretches of stored audio, and every gap with its cause."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from neckband.storage.format.record import Record, Span, inside, iso, span_of
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.removals import why_absent
from neckband.storage.read.segment import Segment

LAST_ENDINGS = ("stopped", "error", "damaged", "deleted")  # a run that ends in any other way was cut off


class Audio(NamedTuple):
    """Stored samples of one segment. A segment that holds only notes has them too, with no tracks."""

    segment: Segment
    start: int
    stop: int


class Gap(NamedTuple):
    """Time of which nothing is stored, whether a record lists it or it lies between two records."""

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


def timeline(catalog: Catalog, segments: Iterable[Segment], wanted: Range) -> Iterator[Audio | Gap]:
    """The audio and the gaps of these segments, in order. Neighbouring gaps of one cause are joined."""
    held: Gap | None = None
    for item in _items(catalog, segments, wanted):
        goes_on = held and isinstance(item, Gap) and item.cause == held.cause and not item.clock_step
        if goes_on and held and held.seconds and isinstance(item, Gap) and item.seconds:
            seconds = held.seconds + item.seconds
            held = held._replace(seconds=seconds, first=held.first or item.first, last=item.last or held.last)
            continue
        if held:
            yield held
        held = item if isinstance(item, Gap) else None
        if not held:
            yield item
    if held:
        yield held


def _items(catalog: Catalog, segments: Iterable[Segment], wanted: Range) -> Iterator[Audio | Gap]:
    previous: Record | None = None
    previous_stop = 0
    for segment in segments:
        record = segment.record
        start, stop = wanted.cut(record)
        if previous:
            skipped = record.sequence > previous.sequence + 1
            if start or previous_stop < previous.samples or (skipped and catalog.holds(previous.sequence + 1)):
                # What was recorded in between bears times outside the range.
                yield Gap(previous.time_at(previous_stop), previous.clock_sure, None, record.rate, "clock-step")
            elif gap := _between(catalog, previous, record):
                yield gap
        if record.gaps:
            yield from _parts(segment, start, stop)
        elif record.has_content:
            yield Audio(segment, start, stop)
        previous, previous_stop = record, stop
    if previous and previous.ended == "damaged":
        yield Gap(previous.utc, previous.clock_sure, None, previous.rate, "damaged", *[previous.sequence] * 2)


def _parts(segment: Segment, start: int, stop: int) -> Iterator[Audio | Gap]:
    record = segment.record
    parts: list[tuple[Span, str]] = [(span, "") for span in inside(record.kept(), start, stop)]
    for gap in record.gaps:
        parts += [(span, gap["cause"]) for span in inside([span_of(gap)], start, stop)]
    for (begin, end), cause in sorted(parts):
        if cause:
            extent = record.time_at(begin), record.clock_sure, (end - begin) / record.rate, record.rate
            yield Gap(*extent, cause, record.sequence, record.sequence, record.clock_step * (not begin))
        else:
            yield Audio(segment, begin, end)


def seconds_between(before: Record, after: Record) -> float | None:
    """The time between two records: by samples within a run, by the boot clock within a boot, else by sure clocks."""
    if before.run == after.run and before.boot_id == after.boot_id:
        return (after.first_sample - before.first_sample - before.samples) / after.rate
    if before.boot_id == after.boot_id:
        return after.boot_seconds - before.boot_seconds - before.seconds
    if before.clock_sure and after.clock_sure and after.utc >= before.end_utc:
        return after.utc - before.end_utc
    return None


def _between(catalog: Catalog, before: Record, after: Record) -> Gap | None:
    skipped, seconds = after.sequence > before.sequence + 1, seconds_between(before, after)
    if (before.run, before.boot_id) == (after.run, after.boot_id) and (seconds or 0) <= 0 and not skipped:
        return None
    if skipped:
        cause = why_absent(catalog.path, before.sequence + 1, after.sequence - 1)
    else:
        cause = before.ended if before.run == after.run or before.ended in LAST_ENDINGS else "crash"
    return Gap(before.end_utc, before.clock_sure, seconds and max(seconds, 0.0), after.rate, cause)
