"""Carries a removal out, so that after a crash anyone can finish it.

`carry_out` takes the `changing` lock. For the other functions the caller holds it.
"""

import contextlib
import errno
import math
import os
import shutil
from collections.abc import Callable, Iterator
from typing import Any

from neckband.core import disk
from neckband.core.errors import NeckbandError
from neckband.storage.format.layout import DONE_FOLDER, INCOMING_FOLDER, OPEN_FOLDER, REMOVED_FOLDER, segment_name
from neckband.storage.read.catalog import Catalog, Day, Range
from neckband.storage.read.removals import Removal, expiry_marker, expiry_marks, unfinished_removals
from neckband.storage.read.segment import Segment
from neckband.storage.remove.cut import Cut, apply
from neckband.storage.write.added import drop_caches
from neckband.storage.write.lock import changing


def carry_out(
    catalog: Catalog, removals: list[Removal], identities: list[Any], progress: Callable[[int], None] = lambda _: None
) -> None:
    """These, and any that a crash has left unfinished. `progress` is told how many segments are done."""
    with changing(catalog.path):
        for removal in removals:
            begin(catalog, removal)
        for done, _ in enumerate(finish(catalog, identities)):
            progress(done)


def begin(catalog: Catalog, removal: Removal) -> None:
    """Puts it on record. From here on it will be carried out, by this process or by another."""
    shutil.rmtree(catalog.path / INCOMING_FOLDER, ignore_errors=True)  # a pull that was cut short may hold the same
    segments = (segment for wanted in removal.ranges for segment in _closed(catalog, wanted))
    while True:
        try:
            disk.make_folder(catalog.path / REMOVED_FOLDER)
            disk.replace_file(catalog.path / OPEN_FOLDER / removal.file_name, removal.to_bytes())
            return
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT) or not (segment := next(segments, None)):
                raise
            with contextlib.suppress(OSError):  # to make room
                cut_segment(segment, [removal], [], may_widen=False)


def finish(catalog: Catalog, identities: list[Any], may_widen: bool = False) -> Iterator[Cut | None]:
    """Carries out all that have begun, and yields after each segment: the cut, if it had to be wider than planned.

    Unless it may widen, a removal stays unfinished where an exact cut needs a key that is not given.
    """
    for removal in unfinished_removals(catalog.path):
        is_done = True
        # The ends first: they alone need the key, which whoever finishes this after a crash may lack.
        ends = [Range(first=end, last=end) for each in removal.ranges for end in cut_ends(each)]
        for wanted in ends + removal.ranges:
            for day in catalog.days(wanted):
                drop_caches(day)
                for segment in day.segments(wanted):
                    _drop_other_copies(catalog, day, segment)
                    blocked = cut_segment(segment, [removal], identities, may_widen)
                    is_done &= may_widen or not blocked
                    yield blocked if may_widen else None
                with contextlib.suppress(PermissionError):
                    os.utime(day.path)  # tells the recorder to measure this folder again
        if is_done:
            disk.make_folder(catalog.path / DONE_FOLDER)
            os.close(disk.create(catalog.path / DONE_FOLDER / removal.id))
            (catalog.path / OPEN_FOLDER / removal.file_name).replace(catalog.path / REMOVED_FOLDER / removal.file_name)
            disk.sync_folder(catalog.path / REMOVED_FOLDER)


def cut_segment(segment: Segment, removals: list[Removal], identities: list[Any], may_widen: bool) -> Cut | None:
    """Takes from one segment what these removals ask. Gives a cut that could not be exact, if there was one."""
    blocked = None
    for removal in removals:
        for wanted in removal.ranges:
            if not wanted.touches(segment.record) or (segment.damage and removal.cause == "moved"):
                continue
            cut = Cut(segment, *wanted.cut(segment.record), removal.tracks)
            if _is_blocked(cut, identities):
                blocked = cut
                if not may_widen:
                    continue
                cut = cut.widened()
            apply(cut, removal.cause, identities)
            segment = segment_again(segment)
    return blocked


def segment_again(segment: Segment) -> Segment:
    return Day(segment.path.parent).segment(segment.record.sequence)


def expire(catalog: Catalog, day: Day, sequence: int) -> None:
    """Removes the store's oldest segment with its record. A mark says how far expiry has come."""
    drop_caches(day)
    _drop_other_copies(catalog, day, segment := day.segment(sequence))
    earlier = expiry_marks(name for name in catalog.removal_stamp() if name.startswith("expired")) - {sequence}
    with contextlib.suppress(OSError):  # a full disk has room for it only afterwards
        mark_expired(catalog, sequence)
    shutil.rmtree(segment.path.rename(catalog.path / OPEN_FOLDER / segment.path.name))  # never half there after a crash
    mark_expired(catalog, sequence)
    for mark in earlier:
        if mark < sequence:
            expiry_marker(catalog.path, mark).unlink()


def mark_expired(catalog: Catalog, sequence: int) -> None:
    if not (marker := expiry_marker(catalog.path, sequence)).exists():
        disk.make_folder(marker.parent)
        os.close(disk.create(marker))


def _closed(catalog: Catalog, wanted: Range) -> Iterator[Segment]:
    return (segment for day in catalog.days(wanted) for segment in day.segments(wanted))


def cut_ends(wanted: Range) -> set[int]:
    """The segments that a range may take only a part of."""
    edges = (wanted.first, wanted.start_sample), (wanted.last, wanted.stop_sample)
    return {int(sequence) for sequence, sample in edges if math.isfinite(sample)}


def _is_blocked(cut: Cut, identities: list[Any]) -> bool:
    if cut.segment.damage:
        return False  # with no record, no key would help: it goes whole
    try:
        return bool(cut.obstacle(identities))
    except NeckbandError:  # the key is not this segment's
        return True


def _drop_other_copies(catalog: Catalog, day: Day, segment: Segment) -> None:
    """A copy of a store may keep a segment under its day's old name too, and its journal."""
    for path in day.paths:
        if (twin := path / segment_name(segment.record.sequence)) != segment.path and twin.exists():
            shutil.rmtree(twin)
    catalog.journal_path(segment.record.sequence).unlink(missing_ok=True)
