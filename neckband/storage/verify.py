"""Checks segments against their records. It needs no key: the checksums are of the files as they are stored."""

from collections.abc import Iterator
from typing import NamedTuple

from neckband.storage.format.identity import TwoStores, read_identity
from neckband.storage.format.layout import ADDED_PREFIX, CLOCK_FILE, OPEN_FOLDER, REMOVED_FOLDER
from neckband.storage.format.pulled import read_pulled
from neckband.storage.format.record import RECORD_FILE, Damaged, Record, read_checked_json
from neckband.storage.read.catalog import EVERYTHING, Catalog, Day, Range
from neckband.storage.read.removals import removal_files, why_absent
from neckband.storage.read.segment import Segment


class Problem(NamedTuple):
    """Something that is not as it was written. The segment is 0 where it concerns the store as a whole."""

    segment: int
    path: str
    problem: str


def verify(catalog: Catalog, wanted: Range) -> Iterator[tuple[Segment, list[Problem]]]:
    previous: Segment | None = None
    for segment in catalog.segments(wanted):
        number = segment.record.sequence
        if any(faults(segment)):  # unless it was being removed, cut or closed at that moment
            if not (again := catalog.segment(number)):
                continue
            segment = again
            problems = [Problem(number, segment.location, text) for text in faults(segment)]
        else:
            problems = []
        if previous and _are_of_two_stores(previous.record, segment.record):
            raise TwoStores(catalog.path)
        if previous and (previous.is_open or previous.path.exists()):
            problems[:0] = _missing(catalog, previous.record.sequence + 1, number - 1)
        if not previous or previous.path.parent != segment.path.parent:
            clock = segment.path.with_name(CLOCK_FILE)
            if clock.exists() and not Day(clock.parent).correction:
                problems.append(Problem(number, str(clock), f"{CLOCK_FILE} does not match its checksum"))
        yield segment, problems
        previous = segment


def store_problems(catalog: Catalog, wanted: Range) -> Iterator[Problem]:
    """Those that show in no one segment: a beginning or an end that is missing, and the store's own files."""
    oldest, newest = catalog.extent() or (1, 0)
    last_expected = read_pulled(catalog.path).through
    if wanted.start == EVERYTHING.start and not _format_1_has_expired(catalog, oldest):
        yield from _missing(catalog, max(wanted.first, 1), int(min(oldest - 1, wanted.last)))
    if wanted.stop == EVERYTHING.stop:
        yield from _missing(catalog, max(wanted.first, newest + 1), int(min(last_expected, wanted.last)))
    identity = read_identity(catalog.path)
    for path in [catalog.path / identity.file_name] if identity else []:
        if identity and not identity.name:
            yield Problem(0, str(path), f"{path.name} does not match its checksum")
    for path in removal_files(catalog.path / REMOVED_FOLDER):
        try:
            read_checked_json(path.read_bytes())
        except Damaged as damage:
            yield Problem(0, str(path), f"{path.name} {damage}")
    for path in removal_files(catalog.path / OPEN_FOLDER):
        yield Problem(0, str(path), "a removal has not finished: repeat it, with --identity if the store is encrypted")


def faults(segment: Segment, with_leftovers: bool = True) -> Iterator[str]:
    if segment.damage:
        yield segment.damage
    elif not segment.is_open:
        for name in segment.record.files:
            try:
                segment.file(name)
            except Damaged as damage:
                yield str(damage)
        for name in leftovers(segment) if with_leftovers else []:
            yield f"{name} was removed from the store, but is still in this copy"


def leftovers(segment: Segment) -> list[str]:
    """Files that a removal took from the segment, as rsync without --delete leaves them."""
    record = segment.record
    if record.files and not (record.gaps or record.erased):
        return []
    names = (file.name for file in segment.path.glob("[!.]*") if file.name not in (RECORD_FILE, *record.files))
    return sorted(name for name in names if not (record.has_content and name.startswith(ADDED_PREFIX)))


def _missing(catalog: Catalog, first: int, last: int) -> list[Problem]:
    if first > last or catalog.holds(first) or why_absent(catalog.path, first, last) != "missing":
        return []
    if (
        (extent := catalog.extent())
        and last + 1 < extent[0]
        and why_absent(catalog.path, 1, extent[0] - 1) != "missing"
    ):
        return []  # expiry has gone past them
    text = "is missing" if first == last else f"is missing, as are all up to {last}"
    return [Problem(first, str(catalog.path), text)]


def _format_1_has_expired(catalog: Catalog, oldest: int) -> bool:
    """Format 1 has no exact mark. Its records say only that their own run has removed something."""
    if oldest == 1 or read_identity(catalog.path):
        return False
    return any(segment.record.version == 1 and segment.record.removed_through for segment in catalog.segments())


def _are_of_two_stores(before: Record, after: Record) -> bool:
    """Records of format 1 have no id. But a run has one boot, and begins after all earlier segments."""
    if not (before.samples and after.samples):
        return False
    if before.run != after.run:
        return after.run <= before.sequence
    is_next = after.sequence == before.sequence + 1 and before.ended != "crash"
    return before.boot_id != after.boot_id or (is_next and before.ended in ("stopped", "error"))
