"""A signal whose every sample can be checked, and a writer with a clock that the test sets."""

import json
import os
import subprocess
import sys
from datetime import datetime
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from neckband.config import Config
from neckband.storage.format import clock
from neckband.storage.format.clock import Clock, boot_seconds
from neckband.storage.read.catalog import Catalog
from neckband.storage.write.writer import Writer

RATE = 8000
BLOCK = 2000
NOON = datetime.fromisoformat("2027-03-10T12:00Z").timestamp()
STRIDES = {"self": 7919, "ambient": 104729, "body": 1299709, "raw": 15485863}
TURN_PERIOD, TURN = 20000, (5000, 17000)


def signal(track, start, stop, bits=16, channels=None):
    """Noise over the whole scale, as a function of the sample's number."""
    index = np.arange(start, stop, dtype=np.uint64)[:, None] + np.arange(channels or 1, dtype=np.uint64) * 1000
    whole = (index * index * np.uint64(STRIDES[track]) >> np.uint64(3)) % np.uint64(2**bits)
    samples = (whole.astype(np.float64) / 2 ** (bits - 1) - 1).astype(np.float32)
    return samples if channels else samples[:, 0]


def speaking(start, stop):
    phase = np.arange(start, stop) % TURN_PERIOD
    return (TURN[0] <= phase) & (phase < TURN[1])


class Board:
    """A board's clocks, which the package reads in place of this machine's. Its time passes only when it is told."""

    def __init__(self, patch, at=NOON, sure=True):
        self._patch, self._boots = patch, 0
        self.reboot(at, sure).use()

    @property
    def utc(self):
        return self.clock.boot_utc + self.seconds

    @property
    def boot_id(self):
        return f"boot {id(self)}.{self._boots}"

    def use(self):
        clocks = SimpleNamespace(time=lambda: self.utc, clock_gettime=lambda _: self.seconds, CLOCK_BOOTTIME=0)
        self._patch.setattr(clock, "time", clocks)
        self._patch.setattr(clock, "boot_id", lambda: self.boot_id)
        self._patch.setattr(clock, "_kernel_is_synced", lambda: self.clock.sure)
        for witness in ("TIMESYNCD_FLAG", "HARDWARE_CLOCKS"):
            self._patch.setattr(clock, witness, Path(os.devnull, "absent"))
        return self

    def reboot(self, at, sure=True):
        self._boots, self.seconds = self._boots + 1, 20.0
        return self.set_clock(at, sure)

    def set_clock(self, at, sure=True):
        self.clock = Clock(at - self.seconds, sure)
        return self

    def record(self, store, seconds, **settings):
        """One whole run of the recorder."""
        Recording(store, self.utc, self.clock.sure, board=self, **settings).record(seconds).close()
        return self


class Recording:
    """Feeds a Writer as the recorder does. Set `clock` to step the wall clock."""

    def __init__(
        self, path, at=NOON, sure=True, rate=RATE, bits=16, raw_channels=6, board=None, notes=None, **settings
    ):
        self.board = board
        self.origin = boot_seconds()
        self.clock = Clock(at - self.origin, sure)
        self.rate, self.bits, self.raw_channels, self.position = rate, bits, raw_channels, 0
        self.config = Config(store=Path(path), **{"segment_seconds": 4, "reserve_mb": 0, **settings})
        self.writer = Writer(self.config, rate, bits, lambda: (board or self).clock, notes)

    def tracks(self, start, stop):
        channels = {"raw": self.raw_channels}
        return {track: signal(track, start, stop, self.bits, channels.get(track)) for track in STRIDES}

    def record(self, seconds, method="guided", block=BLOCK, **details):
        end = self.position + round(seconds * self.rate)
        while (start := self.position) < end:
            self.position = stop = min(start + block, end)
            captured_at = self.origin + start / self.rate
            if self.board:
                self.board.seconds = max(self.board.seconds, self.origin + stop / self.rate)
            self.writer.append(
                self.tracks(start, stop), speaking(start, stop), method, captured_at=captured_at, **details
            )
        return self

    def gap(self, seconds, cause):
        self.writer.gap(samples := round(seconds * self.rate), cause, self.origin + self.position / self.rate)
        self.position += samples
        return self

    def step_clock(self, seconds, sure=True):
        self.clock = Clock(self.clock.boot_utc + seconds, sure)
        return self

    def close(self):
        self.writer.close()
        return self

    def crash(self):
        """Leave the disk as a kill would."""
        self.writer._segment.forget_journal()
        self.writer._store.lock.release()
        self.writer._retention.close()
        return self


def tear(path, rng, reach):
    """Cut or garble up to `reach` bytes of the tail, as an SD card may when its power goes."""
    data = path.read_bytes()
    kept = data[: max(len(data) - rng.randint(1, reach), 0)]
    lost = len(data) - len(kept)
    path.write_bytes(kept + rng.choice([b"", rng.randbytes(lost), bytes(lost), b"\xff" * lost]))


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def records(path):
    return [segment.record for segment in Catalog(Path(path)).segments()]


def gaps(path):
    return [(gap["cause"], gap["samples"]) for record in records(path) for gap in record.gaps]


def report(cli, *args):
    result = cli(*args, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


def read(path):
    return soundfile.read(path, dtype="float32")[0]


def assert_accounted_for(cli, store, out, samples, *options):
    """Each of the run's samples is in the export, or within a gap that it lists. Gives those gaps."""
    assert report(cli, "verify", "--store", store)["ok"]
    (part,) = report(cli, "export", "--store", store, "-o", out, "-f", *options)["parts"]
    assert part["samples"] == samples
    for track in ("self", "ambient"):
        expected = signal(track, 0, samples)
        for gap in part["gaps"]:
            expected[gap["at"] : gap["at"] + gap["silence"]] = 0
        np.testing.assert_array_equal(read(out / f"{track}.flac"), expected)
    return part["gaps"]


def new_key(folder):
    """The settings that encrypt to a fresh key, and the options that decrypt with it."""
    identity = pytest.importorskip("pyrage").x25519.Identity.generate()
    path = folder / f"key-{str(identity.to_public())[-6:]}.txt"
    path.write_text(f"# public key: {identity.to_public()}\n{identity}\n")
    return {"age_recipients": (str(identity.to_public()),)}, ("--identity", path)


def identities_of(options):
    """The keys that `new_key`'s options name."""
    if not options:
        return []
    from neckband.storage.format.encryption import read_identities

    return read_identities(options[1])


def python(code, *args, prefix=(), **options):
    """Starts another interpreter, or skips the test where that cannot be done, as under qemu-user."""
    try:
        subprocess.run([*prefix, sys.executable, "-Sc", "pass"], check=True, capture_output=True)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip(f"cannot start {' '.join(prefix) or 'Python'} here")
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[2]), *sys.path])}
    return subprocess.Popen([*prefix, sys.executable, "-c", code, *map(str, args)], env=env, text=True, **options)
