"""File forms.

The whole `neckband separate` command with the guided method, on the six-channel, 16 kHz scenes of seed 0 laid end to
end and repeated. CPU is user and system time on one x86-64 thread. The first row is `Separator` alone on samples in
memory, so the rest of each other row is start-up, reading, checking and writing.
"""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import soundfile

from benchmarks.bench import NECKBAND, Bench, command_cost, cpu_seconds, joined, table
from neckband import Layout, Separator
from neckband.config import Config
from neckband.storage.format.clock import boot_seconds
from neckband.storage.write.writer import Writer
from scenes.render import RATE

CASES = [  # name, seconds, format, subtype, files, options
    ("WAV, 16 bits", 1, "WAV", "PCM_16", 1, []),
    ("WAV, 16 bits", 600, "WAV", "PCM_16", 1, []),
    ("WAV, float", 600, "WAV", "FLOAT", 1, []),
    ("FLAC, 16 bits", 600, "FLAC", "PCM_16", 1, []),
    ("CAF, 16 bits, through PyAV", 1, "CAF", "PCM_16", 1, []),
    ("CAF, 16 bits, through PyAV", 600, "CAF", "PCM_16", 1, []),
    ("Six WAVs, `--join`", 600, "WAV", "PCM_16", 6, ["--join"]),
    ("WAV, 16 bits, `--plot`", 600, "WAV", "PCM_16", 1, ["--plot"]),
]


def report(bench: Bench) -> str:
    mix = joined(bench.scenes())

    def each_second(count: int) -> itertools.islice:
        return itertools.islice(itertools.cycle(mix.reshape(-1, RATE, 6)), count)

    separator, blocks = Separator(RATE, Layout.of(6), bits=16), list(each_second(600))
    rows = [
        ["`Separator` alone", 600, f"{cpu_seconds(lambda: [separator.process(block) for block in blocks]):.2f}", ""]
    ]
    for name, seconds, form, subtype, count, options in CASES:
        with tempfile.TemporaryDirectory(dir=bench.cache) as folder:
            paths = [Path(folder, str(index)) for index in range(count)]
            for path, channels in zip(paths, np.split(np.arange(6), count), strict=True):
                with soundfile.SoundFile(path, "w", RATE, len(channels), subtype, format=form) as file:
                    for block in each_second(seconds):
                        file.write(block[:, channels] * 0.999)  # so that the wider forms use all their bits
            cost = command_cost([NECKBAND, "separate", *paths, "-o", Path(folder, "out"), *options])
        rows.append([name, f"{seconds:,}", f"{cost.cpu_seconds:.2f}", f"{cost.peak_megabytes:.0f}"])
    with tempfile.TemporaryDirectory(dir=bench.cache) as folder:
        writer, start = Writer(Config(store=Path(folder, "store"), tracks=("raw",)), RATE, 16), boot_seconds()
        for second, block in enumerate(blocks):
            writer.append({"raw": block}, np.zeros(RATE, bool), "guided", captured_at=start + second)
        writer.close()
        cost = command_cost([NECKBAND, "separate", Path(folder, "store"), "-o", Path(folder, "out")])
    rows.append(["A store's raw track", 600, f"{cost.cpu_seconds:.2f}", f"{cost.peak_megabytes:.0f}"])
    return table(["Input", "Seconds", "CPU (s)", "Peak memory (MB)"], rows)
