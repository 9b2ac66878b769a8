"""Files that join a closed segment or a day later, such as transcripts. They are as private as the audio."""

from pathlib import Path
from typing import Any

from neckband.core import disk
from neckband.storage.format.layout import ADDED_PREFIX, added_name
from neckband.storage.format.record import Damaged
from neckband.storage.read.catalog import Catalog
from neckband.storage.read.day import Day, read_record
from neckband.storage.read.removals import unfinished_removals
from neckband.storage.read.segment import Segment
from neckband.storage.write.lock import changing


def add_to_segment(catalog: Catalog, segment: Segment, name: str, data: bytes, identities: list[Any]) -> bool:
    """Replaces any file of this name. False if the segment is open, or has lost something since it was read."""
    if segment.is_open or not segment.record.has_content:
        return False
    recipients = recipients_of(segment, identities)
    with changing(catalog.path):
        try:
            stored = read_record(segment.location, segment.record.sequence)
        except Damaged:
            return False
        if (stored.files, stored.gaps, stored.erased) != (
            segment.record.files,
            segment.record.gaps,
            segment.record.erased,
        ):
            return False
        write_added(segment.path, name, data, recipients)
    return True


def add_to_day(
    catalog: Catalog, day: Day, name: str, data: bytes, identities: list[Any], stamp: frozenset[str]
) -> bool:
    """A cache of the whole day, which any removal in it drops. `stamp` is `removal_stamp` from before it was read.

    False if something has been removed since, or if no one key opens all of the day's segments.
    """
    seen: dict[object, set[str]] = {}
    for segment in day.segments():
        record = segment.record
        if record.has_content and record.encryption != "none" and (key := (record.run, *record.recipients)) not in seen:
            seen[key] = set(recipients_of(segment, identities))
    recipients = set.intersection(*seen.values()) if seen else set()
    with changing(catalog.path):
        is_stale = catalog.removal_stamp() != stamp or unfinished_removals(catalog.path) or not day.path.exists()
        if is_stale or (seen and not recipients):
            return False
        write_added(day.path, name, data, sorted(recipients))
    return True


def recipients_of(segment: Segment, identities: list[Any]) -> list[str]:
    """The public keys of a segment's audio. Format 1 does not record them, so it finds the identities that open it."""
    record = segment.record
    if record.encryption == "none" or record.recipients:
        return record.recipients
    from neckband.storage.format.encryption import public_keys_that_open

    return public_keys_that_open(segment.sealed_sample(), identities)


def write_added(folder: Path, name: str, data: bytes, recipients: list[str]) -> None:
    """An empty file stays empty, so that a reader need not decrypt it."""
    if recipients and data:
        from neckband.storage.format.encryption import encrypt

        data = encrypt(data, recipients)
    disk.replace_file(folder / added_name(name, bool(recipients)), data)
    (folder / added_name(name, not recipients)).unlink(missing_ok=True)


def drop_caches(day: Day) -> None:
    for folder in day.paths:
        for path in (*folder.glob(f"{ADDED_PREFIX}*"), *folder.glob(f".{ADDED_PREFIX}*")):
            path.unlink()
