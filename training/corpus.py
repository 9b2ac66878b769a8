"""The recordings that manifest.tsv lists: those that training hears, and those that it leaves out."""

import csv
import hashlib
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import soundfile as sf
from scipy.signal import resample_poly

from neckband.core.arrays import Floats
from scenes.render import RATE

MANIFEST = Path(__file__).with_name("manifest.tsv")
NOISE_KINDS = ("cafe", "events", "machinery", "music", "nature", "traffic")


class Recording(NamedTuple):
    """One line of the manifest."""

    path: str  # within the audio folder
    kind: str
    origin: str  # the speaker, or the recording that a clip was cut from. No origin has both uses
    use: str  # "training" or "held-out"
    sha256: str
    source: str

    def file_in(self, audio: Path) -> Path:
        file = audio / self.path
        if not file.is_file() or hashlib.sha256(file.read_bytes()).hexdigest() != self.sha256:
            raise SystemExit(f"{file} is missing, or is not the file that {MANIFEST} lists. It is from {self.source}.")
        return file


@dataclass(frozen=True)
class Corpus:
    """The sounds from which training scenes are made."""

    wearers: list[list[Floats]]  # each person's recordings, as (air/body, sample)
    talkers: list[Floats]
    children: list[Floats]
    murmurs: list[Floats]  # from a NAM microphone, with no air channel
    sneezes: list[Floats]
    noises: dict[str, list[Floats]]  # by kind
    fingerprint: str  # the manifest's SHA-256


def recordings(use: Literal["training", "held-out"]) -> list[Recording]:
    with MANIFEST.open(newline="") as file:
        return [Recording(**row) for row in csv.DictReader(file, delimiter="\t") if row["use"] == use]


def write_held_out(audio: Path, out: Path) -> None:
    """A folder for each kind, from which `scenes` makes scenes that training has never heard."""
    for recording in recordings("held-out"):
        file, folder = recording.file_in(audio), out / recording.kind
        folder.mkdir(parents=True, exist_ok=True)
        for part in [file, file.with_suffix(".txt")] if recording.kind == "readers" else [file]:
            shutil.copyfile(part, folder / part.name)


def read(file: Path) -> Floats:
    """At `RATE`, with the samples on the last axis."""
    samples, rate = sf.read(file, dtype="float32")
    return np.ascontiguousarray(resample_poly(samples, RATE, rate).T, np.float32)


def trimmed(x: Floats) -> Floats:
    """Without the silence with which short clips are padded."""
    loud = np.flatnonzero(np.abs(x) > 3e-3 * np.abs(x).max())
    return x[loud[0] : loud[-1] + 1]


def training_corpus(audio: Path) -> Corpus:
    clips: dict[str, list[Floats]] = {}
    wearers: dict[str, list[Floats]] = {}
    for recording in recordings("training"):
        group, name = (wearers, recording.origin) if recording.kind == "wearers" else (clips, recording.kind)
        group.setdefault(name, []).append(read(recording.file_in(audio)))
    return Corpus(
        wearers=list(wearers.values()),
        talkers=clips["talkers"],
        children=clips["children"],
        murmurs=clips["murmurs"],
        sneezes=[trimmed(x) for x in clips["vocal"]],
        noises={kind: [trimmed(x) for x in clips[kind]] for kind in NOISE_KINDS if kind in clips},
        fingerprint=hashlib.sha256(MANIFEST.read_bytes()).hexdigest(),
    )
