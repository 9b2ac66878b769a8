"""A folder that `separate` or `export` wrote: its pieces, its words and its transcript files."""

import functools
import json
import os
from collections.abc import Iterator
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from neckband.core import disk
from neckband.core.errors import NeckbandError
from neckband.core.methods import ABILITIES
from neckband.core.output_names import (
    LABELS,
    METADATA,
    OTHERS,
    TRANSCRIPT_SRT,
    TRANSCRIPT_TEXT,
    WORDS_FILES,
    WORDS_FOLDER,
)
from neckband.core.pieces import Tell
from neckband.storage.format.record import Damaged, Span, inside
from neckband.storage.format.words import TRACKS, Who, from_bytes, to_bytes
from neckband.storage.read.catalog import is_store
from neckband.storage.read.keys import Keys
from neckband.study.transcripts.options import PIECE_SECONDS, PieceOutcome, TranscriptionPlan
from neckband.study.transcripts.reading import SPEECH_TRACKS, Line, Page, joined
from neckband.study.transcripts.subtitles import Cue, plain_text, srt
from neckband.turns import merged

if TYPE_CHECKING:
    from neckband.core.arrays import Floats
    from neckband.study.transcripts.whisper import Whisper

TRANSCRIPTS = {TRANSCRIPT_TEXT: plain_text, TRANSCRIPT_SRT: srt}
AUDIO_SUFFIXES = (".flac", ".wav")
DEEPEST = 4  # folders below the one that was named


