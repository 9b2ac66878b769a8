"""Joins a range of segments into the files that `separate` would write, one segment in memory at a time."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from neckband.config import TRACKS
from neckband.errors import NeckbandError
from neckband.outputs import Outputs
from neckband.storage.format.record import Damaged, iso
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.timeline import Audio, Gap, timeline
from neckband.turns import merged

LONGEST_SILENCE_HOURS = 48  # for one gap: more is a range that nobody meant
BETWEEN_TURNS_SECONDS = 0.5
BLOCK_VALUES = 1 << 18


@dataclass(frozen=True)
class ExportOptions:
    tracks: Sequence[str] = ()  # all that are stored, if none is named
    identities: list[Any] = field(default_factory=list)
    turns_only: bool = False
    max_gap: float | None = None  # seconds of silence for any one gap
    force: bool = False


@dataclass
class Part:
    """A stretch that fits one set of files. A new one begins where the rate or a track's channel count changes."""

    first: int
    rate: int
    bits: int
    channels: dict[str, int]


def export(
    catalog: Catalog, wanted: Range, folder: Path, options: ExportOptions, progress: Callable[[float], None]
) -> list[dict[str, Any]]:
    """Says of each folder written what its metadata.json says."""
    parts, wanted = _plan(catalog, wanted, options)
    with ExitStack() as stack:
        joiners = []
        for number, part in enumerate(parts, 1):
            target = folder / f"part-{number}" if len(parts) > 1 else folder
            _refuse_strays(target, part)
            outputs = Outputs(target, part.rate, part.bits, options.force, list(part.channels), mode=0o600)
            joiners.append(_Joiner(stack.enter_context(outputs), part, options))
        index = 0
        for item in timeline(catalog, catalog.segments(wanted), wanted):
            if isinstance(item, Gap):
                joiners[index].add_gap(item)
                continue
            sequence = item.segment.record.sequence
            while index + 1 < len(parts) and sequence >= parts[index + 1].first:
                index += 1
            joiners[index].add_audio(item)
            progress((sequence - wanted.first + 1) / (wanted.last - wanted.first + 1))
        if not any(joiner.length for joiner in joiners):
            raise NeckbandError("the wearer does not speak in that range. Leave out --turns, or widen the range.")
        return [joiner.summary() for joiner in joiners]


def _plan(catalog: Catalog, wanted: Range, options: ExportOptions) -> tuple[list[Part], Range]:
    """Reads only the records, so that a refusal comes at once. The range is pinned to the segments there are now."""
    asked = options.tracks or (["self"] if options.turns_only else [])
    parts: list[Part] = []
    causes: set[str] = set()
    numbers: list[int] = []

    def noted() -> Iterator[Any]:
        for segment in catalog.segments(wanted):
            numbers[1:] = [segment.record.sequence]
            yield segment

    for item in timeline(catalog, noted(), wanted):
        if isinstance(item, Gap):
            causes.add(item.cause)
            if (hours := _silence_seconds(item, options) / 3600) > LONGEST_SILENCE_HOURS:
                raise NeckbandError(
                    f"that range has a gap of {hours:.0f} hours, and export fills at most {LONGEST_SILENCE_HOURS}.\n"
                    "Narrow it with --from and --to, or shorten the gaps with --max-gap 5s."
                )
            continue
        record = item.segment.record
        channels = {track: count for track, count in record.channels.items() if not asked or track in asked}
        if not channels:
            continue
        part = parts[-1] if parts else None
        if not part or part.rate != record.rate or part.channels | channels != channels | part.channels:
            parts.append(part := Part(record.sequence, record.rate, record.bits, {}))
        part.bits = max(part.bits, record.bits)
        part.channels |= channels
    if not numbers:
        raise NeckbandError("nothing was recorded in that range. 'neckband list' shows what the store holds.")
    if absent := [track for track in asked if not any(track in part.channels for part in parts)]:
        raise NeckbandError(f"no {absent[0]} track is stored in that range. 'neckband list' shows the tracks.")
    if not parts:
        raise NeckbandError(f"that range holds no audio, only gaps: {', '.join(sorted(causes))}.")
    return parts, wanted._replace(first=numbers[0], last=numbers[-1])


def _refuse_strays(folder: Path, part: Part) -> None:
    """A track that this export would not replace would pass for a part of it."""
    for path in (folder / f"{track}.flac" for track in TRACKS if track not in part.channels):
        if os.path.lexists(path):
            raise NeckbandError(f"{path} would not match the new tracks. Remove it, or choose another folder with -o.")


def _silence_seconds(hole: Gap, options: ExportOptions) -> float:
    seconds = 0.0 if options.turns_only else hole.seconds or 0.0
    return seconds if options.max_gap is None else min(seconds, options.max_gap)


