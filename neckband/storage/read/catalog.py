"""Finds segments by number or time. The folders' names are the index, so a year costs no more than a day.

Nothing here writes or locks: it serves a read-only copy, and a store that is being recorded to.
"""

import os
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from neckband.core.errors import NeckbandError
from neckband.storage.format.identity import IDENTITY_NAME, Identity, TwoStores, id_of, read_identity
from neckband.storage.format.layout import DAY_NAME, DAY_SECONDS, OPEN_FOLDER, REMOVED_FOLDER, segment_name
from neckband.storage.format.record import LONGEST_SECONDS
from neckband.storage.read.day import Day
from neckband.storage.read.ranges import EVERYTHING, Range
from neckband.storage.read.segment import Segment, from_journal

__all__ = ["EVERYTHING", "Catalog", "Day", "Range", "is_store"]

DAY_REACH_SECONDS = 2 * DAY_SECONDS + LONGEST_SECONDS  # a corrected clock can push a day's end into the next


def is_store(path: Path) -> bool:
    try:
        names = os.listdir(path)  # noqa: PTH208
    except PermissionError:
        raise NeckbandError(
            f"you may not read {path}.\nJoin its group ('sudo adduser $USER neckband') and log in again."
        ) from None
    except (FileNotFoundError, NotADirectoryError):
        return False
    return any(name == OPEN_FOLDER or DAY_NAME.fullmatch(name) or IDENTITY_NAME.fullmatch(name) for name in names)


class Catalog:
    """One store, for reading."""

    def __init__(self, path: Path, name: str = "") -> None:
        self.path = path
        self._name = name

    @classmethod
    def existing(cls, path: Path) -> "Catalog":
        if not is_store(path):
            raise NeckbandError(f"{path} is not a store. Name the folder that holds the day folders with --store.")
        read_identity(path)  # refuses a newer format, and a mixture
        return cls(path)

    def identity(self) -> Identity | None:
        """None only for a store that holds nothing yet."""
        if identity := read_identity(self.path):
            return identity
        oldest = next((segment for segment in self.segments() if segment.record.samples), None)
        return Identity(id_of(oldest.record), "") if oldest else None

    @property
    def id(self) -> str:
        return identity.id if (identity := self.identity()) else ""

    @property
    def name(self) -> str:
        """The band's name or, where none is on record, the folder's."""
        if not self._name:
            identity = read_identity(self.path)
            self._name = identity.name if identity and identity.name else self.path.resolve().name
        return self._name

    def days(self, wanted: Range = EVERYTHING) -> list[Day]:
        """In order, those that may hold something of the range."""
        paths: dict[int, list[Path]] = {}
        for match in filter(None, map(DAY_NAME.fullmatch, os.listdir(self.path))):  # noqa: PTH208
            paths.setdefault(int(match[2]), []).append(self.path / match[0])
        days = [Day(twins[0]) if len(twins) == 1 else Day.merged(twins) for _, twins in sorted(paths.items())]
        if wanted == EVERYTHING:
            return days
        return [day for day, following in pairwise([*days, None]) if day and _may_hold(day, following, wanted)]

    def journals(self) -> list[Path]:
        return sorted((self.path / OPEN_FOLDER).glob("*.journal"))

    def journal_path(self, sequence: int) -> Path:
        return self.path / OPEN_FOLDER / f"{segment_name(sequence)}.journal"

    def last_closed(self) -> Segment | None:
        for day in reversed(self.days()):
            if sequences := day.sequences():
                return day.segment(sequences[-1])
        return None

    def segment(self, sequence: int) -> Segment | None:
        return next(self.segments(Range(first=sequence, last=sequence)), None)

    def holds(self, sequence: int) -> bool:
        days = self.days(Range(first=sequence, last=sequence))
        return any((path / segment_name(sequence)).exists() for day in days for path in day.paths)

    def open_segments(self) -> list[Segment]:
        if not (journals := self.journals()):
            return []
        closed = self.last_closed()
        # The journal of a closed segment is left by a crash, or by rsync without --delete.
        return list(
            filter(None, (from_journal(path) for path in journals if not closed or path.stem > closed.path.name))
        )

    def extent(self) -> tuple[int, int] | None:
        """The numbers of the oldest and the newest segment."""
        numbers = [segment.record.sequence for segment in self.open_segments()]
        days = self.days()
        for end, order in ((0, days), (-1, days[::-1])):
            numbers += next(([sequences[end]] for sequences in map(Day.sequences, order) if sequences), [])
        return (min(numbers), max(numbers)) if numbers else None

    def segments(self, wanted: Range = EVERYTHING) -> Iterator[Segment]:
        """In the order of their recording, whatever the clock said."""
        still_open = self.open_segments()  # first, so that one which closes meanwhile is not missed
        identity = read_identity(self.path)
        store, newest = identity.id if identity else "", 0
        for day in self.days(wanted):
            for segment in day.segments(wanted):
                record = segment.record
                store = store or record.store
                if record.sequence <= newest or record.store not in ("", store):
                    raise TwoStores(self.path)
                newest = record.sequence
                yield segment
            if not day.path.exists() and any(other.first == day.first for other in self.days()):
                raise NeckbandError("the clock has just been set, and the store's times with it. Run this again.")
        yield from (each for each in still_open if each.record.sequence > newest and wanted.touches(each.record))

    def removal_stamp(self) -> frozenset[str]:
        """Changes whenever a removal ends."""
        try:
            return frozenset(os.listdir(self.path / REMOVED_FOLDER))  # noqa: PTH208
        except FileNotFoundError:
            return frozenset()


def _may_hold(day: Day, following: Day | None, wanted: Range) -> bool:
    by_number = day.first <= wanted.last and (not following or following.first > wanted.first)
    return by_number and day.midnight < wanted.stop and wanted.start < day.midnight + DAY_REACH_SECONDS
