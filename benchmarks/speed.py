"""Speed, as whole commands.

CPU seconds on one x86-64 thread, with start-up, reading and writing, on a 40 s six-channel scene of held-out audio. The
peer is pyroomacoustics' ILRMA with the settings of its quality row (frames of 1024, a hop of 256, 100 iterations, 10
bases for each source), run to the end in complex64, in which it is fastest. It is faster still if glibc is told to keep
freed memory (`MALLOC_MMAP_MAX_=0` and a large `MALLOC_TRIM_THRESHOLD_`), so both are given. Our commands take the
median of three runs, with no such help.
"""

import statistics
import tempfile
from pathlib import Path

import soundfile

from benchmarks import peers
from benchmarks.bench import NECKBAND, Bench, Cost, command_cost, joined, table
from benchmarks.peer_command import FRAME, HOP, ILRMA_BASES, ILRMA_ITERATIONS
from scenes.score import RATE

PEERS_SETTINGS = ["--frame", FRAME, "--hop", HOP, "--iterations", ILRMA_ITERATIONS, "--bases", ILRMA_BASES]
COMMANDS: dict[str, list[object]] = {
    "`--method ilrma`, at the peer's settings": ["--method", "ilrma", *PEERS_SETTINGS],
    "`--method ilrma`": ["--method", "ilrma"],
    "`--method ilrma --arithmetic fixed`": ["--method", "ilrma", "--arithmetic", "fixed"],
    "**The default engine**": [],
    "The default engine, `--live`": ["--live"],
}
LONG_SECONDS = {"Ten minutes": 600, "One hour": 3600}


def separate_cost(mix: Path, options: list[object], out: Path, runs: int) -> Cost:
    command = [NECKBAND, "separate", mix, "-o", out, "--force", *options]
    return statistics.median_low(command_cost(command) for _ in range(runs))


def report(bench: Bench) -> str:
    scenes = bench.held_out().scenes()
    with tempfile.TemporaryDirectory(dir=bench.cache) as name:
        folder = Path(name)
        peer = peers.run("ilrma", scenes[0], folder / "peer.wav")
        plain = peers.run("ilrma", scenes[0], folder / "peer.wav", {})
        short = {"pyroomacoustics ILRMA, at its fastest": peer, "pyroomacoustics ILRMA, as installed": plain} | {
            name: separate_cost(scenes[0] / "mix.wav", options, folder / "out", 3) for name, options in COMMANDS.items()
        }
        long = []
        for name, seconds in LONG_SECONDS.items():
            soundfile.write(folder / "long.wav", joined(scenes, seconds, "int16"), RATE)
            cpu, memory = separate_cost(folder / "long.wav", [], folder / "out", 1)
            long.append([name, f"{cpu:.1f}", f"{seconds / cpu:.0f}×", f"{memory:.0f}"])
    rows = [
        [name, f"{cpu:.2f}", *(f"{other.cpu_seconds / cpu:.1f}×" for other in (peer, plain)), f"{memory:.0f}"]
        for name, (cpu, memory) in short.items()
    ]
    return "\n\n".join(
        [
            table(["40 s", "CPU (s)", "Against the peer at its fastest", "As installed", "Peak memory (MB)"], rows),
            table(["The default engine", "CPU (s)", "Speed against real time", "Peak memory (MB)"], long),
        ]
    )
