"""The guided engine's speed.

The whole `neckband separate` command, start-up and FLAC included, on one x86-64 thread, with the standard scenes laid
end to end. The peer is pyroomacoustics' ILRMA as in "ILRMA's speed", timed on 40 s and scaled to the same length.
The 40 s figure is the least of five runs.
"""

import tempfile

import soundfile as sf

from benchmarks.bench import NECKBAND, Bench, command_cost, joined, read, table
from benchmarks.ilrma_speed import FRAME, HOP, pyroomacoustics_seconds
from neckband.dsp.stft import Analysis
from scenes.score import RATE

CASES = [
    ("40 s", "normal", 40),
    ("Ten minutes", "normal", 600),
    ("Ten minutes of monologue", "monologue", 600),
    ("One hour", "normal", 3600),
]


def report(bench: Bench) -> str:
    mix = read(bench.scenes()[0])
    peer = pyroomacoustics_seconds(Analysis(6, FRAME, HOP)(mix.T.copy())) * RATE / len(mix)
    rows = []
    for name, style, seconds in CASES:
        with tempfile.TemporaryDirectory(dir=bench.cache) as folder:
            sf.write(f"{folder}/mix.wav", joined(bench.scenes(style=style), seconds, "int16"), RATE)
            command = [NECKBAND, "separate", f"{folder}/mix.wav", "-o", f"{folder}/out", "--force"]
            cpu, memory = min(command_cost(command) for _ in range(5 if seconds < 60 else 1))
        rows.append([name, f"{cpu:.2f}", f"{peer * seconds:.0f}", f"1/{peer * seconds / cpu:.0f}", f"{memory:.0f}"])
    return table(["Input", "CPU (s)", "The peer's (s)", "Share of the peer's", "Peak memory (MB)"], rows)