class Folder:
    """Two tracks with their labels. Its words are kept in words/, one file for each piece."""

    def __init__(self, path: Path, name: str = "") -> None:
        self.path, self.name = path.absolute(), name or path.resolve().name
        self.tracks = _tracks_in(self.path)
        try:
            self._metadata = json.loads((path / METADATA).read_bytes())
            self.rate, self.samples = int(self._metadata["rate"]), int(self._metadata["samples"])
            self.guided = _guided(self._metadata)
        except (ValueError, KeyError, TypeError):
            raise NeckbandError(
                f"{path / METADATA} is not as neckband wrote it. Separate the recording again."
            ) from None
        self._piece_samples = PIECE_SECONDS * self.rate
        self.pieces = range(-(-self.samples // self._piece_samples))

    def span(self, piece: int) -> Span:
        return piece * self._piece_samples, min((piece + 1) * self._piece_samples, self.samples)

    def seconds(self, piece: int) -> float:
        start, stop = self.span(piece)
        return (stop - start) / self.rate

    def words_file(self, piece: int) -> Path:
        return self.path / WORDS_FOLDER / f"{piece + 1:04d}.tsv"

    def untranscribed(self) -> list[int]:
        return [piece for piece in self.pieces if not self.words_file(piece).exists()]

    def lines(self) -> Iterator[Line]:
        """With `utc` counted from the start of the tracks."""
        return joined(self._page(piece) for piece in self.pieces if self.words_file(piece).exists())

    def time_at(self, seconds: float) -> tuple[float, bool] | None:
        """In UTC, and whether the clock was sure. Only tracks from a store know."""
        begun = [each for each in self._metadata.get("stretches", []) if each["at"] <= seconds * self.rate]
        if not begun:
            return None
        last = begun[-1]
        return datetime.fromisoformat(last["utc"]).timestamp() + seconds - last["at"] / self.rate, last["clock_sure"]

    def labels(self, name: str) -> list[Span]:
        """With no such file, all of the time: the speech is then left for the detector to find."""
        if not (self.path / name).exists():
            return [(0, self.samples)]
        try:
            lines = (self.path / name).read_text("utf-8-sig").splitlines()
            # Audacity puts a label's range of frequencies on a line of its own, behind a backslash.
            edges = [line.split()[:2] for line in lines if line.strip() and not line.startswith("\\")]
            return merged((round(float(start) * self.rate), round(float(stop) * self.rate)) for start, stop in edges)
        except (ValueError, OverflowError):
            raise NeckbandError(
                f"{self.path / name} is not UTF-8 with a start and a stop, in seconds, on each line. Mend or remove it."
            ) from None

    def read(self, offset: int, who: Who, start: int, stop: int) -> "Floats":
        import numpy as np
        import soundfile

        samples = np.zeros(stop - start, np.float32)
        for file in (self.tracks[track] for track in TRACKS[who] if track in self.tracks):
            try:
                audio, rate = soundfile.read(os.fsencode(file), stop - start, offset + start, dtype="float32")
            except soundfile.SoundFileError:
                raise NeckbandError(f"{file} cannot be decoded. Separate the recording again.") from None
            if rate != self.rate or audio.shape != samples.shape:
                raise NeckbandError(f"{file} does not match {METADATA}. Separate the recording again.")
            samples += audio
        return samples

    def write(self, path: Path, data: bytes) -> None:
        """Only those who may read the tracks may read the words."""
        disk.replace_file(path, data, next(iter(self.tracks.values())).stat().st_mode & 0o666 | 0o200)

    def write_transcripts(self) -> None:
        """Those that are absent: one that is there may have been corrected by hand."""
        if absent := [name for name in TRANSCRIPTS if not (self.path / name).exists()]:
            cues = [Cue(line.utc, line.utc + line.seconds, line.who, line.text) for line in self.lines()]
            for name in absent:
                self.write(self.path / name, TRANSCRIPTS[name](cues).encode())

    def _page(self, piece: int) -> Page:
        start, stop = self.span(piece)
        try:
            rows = from_bytes(self.words_file(piece).read_bytes())
        except Damaged:
            raise NeckbandError(f"{self.words_file(piece)} is damaged. Run 'neckband transcribe --force'.") from None
        return Page(rows, piece, start / self.rate, True, self.rate, stop - start)


class FolderPiece(NamedTuple):
    """A stretch of a folder's tracks."""

    path: Path
    number: int
    seconds: float

    def run(self, model: "Whisper", _keys: Keys, tell: Tell) -> PieceOutcome:
        from neckband.study.transcripts.parts import AudioPart, speech_by_speaker, transcribe_parts

        folder = Folder(self.path)
        speech = speech_by_speaker(folder.samples, folder.guided, folder.labels(LABELS), folder.labels(OTHERS))
        near = [piece for piece in folder.pieces if abs(piece - self.number) <= 1]
        parts = []
        for piece in near:
            start, stop = folder.span(piece)
            within = {who: [(a - start, b - start) for a, b in inside(speech[who], start, stop)] for who in speech}
            read = functools.partial(folder.read, start)
            parts.append(AudioPart(folder.rate, stop - start, within, read, is_context=piece != self.number))
        rows = transcribe_parts(parts, model, tell)[near.index(self.number)]
        folder.write(folder.words_file(self.number), to_bytes(rows))
        return PieceOutcome(self.seconds, sum(row.start > 0 for row in rows))


def plan_folder(folder: Folder, force: bool) -> TranscriptionPlan:
    pieces = list(folder.pieces) if force else folder.untranscribed()
    if pieces and not force and (taken := [name for name in TRANSCRIPTS if os.path.lexists(folder.path / name)]):
        raise NeckbandError(f"{folder.path / taken[0]} exists. Add --force to replace it.")
    done = sum(folder.seconds(piece) for piece in folder.pieces if piece not in pieces)
    return TranscriptionPlan([FolderPiece(folder.path, piece, folder.seconds(piece)) for piece in pieces], done)


def clear_folder(folder: Folder, force: bool) -> None:
    """Removes what a run will replace, so that one which is stopped can go on without `force`."""
    (folder.path / WORDS_FOLDER).mkdir(exist_ok=True)
    if force:
        for path in (*folder.path.glob(WORDS_FILES), *(folder.path / name for name in TRANSCRIPTS)):
            path.unlink(missing_ok=True)


def find_folders(path: Path) -> list[Folder]:
    """This one, or those within it, as `separate` writes for many files."""

    def within(folder: Path, depth: int) -> Iterator[Path]:
        if (folder / METADATA).is_file() and _tracks_in(folder):
            yield folder
        elif depth and os.access(folder, os.R_OK | os.X_OK) and not is_store(folder):
            for inner in sorted(folder.iterdir()):
                if inner.is_dir() and not inner.name.startswith("."):
                    yield from within(inner, depth - 1)

    found = within(path, DEEPEST) if path.is_dir() else ()
    return [Folder(each, "" if each == path else str(each.relative_to(path))) for each in found]


def _tracks_in(folder: Path) -> dict[str, Path]:
    files = (folder / f"{track}{suffix}" for track in SPEECH_TRACKS for suffix in AUDIO_SUFFIXES)
    return {file.stem: file for file in files if file.is_file()}


def _guided(metadata: dict[str, Any]) -> list[Span]:
    """Where the wearer was known. `separate` lists spans, and `export` lists changes of method."""
    changes = metadata["spans"] if "spans" in metadata else metadata["methods"]
    edges = [*(change.get("start", change.get("at")) for change in changes), metadata["samples"]]
    knows = (change.get("knows_wearer", ABILITIES[change["method"]].knows_wearer) for change in changes)
    return merged(span for span, is_known in zip(pairwise(edges), knows, strict=True) if is_known)
