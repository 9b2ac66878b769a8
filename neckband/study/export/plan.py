"""What an export will hold. Only records are read, so that a refusal comes at once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from neckband.core.errors import NeckbandError
from neckband.storage.format.record import Record
from neckband.storage.read.catalog import Catalog
from neckband.storage.read.ranges import Range
from neckband.storage.read.segment import Segment
from neckband.storage.read.timeline import Gap, timeline

LONGEST_SILENCE_HOURS = 48  # for one gap; a longer one suggests a mistyped range
MIX = "mix"


@dataclass(frozen=True)
class ExportOptions:
    """The choices of `neckband export`."""

    tracks: Sequence[str] = ()  # all that are stored, if none is named
    identities: list[Any] = field(default_factory=list)
    turns_only: bool = False
    max_gap: float | None = None  # seconds of silence for any one gap
    force: bool = False
    labels: Sequence[str] = ()  # formats, besides speech.txt and others.txt
    suffix: str = ".flac"
    with_audio: bool = True

    def silence_for(self, seconds: float | None) -> float:
        seconds = 0.0 if self.turns_only else seconds or 0.0
        return seconds if self.max_gap is None else min(seconds, self.max_gap)


@dataclass
class ExportPart:
    """A stretch that fits one set of files. A new one begins where the rate or a track's channel count changes."""

    first: int
    rate: int
    bits: int
    channels: dict[str, int]

    def fits(self, rate: int, channels: dict[str, int]) -> bool:
        return rate == self.rate and all(self.channels.get(track, count) == count for track, count in channels.items())


def sources(record: Record, track: str) -> list[str]:
    """The stored tracks that make this one. The mix is the reference microphone, or as much of it as was kept."""
    stored = record.channels
    if track != MIX:
        return [track] * (track in stored)
    sides: list[str] = [side for side in ("self", "ambient") if side in stored]
    return ["raw"] if len(sides) < 2 and "raw" in stored else sides


def plan(catalog: Catalog, wanted: Range, options: ExportOptions) -> tuple[list[ExportPart], Range]:
    """The parts, and the range pinned to the segments that exist now."""
    asked = options.tracks or (["self"] if options.turns_only else [])
    parts: list[ExportPart] = []
    causes: set[str] = set()
    numbers: list[int] = []
    silence = longest_silence = 0.0

    def noted() -> Iterator[Segment]:
        for segment in catalog.segments(wanted):
            numbers[1:] = [segment.record.sequence]
            yield segment

    for item in timeline(catalog, noted(), wanted):
        if isinstance(item, Gap):
            causes.add(item.cause)
            longest_silence = max(longest_silence, options.silence_for(item.seconds))
            continue
        record = item.segment.record
        channels = _channels(record, asked) if options.with_audio else {}
        silence = 0.0 if channels else silence + (item.stop - item.start) / record.rate
        longest_silence = max(longest_silence, options.silence_for(silence))
        if not parts or not parts[-1].fits(record.rate, channels):
            parts.append(ExportPart(record.sequence, record.rate, 16, {}))
        if channels:
            parts[-1].bits = max(parts[-1].bits, record.bits)
            parts[-1].channels |= channels
    if not numbers:
        raise NeckbandError("nothing was recorded in that range. 'neckband list' shows what the store holds.")
    if not parts:
        advice = "\nWhat was moved is in the archive: export it there, with --store." * ("moved" in causes)
        raise NeckbandError(f"that range holds no audio, only gaps: {', '.join(sorted(causes))}.{advice}")
    if options.with_audio:
        _check_audio(parts, asked, longest_silence / 3600, options)
    return parts, wanted._replace(first=numbers[0], last=numbers[-1], **_edge_samples(wanted, numbers))


def _channels(record: Record, asked: Sequence[str]) -> dict[str, int]:
    stored = record.channels
    return {track: stored.get(track, 1) for track in asked or stored if sources(record, track)}


def _edge_samples(wanted: Range, numbers: list[int]) -> dict[str, Any]:
    """A place within a segment must not pass to another segment when the range is pinned."""
    start = {} if numbers[0] == wanted.first else {"start_sample": Range().start_sample}
    return start | ({} if numbers[-1] == wanted.last else {"stop_sample": Range().stop_sample})


def _check_audio(parts: list[ExportPart], asked: Sequence[str], silent_hours: float, options: ExportOptions) -> None:
    stored = {track for part in parts for track in part.channels}
    if not stored and set(asked) <= {MIX} and not (options.labels and not asked):
        raise NeckbandError(
            "that range holds measures, and no audio to listen to.\n"
            "'neckband report' shows them, and 'export -o FILE.TextGrid' gives who spoke when."
        )
    if absent := [track for track in asked if track not in stored]:
        raise NeckbandError(f"no {absent[0]} track is stored in that range. 'neckband list' shows the tracks.")
    if stored and silent_hours > LONGEST_SILENCE_HOURS:
        raise NeckbandError(
            f"that range has a gap of {silent_hours:.0f} hours, and export fills at most {LONGEST_SILENCE_HOURS}.\n"
            "Narrow it with --from and --to, or shorten the gaps with --max-gap 5s."
        )
