"""One pull, step by step. Each step may be cut short at any moment, and the next pull does it again."""

import functools
import itertools
import shutil
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from neckband.core import disk
from neckband.storage.format.layout import INCOMING_FOLDER, OPEN_FOLDER, REMOVED_FOLDER, segment_name
from neckband.storage.format.pulled import PULLED_FILE, read_pulled
from neckband.storage.pull import checking
from neckband.storage.pull.band import BandSnapshot, Changed
from neckband.storage.pull.folder import locked_folder, to_compare
from neckband.storage.pull.outcome import Progress, PullOutcome
from neckband.storage.pull.receive import Arrival, Receiver
from neckband.storage.pull.source import StoreConnection
from neckband.storage.pull.vouch import FreeDecision, judge
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.removals import Removal, unfinished_removals
from neckband.storage.read.segment import from_journal
from neckband.storage.remove import removal
from neckband.storage.verify import faults
from neckband.storage.write import filing

TRIES = 3


@dataclass(frozen=True)
class PullOptions:
    """What a pull does beyond copying."""

    free: bool = False
    check: bool = False  # the whole archive, not only a part
    rename: bool = False  # the earlier recordings of a band that has a new name
    identities: list[Any] = field(default_factory=list)


def pull(
    source: StoreConnection, archive: Path, options: PullOptions, progress: Progress = lambda *_: None
) -> PullOutcome:
    outcome = PullOutcome()
    for tries_left in reversed(range(TRIES)):
        try:
            with tempfile.TemporaryDirectory(prefix="neckband-") as scratch:
                band = BandSnapshot(source, Path(scratch), functools.partial(to_compare, archive))
                with locked_folder(archive, band, outcome, options.rename) as catalog:
                    _Pull(band, catalog, options, outcome, progress).run()
            break
        except Changed:
            if not tries_left:
                raise
    return outcome


def _cut_ends(removals: list[Removal]) -> set[int]:
    return {sequence for each in removals for wanted in each.ranges for sequence in removal.cut_ends(wanted)}


