"""One microphone.

Means over the eight scenes, from air microphone 0 alone. The peer is the `logmmse` package with its defaults, padded
to the input's length. CPU is that of the whole command on one thread, on the scenes joined to ten minutes: ours reads
a WAV file and writes two FLAC tracks, and the peer reads it and writes one WAV track.

The `pesq` package does not repeat on the workshop scene: its score for one and the same track moved by several tenths
from run to run. The last column leaves that scene out.
"""

import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import soundfile as sf

from benchmarks.bench import NECKBAND, Bench, command_cost, joined, separated, table
from benchmarks.scoring import SCORES, mean_scores
from neckband.core.options import Layout
from scenes.score import RATE

PEER_COMMAND = "import sys, logmmse; logmmse.logmmse_from_file(*sys.argv[1:])"


def mono(noisy: np.ndarray, level: float = 1, **settings) -> np.ndarray:
    return separated(noisy * level, Layout.of(1), method="mono", **settings).self / level


def peer(noisy: np.ndarray) -> np.ndarray:
    with np.errstate():  # importing it makes NumPy raise on every underflow
        import logmmse
    speech = logmmse.logmmse(noisy.copy(), RATE)
    return np.pad(speech, (0, len(noisy) - len(speech)))


def speeds(scenes: Sequence[Path]) -> str:
    mix = joined(scenes, 600, "int16")
    with tempfile.TemporaryDirectory() as folder:
        one, six = f"{folder}/one.wav", f"{folder}/six.wav"
        sf.write(one, mix[:, 0], RATE)
        sf.write(six, mix, RATE)
        ours = [NECKBAND, "separate", "--method", "mono", "-o", f"{folder}/out", "--force"]
        commands = {
            "`logmmse` package": [sys.executable, "-c", PEER_COMMAND, one, f"{folder}/out.wav"],
            "Mono": [*ours, one],
            "Mono, given all six channels": [*ours, six],
            "Mono, `--arithmetic fixed`": [*ours, "--arithmetic", "fixed", one],
            "Mono, `--full-chain`": [*ours, "--full-chain", one],
        }
        costs = {name: command_cost(command) for name, command in commands.items()}
    peers = costs["`logmmse` package"].cpu_seconds
    return table(
        ["Ten minutes", "CPU (s)", "Share of the peer's", "Peak memory (MB)"],
        ([name, f"{cpu:.2f}", f"{cpu / peers:.2f}", f"{memory:.0f}"] for name, (cpu, memory) in costs.items()),
    )


def report(bench: Bench) -> str:
    methods = {
        "Untouched": lambda noisy: noisy,
        "`logmmse` package": peer,
        "**Mono** (one LogMMSE pass)": mono,
        "Mono, `--arithmetic fixed`": lambda noisy: mono(noisy, arithmetic="fixed"),
        "The same, 40 dB quieter": lambda noisy: mono(noisy, 0.01, arithmetic="fixed"),
        "Mono, `--full-chain`": lambda noisy: mono(noisy, full_chain=True),
    }
    rows = [[name, *mean_scores(bench.scenes(), lambda mix, f=f: f(mix[:, 0]))] for name, f in methods.items()]
    return f"{table(['', *SCORES], rows)}\n\n{speeds(bench.scenes())}"
