"""A segment's record. What is written here must open in every later release: see docs/store-format.md."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import MISSING, dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Literal, NotRequired, Self, TypedDict

from neckband.core.errors import NeckbandError
from neckband.core.methods import ABILITIES

VERSION = 2
RECORD_FILE = "record.json"
TURNS_STREAM = "turns.txt"  # only where encrypted: otherwise the record holds the turns
MEASURES_STREAM = "measures.bin"
MEASURED_TRACKS = ("self", "ambient")
PIECES_FILE = "pieces.tar"
LONGEST_SECONDS = 3600  # no segment is longer, so a search by time knows how far back to look
CHECKED_FROM = len('{"crc32":"01234567",')

Span = tuple[int, int]  # start and stop, in samples from the start of a segment


class Damaged(Exception):
    """Stored bytes are not what was written. The message says which, and how."""


class NewerFormat(NeckbandError):
    """A later release wrote this. It is not damage, and nothing may change it."""

    def __init__(self, version: int) -> None:
        super().__init__(
            f"this store is in format {version}, which needs a later release of neckband.\n"
            "It was left as it is. Upgrade neckband, or choose another store."
        )


class Stream(TypedDict):
    """One encoded file, which holds some or all channels of a track."""

    track: str
    channels: int
    samples: int


class MethodEntry(TypedDict):
    """How the tracks were separated from this sample on."""

    at: int  # samples from the start of the segment, as are all places in a record
    method: str
    why: str
    health: list[str]
    knows_wearer: NotRequired[bool]  # format 1 lacks it


class ListedGap(TypedDict):
    """Samples of which nothing is stored."""

    at: int
    samples: int
    cause: str


class Erasure(TypedDict):
    """Samples that were deleted from one track alone."""

    at: int
    samples: int
    track: str


class Checksum(TypedDict):
    """What a stored file must match."""

    bytes: int
    crc32: str


@dataclass
class Record:
    """All that is known of a segment without its key. A new field needs a default, which older records then get."""

    sequence: int
    run: int  # the first segment since the recorder started
    boot_id: str
    boot_seconds: float
    utc: float
    clock_sure: bool
    rate: int
    bits: int
    first_sample: int  # counted from the start of the run, gaps included
    samples: int = 0
    version: int = VERSION
    store: str = ""  # the store's id
    software: str = ""
    utc_offset: int | None = None  # seconds by which the band's local time was ahead
    has_body: bool | None = None  # whether the last channel of `raw` is the body microphone
    calibration_db: float | None = None  # the dB SPL of a sound at 0 dBFS
    clock_step: float = 0.0
    ended: str = "open"
    removed_through: int = 0
    methods: list[MethodEntry] = field(default_factory=list)
    turns: list[Span] = field(default_factory=list)
    gaps: list[ListedGap] = field(default_factory=list)
    erased: list[Erasure] = field(default_factory=list)
    encryption: Literal["none", "age", "age-pieces"] = "none"
    recipients: list[str] = field(default_factory=list)
    streams: dict[str, Stream] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)  # the files that the recorder wrote beside the audio
    files: dict[str, Checksum] = field(default_factory=dict)

    @property
    def seconds(self) -> float:
        return self.samples / self.rate

    @property
    def end_utc(self) -> float:
        return self.time_at(self.samples)

    @property
    def day(self) -> str:
        return iso(self.utc)[:10]

    @property
    def origin(self) -> str:
        """Identifies this recording among others with the same number. No correction or removal changes it."""
        return f"{self.boot_id}/{self.boot_seconds}/{self.first_sample}"

    @property
    def has_content(self) -> bool:
        """Whether it holds audio or notes, and not only gaps."""
        return bool(self.streams or self.notes)

    @property
    def channels(self) -> dict[str, int]:
        """Each track's channel count. A track may lie in several streams."""
        counts: dict[str, int] = {}
        for stream in self.streams.values():
            counts[stream["track"]] = counts.get(stream["track"], 0) + stream["channels"]
        return counts

    def time_at(self, sample: int) -> float:
        return self.utc + sample / self.rate

    def kept(self, track: str | None = None) -> list[Span]:
        """Where this track is stored or, with none named, where anything is."""
        return self._not_removed(track) if (track in self.channels if track else self.has_content) else []

    def kept_or_measured(self, track: str) -> list[Span]:
        """Where this track or its measures are stored. A track is measured even where its audio is not kept."""
        is_measured = track in MEASURED_TRACKS and MEASURES_STREAM in self.notes
        return self._not_removed(track) if is_measured else self.kept(track)

    def _not_removed(self, track: str | None) -> list[Span]:
        spans = [(0, self.samples)]
        removed: list[ListedGap | Erasure] = [*self.gaps, *(each for each in self.erased if each["track"] == track)]
        for entry in removed:
            spans = outside(spans, *span_of(entry))
        return spans

    def guided(self) -> list[Span]:
        """Where the wearer was told from other talkers. Elsewhere a turn may be anyone's."""
        stops = [method["at"] for method in self.methods[1:]] + [self.samples]
        spans: list[Span] = []
        for method, stop in zip(self.methods, stops, strict=False):
            if knows_wearer(method):
                spans.append((spans.pop()[0] if spans and spans[-1][1] == method["at"] else method["at"], stop))
        return spans

    def unguided(self) -> list[Span]:
        return uncovered(self.guided(), self.samples)

    def as_json(self) -> dict[str, Any]:
        return {"version": self.version, **vars(self), "utc": iso(self.utc)}

    def to_bytes(self) -> bytes:
        return checked_json(self.as_json())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        content = read_checked_json(data)
        content["utc"] = datetime.fromisoformat(content["utc"]).timestamp()
        for unknown in content.keys() - _FIELDS:
            del content[unknown]
        # Several times as fast as keywords, whose names would be compared letter by letter.
        record = cls(*map(content.__getitem__, _REQUIRED))
        vars(record).update(content)
        return record


