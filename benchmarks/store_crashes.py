"""Killing the recorder.

`neckband record` takes a scene from a test card in real time, with default settings but for segments of 5 s, so that
more kills fall while one is being closed. It gets SIGKILL 1 to 10 s after it is ready. After every second kill, up to
8 KiB of the tail of each open file is also cut off or garbled. The next recorder recovers the store, and the whole
store is then verified. The loss runs from the last stored sample, or else the start of the sound, to the kill. At the
end the sum of the two tracks is compared with the reference microphone. A kill leaves what was written but not synced;
a power cut takes that too, which is up to 1.5 s more and about what a torn tail costs here.
"""

import io
import json
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyrage
import soundfile

from benchmarks.bench import Bench, table
from neckband import demo
from neckband.storage.format.clock import boot_seconds
from neckband.storage.read.catalog import EVERYTHING, Catalog, Range
from neckband.storage.verify import verify
from tests.alsa_rig import plugin
from tests.service.rig import Service, eventually
from tests.storage.rig import tear

KILLS = 100
STORES = 10  # side by side, since each recorder mostly waits for its card
RATE = 16000


class Kill(NamedTuple):
    torn: bool
    lost_seconds: float
    verified: bool


def start_and_recover(service: Service) -> float:
    """When the sound begins. The recorder names its store in the log once it has recovered it and started the card."""
    (log := service.folder / "log").write_text("")
    service.start()
    eventually(lambda: f"into {service.store}" in service.log)
    return boot_seconds() - (time.time() - log.stat().st_mtime)


def kill_repeatedly(seed: int, identities: list[Any]) -> tuple[list[Kill], int, int]:
    """The kills, and how many samples were stored, and how many of them wrongly."""
    rng, mix, kills = random.Random(seed), demo.load().mix, []
    keys = json.dumps([str(identity.to_public()) for identity in identities])
    with tempfile.TemporaryDirectory() as folder:
        config = "segment_seconds = 5\n" + f"age_recipients = {keys}\n" * bool(identities)
        service = Service(Path(folder), mix, config)
        catalog = Catalog(service.store)
        try:
            started, run = start_and_recover(service), 1
            for count in range(KILLS // STORES):
                time.sleep(rng.uniform(1, 10))
                assert service.process.poll() is None, service.log
                service.process.kill()
                killed = boot_seconds()
                service.process.wait()
                for file in (service.store / "open").rglob("*") if count % 2 else ():
                    if file.is_file():
                        tear(file, rng, 8192)
                restarted = start_and_recover(service)
                segments = [each for each in catalog.segments(Range(first=run)) if each.record.boot_seconds < killed]
                ends = [each.record.boot_seconds + each.record.samples / RATE for each in segments if each.size]
                recovered = not any(segment.is_open for segment in segments)
                sound = not any(problems for _, problems in verify(catalog, EVERYTHING))
                kills.append(Kill(bool(count % 2), killed - max(ends, default=started), recovered and sound))
                started, run = restarted, run + len(segments)
        finally:
            service.stop()
        assert service.run("verify").returncode == 0
        return kills, *compare(catalog, mix[:, 0], identities)


def compare(catalog: Catalog, reference: np.ndarray, identities: list[Any]) -> tuple[int, int]:
    stored = wrong = 0
    for segment in catalog.segments():
        record = segment.record
        assert not record.gaps, record.gaps
        heard = sum(
            soundfile.read(io.BytesIO(data))[0] for data in segment.streams(record.streams, identities).values()
        )
        played = reference[(record.first_sample + np.arange(record.samples)) % len(reference)]
        stored, wrong = stored + record.samples, wrong + np.count_nonzero(heard != played)
    return stored, wrong


def report(bench: Bench) -> str:
    plugin()  # built once, before the threads
    rows, stored, wrong = [], 0, 0
    for name, identities in (("Plain", []), ("Encrypted", [pyrage.x25519.Identity.generate()])):
        with ThreadPoolExecutor(STORES) as pool:
            results = list(pool.map(kill_repeatedly, range(len(rows), 4 * STORES, 4), [identities] * STORES))
        stored, wrong = stored + sum(result[1] for result in results), wrong + sum(result[2] for result in results)
        for torn in (False, True):
            kills = [kill for result in results for kill in result[0] if kill.torn == torn]
            lost = [kill.lost_seconds for kill in kills]
            figures = len(kills), f"{np.mean(lost):.2f}", f"{max(lost):.2f}", sum(kill.verified for kill in kills)
            rows.append((name + ", tails torn" * torn, *figures))
    header = ["Store", "Kills", "Mean loss (s)", "Worst loss (s)", "Recovered and verified"]
    return f"{table(header, rows)}\n\nOf {stored:,} stored samples, {wrong:,} differed from what was played."
