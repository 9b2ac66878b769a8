"""Puts finished segments in their day folders, recovers open ones, and corrects times. The caller holds the lock."""

import errno
import logging
import shutil

from neckband.core import disk
from neckband.storage.format.clock import Clock
from neckband.storage.format.layout import CLOCK_FILE, OPEN_FOLDER, day_name, segment_name
from neckband.storage.format.record import RECORD_FILE, Record, checked_json, checksum
from neckband.storage.read.catalog import Catalog, Day
from neckband.storage.read.segment import Segment

log = logging.getLogger(__name__)


def file_segment(catalog: Catalog, record: Record, files: dict[str, bytes]) -> Segment:
    """One rename publishes the segment whole. Until then its journal stands for it. Safe to repeat after a failure."""
    record.files = {name: checksum(data) for name, data in files.items()}
    previous = catalog.last_closed()
    if previous and previous.record.sequence >= record.sequence:
        if previous.record.files != record.files:
            raise OSError(errno.EEXIST, "another store has taken its place")
        path = previous.path
    else:
        staging = catalog.path / OPEN_FOLDER / segment_name(record.sequence)
        day = previous.path.parent if previous and _follows(previous, record) else catalog.path / day_name(record)
        path = day / staging.name
        try:
            disk.make_folder(staging)
            for name, data in {**files, RECORD_FILE: record.to_bytes()}.items():
                disk.write_synced(staging / name, data)
            disk.sync_folder(staging)
            if not day.is_dir():
                disk.make_folder(day)
                disk.sync_folder(catalog.path)
            staging.rename(path)
        except OSError:
            shutil.rmtree(staging, ignore_errors=True)
            raise
    disk.sync_folder(path.parent)
    catalog.journal_path(record.sequence).unlink(missing_ok=True)
    return Segment(str(path), record)


def recover(catalog: Catalog, before: float = float("inf")) -> None:
    """Closes what a crash left open, in the segments numbered below `before`."""
    for staging in (catalog.path / OPEN_FOLDER).glob("[0-9]*[0-9]"):  # half filed, or half removed
        shutil.rmtree(staging)
    for day in catalog.days()[-1:]:
        if not any(day.path.iterdir()):  # made for a segment that never arrived
            day.path.rmdir()
    for segment in catalog.open_segments():
        record = segment.record
        if record.sequence < before:
            record.ended = "crash"
            file_segment(catalog, record, segment.open_files or {})
            log.warning("recovered %.1f s of segment %d, left open", record.seconds, record.sequence)
    for journal in catalog.journals():
        if not journal.stem.isdecimal() or int(journal.stem) < before:
            journal.unlink()


def correct_times(catalog: Catalog, boot_id: str, clock: Clock) -> None:
    """Dates this boot's unsure segments by the clock as it now is. Their files stay as they are, which suits rsync."""
    stale: list[tuple[Day, Record]] = []
    for day in reversed(catalog.days()):
        if sequences := day.sequences():
            record = day.segment(sequences[0]).record
            if record.boot_id != boot_id or (record.clock_sure and record.day == day.date):
                break
            if _clock_of(record).agrees_with(clock) and record.day == day.date:
                break
            stale.append((day, record))
    for day, record in reversed(stale):  # oldest first, so that the search above finds what a crash leaves undone
        disk.replace_file(day.path / CLOCK_FILE, checked_json({"boot_utc": clock.boot_utc, "clock_sure": clock.sure}))
        record.utc, record.sequence = clock.boot_utc + record.boot_seconds, day.first
        day.path.rename(catalog.path / day_name(record))
        disk.sync_folder(catalog.path)


def _follows(previous: Segment, record: Record) -> bool:
    """Whether two segments may share a folder: one correction must fit all in it, and its times never go back."""
    last, day = previous.record, Day(previous.path.parent)
    if previous.damage or day.date != record.day or record.utc < last.utc or (day.path / CLOCK_FILE).exists():
        return False
    same_clock = last.boot_id == record.boot_id and _clock_of(last).agrees_with(_clock_of(record))
    return same_clock or (last.clock_sure and record.clock_sure)


def _clock_of(record: Record) -> Clock:
    return Clock(record.utc - record.boot_seconds, record.clock_sure)
