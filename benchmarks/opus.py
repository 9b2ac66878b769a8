"""Opus.

The recorder runs libopus at complexity 0. The peer is libsndfile's Opus, which runs it at 10, at 24 kbit/s. Both encode
the guided method's tracks of four held-out scenes, and wide-band PESQ compares each with the lossless track. The
last table is the whole of `neckband record` on one x86-64 thread, over all eight end to end from a test card,
less its start-up.
"""

import io
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from pesq import pesq

from benchmarks.bench import Bench, cpu_seconds, joined, read, separated, table
from neckband.config import Config
from neckband.core.options import Layout
from neckband.storage.write.encoder import OpusEncoder
from scenes.render import RATE
from tests.service.rig import Service

PEER_KBPS = 24
RUNS = 2


def ours(track: np.ndarray, name: str, kbps: int) -> bytes:
    encoder = OpusEncoder(RATE, kbps, name == "self")
    encoder.add(track[:, None])
    encoder.finish()
    return encoder.stream.getvalue()


def peers(track: np.ndarray, name: str, kbps: int) -> bytes:
    level = (256 - kbps) / (256 - 6)  # libsndfile spreads its levels over 6 to 256 kbit/s
    soundfile.write(file := io.BytesIO(), track, RATE, format="OGG", subtype="OPUS", compression_level=level)
    return file.getvalue()


def track_row(tracks: list[np.ndarray], name: str, encode, kbps: int) -> list[str]:
    files: list[bytes] = []
    cpu = cpu_seconds(lambda: files.extend(encode(track, name, kbps) for track in tracks))
    heard = (soundfile.read(io.BytesIO(file))[0] for file in files)
    score = np.mean([pesq(RATE, *pair, "wb") for pair in zip(tracks, heard, strict=True)])
    seconds = sum(map(len, tracks)) / RATE
    return [f"{score:.2f}", f"{sum(map(len, files)) / 125 / seconds:.1f}", f"{1000 * cpu / seconds:.2f}"]


def recorder_ms(sound: np.ndarray, form: str) -> float:
    """Of CPU, for each second."""

    def cost(seconds: float) -> float:
        with tempfile.TemporaryDirectory() as folder:
            service = Service(Path(folder), sound, f'format = "{form}"', speed=0)
            before = sum(os.times()[2:4])
            command = [sys.executable, "-m", "neckband", "record", "--seconds", str(seconds)]
            subprocess.run(command, env=service.env, capture_output=True, check=True)
            return sum(os.times()[2:4]) - before

    seconds = len(sound) / RATE
    return 1000 * (min(cost(seconds) for _ in range(RUNS)) - min(cost(1) for _ in range(RUNS))) / (seconds - 1)


def report(bench: Bench) -> str:
    scenes = bench.held_out().scenes()
    results = [separated(read(scene), Layout.of(6), bits=16) for scene in scenes[::2]]
    encoders = {
        f"{Config.opus_kbps} kbit/s (the default)": (ours, Config.opus_kbps),
        "The peer": (peers, PEER_KBPS),
    }
    rows = [
        [f"`{name}`", label, *track_row([getattr(result, name) for result in results], name, *encoder)]
        for name in ("self", "ambient")
        for label, encoder in encoders.items()
    ]
    flac, opus = (recorder_ms(joined(scenes), form) for form in ("flac", "opus"))
    whole = [["FLAC", f"{flac:.2f}", ""], ["Opus", f"{opus:.2f}", f"{opus / flac:.2f}"]]
    return "\n\n".join(
        [
            table(["Track", "", "PESQ", "Mean kbit/s", "CPU (ms a second)"], rows),
            table(["The recorder with", "CPU (ms a second)", "Times FLAC's"], whole),
        ]
    )
