"""Where an export goes: a folder, one file, or a pipe."""

import contextlib
import os
import struct
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from neckband.config.values import TRACKS
from neckband.core import pcm
from neckband.core.errors import NeckbandError
from neckband.core.outputs import STAGING, WAV_MOST_BYTES, Outputs, TrackFile
from neckband.storage.format.record import iso
from neckband.storage.read.catalog import Catalog
from neckband.storage.read.ranges import Range
from neckband.storage.read.timeline import Gap, timeline
from neckband.study.export.annotation import annotate
from neckband.study.export.joiner import Joiner
from neckband.study.export.labels import FORMATS, TRANSCRIPTS
from neckband.study.export.plan import MIX, ExportOptions, ExportPart, plan
from neckband.turns import merged

PRIVATE = 0o600
AUDIO_SUFFIXES = (".flac", ".wav")
WAV_HEADER = struct.Struct("<4sI4s4sIHHIIHH4sI")
Summary = dict[str, Any]  # what metadata.json says, and where the output went


class Export:
    """One range of one store, checked and ready to be written."""

    def __init__(
        self, catalog: Catalog, wanted: Range, options: ExportOptions, progress: Callable[[float], None] | None = None
    ) -> None:
        self._catalog, self._options, self._progress = catalog, options, progress
        self._parts, self._wanted = plan(catalog, wanted, options)

    def to_folder(self, folder: Path) -> list[Summary]:
        """The files that `separate` would write. Several parts get a folder each."""
        options, parts = self._options, self._parts
        lengths = self._lengths() if options.suffix == ".wav" else [0] * len(parts)
        with contextlib.ExitStack() as stack:
            outputs = []
            for number, (part, length) in enumerate(zip(parts, lengths, strict=True), 1):
                target = folder / f"part-{number}" if len(parts) > 1 else folder
                _refuse_strays(target, part, options)
                output = Outputs(target, part.rate, part.bits, options.force, [*part.channels], PRIVATE, options.suffix)
                output.most_samples, output.tags = length, self._tags(part)
                outputs.append(stack.enter_context(output))
            joiners = self._join([Joiner(part, options, out.write) for part, out in zip(parts, outputs, strict=True)])
            for joiner, output in zip(joiners, outputs, strict=True):
                output.turns, output.others = joiner.turns, joiner.others
                output.metadata = {"band": self._catalog.name, **joiner.metadata}
                heard = [track + options.suffix for track in joiner.part.channels if track != "raw"]
                for form, text in self._labels(joiner, output.folder.resolve().name, heard, with_words=True).items():
                    output.path(FORMATS[form].name).write_text(text, "utf-8")
            return [self._summary(joiner, "folder", out.folder) for joiner, out in zip(joiners, outputs, strict=True)]

    def to_file(self, path: Path) -> list[Summary]:
        """One track, or none, with each kind of label in a file beside it."""
        options, part = self._options, self._only_part()
        names = [path.name] * options.with_audio + [path.stem + FORMATS[form].ending for form in options.labels]
        if not options.with_audio:
            names[0] = path.name
        elif options.force and path.exists():
            _refuse_stale_labels(path, options)
        with _staged(path.parent, names, options.force) as staging:
            if options.with_audio:
                joiner = self._write_track(staging / f"track{options.suffix}", part)
                (staging / f"track{options.suffix}").replace(staging / names[0])
            else:
                (joiner,) = self._join([Joiner(part, options, None)])
            labels = self._labels(joiner, path.stem, names[: options.with_audio])
            for name, text in zip(names[options.with_audio :], labels.values(), strict=True):
                (staging / name).write_text(text, "utf-8")
        return [self._summary(joiner, "file", path)]

    def to_pipe(self, pipe: BinaryIO) -> list[Summary]:
        """One track as WAV. Its length is worked out first, since the header cannot be mended afterwards."""
        part = self._only_part()
        (channels,), (length,), width = part.channels.values(), self._lengths(), part.bits // 8
        left = length * channels * width
        stated = left if left <= WAV_MOST_BYTES else 2**32 - 1  # readers take the largest size for "to the end"
        form = 16, 1, channels, part.rate, part.rate * channels * width, channels * width, part.bits
        pipe.write(WAV_HEADER.pack(b"RIFF", min(stated + 36, 2**32 - 1), b"WAVE", b"fmt ", *form, b"data", stated))

        def write(_: str, samples: np.ndarray) -> None:
            words = pcm.integers(samples, part.bits) if samples.dtype.kind == "f" else samples
            pipe.write(pcm.pack(words if words.itemsize >= width else words.astype(np.int32) << 16, width))

        (joiner,) = self._join([Joiner(part, self._options, write, finds_others=False)])
        pipe.flush()
        return [self._summary(joiner, "file", "-")]

    def _write_track(self, path: Path, part: ExportPart) -> Joiner:
        (channels,) = part.channels.values()
        if path.suffix == ".flac" and channels > pcm.FLAC_MAX_CHANNELS:
            raise NeckbandError(f"FLAC holds {pcm.FLAC_MAX_CHANNELS} channels, not {channels}. Name a .wav file.")
        length = self._lengths()[0] if path.suffix == ".wav" else 0
        track = TrackFile(path, part.rate, channels, part.bits, self._tags(part), length)
        with contextlib.closing(track.file):
            joiner = Joiner(part, self._options, lambda _, samples: track.write(samples), bool(self._options.labels))
            self._join([joiner])
            track.finish()
        return joiner

    def _only_part(self) -> ExportPart:
        if len(self._parts) > 1:
            raise NeckbandError(
                f"the rate or the channels change at segment {self._parts[1].first}, so this needs several files.\n"
                "Narrow it, or name a folder with -o."
            )
        return self._parts[0]

    def _lengths(self) -> list[int]:
        dry = [Joiner(part, self._options, None, finds_others=False) for part in self._parts]
        return [joiner.length for joiner in self._join(dry, shows_progress=False)]

    def _join(self, joiners: list[Joiner], shows_progress: bool = True) -> list[Joiner]:
        wanted, index = self._wanted, 0
        for item in timeline(self._catalog, self._catalog.segments(wanted), wanted):
            if isinstance(item, Gap):
                joiners[index].add_gap(item)
                continue
            sequence = item.segment.record.sequence
            while index + 1 < len(joiners) and sequence >= joiners[index + 1].part.first:
                index += 1
            joiners[index].add_audio(item)
            if self._progress and shows_progress:
                self._progress((sequence - wanted.first + 1) / (wanted.last - wanted.first + 1))
        if not any(joiner.length for joiner in joiners):
            raise NeckbandError(_why_empty({gap["cause"] for joiner in joiners for gap in joiner.gaps}))
        return joiners

    def _tags(self, part: ExportPart) -> dict[str, str]:
        """The band, and the time of the first sample."""
        wanted = self._wanted
        if part is not self._parts[0]:
            wanted = wanted._replace(first=part.first, start_sample=0)
        record = next(self._catalog.segments(wanted)).record
        start = iso(record.time_at(wanted.cut(record)[0]))
        unsure = " (the clock had not been set)" * (not record.clock_sure)
        return {"artist": self._catalog.name, "date": start, "title": f"{self._catalog.name} {start}{unsure}"}

    def _labels(
        self, joiner: Joiner, name: str, audio_files: Sequence[str], with_words: bool = False
    ) -> dict[str, str]:
        """The text of each kind of label file. `with_words` adds the transcripts, if there are any."""
        forms = list(self._options.labels)
        if not (forms or with_words):
            return {}
        annotation = annotate(self._catalog, joiner, self._options.identities, name, audio_files)
        if not annotation.has_words and set(forms) & set(TRANSCRIPTS):
            raise NeckbandError(
                "no words are on record in that range.\n"
                "Run 'neckband transcribe' first, or get who spoke when with --labels audacity."
            )
        forms += TRANSCRIPTS if with_words and annotation.has_words else ()
        return {form: FORMATS[form].write(annotation) for form in forms}

    def _summary(self, joiner: Joiner, kind: str, path: Path | str) -> Summary:
        part = joiner.part
        facts = {kind: str(path), "band": self._catalog.name, "rate": part.rate, "bits": part.bits}
        return facts | {"tracks": list(part.channels), "turns": len(merged(joiner.turns))} | joiner.metadata


