"""Decides which of a band's segments are safe in the archive, so that the band may drop them."""

import shutil
from collections.abc import Iterator
from typing import NamedTuple

from neckband.core import disk
from neckband.storage.format.layout import ADDED_PREFIX
from neckband.storage.format.record import Record, outside
from neckband.storage.pull.receive import Receiver, sync_segment
from neckband.storage.read.day import Day
from neckband.storage.read.removals import Removal
from neckband.storage.read.segment import Segment
from neckband.storage.remove.free import claim
from neckband.storage.verify import faults


class FreeDecision(NamedTuple):
    """Whether the band may drop one segment. With no claim, it must keep it."""

    sequence: int
    claim: str
    was_fetched_again: bool


def judge(receiver: Receiver, day: Day, sequences: list[int]) -> Iterator[FreeDecision]:
    """Decides each segment, fetching a doubtful one once more. At the end, all with a claim are synced to disk."""
    home, deletions = receiver.home_of(day), receiver.deletions_ahead_of_band()
    for is_last_try in (False, True):
        doubtful = []
        for theirs in (each for each in receiver.records(day, sequences) if each.path.exists()):
            held = home.segment(sequence := theirs.record.sequence)
            # A deletion without the key drops notes whole, and the band may have a copy that was cut with it.
            lacks_notes = held.record.has_content and not set(theirs.record.notes) <= set(held.record.notes)
            if (is_last_try or not lacks_notes) and vouches_for(held, theirs, deletions):
                yield FreeDecision(sequence, claim(theirs), is_last_try)
            elif theirs.damage or theirs.record.has_content:
                doubtful.append(sequence)
        receiver.clear()
        if is_last_try:
            yield from (FreeDecision(sequence, "", True) for sequence in doubtful)
        else:
            sequences = [arrival.sequence for arrival in receiver.receive(doubtful, are_new=False)]
    for folder in (*home.paths, home.path.parent):
        disk.sync_folder(folder)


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
