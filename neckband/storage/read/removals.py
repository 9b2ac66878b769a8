"""What has been removed from a store, and why. It outlasts the segments, so that `pull` can pass it on."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Literal, NamedTuple, Self

from neckband.storage.format.layout import DONE_FOLDER, OPEN_FOLDER, REMOVED_FOLDER, segment_name
from neckband.storage.format.record import VERSION, Damaged, checked_json, read_checked_json
from neckband.storage.read.ranges import Range

Cause = Literal["deleted", "moved"]

REMOVAL_NAME = re.compile(r"(deleted|moved)-[0-9a-f]{16}\.json")
EXPIRY_NAME = re.compile(r"expired-(\d{8,})")


class Removal(NamedTuple):
    """One `delete` or `pull --free`. Its file is in open/ until it has been carried out, and then in removed/."""

    id: str
    cause: Cause
    ranges: list[Range]
    tracks: tuple[str, ...] = ()  # none named means everything

    @property
    def file_name(self) -> str:
        return f"{self.cause}-{self.id}.json"

    def to_bytes(self) -> bytes:
        ranges = [{name: edge for name, edge in each._asdict().items() if math.isfinite(edge)} for each in self.ranges]
        return checked_json({"version": VERSION, **self._asdict(), "ranges": ranges})

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        content = read_checked_json(data)
        ranges = [Range(**edges) for edges in content["ranges"]]
        return cls(content["id"], content["cause"], ranges, tuple(content["tracks"]))


def removal_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.glob("*.json") if REMOVAL_NAME.fullmatch(path.name))


def finished_removals(store: Path) -> list[Removal]:
    return list(_read(store / REMOVED_FOLDER))


def unfinished_removals(store: Path) -> list[Removal]:
    return list(_read(store / OPEN_FOLDER))


def expiry_marker(store: Path, sequence: int) -> Path:
    """An empty file: the absent segments that end with this one have expired. A copy collects one for each hole."""
    return store / REMOVED_FOLDER / f"expired-{segment_name(sequence)}"


def expiry_marks(names: Iterable[str]) -> set[int]:
    return {int(match[1]) for match in map(EXPIRY_NAME.fullmatch, names) if match}


def why_absent(store: Path, first: int, last: int) -> str:
    """The cause for which these segments have no folders: `missing` unless a removal accounts for each of them."""
    marks = expiry_marks(path.name for path in (store / REMOVED_FOLDER).glob("expired-*"))
    emptied = [
        (each.first + (each.start_sample > 0), each.last - math.isfinite(each.stop_sample), removal.cause)
        for removal in finished_removals(store)
        if (store / DONE_FOLDER / removal.id).exists()  # a copy may have kept those segments, and then lost them
        for each in removal.ranges
        if not removal.tracks and (each.start, each.stop) == (-math.inf, math.inf)
    ]
    cause = ""
    for start, stop, reason in sorted(emptied, key=lambda span: -span[1]):
        if last not in marks and first <= last and start <= last <= stop:
            last, cause = start - 1, cause or reason
    return cause or "expired" if last < first or last in marks else "missing"


def _read(folder: Path) -> Iterator[Removal]:
    for path in removal_files(folder):
        try:
            removal = Removal.from_bytes(path.read_bytes())
        except (FileNotFoundError, Damaged):  # it has just been finished; `verify` reports damage
            continue
        if removal.file_name == path.name:  # its id names files here, and may have come from another machine
            yield removal