class _Joiner:
    def __init__(self, outputs: Outputs, part: Part, options: ExportOptions) -> None:
        self.length = 0
        self._outputs, self._part, self._options = outputs, part, options
        self._gaps: list[dict[str, Any]] = []
        self._stretches: list[dict[str, Any]] = []  # of unbroken audio, each with its place and time
        self._methods: list[dict[str, Any]] = []
        self._next: tuple[int, int] | None = None  # the run and sample that would continue the last stretch
        outputs.metadata.update(stretches=self._stretches, gaps=self._gaps, methods=self._methods)

    def summary(self) -> dict[str, Any]:
        part, outputs = self._part, self._outputs
        facts = {"folder": str(outputs.folder), "rate": part.rate, "bits": part.bits, "samples": self.length}
        return facts | {"tracks": list(part.channels), "turns": len(merged(outputs.turns))} | outputs.metadata

    def add_gap(self, hole: Gap) -> None:
        silence = round(_silence_seconds(hole, self._options) * self._part.rate)
        self._gaps.append({"at": self.length, "silence": silence, **hole.as_json()})
        self._add_silence(silence)

    def add_audio(self, audio: Audio) -> None:
        segment, start, stop = audio
        record = segment.record
        hole = Gap(record.time_at(start), record.clock_sure, (stop - start) / record.rate, record.rate, "other-tracks")
        stored = [track for track in self._part.channels if track in record.channels]
        if not stored:
            self.add_gap(hole)
            return
        try:
            turns = [(max(begin, start), min(end, stop)) for begin, end in segment.turns(self._options.identities)]
            turns = merged(turn for turn in turns if turn[0] < turn[1])
            spans = turns if self._options.turns_only else [(start, stop)]
            tracks = self._decode(audio) if spans else {}
        except Damaged as damage:
            self.add_gap(hole._replace(cause="damaged"))
            self._gaps[-1]["damage"] = f"segment {record.sequence}: {damage}"
            return
        for begin, end in spans:
            self._note(audio, begin, end)
            shift = self.length - begin
            self._outputs.turns += [(a + shift, b + shift) for a, b in turns if begin <= a < end]
            for track in self._part.channels:
                if track in tracks:
                    self._outputs.write(track, tracks[track][begin:end])
                else:
                    self._write_silence(track, end - begin)
            self.length += end - begin

    def _note(self, audio: Audio, begin: int, end: int) -> None:
        record = audio.segment.record
        tracks = [track for track in self._part.channels if track in record.channels]
        if self._next != (record.run, record.first_sample + begin) or self._stretches[-1]["tracks"] != tracks:
            if self._options.turns_only and self.length:
                self._add_silence(round(BETWEEN_TURNS_SECONDS * record.rate))
            time = {"utc": iso(record.time_at(begin)), "clock_sure": record.clock_sure}
            self._stretches.append({"at": self.length, "samples": 0, **time, "tracks": tracks})
        self._stretches[-1]["samples"] += end - begin
        self._next = record.run, record.first_sample + end
        ends = [method["at"] for method in record.methods[1:]] + [record.samples]
        for method, until in zip(record.methods, ends, strict=False):
            now = {"method": method["method"], "why": method["why"]}
            if (
                method["at"] < end
                and until > begin
                and not (self._methods and now.items() <= self._methods[-1].items())
            ):
                self._methods.append({"at": self.length + max(method["at"] - begin, 0), **now})

    def _decode(self, audio: Audio) -> dict[str, np.ndarray]:
        record = audio.segment.record
        names = [name for name, stream in record.streams.items() if stream["track"] in self._part.channels]
        streams = audio.segment.streams(names, self._options.identities)
        tracks: dict[str, np.ndarray] = {}
        for name in names:
            dtype = "float32" if name.endswith(".opus") else "int16" if self._part.bits == 16 else "int32"
            try:
                samples, _ = soundfile.read(io.BytesIO(streams.pop(name)), audio.stop, dtype=dtype, always_2d=True)
            except soundfile.SoundFileError:
                raise Damaged(f"{name} cannot be decoded") from None
            if len(samples) < audio.stop:
                raise Damaged(f"{name} ends early")
            track = record.streams[name]["track"]
            tracks[track] = np.hstack([tracks[track], samples]) if track in tracks else samples
        return tracks

    def _add_silence(self, samples: int) -> None:
        for track in self._part.channels:
            self._write_silence(track, samples)
        self.length += samples

    def _write_silence(self, track: str, samples: int) -> None:
        channels = self._part.channels[track]
        block = np.zeros((BLOCK_VALUES // channels, channels), np.int16)
        for done in range(0, samples, len(block)):
            self._outputs.write(track, block[: samples - done])