_FIELDS = frozenset(each.name for each in fields(Record))
_REQUIRED = [each.name for each in fields(Record) if each.default is each.default_factory is MISSING]


def knows_wearer(method: MethodEntry) -> bool:
    return method["knows_wearer"] if "knows_wearer" in method else ABILITIES[method["method"]].knows_wearer


def inside(spans: Iterable[Span], start: int, stop: int) -> list[Span]:
    """The parts of these spans that lie between `start` and `stop`."""
    return [(max(begin, start), min(end, stop)) for begin, end in spans if max(begin, start) < min(end, stop)]


def outside(spans: Iterable[Span], start: int, stop: int) -> list[Span]:
    """The parts of these spans that lie before `start` or after `stop`."""
    parts = (part for begin, end in spans for part in ((begin, min(end, start)), (max(begin, stop), end)))
    return [(begin, end) for begin, end in parts if begin < end]


def uncovered(spans: Iterable[Span], samples: int) -> list[Span]:
    """The parts of the first `samples` samples that lie in none of these spans."""
    rest = [(0, samples)]
    for span in spans:
        rest = outside(rest, *span)
    return rest


def span_of(entry: ListedGap | Erasure) -> Span:
    return entry["at"], entry["at"] + entry["samples"]


def turn_lines(turns: Iterable[Span]) -> bytes:
    return b"".join(b"%d %d\n" % (start, stop) for start, stop in turns)


def iso(utc: float) -> str:
    return datetime.fromtimestamp(utc, UTC).isoformat(timespec="microseconds")


def checksum(data: bytes) -> Checksum:
    """CRC-32 finds damage as well as is needed. SHA-256 would cost five times as much on a Pi, all at the close."""
    return {"bytes": len(data), "crc32": f"{zlib.crc32(data):08x}"}


def checked_json(content: dict[str, Any]) -> bytes:
    """One line of JSON, whose first member is the checksum of the bytes after it."""
    rest = json.dumps(content, separators=(",", ":")).encode()[1:] + b"\n"
    return _opening(rest) + rest


def read_checked_json(data: bytes) -> Any:
    if data[:CHECKED_FROM] != _opening(data[CHECKED_FROM:]):
        raise Damaged("does not match its checksum")
    content = json.loads(data.decode())
    if content.get("version", VERSION) > VERSION:
        raise NewerFormat(content["version"])
    return content


def _opening(rest: bytes) -> bytes:
    return b'{"crc32":"%08x",' % zlib.crc32(rest)
