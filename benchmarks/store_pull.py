"""Pulling a day, and killing a pull.

Through a real sshd on 127.0.0.1, so both ends share the machine's cores and its disk, and the link costs only ssh's own
work. The day is 1,440 segments of the built-in scene, in the page cache. Each command runs once, into an empty
folder on a synced disk. `pull` also checks every file and syncs the archive.

For the kills, a band records 12 more segments before each `pull --free`. At a random moment of its length, SIGKILL goes
to the pull alone, to the pull with its rsync and ssh, or to all that runs for it on the band. After each kill, every
segment must be sound, with its first checksums, on the band or in the archive.
"""

import contextlib
import os
import random
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.bench import NECKBAND, Bench, table
from benchmarks.store_year import build_store
from neckband.storage.read.catalog import Catalog
from neckband.storage.verify import faults
from tests.storage.rig import Recording, records
from tests.storage.sshd import Sshd, sshd

KILLS = 50


def seconds(command: list[str]) -> float:
    start = time.perf_counter()
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start


def day(folder: Path, ssh: str) -> str:
    store, archive = build_store(folder, days=1), folder / "archive"
    rsync = ["rsync", "-a", "-e", ssh, f"band:{store}/", str(archive)]
    commands = {
        "`rsync -a`": rsync,
        "`rsync -a`, then `sync`": ["sh", "-c", f"{shlex.join(rsync)} && sync -f {shlex.quote(str(archive))}"],
        "`neckband pull`": [NECKBAND, "pull", f"band:{store}", str(archive), "--ssh", ssh],
    }
    times = {}
    for name, command in commands.items():
        shutil.rmtree(archive, ignore_errors=True)
        os.sync()
        times[name] = seconds(command)
    rows = [(name, f"{taken:.1f}", f"{taken / times['`rsync -a`']:.2f}") for name, taken in times.items()]
    size = sum(segment.size for segment in Catalog(store).segments())
    load = f"The machine's load average was {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores."
    return f"{table([f'A day, {size / 1e9:.1f} GB', 'Seconds', 'Times bare rsync'], rows)}\n\n{load}"


def descendants(pid: int) -> list[int]:
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
        return [each for child in children for each in (child, *descendants(child))]
    return []


def sound_files(store: Path) -> dict[int, object]:
    segments = Catalog(store).segments() if store.exists() else []
    return {each.record.sequence: each.record.files for each in segments if each.size and not any(faults(each))}


def kills(folder: Path, server: Sshd) -> str:
    rng, store, archive = random.Random(0), folder / "band", folder / "kept"
    command = [NECKBAND, "pull", f"band:{store}", str(archive), "--free", "--ssh", server.ssh]
    recording, recorded, lost = Recording(store, name="band", segment_seconds=5), {}, set()
    stages: Counter[str] = Counter()
    length = 0.0
    while stages.total() < KILLS:
        recording.record(60)
        recorded |= {each.sequence: each.files for each in records(store) if each.files and each.ended != "open"}
        if not length:
            length = seconds(command)
            continue
        began = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as pull:
            try:
                pull.wait(rng.uniform(0, length))
            except subprocess.TimeoutExpired:
                on_band = descendants(server.pid)
                for pid in rng.choice([[pull.pid], [pull.pid, *descendants(pull.pid)], on_band or [pull.pid]]):
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
        if not pull.returncode:  # it was done before the kill
            length = time.perf_counter() - began
            continue
        on_band = sound_files(store)  # first, since the band may still be freeing
        archived = sound_files(archive / "band")
        lost |= {
            number for number, files in recorded.items() if files not in (on_band.get(number), archived.get(number))
        }
        newest = list(recorded)[-12:]
        is_copied = all(number in archived for number in newest)
        stages["once all was copied" if is_copied else "before that"] += 1
    recording.close()
    seconds(command)
    seconds([NECKBAND, "verify", "--store", str(archive)])
    seconds([NECKBAND, "verify", "--store", str(store)])
    archived = sound_files(archive / "band")
    lost |= {number for number, files in recorded.items() if files != archived.get(number)}
    when = ", ".join(f"{count} {stage}" for stage, count in sorted(stages.items(), reverse=True))
    return (
        f"Of {KILLS} kills ({when}), {len(lost)} of {len(recorded)} segments were lost. "
        f"After one more pull both stores pass `verify`, and {len(sound_files(store))} segments keep audio on the band."
    )


def report(bench: Bench) -> str:
    with tempfile.TemporaryDirectory() as name, sshd(Path(name, "sshd")) as server:
        return f"{day(Path(name), server.ssh)}\n\n{kills(Path(name), server)}"
