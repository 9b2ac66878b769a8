"""Search. A day's lines and their conversations are also kept in one file, encrypted like the audio.

That index only saves time: a removal drops it, and a day that has none, or an outdated one, is read from its segments.
"""

import json
import math
import time
import zlib
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from neckband.core.errors import NeckbandError
from neckband.storage.format.layout import DAY_SECONDS, added_name
from neckband.storage.read.catalog import Catalog, Day, Range
from neckband.storage.read.keys import Keys
from neckband.storage.read.removals import finished_removals
from neckband.study.transcripts.matching import folded
from neckband.study.transcripts.reading import Line, awaits_transcript, lines_of

INDEX_FILE = "words.index"
INDEX_VERSION = 1  # raise it when the folding of text or the rule for conversations changes
LONGEST_LINE_SECONDS = 30


class Hit(NamedTuple):
    """A line that a search found."""

    line: Line
    conversation: str | None  # as `export --conversation` takes it


class Search:
    """Yields the lines of one store that hold every term. `untranscribed_seconds` then says what it missed."""

    def __init__(self, catalog: Catalog, wanted: Range, terms: Sequence[str], identities: list[Any]) -> None:
        self._catalog, self._wanted, self._terms, self._identities = catalog, wanted, terms, identities
        self.untranscribed_seconds = 0.0

    def __iter__(self) -> Iterator[Hit]:
        states = _States(self._catalog)
        for day in self._catalog.days(self._wanted):
            index = _read_index(day, states.of(day), self._identities)
            yield from self._in_segments(day) if index is None else self._in_index(*index)

    def _in_index(self, untranscribed: list[list[Any]], rows: bytes) -> Iterator[Hit]:
        wanted = self._wanted
        for sequence, utc, seconds in untranscribed:
            if wanted.first <= sequence <= wanted.last and wanted.start < utc + seconds and utc < wanted.stop:
                self.untranscribed_seconds += seconds
        found = rows.split(b"\n")[:-1]
        for term in map(str.encode, self._terms):
            found = [row for row in found if term in row and term in row[: row.index(b"\t")]]
        for *line, conversation in json.loads(b"[%s]" % b",".join(row[row.index(b"\t") :] for row in found)):
            if (hit := Hit(Line(*line), conversation)).line.touches(wanted):
                yield hit

    def _in_segments(self, day: Day) -> Iterator[Hit]:
        # With the neighbours of the range, in which its first and last lines may begin and end.
        wanted = self._wanted
        wider = Range(
            wanted.start - LONGEST_LINE_SECONDS, wanted.stop + LONGEST_LINE_SECONDS, wanted.first - 1, wanted.last + 1
        )
        segments = list(day.segments(wider))
        awaiting = (each.record for each in segments if wanted.touches(each.record) and awaits_transcript(each))
        self.untranscribed_seconds += sum(record.seconds for record in awaiting)
        lines = [line for line in lines_of(segments, self._identities) if line.touches(wanted)]
        lines = [line for line in lines if all(term in folded(line.text) for term in self._terms)]
        return _with_conversations(self._catalog, lines, self._identities)


class IndexPiece(NamedTuple):
    """A day whose index any worker can bring up to date."""

    path: Path
    first: int  # the day's first segment
    state: str

    def run(self, keys: Keys) -> None:
        from neckband.storage.write.added import add_to_day

        catalog, identities = Catalog(self.path), keys.identities()
        stamp = catalog.removal_stamp()
        for day in catalog.days(Range(first=self.first, last=self.first)):
            if _read_index(day, self.state, identities) is None:
                segments = list(day.segments())
                awaiting = (segment.record for segment in segments if awaits_transcript(segment))
                untranscribed = [(record.sequence, record.utc, record.seconds) for record in awaiting]
                hits = _with_conversations(catalog, list(lines_of(segments, identities)), identities)
                rows = "".join(f"{folded(line.text)}\t{_json([*line, conversation])}\n" for line, conversation in hits)
                body = f"{self.state}\n{_json(untranscribed)}\n{rows}".encode()
                add_to_day(catalog, day, INDEX_FILE, b"%08x\n%s" % (zlib.crc32(body), body), identities, stamp)


def plan_index(catalog: Catalog, wanted: Range) -> list[IndexPiece]:
    states = _States(catalog)
    return [IndexPiece(catalog.path.absolute(), day.first, states.of(day)) for day in catalog.days(wanted)]


def drop_index(day: Day) -> None:
    for encrypted in (False, True):
        (day.path / added_name(INDEX_FILE, encrypted)).unlink(missing_ok=True)


class _States:
    """What a day's index was made from. A conversation's number depends on the days on both sides too."""

    def __init__(self, catalog: Catalog) -> None:
        self._days = catalog.days()
        self._midnights = [day.midnight for day in self._days]
        self._removals = finished_removals(catalog.path)
        self._contents: dict[int, list[Any]] = {}

    def of(self, day: Day) -> str:
        midnight = day.midnight
        near = [each for each, at in zip(self._days, self._midnights, strict=True) if abs(at - midnight) <= DAY_SECONDS]
        # A store that does not record its zone is counted in this machine's.
        return _json([INDEX_VERSION, time.timezone, *map(self._content, near)])

    def _content(self, day: Day) -> list[Any]:
        if day.first not in self._contents:
            sequences = day.sequences()
            last = sequences[-1] if sequences else day.first
            touched = (
                removal.id
                for removal in self._removals
                if any(each.first <= last and day.first <= each.last for each in removal.ranges)
            )
            self._contents[day.first] = [day.path.name, day.correction, len(sequences), last, *touched]
        return self._contents[day.first]


def _read_index(day: Day, state: str, identities: list[Any]) -> tuple[list[list[Any]], bytes] | None:
    """The segments that are not transcribed, and the rows. None if the index is absent, outdated or unreadable."""
    try:
        data = day.cache(INDEX_FILE, identities) or b""
    except NeckbandError:  # if the key is wrong, the segments will say so
        return None
    checksum, _, body = data.partition(b"\n")
    if checksum != b"%08x" % zlib.crc32(body) or not body.startswith(f"{state}\n".encode()):
        return None
    _, untranscribed, rows = body.split(b"\n", 2)
    return json.loads(untranscribed), rows


def _with_conversations(catalog: Catalog, lines: list[Line], identities: list[Any]) -> Iterator[Hit]:
    """The lines are of one day folder, whose times never go back."""
    if not lines:
        return
    from neckband.study.reading import StretchReader
    from neckband.study.summaries import conversations

    place = Range(first=lines[0].segment, last=max(line.last_segment for line in lines))
    found = [
        charted.row for charted in conversations(StretchReader(catalog, place, identities, whole_conversations=True))
    ]
    starts = [conversation.start.timestamp() for conversation in found]
    stops = [-math.inf, *(conversation.stop.timestamp() for conversation in found)]
    for line in lines:
        begun = bisect_right(starts, line.utc + line.seconds)
        yield Hit(line, found[begun - 1].name if line.utc < stops[begun] else None)


def _json(content: object) -> str:
    return json.dumps(content, ensure_ascii=False, separators=(",", ":"))
