"""Searching a month.

The store has 43,200 segments of a minute: one hour, with a conversation of ten minutes in made-up words, repeated day
and night for 30 days. Times are the CPU seconds of the whole command, which has one thread,
with Python's start included and the files in the page cache.
"""

import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.bench import NECKBAND, Bench, command_cost, table
from neckband.storage.format.layout import day_name, segment_name
from neckband.storage.format.record import RECORD_FILE
from neckband.storage.read.catalog import Catalog
from neckband.study.transcripts.index import drop_index
from tests.storage.rig import NOON, new_key
from tests.study.transcripts.rig import index, plant

MINUTES = 30 * 1440
CASES = {
    "A word that was never said": ["giraffe"],
    "A word that is said once an hour": ["zebra"],
    "A word that is in every third line": ["often"],
    "An hour's transcript": ["--from", "2027-03-20 12:00", "--to", "+1h"],
}


def conversation() -> list[tuple[float, str, str]]:
    rng = np.random.default_rng(0)
    vocabulary = ["".join(rng.choice(list("abcdefghiklmnoprstuvwé"), rng.integers(3, 9))) for _ in range(2000)]
    lines = []
    for number in range(120):
        last = "zebra" if number == 50 else "often" if number % 3 == 0 else "then"
        lines.append(
            (5.0 * number, ("wearer", "other")[number % 2], " ".join([*rng.choice(vocabulary, 8), f"{last}."]))
        )
    return lines


def build_month(folder: Path, settings: dict) -> Path:
    midnight, store = NOON - 12 * 3600, folder / "month"
    plant(folder / "hour", 3600, conversation(), at=midnight, segment_seconds=60, **settings)
    hour = [(each.record, [*each.path.iterdir()]) for each in Catalog(folder / "hour").segments()]
    for minute in range(MINUTES):
        record, files = hour[minute % 60]
        record.sequence, record.first_sample = minute + 1, minute * record.samples
        record.utc, record.boot_seconds = midnight + 60 * minute, 60.0 * minute
        if minute % 1440 == 0:
            (day := store / day_name(record)).mkdir(parents=True)
        (path := day / segment_name(record.sequence)).mkdir()
        (path / RECORD_FILE).write_bytes(record.to_bytes())
        for file in files:
            if file.name != RECORD_FILE:
                os.link(file, f"{path}/{file.name}")
    return store


def timed(arguments: list[object]) -> tuple[int, str]:
    """The lines found, and the time."""
    command = [NECKBAND, "search", *map(str, arguments)]
    found = subprocess.run(command, check=True, capture_output=True).stdout
    return found.count(b"\n"), f"{command_cost(command).cpu_seconds:.2f}"


def report(bench: Bench) -> str:
    columns = []
    for is_encrypted in (False, True):
        with tempfile.TemporaryDirectory() as name:
            settings, key = new_key(Path(name)) if is_encrypted else ({}, ())
            store = build_month(Path(name), settings)
            where = ["--store", store, *key]
            index(store, *key[1:])
            columns.append([timed([*where, *case]) for case in CASES.values()])
            drop_index(Catalog(store).days()[15])
            columns[-1].append(timed([*where, "zebra"]))
    names = [*CASES, "The word of once an hour, after a deletion has dropped one day's index"]
    rows = [(name, f"{plain[0]:,}", plain[1], sealed[1]) for name, plain, sealed in zip(names, *columns, strict=True)]
    return table(["", "Lines", "Plain (s)", "Encrypted (s)"], rows)
