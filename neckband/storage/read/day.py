"""A day folder."""

import contextlib
import os
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from neckband.storage.format.clock import Clock
from neckband.storage.format.identity import TwoStores
from neckband.storage.format.layout import CLOCK_FILE
from neckband.storage.format.record import LONGEST_SECONDS, RECORD_FILE, Damaged, Record, read_checked_json
from neckband.storage.read.ranges import EVERYTHING, STAND_IN_SECONDS, Range
from neckband.storage.read.segment import Segment, read_added, read_file


class Day:
    """A day folder: consecutive segments, whose times never go back."""

    def __init__(self, path: Path, old_paths: Sequence[Path] = ()) -> None:
        self.path = path
        self.paths = [path, *old_paths]  # a copy may also hold it under its names from before the clock was set
        self.date, _, number = path.name.partition("_")
        self.first = int(number)  # the segment that it began with, which may since have been removed
        self._location = str(path)

    @classmethod
    def merged(cls, paths: Sequence[Path]) -> "Day":
        """One day, from its folders under several names."""
        newest, *older = sorted(map(cls, paths), key=_freshness, reverse=True)
        for other in older:
            for sequence in sorted(set(newest.sequences()) & set(other.sequences()))[:1]:
                twins = newest.segment(sequence), other.segment(sequence)
                if len({twin.record.origin for twin in twins if twin.record.samples}) > 1:
                    raise TwoStores(newest.path.parent)
        return cls(newest.path, [other.path for other in older])

    @property
    def midnight(self) -> float:
        return datetime.fromisoformat(f"{self.date}T00:00Z").timestamp()

    @cached_property
    def correction(self) -> Clock | None:
        """What the clock was set to, later in the boot that recorded these segments."""
        try:
            content = read_checked_json((self.path / CLOCK_FILE).read_bytes())
        except (FileNotFoundError, Damaged):
            return None
        return Clock(content["boot_utc"], content["clock_sure"])

    def sequences(self) -> list[int]:
        names: set[str] = set()
        for path in self.paths:
            with contextlib.suppress(FileNotFoundError):
                names.update(os.listdir(path))  # noqa: PTH208 (ten times as fast)
        return sorted(map(int, filter(str.isdecimal, names)))

    def segment(self, sequence: int) -> Segment:
        folder = self._folder(sequence)
        try:
            segment = Segment(folder, read_record(folder, sequence))
        except Damaged as damage:
            segment = Segment(folder, self._stand_in(sequence), f"{RECORD_FILE} {damage}")
        if correction := self.correction:
            segment.record.utc = correction.boot_utc + segment.record.boot_seconds
            segment.record.clock_sure = correction.sure
        return segment

    def segments(self, wanted: Range = EVERYTHING) -> Iterator[Segment]:
        sequences = [sequence for sequence in self.sequences() if wanted.first <= sequence <= wanted.last]
        if wanted.start > self.midnight:
            earliest = wanted.start - LONGEST_SECONDS
            del sequences[: bisect_left(sequences, earliest, key=lambda sequence: self.segment(sequence).record.utc)]
        takes_all = wanted == EVERYTHING
        for sequence in sequences:
            segment = self.segment(sequence)
            if segment.damage and not segment.path.exists():  # removed while we read
                continue
            if segment.record.utc >= wanted.stop:
                return
            if takes_all or wanted.touches(segment.record):
                yield segment

    def added(self, name: str, identities: list[Any]) -> Iterator[tuple[int, bytes]]:
        """The file of this name that was added to each segment, with its number. No record is read."""
        for sequence in self.sequences():
            if (data := read_added(self._folder(sequence), name, identities, sequence)) is not None:
                yield sequence, data

    def cache(self, name: str, identities: list[Any]) -> bytes | None:
        """What was added to the day as a whole, unless a removal has dropped it since."""
        return read_added(self._location, name, identities, self.first)

    def _folder(self, sequence: int) -> str:
        if len(self.paths) == 1:
            return f"{self._location}/{sequence:08d}"
        # A copy made before a deletion on the band holds more than one made after it.
        copies = [Day(path).segment(sequence) for path in self.paths]
        return max(copies, key=lambda copy: (copy.path.exists(), *fullness(copy))).location

    def _stand_in(self, sequence: int) -> Record:
        """An empty record, placed by the nearest neighbour that can be read."""
        for other in (sequence - 1, sequence + 1, sequence - 2, sequence + 2):
            try:
                near = read_record(self._folder(other), other)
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


def read_record(folder: str, sequence: int) -> Record:
    try:
        record = Record.from_bytes(read_file(f"{folder}/{RECORD_FILE}"))
    except PermissionError:
        raise
    except OSError as error:
        raise Damaged(f"cannot be read: {error.strerror}") from None
    if record.sequence != sequence:
        raise Damaged(f"belongs to segment {record.sequence}")
    return record


def fullness(segment: Segment) -> tuple[bool, int]:
    """Orders two copies of one segment by how much they hold."""
    record = segment.record
    spans = (span for track in (None, *record.channels) for span in record.kept(track))
    return not segment.damage, sum(stop - start for start, stop in spans)


def _freshness(day: Day) -> tuple[bool, bool, list[int]]:
    return bool(day.correction and day.correction.sure), bool(day.correction), day.sequences()[-1:]