class _Pull:
    """One try at a pull, into a locked store."""

    def __init__(
        self, band: BandSnapshot, archive: Catalog, options: PullOptions, outcome: PullOutcome, progress: Progress
    ) -> None:
        self._band, self._archive, self._options, self._outcome, self._show = band, archive, options, outcome, progress
        self._receiver = Receiver(band, archive, options.identities)
        self._pulled = read_pulled(archive.path)
        outcome.name, outcome.store = archive.name, str(archive.path)

    def run(self) -> None:
        if not (self._archive.path / PULLED_FILE).exists():
            self._adopt()
        self._give_up_open_segment()
        self._receiver.follow_clock()
        self._pass_on_deletions()
        self._mend()
        self._copy_new()
        self._copy_open_segment()
        if self._options.free:
            self._free()
        self._receiver.clear()

    def _remember(self, **changes: Any) -> None:
        if (pulled := self._pulled._replace(**changes)) != self._pulled:
            pulled.save(self._archive.path)
            self._pulled = pulled

    def _new_deletions(self) -> list[Removal]:
        known = {each.id for each in self._receiver.deletions()}
        removals = {each.id: each for each in self._band.finished + self._band.unfinished}
        return [each for each in removals.values() if each.cause == "deleted" and each.id not in known]

    def _adopt(self) -> None:
        """Takes over a folder that pull did not fill. Earlier deletions may only have made room, so it skips them."""
        if self._archive.extent():
            disk.make_folder(folder := self._archive.path / REMOVED_FOLDER)
            for deletion in self._new_deletions():
                disk.replace_file(folder / deletion.file_name, deletion.to_bytes())
                self._outcome.deletions_not_applied += 1
        self._pulled.save(self._archive.path)

    def _give_up_open_segment(self) -> None:
        """Drops the last pull's partial copy of the open segment, or closes it here if the band no longer has it."""
        archive, band = self._archive, self._band
        for journal in archive.journals():
            if journal.stem.isdecimal() and int(journal.stem) >= band.oldest():
                journal.unlink()
        filing.recover(archive)
        closed = archive.last_closed()
        if closed and closed.record.sequence == self._pulled.open > self._pulled.through:
            sequence, folder = closed.record.sequence, closed.path.parent
            if sequence >= band.oldest():
                disk.make_folder(archive.path / INCOMING_FOLDER)
                closed.path.rename(archive.path / INCOMING_FOLDER / closed.path.name)
            elif day := band.day_of(sequence):  # the band's days decide, or two folders might overlap
                closed.path.rename(self._receiver.home_of(day).path / closed.path.name)
            if not any(folder.glob("[0-9]*")):
                shutil.rmtree(folder)
        self._remember(open=0)

    def _pass_on_deletions(self) -> None:
        archive, identities = self._archive, self._options.identities
        uncut = {*self._pulled.uncut, *_cut_ends(self._band.unfinished), *self._would_lose_notes()}
        self._remember(uncut=tuple(sorted(uncut)))
        for deletion in self._new_deletions():
            removal.begin(archive, deletion)
            self._outcome.deletions += 1
        for _ in removal.finish(archive, identities):
            self._show(None, "passing on deletions")
        # What is left needs a key. The band has cut those segments already, so take its copies.
        now_cut = set(self._pulled.uncut) - _cut_ends(self._band.unfinished)
        ends = filter(archive.holds, sorted(_cut_ends(unfinished_removals(archive.path)) | now_cut))
        arrivals = self._receiver.receive(list(ends), are_new=False)
        self._outcome.whole += [arrival.sequence for arrival in arrivals if arrival.went_whole]
        self._remember(uncut=tuple(each for each in self._pulled.uncut if each not in now_cut))
        widened = filter(None, removal.finish(archive, identities, may_widen=True))
        self._outcome.whole += sorted({cut.segment.record.sequence for cut in widened})

    def _would_lose_notes(self) -> set[int]:
        """Without the key, deleting one track drops the other's measures too. The band may have kept those."""
        if self._options.identities:
            return set()
        ranges = (wanted for each in self._new_deletions() if each.tracks for wanted in each.ranges)
        records = (segment.record for wanted in ranges for segment in self._archive.segments(wanted))
        return {record.sequence for record in records if record.notes and record.encryption != "none"}

    def _still_on_band(self) -> list[range]:
        """Of the segments that have been pulled, those whose audio has neither expired nor been moved."""
        moved = [wanted for each in self._band.finished if each.cause == "moved" for wanted in each.ranges]
        start, spans = max(self._band.oldest(), 1), []
        stop = min(self._pulled.through, self._band.newest()) + 1
        for first, last in sorted((wanted.first, int(wanted.last)) for wanted in moved):
            spans.append(range(start, min(first, stop)))
            start = max(start, last + 1)
        return list(filter(None, [*spans, range(start, stop)]))

    def _mend(self) -> None:
        on_band, pulled, is_full = self._still_on_band(), self._pulled, self._options.check
        spans = [range(1, pulled.through + 1)] if is_full else on_band
        troubles, through = checking.check(self._archive, spans, pulled.checked_through, is_full, self._show)
        self._remember(checked_through=through)
        lost = [each for each in checking.lost(self._archive, pulled.through) if any(each in span for span in spans)]
        if is_full:  # or else each pull would fail again for what the band has lost too
            troubles |= dict.fromkeys(lost, "is missing")
        for arrival in self._receiver.receive(sorted({*lost, *troubles}), are_new=False):
            if not (arrival.is_absent or arrival.problem):
                self._outcome.mended.append(arrival.sequence)
            elif trouble := troubles.get(arrival.sequence):
                self._outcome.problems[arrival.sequence] = f"{trouble}, and the band has no better copy"

    def _copy_new(self) -> None:
        new = self._band.sequences_after(self._pulled.through)
        self._account_for_absent(new)
        done = 0
        for day, group in itertools.groupby(new, self._band.day_of):
            assert day
            sequences, absent = list(group), []
            # A pull that was cut short has left some already.
            held = self._archive.segments(Range(first=sequences[0], last=sequences[-1]))
            sound = {segment.record.sequence for segment in held if not any(faults(segment))}
            done += len(sound)
            for arrival in self._receiver.receive([each for each in sequences if each not in sound], are_new=True):
                absent += [arrival.sequence] * (arrival.is_absent and not self._archive.holds(arrival.sequence))
                self._note(arrival)
                self._show((done := done + 1) / len(new), f"{self._outcome.bytes / 1e6:,.0f} MB copied")
            self._receiver.sync(day, sequences)
            if absent:  # they have just expired, or their folder has a new name
                raise Changed
            self._remember(through=sequences[-1])

    def _note(self, arrival: Arrival) -> None:
        self._outcome.whole += [arrival.sequence] * arrival.went_whole
        if arrival.problem:
            self._outcome.problems[arrival.sequence] = arrival.problem
        elif not arrival.is_absent:
            self._outcome.copied += 1
            self._outcome.bytes += arrival.size

    def _account_for_absent(self, new: list[int]) -> None:
        """What expired before it could be pulled is marked as expired, so that `verify` does not call it lost."""
        for before, after in itertools.pairwise([self._pulled.through, *new]):
            if before + 1 < after and not self._archive.holds(after - 1):
                if self._band.has_removed(before + 1, after - 1):
                    removal.mark_expired(self._archive, after - 1)
                else:
                    self._outcome.problems[before + 1] = f"is missing on the band, up to segment {after - 1}"

    def _copy_open_segment(self) -> None:
        """A band that lost power leaves its last minute in a journal."""
        sequence = self._pulled.through + 1
        if sequence in self._band.journals and not self._archive.holds(sequence):
            name = f"{OPEN_FOLDER}/{segment_name(sequence)}.journal"
            disk.make_folder(incoming := self._archive.path / INCOMING_FOLDER)
            self._band.source.fetch([name], incoming)
            segment = from_journal(incoming / name)
            ranges = (wanted for each in self._receiver.deletions() for wanted in each.ranges)
            if segment and not any(wanted.touches(segment.record) for wanted in ranges):
                self._remember(open=sequence)
                (incoming / name).replace(self._archive.journal_path(sequence))

    def _free(self) -> None:
        spans, done = self._still_on_band(), 0
        if any(each.cause == "moved" for each in self._band.unfinished):
            self._band.source.free([])
        for day, group in itertools.groupby(itertools.chain(*spans), self._band.day_of):
            assert day
            claims = []
            for decision in judge(self._receiver, day, list(group)):
                claims += [decision.claim] * bool(decision.claim)
                self._note_decision(decision)
                self._show((done := done + 1) / sum(map(len, spans)), "checking what is to be freed")
            if claims:
                freed = self._band.source.free(claims)
                self._outcome.freed += freed.segments
                self._outcome.freed_bytes += freed.bytes

    def _note_decision(self, decision: FreeDecision) -> None:
        if not decision.claim:
            is_uncut = decision.sequence in self._pulled.uncut
            why = "until `delete --identity` has cut it there" if is_uncut else "for want of a sound copy here"
            self._outcome.problems.setdefault(decision.sequence, f"stays on the band {why}")
        elif decision.was_fetched_again:
            self._outcome.mended.append(decision.sequence)
