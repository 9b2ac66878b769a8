"""Decides which of a band's segments the archive can answer for, so that the band may drop them."""

import shutil

from neckband.storage.format.layout import ADDED_PREFIX
from neckband.storage.format.record import Record, outside
from neckband.storage.pull.receive import sync_segment
from neckband.storage.read.removals import Removal
from neckband.storage.read.segment import Segment
from neckband.storage.verify import faults


def vouches_for(held: Segment, theirs: Segment, deletions: list[Removal]) -> bool:
    """Whether the archive's copy, synced and read back from the disk, has all of the band's that nobody deleted."""
    if held.damage or theirs.damage or not holds_all(held.record, theirs.record, deletions):
        return False
    if held.record.files == theirs.record.files:
        for path in theirs.path.glob(f"{ADDED_PREFIX}*"):
            if not (held.path / path.name).exists():
                shutil.move(path, held.path)
    sync_segment(held.path)
    return not any(faults(held))


def holds_all(ours: Record, theirs: Record, deletions: list[Removal]) -> bool:
    if ours.origin != theirs.origin:
        return False
    if ours.files == theirs.files:
        return True
    for track in (None, *theirs.channels):
        lacking = theirs.kept(track)
        for span in ours.kept(track):
            lacking = outside(lacking, *span)
        for removal in deletions:
            if not removal.tracks or track in removal.tracks or (track is None and not theirs.notes):
                for wanted in (each for each in removal.ranges if each.touches(theirs)):
                    lacking = outside(lacking, *wanted.cut(theirs))
        if lacking:
            return False
    return True
