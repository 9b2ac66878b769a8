"""A store that holds a year.

The store has 525,600 segments of a minute in 365 folders. Each has its own record, and links to the audio of one real
minute. Times are the best of three whole commands, Python's start included, on x86-64 with the folders in the page
cache. The last column counts the files and folders opened, which is what a cold SD card would add to.
"""

import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.bench import NECKBAND, Bench, table
from neckband import demo
from neckband.config import Config
from neckband.storage.format.identity import Identity
from neckband.storage.format.layout import DAY_SECONDS, day_name, segment_name
from neckband.storage.format.pulled import Pulled
from neckband.storage.format.record import RECORD_FILE
from neckband.storage.read.catalog import Catalog
from neckband.storage.write.writer import Writer
from tests.alsa_rig import file_card
from tests.storage.sshd import sshd

DAYS, MINUTES = 365, 1440


def build_store(folder: Path, days: int) -> Path:
    scene = demo.load()
    tracks = {"self": np.resize(scene.voice, 60 * scene.rate), "ambient": np.resize(scene.ambient, 60 * scene.rate)}
    with Writer(Config(name="band", store=folder / "minute"), scene.rate, 16) as writer:
        writer.append(tracks, None, "guided")
    (minute,) = Catalog(folder / "minute").segments()
    record, store = minute.record, folder / "store"
    record.clock_sure, record.boot_id, record.ended = True, "an earlier boot", "full-length"
    origin = (time.time() // DAY_SECONDS - days) * DAY_SECONDS
    for index in range(days * MINUTES):
        record.sequence, record.first_sample = index + 1, index * record.samples
        record.utc, record.boot_seconds = origin + 60 * index, 60.0 * index
        if index % MINUTES == 0:
            (day := store / day_name(record)).mkdir(parents=True)
            for name in record.files:  # afresh each day, as a file can have only so many links
                (folder / name).unlink(missing_ok=True)
                (folder / name).write_bytes(minute.file(name))
        (path := day / segment_name(record.sequence)).mkdir()
        (path / RECORD_FILE).write_bytes(record.to_bytes())
        for name in record.files:
            os.link(f"{folder}/{name}", f"{path}/{name}")
    Identity(record.store, "band").save(store)
    return store


def build_archive(store: Path) -> Path:
    """As `pull` would have left it, but of links, since a year of audio fits no disk here."""
    (archive := store.with_name("archive")).mkdir()
    subprocess.run(["cp", "-al", store, archive / "band"], check=True)
    Pulled(through=DAYS * MINUTES).save(archive / "band")
    return archive


def measure(command: list[str], store: Path, env: dict[str, str]) -> tuple[str, str, int]:
    walls, cpus = [], []
    for _ in range(3):
        start, before = time.perf_counter(), sum(os.times()[2:4])
        subprocess.run(command, env=env, check=True, capture_output=True)
        walls.append(time.perf_counter() - start)
        cpus.append(sum(os.times()[2:4]) - before)
    traced = subprocess.run(["strace", "-f", "-e", "trace=openat", *command], env=env, check=True, capture_output=True)
    return f"{min(walls):.2f}", f"{min(cpus):.2f}", traced.stderr.count(os.fsencode(store))


def report(bench: Bench) -> str:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        store = build_store(folder, DAYS)
        env = os.environ | file_card(folder, demo.load().mix)
        (folder / "config.toml").touch()
        export = ["export", "-f", "-o", f"{folder}/out"]
        cases = {
            "`list`": ["list"],
            "`list --json`": ["list", "--json"],
            "`list`, an hour of half a year ago": ["list", "--from", "-180d", "--to", "+1h"],
            "`export`, a minute of half a year ago": [*export, "--from", "-180d", "--to", "+1m"],
            "`export`, one segment by its number": [*export, "--from", "250000", "--to", "250000"],
            "`export`, an hour": [*export, "--from", "-180d", "--to", "+1h"],
            "`verify`, an hour": ["verify", "--from", "-180d", "--to", "+1h"],
            "`record --seconds 1`: start-up, a second of sound and the stop": [
                *("record", "--device", "mic", "--seconds", "1")
            ],
        }
        archive = build_archive(store)
        with sshd(folder / "sshd") as (ssh, _):
            pull = measure([NECKBAND, "pull", f"band:{store}", str(archive), "--ssh", ssh], archive, env)
        rows = [(case, *measure([NECKBAND, *args, "--store", str(store)], store, env)) for case, args in cases.items()]
        rows.append(("`pull` with nothing new, through sshd on 127.0.0.1 (CPU and files: the archive's side)", *pull))
        load = f"The machine's load average was {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores."
    return f"{table(['', 'Seconds', 'CPU seconds', 'Opened'], rows)}\n\n{load}"
