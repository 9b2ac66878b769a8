"""A segment's record. What is written here must open in every later release: see docs/store-format.md."""

import json
import zlib
from dataclasses import dataclass, field, fields
from datetime import UTC, datetime
from typing import Any, Literal, Self, TypedDict

VERSION = 1
RECORD_FILE = "record.json"
TURNS_STREAM = "turns.txt"  # only where encrypted: otherwise the record holds the turns
PIECES_FILE = "pieces.tar"
LONGEST_SECONDS = 3600  # no segment is longer, so a search by time knows how far back to look
CHECKED_FROM = len('{"crc32":"01234567",')


class Damaged(Exception):
    """Stored bytes are not what was written. The message says which, and how."""


class Stream(TypedDict):
    track: str
    channels: int
    samples: int


class Method(TypedDict):
    at: int  # samples from the start of the segment, as are all places in a record
    method: str
    why: str
    health: list[str]


class Gap(TypedDict):
    at: int
    samples: int
    cause: str


class Checksum(TypedDict):
    bytes: int
    crc32: str


@dataclass
class Record:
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
    clock_step: float = 0.0
    ended: str = "open"
    removed_through: int = 0
    methods: list[Method] = field(default_factory=list)
    turns: list[tuple[int, int]] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    encryption: Literal["none", "age", "age-pieces"] = "none"
    streams: dict[str, Stream] = field(default_factory=dict)
    files: dict[str, Checksum] = field(default_factory=dict)

    @property
    def end_utc(self) -> float:
        return self.time_at(self.samples)

    @property
    def day(self) -> str:
        return iso(self.utc)[:10]

    @property
    def channels(self) -> dict[str, int]:
        """Of each track, which may lie in several streams."""
        counts: dict[str, int] = {}
        for stream in self.streams.values():
            counts[stream["track"]] = counts.get(stream["track"], 0) + stream["channels"]
        return counts

    def time_at(self, sample: int) -> float:
        return self.utc + sample / self.rate

    def as_json(self) -> dict[str, Any]:
        return {"version": VERSION, **vars(self), "utc": iso(self.utc)}

    def to_bytes(self) -> bytes:
        return checked_json(self.as_json())

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        content = read_checked_json(data)
        if content["version"] > VERSION:
            raise Damaged(f"is in format {content['version']}, which needs a later release of neckband")
        content["utc"] = datetime.fromisoformat(content["utc"]).timestamp()
        return cls(**{name: content[name] for name in _FIELDS})


_FIELDS = [each.name for each in fields(Record)]


def iso(utc: float) -> str:
    return datetime.fromtimestamp(utc, UTC).isoformat(timespec="microseconds")


def checked_json(content: dict[str, Any]) -> bytes:
    """One line of JSON, whose first member is the checksum of the bytes after it."""
    rest = json.dumps(content, separators=(",", ":")).encode()[1:] + b"\n"
    return _opening(rest) + rest


def read_checked_json(data: bytes) -> Any:
    if data[:CHECKED_FROM] != _opening(data[CHECKED_FROM:]):
        raise Damaged("does not match its checksum")
    return json.loads(data)


def _opening(rest: bytes) -> bytes:
    return b'{"crc32":"%08x",' % zlib.crc32(rest)
