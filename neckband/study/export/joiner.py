"""Lays segments and gaps end to end, and keeps account of where everything went."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from neckband.core import pcm
from neckband.storage.format.measures import Kind, spans
from neckband.storage.format.record import Damaged, Record, Span, inside, iso, knows_wearer, span_of
from neckband.storage.read.timeline import Audio, Gap
from neckband.study.export.plan import MIX, ExportOptions, ExportPart, sources
from neckband.study.measuring import segment_rows
from neckband.turns import merged

BETWEEN_TURNS_SECONDS = 0.5
BLOCK_VALUES = 1 << 18
Write = Callable[[str, np.ndarray], None]  # takes a track's name and its next samples


class Placement(NamedTuple):
    """Samples of a segment, and what to add to find them in the output."""

    sequence: int
    start: int
    stop: int
    shift: int


class Joiner:
    """Joins the segments and gaps of one part. It decodes only with `write`, and measures only if `finds_others`."""

    def __init__(
        self, part: ExportPart, options: ExportOptions, write: Write | None, finds_others: bool = True
    ) -> None:
        self.part, self.length = part, 0
        self.turns: list[Span] = []  # as they are on record, whichever method ran
        self.wearer: list[Span] = []  # the turns that are known to be the wearer's
        self.others: list[Span] = []
        self.known: list[Span] = []  # where both sides could be told
        self.placements: list[Placement] = []
        self.gaps: list[dict[str, Any]] = []
        self.erased: list[dict[str, Any]] = []
        self.stretches: list[dict[str, Any]] = []  # of unbroken audio, each with its place and time
        self.methods: list[dict[str, Any]] = []
        self._knows_wearer = True
        self._options, self._write, self._finds_others = options, write, finds_others
        self._next: tuple[int, int] | None = None  # the run and sample that would continue the last stretch
        self._growing: Gap | None = None  # the last gap, if nothing has followed it

    @property
    def metadata(self) -> dict[str, Any]:
        lists = {"stretches": self.stretches, "gaps": self.gaps, "erased": self.erased, "methods": self.methods}
        return {"samples": self.length, "knows_wearer": self._knows_wearer, **lists}

    def add_gap(self, gap: Gap) -> None:
        self._growing = None
        self._extend_gap(gap)

    def add_audio(self, audio: Audio) -> None:
        segment, start, stop = audio
        record, options = segment.record, self._options
        tracks = [track for track in self.part.channels if sources(record, track)]
        unguided = inside(record.unguided(), start, stop)
        is_silent = bool(self.part.channels) and not tracks
        try:
            turns, others, known = self._speech(audio)
            wearer = [turn for span in record.guided() for turn in inside(turns, *span)]
            pieces = wearer if options.turns_only else [(start, stop)]
            decoded = self._decode(audio, tracks) if pieces and tracks and self._write else {}
        except Damaged as damage:
            self.add_gap(_gap_over(record, start, stop, "damaged"))
            self.gaps[-1]["damage"] = f"segment {record.sequence}: {damage}"
            return

        def label(begin: int, end: int) -> None:
            shift = self.length - begin
            self._knows_wearer &= not inside(unguided, begin, end)
            self.placements.append(Placement(record.sequence, begin, end, shift))
            for found, own in ((self.turns, turns), (self.wearer, wearer), (self.others, others), (self.known, known)):
                found += [(a + shift, b + shift) for a, b in inside(own, begin, end)]

        if is_silent:
            if options.max_gap is None and not options.turns_only:
                label(start, stop)
            self._extend_gap(_gap_over(record, start, stop, "other-tracks" if record.streams else "measures-only"))
            return
        for begin, end in sorted(pieces + (left_out := unguided if options.turns_only else [])):
            if (begin, end) in left_out:
                self._extend_gap(_gap_over(record, begin, end, "wearer-unknown"))
                continue
            self._note_stretch(record, begin, end, tracks)
            self._note_methods(record, begin, end)
            label(begin, end)
            for track in self.part.channels:
                if self._write and track in decoded:
                    self._write(track, decoded[track][begin:end])
                else:
                    self._write_silence(track, end - begin)
            self.length += end - begin
        if not left_out or left_out[-1][1] < stop:
            self._growing = None

    def _speech(self, audio: Audio) -> tuple[list[Span], list[Span], list[Span]]:
        """The turns, others' speech, and where both are known."""
        segment, start, stop = audio
        turns = merged(inside(segment.turns(self._options.identities), start, stop))
        if not self._finds_others:
            return turns, [], []
        rows = segment_rows(segment, self._options.identities)
        return turns, spans(rows, Kind.OTHERS), spans(rows, Kind.BOTH_KNOWN)

    def _extend_gap(self, gap: Gap) -> None:
        """Neighbours of one cause are one gap, to which --max-gap applies once."""
        at = self.length
        if (last := self._growing) and last.cause == gap.cause:
            gap, at = last._replace(seconds=(last.seconds or 0) + (gap.seconds or 0)), self.gaps.pop()["at"]
        silence = round(self._options.silence_for(gap.seconds) * self.part.rate)
        self.gaps.append({"at": at, "silence": silence, **gap.as_json()})
        self._add_silence(at + silence - self.length)
        self._growing = gap

    def _note_stretch(self, record: Record, begin: int, end: int, tracks: list[str]) -> None:
        if self._next != (record.run, record.first_sample + begin) or self.stretches[-1]["tracks"] != tracks:
            if self._options.turns_only and self.length:
                self._add_silence(round(BETWEEN_TURNS_SECONDS * record.rate))
            time = {"utc": iso(record.time_at(begin)), "clock_sure": record.clock_sure}
            self.stretches.append({"at": self.length, "samples": 0, **time, "tracks": tracks})
        self.stretches[-1]["samples"] += end - begin
        self._next, self._growing = (record.run, record.first_sample + end), None
        used = {source for track in tracks for source in sources(record, track)}
        for erasure in (erasure for erasure in record.erased if erasure["track"] in used):
            for low, high in inside([span_of(erasure)], begin, end):
                self._note_erasure(erasure["track"], self.length + low - begin, high - low)

    def _note_erasure(self, track: str, at: int, samples: int) -> None:
        last = next((entry for entry in reversed(self.erased) if entry["track"] == track), None)
        if last and last["at"] + last["samples"] == at:
            last["samples"] += samples
        else:
            self.erased.append({"at": at, "samples": samples, "track": track})

    def _note_methods(self, record: Record, begin: int, end: int) -> None:
        ends = [method["at"] for method in record.methods[1:]] + [record.samples]
        for method, until in zip(record.methods, ends, strict=False):
            now = {"method": method["method"], "why": method["why"], "knows_wearer": knows_wearer(method)}
            is_new = not (self.methods and now.items() <= self.methods[-1].items())
            if is_new and method["at"] < end and until > begin:
                self.methods.append({"at": self.length + max(method["at"] - begin, 0), **now})

    def _decode(self, audio: Audio, tracks: list[str]) -> dict[str, np.ndarray]:
        record, bits = audio.segment.record, self.part.bits
        needed = {source for track in tracks for source in sources(record, track)}
        decoded = audio.segment.audio(needed, self._options.identities, "int16" if bits == 16 else "int32")
        if MIX in tracks:
            decoded[MIX] = mixed([decoded[source][:, :1] for source in sources(record, MIX)])
        return decoded

    def _add_silence(self, samples: int) -> None:
        for track in self.part.channels:
            self._write_silence(track, samples)
        self.length += samples

    def _write_silence(self, track: str, samples: int) -> None:
        if self._write and samples > 0:
            channels = self.part.channels[track]
            block = np.zeros((min(BLOCK_VALUES // channels, samples), channels), np.int16)
            for done in range(0, samples, len(block)):
                self._write(track, block[: samples - done])


def mixed(sides: list[np.ndarray]) -> np.ndarray:
    """As float32, which holds a sum of 24-bit samples exactly."""
    total: np.ndarray = np.sum([side if side.dtype.kind == "f" else pcm.floats(side) for side in sides], 0)
    return total


def _gap_over(record: Record, start: int, stop: int, cause: str) -> Gap:
    return Gap(record.time_at(start), record.clock_sure, (stop - start) / record.rate, record.rate, cause)
