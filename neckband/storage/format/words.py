"""A segment's transcript: one row of tab-separated UTF-8 for each line. docs/transcripts.md gives the layout."""

from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple, cast

from neckband.storage.format.record import Damaged

WORDS_FILE = "words.tsv"

Who = Literal["wearer", "other", "unknown"]
# Where each speaker's words are heard. They are `unknown` where the guided method was not running.
TRACKS: dict[Who, tuple[str, ...]] = {"wearer": ("self",), "other": ("ambient",), "unknown": ("self", "ambient")}


class Row(NamedTuple):
    """A line, or as much of it as was spoken in this segment."""

    start: int  # samples from the start of the segment
    stop: int
    who: Who
    text: str  # with no tab or line break; the rest of a line from the segment before keeps its leading space


def to_bytes(rows: Iterable[Row]) -> bytes:
    return "".join(f"{start}\t{stop}\t{who}\t{text}\n" for start, stop, who, text in rows).encode()


def from_bytes(data: bytes) -> list[Row]:
    try:
        *lines, unfinished = data.decode().split("\n")
        fields = (line.split("\t") for line in lines)
        rows = [Row(int(start), int(stop), cast(Who, who), text) for start, stop, who, text in fields]
        if not unfinished and all(row.who in TRACKS for row in rows):
            return rows
    except ValueError:
        pass
    raise Damaged(f"{WORDS_FILE} cannot be read")


def without(data: bytes, start: int, stop: int, tracks: Collection[str] = ()) -> bytes:
    """Drops each line that touches these samples of these tracks. Words' times are too rough to cut within a line."""

    def is_touched(row: Row) -> bool:
        return row.start < stop and start < row.stop and (not tracks or any(each in tracks for each in TRACKS[row.who]))

    try:
        return to_bytes(row for row in from_bytes(data) if not is_touched(row))
    except Damaged:  # nothing tells which words must go
        return b""
