"""Brings segments into the archive. Each is checked, and cut by the archive's deletions, on its way in."""

import itertools
import os
import shutil
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from neckband.core import disk
from neckband.storage.format.identity import TwoStores
from neckband.storage.format.layout import ADDED_PREFIX, CLOCK_FILE, INCOMING_FOLDER, segment_name
from neckband.storage.format.record import RECORD_FILE
from neckband.storage.pull.band import BandSnapshot
from neckband.storage.read.catalog import Catalog, Day
from neckband.storage.read.removals import Removal, finished_removals, unfinished_removals
from neckband.storage.read.segment import Segment
from neckband.storage.remove.cut import tidy
from neckband.storage.remove.removal import cut_segment, segment_again
from neckband.storage.verify import faults
from neckband.storage.write.added import drop_caches

POLL_SECONDS = 0.02
MOST_SYNCED_SINGLY = 60  # segments: a sync of the disk is quicker for many, but waits for others' writes too


class Arrival(NamedTuple):
    """How one segment fared. With no problem, the archive has a sound copy of it."""

    sequence: int
    size: int = 0
    problem: str = ""
    is_absent: bool = False  # the band did not send it
    went_whole: bool = False  # a deletion could not cut it


class Receiver:
    """Fetches into the archive's incoming folder, and moves from there into its days."""

    def __init__(self, band: BandSnapshot, archive: Catalog, identities: list[Any]) -> None:
        self._band, self._archive, self._identities = band, archive, identities
        self._incoming = archive.path / INCOMING_FOLDER
        self.clear()

    def clear(self) -> None:
        shutil.rmtree(self._incoming, ignore_errors=True)

    def deletions(self) -> list[Removal]:
        removals = finished_removals(self._archive.path) + unfinished_removals(self._archive.path)
        return [removal for removal in removals if removal.cause == "deleted"]

    def deletions_ahead_of_band(self) -> list[Removal]:
        """Those that the band has not finished. The rest show in its segments, unless it kept the audio on purpose."""
        finished = {removal.id for removal in self._band.finished}
        return [removal for removal in self.deletions() if removal.id not in finished]

    def follow_clock(self) -> None:
        """Gives the archive's days the corrections and the names that they have got on the band since."""
        for ours in self._archive.days():
            theirs = self._band.day_of(ours.first)
            if not theirs or theirs.first != ours.first or not theirs.correction:
                continue
            renamed = ours.path.with_name(theirs.path.name)
            if ours.correction != theirs.correction or ours.path != renamed:
                drop_caches(ours)
                disk.replace_file(ours.path / CLOCK_FILE, (theirs.path / CLOCK_FILE).read_bytes())
                if not renamed.exists():
                    ours.path.rename(renamed)

    def home_of(self, theirs: Day) -> Day:
        """The archive's folder for one of the band's days."""
        if ours := next((day for day in self._archive.days() if day.first == theirs.first), None):
            return ours
        disk.make_folder(folder := self._archive.path / theirs.path.name)
        if theirs.correction:
            disk.replace_file(folder / CLOCK_FILE, (theirs.path / CLOCK_FILE).read_bytes())
        return Day(folder)

    def receive(self, sequences: Sequence[int], are_new: bool) -> Iterator[Arrival]:
        """In order, except that a segment which fails is tried once more at the end of its day."""
        deletions = self.deletions_ahead_of_band()
        for day, group in itertools.groupby(sequences, self._band.day_of):
            if not day:
                yield from (Arrival(sequence, is_absent=True) for sequence in group)
                continue
            drop_caches(home := self.home_of(day))
            wanted = list(group)
            for is_last_try in (False, True):  # the band may have been cutting it at that moment
                failed = []
                for segment in self._fetch(day, wanted):
                    if (problem := next(faults(segment, with_leftovers=False), "")) and not is_last_try:
                        failed.append(segment.record.sequence)
                    else:
                        yield self._place(segment, problem, home, deletions, are_new)
                self.clear()
                wanted = failed

    def sync(self, day: Day, sequences: Sequence[int]) -> None:
        if len(sequences) > MOST_SYNCED_SINGLY:
            disk.sync_disk(self._archive.path)
            return
        home = self.home_of(day)
        for folder in (path / segment_name(sequence) for path in home.paths for sequence in sequences):
            if folder.exists():
                sync_segment(folder)
        for folder in (*home.paths, self._archive.path):
            disk.sync_folder(folder)

    def records(self, day: Day, sequences: Sequence[int]) -> Iterator[Segment]:
        """The band's segments with their added files, but without their audio. They last until the next fetch."""
        rules = [f"--include={RECORD_FILE}", f"--include={ADDED_PREFIX}*", "--include=*/", "--exclude=*"]
        self.clear()
        disk.make_folder(self._incoming)
        self._band.source.fetch([path for each in sequences for path in self._band.paths(each)], self._incoming, rules)
        return map(self._staged(day).segment, sequences)

    def _staged(self, day: Day) -> Day:
        first, *others = (self._incoming / path.name for path in day.paths)
        return Day(first, others)

    def _fetch(self, day: Day, sequences: list[int]) -> Iterator[Segment]:
        """Gives each segment as soon as it has arrived, so that checking it overlaps with copying the next."""
        if not sequences:
            return
        disk.make_folder(self._incoming)
        staged, done = self._staged(day), 0
        paths = [path for sequence in sequences for path in self._band.paths(sequence)]
        with self._band.source.fetching(paths, self._incoming) as rsync:
            while len(day.paths) == 1 and done + 1 < len(sequences) and rsync.poll() is None:
                later = (f"{staged.path}/{segment_name(each)}/{RECORD_FILE}" for each in sequences[done + 1 : done + 9])
                if any(os.access(path, os.F_OK) for path in later):
                    yield staged.segment(sequences[done])
                    done += 1
                else:
                    time.sleep(POLL_SECONDS)
        yield from map(staged.segment, sequences[done:])

    def _place(self, segment: Segment, problem: str, home: Day, deletions: list[Removal], is_new: bool) -> Arrival:
        record, sequence = segment.record, segment.record.sequence
        if not segment.path.exists():
            return Arrival(sequence, is_absent=True)
        if record.store not in ("", self._band.identity.id):
            raise TwoStores(Path(self._band.source.text))
        held = home.segment(sequence) if any((path / segment.path.name).exists() for path in home.paths) else None
        causes = {gap["cause"] for gap in record.gaps} if not record.has_content else set()
        if held and problem:
            return Arrival(sequence, problem=f"on the band {problem}")
        holds_files = held and any(path.name != RECORD_FILE for path in held.path.iterdir())
        if (holds_files and "deleted" in causes) or ("moved" in causes and (holds_files or not is_new)):
            return Arrival(sequence, is_absent=True)  # an emptied record would only hide the archive's loss
        if held and held.record.samples and held.record.origin != record.origin:
            return Arrival(sequence, problem="the band's is another recording than the archive's")
        if not segment.damage and (record.gaps or record.erased):
            tidy(segment.path, record)
        size = segment.size
        went_whole = bool(cut_segment(segment, deletions, self._identities, may_widen=True))
        if held:
            self._replace(held, segment_again(segment))
        else:
            segment.path.rename(home.path / segment.path.name)
        return Arrival(sequence, size, problem and f"on the band {problem}", went_whole=went_whole)

    def _replace(self, held: Segment, segment: Segment) -> None:
        """Swaps in the new copy. Added files stay only if it has lost no audio that they may describe."""
        record = segment.record
        if record.has_content and (record.gaps, record.erased) == (held.record.gaps, held.record.erased):
            for path in held.path.glob(f"{ADDED_PREFIX}*"):
                shutil.copy(path, segment.path)
        sync_segment(segment.path)
        held.path.rename(self._incoming / f"replaced-{held.path.name}")
        segment.path.rename(held.path)
        disk.sync_folder(held.path.parent)


def sync_segment(folder: Path) -> None:
    """Also drops its files from the page cache, so that the next read is of the disk."""
    for path in folder.iterdir():
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
            os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)
        finally:
            os.close(descriptor)
    disk.sync_folder(folder)
