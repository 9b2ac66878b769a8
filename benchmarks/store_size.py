"""What the store costs: space, wear and CPU.

The eight scenes (16 kHz, 16 bits) are separated by the guided method and given to the store end to end, with default
settings but for the one named. Space is what the files take on a disk with 4 KiB blocks. "Written" adds the journal,
and leaves out the file system's own records. The scenes are partly modelled, and the wearer talks far more in them
than in most days: the last column is for a wearer who says nothing. CPU is of one x86-64 thread.
"""

import os
import tempfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pyrage

from benchmarks.bench import Bench, cpu_seconds, joined, read, separated, table
from neckband.config import Config
from neckband.core.options import Layout
from neckband.core.tracks import Tracks
from neckband.storage.write.writer import Writer
from scenes.render import RATE

BLOCK, MINUTES = 4096, 5
DAYS = MINUTES / 1440


def all_tracks(bench: Bench) -> tuple[dict[str, np.ndarray], np.ndarray]:
    raw = joined(bench.scenes())
    whole = Tracks.join(separated(read(scene), Layout.of(6), bits=16) for scene in bench.scenes())
    assert all(span.status.knows_wearer for span in whole.spans), whole.spans
    tracks = {"self": whole.self, "ambient": whole.ambient, "body": raw[:, 5], "raw": raw}
    return {name: track[: MINUTES * 60 * RATE] for name, track in tracks.items()}, whole.speaking


def store(tracks: dict[str, np.ndarray], speaking: np.ndarray, /, **settings: Any) -> tuple[float, float, float, float]:
    """MB stored and MB written in a day, syncs in a minute, and ms of CPU for each second."""

    def work() -> None:
        with writer:
            for start in range(0, len(tracks["self"]), BLOCK):
                block = {name: track[start : start + BLOCK] for name, track in tracks.items()}
                writer.append(block, speaking[start : start + len(block["self"])], "guided")

    with tempfile.TemporaryDirectory() as folder:
        writer = Writer(Config(store=Path(folder), **settings), RATE, 16)
        with (
            mock.patch("os.fsync", wraps=os.fsync) as fsync,
            mock.patch("os.fdatasync", wraps=os.fdatasync) as fdatasync,
            mock.patch("os.write", wraps=os.write) as write,
        ):
            work()
        size = sum(-(-path.stat().st_size // 4096) * 4096 for path in Path(folder).rglob("*"))
        written = sum(len(call.args[1]) for call in write.call_args_list)
        times = []
        for _ in range(3):
            writer = Writer(Config(store=Path(folder), **settings), RATE, 16)
            times.append(cpu_seconds(work))
    syncs = (fsync.call_count + fdatasync.call_count) / MINUTES
    return size / 1e6 / DAYS, written / 1e6 / DAYS, syncs, 1000 * min(times) / MINUTES / 60


def report(bench: Bench) -> str:
    tracks, speaking = all_tracks(bench)
    silent = tracks | {"self": np.zeros_like(tracks["self"])}, np.zeros_like(speaking)
    key = (str(pyrage.x25519.Identity.generate().to_public()),)
    cases: dict[str, dict[str, Any]] = {
        "FLAC (the default)": {},
        "FLAC, encrypted": {"age_recipients": key},
        "FLAC, `self` alone": {"tracks": ("self",)},
        "FLAC, with `body`": {"tracks": ("self", "ambient", "body")},
        "FLAC, with six `raw` channels": {"tracks": ("self", "ambient", "raw")},
        "Opus, 28 kbit/s": {"format": "opus"},
        "Opus, 12 kbit/s, encrypted": {"format": "opus", "opus_kbps": 12, "age_recipients": key},
    }
    rows = []
    for name, settings in cases.items():
        size, written, syncs, cpu = store(tracks, speaking, **settings)
        quiet = store(*silent, **settings)[0]
        rows.append((name, f"{size:,.0f}", f"{written:,.0f}", f"{syncs:.0f}", f"{cpu:.2f}", f"{quiet:,.0f}"))
    header = ["", "MB a day", "MB written a day", "Syncs a minute", "CPU (ms a second)", "MB a day, wearer silent"]
    return f"The wearer speaks for {speaking.mean():.0%} of the time.\n\n{table(header, rows)}"
