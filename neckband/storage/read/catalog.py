"""Finds segments by number or time. The folders' names are the index, so a year costs no more than a day.

Nothing here writes or locks: it serves a read-only copy, and a store that is being recorded to.
"""

import math
import os
import re
from bisect import bisect_left
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from neckband.errors import NeckbandError
from neckband.storage.format.clock import Clock
from neckband.storage.format.record import LONGEST_SECONDS, RECORD_FILE, Damaged, Record, read_checked_json
from neckband.storage.read.segment import Segment, from_journal

OPEN_FOLDER = "open"
CLOCK_FILE = "clock.json"
DAY_NAME = re.compile(r"(\d{4}-[01]\d-[0-3]\d)_(\d{8,})")
DAY_SECONDS = 86400
DAY_REACH_SECONDS = 2 * DAY_SECONDS + LONGEST_SECONDS  # a corrected clock can push a day's end into the next
STAND_IN_SECONDS = 60  # how long a segment whose record is damaged is taken to be


class Range(NamedTuple):
    start: float = -math.inf  # UTC
    stop: float = math.inf
    first: int = 0  # segment numbers, both included
    last: float = math.inf

    def cut(self, record: Record) -> tuple[int, int]:
        """The samples of a segment that lie within the times."""
        start, stop = (min(max((time - record.utc) * record.rate, 0), record.samples) for time in self[:2])
        return round(start), round(stop)

    def touches(self, segment: Segment) -> bool:
        record = segment.record
        if not self.first <= record.sequence <= self.last:
            return False
        if not record.samples:
            return self.start < record.utc + STAND_IN_SECONDS and record.utc < self.stop
        start, stop = self.cut(record)
        return start < stop


EVERYTHING = Range()


def segment_name(sequence: int) -> str:
    return f"{sequence:08d}"


def day_name(record: Record) -> str:
    return f"{record.day}_{segment_name(record.sequence)}"


