"""The lines of a transcribed store. Importing this does not load NumPy."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from neckband.core.errors import NeckbandError
from neckband.storage.format.record import Damaged, Record
from neckband.storage.format.words import TRACKS, WORDS_FILE, Row, Who, from_bytes
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.segment import Segment

SPEECH_TRACKS = ("self", "ambient")


class Line(NamedTuple):
    """A sentence, or what one speaker said between two pauses. It is whole even where it crosses segments."""

    utc: float
    seconds: float
    who: Who
    text: str
    clock_sure: bool
    segment: int  # in which it begins, at sample `start`
    start: int
    last_segment: int  # in which it ends, at sample `stop`
    stop: int

    def touches(self, wanted: Range) -> bool:
        return (
            wanted.start < self.utc + self.seconds
            and self.utc < wanted.stop
            and (wanted.first, wanted.start_sample) < (self.last_segment, self.stop)
            and (self.segment, self.start) < (wanted.last, wanted.stop_sample)
        )


class Page(NamedTuple):
    """The rows of one file of words, with their place in the recording."""

    rows: list[Row]
    number: int
    utc: float
    clock_sure: bool
    rate: int
    samples: int


def lines(catalog: Catalog, wanted: Range, identities: list[Any]) -> Iterator[Line]:
    """In the order in which they begin. A segment that is not transcribed has none."""
    return (line for line in lines_of(catalog.segments(wanted), identities) if line.touches(wanted))


def lines_of(segments: Iterable[Segment], identities: list[Any]) -> Iterator[Line]:
    return joined(_page(segment, identities) for segment in segments)


def joined(pages: Iterable[Page]) -> Iterator[Line]:
    """The rows as lines. A row that reaches the end of its page is joined to one that begins the next page."""
    held: list[Line] = []
    unfinished: dict[tuple[int, Who], int] = {}  # by the page that may go on with it: its place in `held`
    for page in pages:
        earlier, unfinished = unfinished, {}
        for start, stop, who, text in page.rows:
            seconds = (stop - start) / page.rate
            if start == 0 and (index := earlier.pop((page.number, who), None)) is not None:
                line = held[index]
                held[index] = line._replace(
                    seconds=line.seconds + seconds, text=line.text + text, last_segment=page.number, stop=stop
                )
            else:
                index, place = len(held), (page.number, start, page.number, stop)
                held.append(Line(page.utc + start / page.rate, seconds, who, text.lstrip(), page.clock_sure, *place))
            if stop == page.samples:
                unfinished[page.number + 1, who] = index
        if not unfinished:
            yield from held
            held = []
    yield from held


def has_speech_tracks(record: Record) -> bool:
    return any(record.kept(track) for track in SPEECH_TRACKS)


def awaits_transcript(segment: Segment) -> bool:
    return not segment.has_added(WORDS_FILE) and has_speech_tracks(segment.record)


def _page(segment: Segment, identities: list[Any]) -> Page:
    record = segment.record
    try:
        rows = _rows(segment, identities)
    except Damaged:
        raise NeckbandError(
            f"the words of segment {record.sequence} are damaged.\n"
            f"Run 'neckband transcribe --force --from seg{record.sequence} --to seg{record.sequence}'."
        ) from None
    # A copy made with rsync keeps the words of audio that has since been deleted on the band.
    rows = [row for row in rows if _is_kept(row, record)] if record.gaps or record.erased else rows
    return Page(rows, record.sequence, record.utc, record.clock_sure, record.rate, record.samples)


def _rows(segment: Segment, identities: list[Any]) -> list[Row]:
    try:
        return from_bytes(segment.added(WORDS_FILE, identities) or b"")
    except NeckbandError:
        segment.turns(identities)  # fails too if the fault is the key's
        raise Damaged from None


def _is_kept(row: Row, record: Record) -> bool:
    removed = [*record.gaps, *(erasure for erasure in record.erased if erasure["track"] in TRACKS[row.who])]
    return not any(row.start < each["at"] + each["samples"] and each["at"] < row.stop for each in removed)
