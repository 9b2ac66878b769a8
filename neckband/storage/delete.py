"""Turns segments into recorded gaps, also while a recorder is writing to the store."""

import os
import shutil
import time
from collections.abc import Iterator
from dataclasses import replace

from neckband import disk
from neckband.errors import NeckbandError
from neckband.storage.format.record import RECORD_FILE
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.segment import Segment
from neckband.storage.verify import leftovers
from neckband.storage.write import filing
from neckband.storage.write.lock import POLL_SECONDS, close_request

IN_FLIGHT_SECONDS = 1.5  # for what has been heard to pass through the separator and reach the store
CLOSING_SECONDS = 45.0  # longer than a stall that the recorder survives


def settle(catalog: Catalog, wanted: Range) -> None:
    """Sees that nothing in the range is still open, since an open segment cannot be deleted."""
    if not os.access(catalog.path, os.W_OK):
        raise NeckbandError(f"cannot write to {catalog.path}, so nothing was deleted. Is it read-only, or not yours?")
    if _is_closed(catalog, wanted):
        return
    if (lock := disk.try_lock(catalog.path)) is not None:
        try:
            filing.recover(catalog)
        except OSError as error:
            raise NeckbandError(
                f"the last segment is open, and closing it failed: {error.strerror}.\n"
                "Nothing was deleted. If the disk is full, first delete an older range, with --to."
            ) from None
        finally:
            os.close(lock)
        return
    time.sleep(IN_FLIGHT_SECONDS)
    request = close_request(catalog.path)
    os.close(disk.create(request))
    deadline = time.monotonic() + CLOSING_SECONDS
    while request.exists():
        if (lock := disk.try_lock(catalog.path)) is not None:  # the recorder has stopped instead
            os.close(lock)
            request.unlink(missing_ok=True)
            settle(catalog, wanted)
        elif time.monotonic() > deadline:
            request.unlink(missing_ok=True)
            raise NeckbandError("the recorder did not close its segment, so nothing was deleted. Stop it, and retry.")
        time.sleep(POLL_SECONDS)


def _is_closed(catalog: Catalog, wanted: Range) -> bool:
    last = catalog.last_closed()
    if not last or any(map(wanted.touches, catalog.open_segments())):
        return False
    # The open segment may have nothing on disk yet, and after a step of the clock it may be dated before the last.
    return wanted.last <= last.record.sequence or wanted.stop <= last.record.end_utc <= time.time()


def deletable(catalog: Catalog, wanted: Range) -> Iterator[Segment]:
    """After `settle`, a segment that is open began later than the request."""
    for segment in catalog.segments(wanted):
        if not segment.is_open and (segment.record.files or segment.damage or leftovers(segment)):
            yield segment


def delete(catalog: Catalog, segment: Segment) -> None:
    """The audio goes first: that frees room on a full disk, and what a crash leaves can be deleted again."""
    day, name = segment.path.parent, segment.path.name
    if not segment.path.exists():  # the recorder has removed it meanwhile
        return
    for twin in catalog.path.glob(f"*_{day.name.partition('_')[2]}/{name}"):  # in a copy, under the day's old name
        if twin != segment.path:
            shutil.rmtree(twin)
    catalog.journal_path(segment.record.sequence).unlink(missing_ok=True)  # which a copy may also have kept
    for file in segment.path.iterdir():
        if file.name != RECORD_FILE:
            file.unlink()
    record = replace(segment.record, methods=[], turns=[], encryption="none", streams={}, files={})
    record.gaps = [{"at": 0, "samples": record.samples, "cause": "deleted"}]
    if segment.damage:
        record.ended = "deleted"
    disk.replace_file(segment.path / RECORD_FILE, record.to_bytes())
    os.utime(day)  # tells the recorder to measure this folder again
