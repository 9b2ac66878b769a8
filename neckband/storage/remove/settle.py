"""Has the open segment closed before a deletion, since an open segment cannot be cut."""

import os
import time

from neckband.core import disk
from neckband.core.errors import NeckbandError
from neckband.core.times.ranges import Ago, Asked
from neckband.storage.format.clock import boot_seconds
from neckband.storage.read.ages import Now
from neckband.storage.read.catalog import Catalog
from neckband.storage.read.lookup import look_up
from neckband.storage.write import filing
from neckband.storage.write.lock import POLL_SECONDS, close_request

DATING_ERROR_SECONDS = 0.5  # by which the recorder may take a sample to be later than it was
CLOSING_SECONDS = 75.0  # longer than the queues, and so than a stall that the recorder survives


def check_writable(catalog: Catalog) -> None:
    if not os.access(catalog.path, os.W_OK):
        raise NeckbandError(f"cannot write to {catalog.path}, so nothing was removed. Is it read-only, or not yours?")


def is_closed(catalog: Catalog, asked: Asked, now: Now) -> bool:
    """Whether nothing of the range can be in the open segment, or still on its way there."""
    last, wanted = catalog.last_closed(), look_up(catalog, asked, now)
    if not last or any(wanted.touches(segment.record) for segment in catalog.open_segments()):
        return False
    record = last.record
    if record.boot_id != now.boot_id and any(isinstance(edge, Ago) for edge in asked):
        return False  # counting back would pass over what this boot has heard and not yet stored
    if wanted.last == record.sequence and record.samples < wanted.stop_sample < float("inf"):
        return False  # a moment after the last that is on the disk
    # The open segment may have nothing on disk yet, and after a step of the clock it may be dated before the last.
    return wanted.last <= record.sequence or wanted.stop <= record.end_utc <= now.utc


def settle(catalog: Catalog) -> None:
    """Returns once all that was heard before the call is in closed segments."""
    request = close_request(catalog.path, boot_seconds() + DATING_ERROR_SECONDS)
    if _close_without_recorder(catalog):
        return
    os.close(disk.create(request))
    deadline = time.monotonic() + CLOSING_SECONDS
    try:
        while request.exists() and not _close_without_recorder(catalog):
            if time.monotonic() > deadline:
                raise NeckbandError(
                    "the recorder did not close its segment, so nothing was deleted. Stop it, and retry."
                )
            time.sleep(POLL_SECONDS)
    finally:
        request.unlink(missing_ok=True)


def _close_without_recorder(catalog: Catalog) -> bool:
    """False if a recorder holds the store."""
    if (lock := disk.try_lock(catalog.path)) is None:
        return False
    try:
        filing.recover(catalog)
    except OSError as error:
        raise NeckbandError(
            f"the last segment is open, and closing it failed: {error.strerror}.\n"
            "Nothing was deleted. If the disk is full, first delete an older range, with --to."
        ) from None
    finally:
        os.close(lock)
    return True