class Day:
    """A folder of consecutive segments, whose times never go back."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.date, _, number = path.name.partition("_")
        self.first = int(number)  # the segment that it began with, which may since have been removed

    @property
    def midnight(self) -> float:
        return datetime.fromisoformat(f"{self.date}T00:00Z").timestamp()

    def sequences(self) -> list[int]:
        try:
            return sorted(map(int, filter(str.isdecimal, os.listdir(self.path))))  # noqa: PTH208 (ten times as fast)
        except FileNotFoundError:
            return []

    def correction(self) -> Clock | None:
        """What the clock was set to, later in the boot that recorded these segments."""
        try:
            content = read_checked_json((self.path / CLOCK_FILE).read_bytes())
        except (FileNotFoundError, Damaged):
            return None
        return Clock(content["boot_utc"], content["clock_sure"])

    def segment(self, sequence: int, correction: Clock | None) -> Segment:
        path = self.path / segment_name(sequence)
        try:
            segment = Segment(path, self._record(sequence))
        except Damaged as damage:
            segment = Segment(path, self._stand_in(sequence), f"{RECORD_FILE} {damage}")
        if correction:
            segment.record.utc = correction.boot_utc + segment.record.boot_seconds
            segment.record.clock_sure = correction.sure
        return segment

    def segments(self, wanted: Range = EVERYTHING) -> Iterator[Segment]:
        correction = self.correction()
        sequences = [sequence for sequence in self.sequences() if wanted.first <= sequence <= wanted.last]
        if wanted.start > self.midnight:
            earliest = wanted.start - LONGEST_SECONDS
            del sequences[: bisect_left(sequences, earliest, key=lambda n: self.segment(n, correction).record.utc)]
        for sequence in sequences:
            segment = self.segment(sequence, correction)
            if segment.damage and not segment.path.exists():  # removed while we read
                continue
            if segment.record.utc >= wanted.stop:
                return
            if wanted.touches(segment):
                yield segment

    def _record(self, sequence: int) -> Record:
        try:
            with open(f"{self.path}/{segment_name(sequence)}/{RECORD_FILE}", "rb", buffering=0) as file:  # noqa: PTH123
                record = Record.from_bytes(file.read())
        except PermissionError:
            raise
        except OSError as error:
            raise Damaged(f"cannot be read: {error.strerror}") from None
        if record.sequence != sequence:
            raise Damaged(f"belongs to segment {record.sequence}")
        return record

    def _stand_in(self, sequence: int) -> Record:
        """An empty record, placed by the nearest neighbour that can be read."""
        for other in (sequence - 1, sequence + 1, sequence - 2, sequence + 2):
            try:
                near = self._record(other)
            except Damaged:
                continue
            offset = (sequence - other) * STAND_IN_SECONDS * near.rate if other != sequence - 1 else near.samples
            return Record(
                *(sequence, near.run, near.boot_id, near.boot_seconds + offset / near.rate, near.time_at(offset)),
                *(near.clock_sure, near.rate, near.bits, max(near.first_sample + offset, 0)),
                ended="damaged",
            )
        utc = self.midnight + (sequence - self.first) * STAND_IN_SECONDS
        return Record(sequence, sequence, "", 0.0, utc, False, 16000, 16, 0, ended="damaged")


class Catalog:
    def __init__(self, path: Path) -> None:
        self.path = path

    @classmethod
    def existing(cls, path: Path) -> "Catalog":
        catalog = cls(path)
        try:
            if catalog.days() or (path / OPEN_FOLDER).is_dir():
                return catalog
        except PermissionError:
            raise NeckbandError(
                f"you may not read {path}.\nJoin its group ('sudo adduser $USER neckband') and log in again."
            ) from None
        except (FileNotFoundError, NotADirectoryError):
            pass
        raise NeckbandError(f"{path} is not a store. Name the folder that holds the day folders with --store.")

    def days(self) -> list[Day]:
        days: dict[int, Day] = {}
        for name in filter(DAY_NAME.fullmatch, os.listdir(self.path)):  # noqa: PTH208
            day = Day(self.path / name)
            twin = days.get(day.first)  # a copy can still hold a folder under its name from before the clock was set
            days[day.first] = _fresher(day, twin) if twin else day
        return [days[first] for first in sorted(days)]

    def journals(self) -> list[Path]:
        return sorted((self.path / OPEN_FOLDER).glob("*.journal"))

    def journal_path(self, sequence: int) -> Path:
        return self.path / OPEN_FOLDER / f"{segment_name(sequence)}.journal"

    def last_closed(self) -> Segment | None:
        for day in reversed(self.days()):
            if sequences := day.sequences():
                return day.segment(sequences[-1], day.correction())
        return None

    def holds(self, sequence: int) -> bool:
        days = [day for day in self.days() if day.first <= sequence]
        return bool(days) and (days[-1].path / segment_name(sequence)).exists()

    def open_segments(self) -> list[Segment]:
        closed = self.last_closed()
        # The journal of a closed segment is left by a crash, or by rsync without --delete.
        fresh = [path for path in self.journals() if not closed or path.stem > closed.path.name]
        return list(filter(None, map(from_journal, fresh)))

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
        newest = 0
        for day, following in pairwise([*self.days(), None]):
            assert day
            by_number = day.first <= wanted.last and (not following or following.first > wanted.first)
            if by_number and day.midnight < wanted.stop and wanted.start < day.midnight + DAY_REACH_SECONDS:
                for segment in day.segments(wanted):
                    newest = segment.record.sequence
                    yield segment
                if not day.path.exists() and any(other.first == day.first for other in self.days()):
                    raise NeckbandError("the clock has just been set, and the store's times with it. Run this again.")
        yield from (segment for segment in still_open if segment.record.sequence > newest and wanted.touches(segment))


def _fresher(day: Day, twin: Day) -> Day:
    """Of one folder under two names. Folders of two stores may share a number too, and neither may be hidden."""
    for sequence in sorted(set(day.sequences()) & set(twin.sequences()))[:1]:
        segments = day.segment(sequence, None), twin.segment(sequence, None)
        if len({(each.record.boot_id, each.record.boot_seconds) for each in segments if not each.damage}) > 1:
            raise NeckbandError(
                f"{day.path} and {twin.path.name} are from two different stores.\n"
                "Move each store's day folders into a folder of its own."
            )
    return max(day, twin, key=_freshness)


def _freshness(day: Day) -> tuple[bool, bool, list[int]]:
    correction = day.correction()
    return bool(correction and correction.sure), bool(correction), day.sequences()[-1:]
