"""The speed of a report.

The band records 24 hours a day in segments of a minute, 10,080 in the week. Its measures are scripted: 16 waking
hours of conversations, lectures and quiet, or one conversation that never stops. These stores have no audio files, so
a report that read any would fail. The hour with no measures is the demo scene repeated. Each figure is a whole
command, Python's start included, with the files in the page cache: the least of three runs. The 20 bands, which are
links to one store, are run once, and share the cores: their CPU time is that of all processes, and their memory that
of the largest.
"""

import os
import tempfile
from pathlib import Path

import numpy as np
import pyrage

from benchmarks.bench import NECKBAND, Bench, command_cost, table
from benchmarks.made_up_week import day_of_measures, write_days
from neckband import demo
from neckband.config import Config
from neckband.storage.write.writer import Writer

BANDS = 20


def build(folder: Path) -> None:
    rng, identity = np.random.default_rng(0), pyrage.x25519.Identity.generate()
    (folder / "key").write_text(f"{identity}\n")
    day = day_of_measures(rng)
    write_days(folder / "day", [day])
    write_days(folder / "week", [day] * 7)
    write_days(folder / "encrypted", [day] * 7, (str(identity.to_public()),))
    write_days(folder / "nonstop", [day_of_measures(rng, nonstop=True)] * 7)
    scene = demo.load()
    turns = np.zeros(len(scene.voice), bool)
    for start, stop in scene.turns:
        turns[start:stop] = True
    with Writer(Config(store=folder / "unmeasured"), scene.rate, 16) as writer:
        for _ in range(3600 * scene.rate // len(turns)):
            writer.append({"self": scene.voice * turns, "ambient": scene.ambient}, turns, "guided")
    (folder / "study").mkdir()
    for number in range(BANDS):
        (folder / "study" / f"band-{number}").symlink_to(folder / "week")


def report(bench: Bench) -> str:
    with tempfile.TemporaryDirectory() as name:
        build(folder := Path(name))
        cases = {
            "A day": ["day"],
            "A week": ["week"],
            "A week, `--by hour --csv`": ["week", "--by", "hour", "--csv"],
            "A week, `--by conversation --csv`": ["week", "--by", "conversation", "--csv"],
            "A week, `--by turn --csv`": ["week", "--by", "turn", "--csv"],
            "A week, `--html`": ["week", "--html", folder / "page"],
            "A week of nonstop talk": ["nonstop"],
            "A week, encrypted": ["encrypted", "--identity", folder / "key"],
            "An hour with no measures, as in format 1": ["unmeasured"],
            f"{BANDS} bands' week, `--by hour --csv`": ["study", "--by", "hour", "--csv"],
        }
        rows = []
        for case, (store, *options) in cases.items():
            command = [NECKBAND, "report", "--store", folder / store, *options]
            cost = min(command_cost(command) for _ in range(1 if store == "study" else 3))
            rows.append((case, f"{cost.cpu_seconds:.2f}", f"{cost.peak_megabytes:.0f}"))
    load = f"The machine's load average was {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores."
    return f"{table(['', 'CPU seconds', 'Peak MB'], rows)}\n\n{load}"
