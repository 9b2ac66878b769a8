"""Checks segments against their records. It needs no key: the checksums are of the files as they are stored."""

from collections.abc import Iterator
from typing import NamedTuple

from neckband.storage.format.record import RECORD_FILE, Damaged
from neckband.storage.read.catalog import CLOCK_FILE, Catalog, Day, Range
from neckband.storage.read.segment import Segment


class Problem(NamedTuple):
    segment: int
    path: str
    problem: str


def verify(catalog: Catalog, wanted: Range) -> Iterator[tuple[Segment, list[Problem]]]:
    previous: Segment | None = None
    for segment in catalog.segments(wanted):
        number = segment.record.sequence
        problems = [Problem(number, str(segment.path), text) for text in _faults(segment)]
        if problems and not segment.path.exists():  # the recorder has removed it meanwhile
            continue
        if previous and (first := previous.record.sequence + 1) < number and not catalog.holds(first):
            text = "is missing" if first == number - 1 else f"is missing, as are all up to {number - 1}"
            if previous.is_open or previous.path.exists():
                problems.insert(0, Problem(first, str(previous.path.parent), text))
        if not previous or previous.path.parent != segment.path.parent:
            clock = segment.path.with_name(CLOCK_FILE)
            if clock.exists() and not Day(clock.parent).correction():
                problems.append(Problem(number, str(clock), f"{CLOCK_FILE} does not match its checksum"))
        yield segment, problems
        previous = segment


def _faults(segment: Segment) -> Iterator[str]:
    if segment.damage:
        yield segment.damage
    elif not segment.is_open:
        for name in segment.record.files:
            try:
                segment.file(name)
            except Damaged as damage:
                yield str(damage)
        if not segment.record.files:
            for name in leftovers(segment):
                yield f"{name} was deleted from the store, but is still in this copy"


def leftovers(segment: Segment) -> list[str]:
    """Files in a segment that holds no audio, as rsync without --delete leaves them."""
    return sorted(file.name for file in segment.path.glob("[!.]*") if file.name != RECORD_FILE)
