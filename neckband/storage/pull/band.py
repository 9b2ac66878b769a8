"""What a pull knows of the store that it copies: all but the segments, in a scratch folder."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from pathlib import Path

from neckband.config.values import NAME
from neckband.core.errors import NeckbandError
from neckband.storage.format.identity import IDENTITY_NAME, Identity, id_of, read_identity
from neckband.storage.format.layout import CLOCK_FILE, DAY_NAME, DONE_FOLDER, OPEN_FOLDER, REMOVED_FOLDER, segment_name
from neckband.storage.format.pulled import PULLED_FILE
from neckband.storage.format.record import RECORD_FILE, Record
from neckband.storage.pull.source import StoreConnection
from neckband.storage.read.catalog import Catalog, Day
from neckband.storage.read.removals import (
    REMOVAL_NAME,
    expiry_marks,
    finished_removals,
    unfinished_removals,
    why_absent,
)


class Changed(NeckbandError):
    """A day folder was renamed or removed in mid-pull."""

    def __init__(self) -> None:
        super().__init__("the band's store keeps changing under this pull. Run it again: it goes on where it stopped.")


class BandSnapshot:
    """The source's days, identity and removals as they were when the pull began."""

    def __init__(self, source: StoreConnection, scratch: Path, to_compare: Callable[[str], list[int]]) -> None:
        """Each call on the band starts a shell there, so this makes few. `to_compare` names records to fetch ahead."""
        self.source, self._scratch = source, scratch
        names = source.listing([".", OPEN_FOLDER, REMOVED_FOLDER, DONE_FOLDER])  # as a removal moves
        folders = list(filter(DAY_NAME.fullmatch, names))
        identities = list(filter(None, map(IDENTITY_NAME.fullmatch, names)))
        if not (folders or identities or OPEN_FOLDER in names):
            raise NeckbandError(f"{source.text} is not a store. Name the folder that holds the day folders.")
        self.is_archive = PULLED_FILE in names
        self.journals = [int(name[:-8]) for name in _within(OPEN_FOLDER, names) if re.fullmatch(r"\d+\.journal", name)]
        self._marks = expiry_marks(_within(REMOVED_FOLDER, names))
        self._sequences: dict[int, list[int]] = {}  # by each listed day's first
        for folder in folders:
            (scratch / folder).mkdir()
        self.days = Catalog(scratch).days()
        self._firsts = [day.first for day in self.days]
        self._fetched = {sequence for match in identities for sequence in to_compare(match[1])}
        removals = set(filter(REMOVAL_NAME.fullmatch, _within(OPEN_FOLDER, names) + _within(REMOVED_FOLDER, names)))
        small = [f"{folder}/{name}" for folder in (OPEN_FOLDER, REMOVED_FOLDER) for name in removals]
        small += [f"{folder}/{CLOCK_FILE}" for folder in folders] + [match[0] for match in identities]
        small += [f"{path}/{RECORD_FILE}" for sequence in self._fetched for path in self.paths(sequence)]
        with source.fetching(small, scratch):
            self._list(self.days[:1] + self.days[-1:])  # every pull needs these two
        self.days = Catalog(scratch).days()  # now with their corrections
        self.unfinished = unfinished_removals(scratch)
        self.finished = finished_removals(scratch)
        (scratch / DONE_FOLDER).mkdir(parents=True)
        for removal in self.finished:
            if f"{DONE_FOLDER}/{removal.id}" in names:
                (scratch / DONE_FOLDER / removal.id).touch()
        self._saved = read_identity(scratch)
        self.identity = self._saved or Identity(self._first_id(), "")

    @property
    def name(self) -> str:
        """The band's name, or a substitute if that is not safe as a folder's name."""
        names = (name for name in (self.identity.name, self.source.default_name) if re.fullmatch(NAME, name))
        return next(names, self.identity.id)

    def oldest(self) -> int:
        return next((found[0] for day in self.days if (found := self._list([day]))), 0)

    def day_of(self, sequence: int) -> Day | None:
        index = bisect_right(self._firsts, sequence)
        return self.days[index - 1] if index else None

    def sequences_after(self, sequence: int) -> list[int]:
        days = self.days[max(bisect_right(self._firsts, sequence + 1) - 1, 0) :]
        return [each for each in self._list(days) if each > sequence]

    def newest(self) -> int:
        return next((found[-1] for day in reversed(self.days) if (found := self._list([day]))), 0)

    def has_removed(self, first: int, last: int) -> bool:
        """Whether these segments are absent for a reason, and not lost."""
        if last < self.oldest() and (not self._saved or max(self._marks, default=0) >= last):
            return True
        return last in self._marks or why_absent(self._scratch, first, last) != "missing"

    def paths(self, sequence: int) -> list[str]:
        day = self.day_of(sequence)
        return [f"{path.name}/{segment_name(sequence)}" for path in day.paths] if day else []

    def record(self, sequence: int) -> Record | None:
        if sequence not in self._fetched:
            self.source.fetch([f"{path}/{RECORD_FILE}" for path in self.paths(sequence)], self._scratch)
            self._fetched.add(sequence)
        segment = day.segment(sequence) if (day := self.day_of(sequence)) else None
        return segment.record if segment and segment.record.samples else None

    def _first_id(self) -> str:
        records = (self.record(sequence) for day in self.days for sequence in self._list([day]))
        if not (oldest := next(filter(None, records), None)):
            raise NeckbandError(f"{self.source.text} holds no closed segment yet. Pull again in a minute.")
        return id_of(oldest)

    def _list(self, days: list[Day]) -> list[int]:
        if unlisted := [day for day in days if day.first not in self._sequences]:
            firsts = {path.name: day.first for day in unlisted for path in day.paths}
            names = self.source.listing([*firsts, REMOVED_FOLDER])
            if not firsts.keys() <= set(names):
                raise Changed
            self._marks |= set(sorted(expiry_marks(_within(REMOVED_FOLDER, names)))[-1:])
            found: dict[int, set[int]] = {day.first: set() for day in unlisted}
            for folder, _, name in (each.partition("/") for each in names):
                if folder in firsts and name.isdecimal():
                    found[firsts[folder]].add(int(name))
            self._sequences |= {first: sorted(sequences) for first, sequences in found.items()}
        return [sequence for day in days for sequence in self._sequences[day.first]]


def _within(folder: str, paths: Iterable[str]) -> list[str]:
    return [path.removeprefix(f"{folder}/") for path in paths if path.startswith(f"{folder}/")]
