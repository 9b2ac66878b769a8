"""What the sections share: scenes, runs, timers and tables."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from scipy.ndimage import maximum_filter1d

from neckband import Layout, Separator, Tracks
from scenes.life import LIVES, write_lives
from scenes.render import KINDS, RATE, write_scenes
from training.corpus import write_held_out

DOCS = Path(__file__).parent.parent / "docs"
NECKBAND = str(Path(sys.executable).with_name("neckband"))


@dataclass(frozen=True)
class Bench:
    audio: Path
    cache: Path

    def scenes(self, seed: int = 0, style: str = "normal") -> list[Path]:
        """The folders of the eight 40 s scenes, rendered on first use."""
        folder = self.cache / f"{self.audio.resolve().name}-{style}-{seed}"
        scenes = [folder / f"{kind}-{seed}" for kind in KINDS]
        if not (scenes[-1] / "ambient.wav").exists():
            write_scenes(folder, self.audio, seed, style=style)
        return scenes

    def lives(self, seed: int = 0) -> list[Path]:
        """The folders of the ten everyday scenes, rendered on first use."""
        folder = self.cache / f"{self.audio.resolve().name}-life-{seed}"
        scenes = [folder / f"{kind}-{seed}" for kind in LIVES]
        if not (scenes[-1] / "truth.json").exists():
            write_lives(folder, self.audio, seed)
        return scenes

    def held_out(self) -> "Bench":
        """The same, with only the audio that training leaves out."""
        folder = self.cache / "held-out"
        if not folder.exists():
            write_held_out(self.audio, folder)
        return Bench(folder, self.cache)


def read(scene: Path, name: str = "mix", dtype: str = "float32") -> np.ndarray:
    """The "mix", as (sample, channel), or the truth: "self" or "ambient"."""
    return soundfile.read(scene / f"{name}.wav", dtype=dtype)[0]


def speech_in(voice: np.ndarray) -> np.ndarray:
    """Which samples of a true voice lie within 100 ms of its sound."""
    return maximum_filter1d(np.abs(voice), RATE // 5) > 0.02 * np.abs(voice).max()


def joined(scenes: Sequence[Path], seconds: int | None = None, dtype: str = "float32") -> np.ndarray:
    """The mixes end to end, cut or repeated to a length."""
    mix = np.concatenate([read(scene, dtype=dtype) for scene in scenes])
    return np.resize(mix, (seconds * RATE, mix.shape[1])) if seconds else mix


def separated(samples: np.ndarray, layout: Layout, **settings) -> Tracks:
    """By `Separator`, as the recorder has it, with none of the checks that a file gets."""
    separator = Separator(RATE, layout, **settings)
    return Tracks.join([separator.process(samples), separator.flush()])


class Cost(NamedTuple):
    cpu_seconds: float
    peak_megabytes: float


def cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def command_cost(command: Sequence[object], env: Mapping[str, str] | None = None) -> Cost:
    """Memory is measured by GNU time: a child of this process would inherit its peak."""

    def children() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    with tempfile.NamedTemporaryFile("r") as kibibytes:
        timed, before = ["time", "-f", "%M", "-o", kibibytes.name, *map(str, command)], children()
        result = subprocess.run(timed, env={**os.environ, **(env or {})}, capture_output=True, text=True)
        if result.returncode:
            raise RuntimeError(f"{command} failed:\n{result.stderr}")
        return Cost(children() - before, int(kibibytes.read()) * 1024 / 1e6)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