def _why_empty(causes: set[str]) -> str:
    if "damaged" in causes:
        return "that range holds only damaged segments. Run 'neckband verify'."
    if "wearer-unknown" in causes:
        return (
            "no turn in that range is known to be the wearer's: the body sensor had failed, or guided was off.\n"
            "Leave out --turns, or widen the range."
        )
    return "the wearer does not speak in that range. Leave out --turns, or widen the range."


def _refuse_strays(folder: Path, part: ExportPart, options: ExportOptions) -> None:
    """A track or label file that this export would not replace would pass for a part of it."""
    names = {track + suffix for track in (*TRACKS, MIX) for suffix in AUDIO_SUFFIXES}
    names |= {FORMATS[form].name for form in FORMATS.keys() - {*options.labels, *TRANSCRIPTS}}
    names -= {track + options.suffix for track in part.channels}
    for path in (folder / name for name in sorted(names)):
        if os.path.lexists(path):
            raise NeckbandError(f"{path} would not match the new tracks. Remove it, or choose another folder with -o.")


def _refuse_stale_labels(audio: Path, options: ExportOptions) -> None:
    for form in sorted(FORMATS.keys() - options.labels):
        if os.path.lexists(labels := audio.with_name(audio.stem + FORMATS[form].ending)):
            raise NeckbandError(f"{labels} would not match the new {audio.name}. Remove it, or add --labels {form}.")


@contextlib.contextmanager
def _staged(folder: Path, names: list[str], force: bool) -> Iterator[Path]:
    """A hidden folder to write these files in. They move into place only if all are complete."""
    for path in (folder / name for name in names):
        if os.path.lexists(path) and not (path.is_file() and force):
            cure = "Add --force to replace it, or choose" if path.is_file() else "Choose"
            raise NeckbandError(f"{path} exists. {cure} another name with -o.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=STAGING, dir=folder) as staging:
            yield Path(staging)
            for file in (Path(staging, name) for name in names):
                with contextlib.suppress(PermissionError):  # on exFAT, the mount sets every mode
                    file.chmod(PRIVATE)
                with file.open("rb") as stream:
                    os.fsync(stream)
            for name in names:
                Path(staging, name).replace(folder / name)
    except OSError as error:
        cause = error.strerror or error
        raise NeckbandError(f"cannot write to {folder}: {cause}. Mend that, or choose another -o.") from error
