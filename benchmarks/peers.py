"""Other packages' separators, on our scenes. Each takes a minute or two for a scene, so its output is kept."""

import sys
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.bench import Cost, command_cost

# By default glibc returns each large array to the system, and the peers spend much of their time getting it back.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 34)}


def run(name: str, scene: Path, target: Path, env: dict[str, str] = KEEP_MEMORY) -> Cost:
    return command_cost([sys.executable, "-m", "benchmarks.peer_command", name, scene / "mix.wav", target], env)


def voice(name: str, scene: Path, cache: Path) -> np.ndarray:
    file = cache / f"{name}-{scene.parent.name}-{scene.name}.wav"
    if not file.exists():
        run(name, scene, file)
    return soundfile.read(file, dtype="float32")[0]
