"""Two bands and an archive, through random histories, against a model that knows only what was heard and asked.

For a long run: NECKBAND_MODEL_SEEDS=0-200 NECKBAND_MODEL_STEPS=100 python -m pytest tests/storage/test_model.py
"""

import contextlib
import json
import os
import random
import re
import shutil
import time
from datetime import datetime
from types import SimpleNamespace

import numpy as np
import pytest

from neckband.storage.read.catalog import Catalog
from neckband.storage.read.removals import finished_removals, unfinished_removals
from neckband.storage.remove import settle
from tests.storage.rig import NOON, RATE, Board, Recording, identities_of, new_key, records, signal

TRACKS = ("self", "ambient")
LONGEST = 4000 * RATE  # of one history
LOST_IN_A_KILL = 2.1  # seconds: a tick and a FLAC frame
MAX_AGE = 25  # seconds
# What may become of a sample. One that is KEPT may still expire; once it is ARCHIVED, only a deletion takes it.
UNHEARD, KEPT, ARCHIVED, EITHER, DELETED = range(5)

FIRST_SEED, LAST_SEED = map(int, os.environ.get("NECKBAND_MODEL_SEEDS", "0-1").split("-"))
STEPS = int(os.environ.get("NECKBAND_MODEL_STEPS", "50"))


class Killed(OSError):
    pass


@contextlib.contextmanager
def killed_at(step):
    """From this change of the disk on, none succeeds."""

    def failing(real):
        def call(*args, **options):
            nonlocal step
            if (step := step - 1) < 0:
                raise Killed
            return real(*args, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("fsync", "rename", "replace"):
            patch.setattr(os, name, failing(getattr(os, name)))
        yield


class Band:
    """A place on its one timeline is a count of samples since the history began, with the power on or off."""

    def __init__(self, name, folder, cli, rng, patch, is_encrypted):
        self.name, self.store, self.archive = name, folder / name, folder / "archive"
        self._cli, self.rng, self.patch, self.log = cli, rng, patch, []
        self.settings, self.keys = new_key(folder) if is_encrypted else ({}, ())
        self.board = Board(patch)
        self.fate = {track: np.zeros(LONGEST, np.int8) for track in TRACKS}
        self.boots = {self.board.boot_id: 0}  # the place at which each began
        self.seen = {}  # the latest record of each segment, expired or not
        self.recording = None
        self.start()

    def cli(self, *args):
        self.log += [" ".join(map(str, args)), result := self._cli(*args)]
        return result

    @property
    def now(self):
        return self.boots[self.board.boot_id] + round(self.board.seconds * RATE)

    def place(self, record):
        return self.boots[record.boot_id] + round(record.boot_seconds * RATE)

    def mark(self, start, stop, fate, only=(KEPT, ARCHIVED, EITHER), tracks=TRACKS):
        for track in tracks:
            part = self.fate[track][max(start, 0) : max(stop, 0)]
            part[np.isin(part, only)] = fate

    def start(self):
        self.limit = self.rng.choice([{}, {}, {"max_gb": 0.0005}, {"max_days": MAX_AGE / 86400}])
        settings = {"name": self.name, "segment_seconds": self.rng.choice([2, 4]), **self.settings, **self.limit}
        self.recording, self.origin = Recording(self.store, board=self.board, **settings), self.now
        self.recording.tracks = lambda a, b: {each: signal(each, self.origin + a, self.origin + b) for each in TRACKS}

    def catch_up(self):
        """Stores what has been heard."""
        if self.recording and (behind := self.now - self.origin - self.recording.position):
            self.recording.record(behind / RATE)

    def stall(self, seconds=None):
        before = self.now
        self.board.seconds += seconds or self.rng.randrange(1, 25) / 4
        if self.recording:
            self.mark(before, self.now, KEPT, [UNHEARD])

    def record(self, seconds=None):
        if not self.recording:
            self.start()
        self.stall(seconds)
        self.catch_up()

    def pause(self):
        if self.recording:
            self.catch_up()
            self.board.seconds += (seconds := self.rng.randrange(1, 20) / 4)
            self.recording.gap(seconds, "paused")

    def kill(self):
        if self.recording:
            self.mark(self.origin + self.recording.position - round(LOST_IN_A_KILL * RATE), self.now, EITHER, [KEPT])
            if self.recording.writer._segment:
                self.recording.crash()
            self.stop(catch_up=False)

    def stop(self, catch_up=True):
        if self.recording and catch_up:
            self.catch_up()
        if self.recording and (catch_up or not self.recording.writer._segment):
            self.recording.close()
        self.recording = None
        self.board.seconds += 1

    def reboot(self):
        self.rng.choice([self.kill, self.stop])()
        began = self.now + self.rng.randrange(1, 5) * RATE
        error, sure = self.rng.choice([(0, True), (0, True), (-1800, False), (30 - NOON, False), (365 * 86400, True)])
        self.board.reboot(NOON + began / RATE + error, sure)
        self.boots[self.board.boot_id] = began

    def step_clock(self):
        self.board.set_clock(NOON + self.now / RATE + self.rng.choice([0, 0, 0, -3600, 3600, 365 * 86400]))

    def note_expiry(self):
        held = {record.sequence: record for record in records(self.store)}
        self.seen |= held
        if not held or (oldest := held[min(held)]).sequence == getattr(self, "oldest", 1):
            return
        assert self.limit, "something expired with no limit set"
        if "max_days" in self.limit and (last := self.seen.get(oldest.sequence - 1)):
            assert self.now - self.place(last) - last.samples >= MAX_AGE * RATE - 1
        self.oldest = oldest.sequence
        self.mark(0, self.place(oldest), EITHER, [KEPT])

    def choose_range(self):
        """As it is typed; the places that it means; and those that it may or may not reach."""
        kind, seen = self.rng.choice(["ago", "times", "times", "numbers"]), list(self.seen.values())
        oldest = min(records(self.store), key=lambda record: record.sequence, default=None)
        if not (self.recording or any(record.boot_id == self.board.boot_id for record in seen)):
            self.record(2)  # or "before now" would be counted from the end of an earlier boot
        if kind == "ago" or not oldest:
            seconds = self.rng.randrange(1, 40) / 4  # less than a boot takes, so it stays within this one
            start = self.now - round(seconds * RATE)
            is_within = not oldest or oldest.sequence == 1 or start >= self.place(oldest)
            return ((f"-{seconds}s", "now"), [(start, self.now)], []) if is_within else self.choose_range()
        chosen = self.rng.choice(seen)
        if kind == "numbers":
            last = self.seen.get(chosen.sequence + 1, chosen)
            if last.ended == "open":
                return self.choose_range()
            typed = f"seg{chosen.sequence}", f"seg{last.sequence}"
            return typed, [(self.place(chosen), self.place(last) + last.samples)], []
        start = round(chosen.utc + self.rng.randrange(8) / 4, 3)
        stop = start + self.rng.choice([0.001, 0.5, 3, 9])
        return tuple(datetime.fromtimestamp(each).isoformat(" ", "milliseconds") for each in (start, stop)), start, stop

    def by_labels(self, start, stop):
        """Expired segments are known only to the archive, and are reached only where the labels are in order."""
        sure, unsure = [], []
        oldest = records(self.store)[0]
        archived = {record.sequence: record for record in records(self.archive / self.name)} if self.is_pulled else {}
        for record in (each for each in self.seen.values() if each.ended != "open"):
            is_here = record.sequence >= oldest.sequence
            record = record if is_here else archived.get(record.sequence, record)
            edges = [round(min(max((each - record.utc) * RATE, 0), record.samples)) for each in (start, stop)]
            reached = is_here or (oldest.clock_sure and record.end_utc <= oldest.utc + 1e-6)
            (sure if reached else unsure).append([self.place(record) + edge for edge in edges])
        return sure, unsure

    @property
    def is_pulled(self):
        return (self.archive / self.name).exists()

    def delete(self):
        typed, sure, unsure = self.choose_range()
        if is_by_labels := isinstance(
            sure, float
        ):  # labels are final only once the recorder has dealt with every step of the clock
            self.record(2)
            self.stop() if self.rng.random() < 0.5 else self.pause()
        tracks = self.rng.choice([(), (), ("self",), ("ambient",)])
        options = [word for track in tracks for word in ("--track", track)] + [*self.keys * self.rng.randrange(2)]
        self.patch.setattr(settle, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: self.record(0.25)))
        before = len(finished_removals(self.store) + unfinished_removals(self.store))
        is_killed = not self.recording and self.rng.random() < 0.5
        with killed_at(self.rng.randrange(12)) if is_killed else contextlib.nullcontext():
            result = self.cli("delete", "--store", self.store, "--from", typed[0], "--to", typed[1], "--yes", *options)
        assert is_killed or not result.code or "nothing was deleted" in result.err, result.err
        self.note_expiry()
        if is_by_labels:
            sure, unsure = self.by_labels(sure, unsure)
        is_on_record = len(finished_removals(self.store) + unfinished_removals(self.store)) > before
        for number, every_track in re.findall(r"Segment (\d+) is .*?(every track)?\.$", result.out, re.MULTILINE):
            self.allow_whole(int(number), TRACKS if every_track else tracks or TRACKS)
        if is_killed and (not is_on_record or "every track" in result.out):  # it may have got only so far
            sure, unsure = [], sure + unsure
        for spans, fate in ((unsure, EITHER), (sure, DELETED)):
            for span in spans:
                self.mark(*span, fate, tracks=tracks or TRACKS)
        if is_killed and self.rng.random() < 0.5:
            self.pull()
        if is_killed:
            self.cli("delete", "--store", self.store, "--from", "seg999999", "--yes", *self.keys)

    def allow_whole(self, sequence, tracks=TRACKS):
        record = self.seen[sequence]
        self.mark(self.place(record), self.place(record) + record.samples, EITHER, tracks=tracks)

    def pull(self):
        options = ["--free"] * self.rng.randrange(2) + [*self.keys * self.rng.randrange(2)]
        if self.rng.random() < 0.3:
            with killed_at(self.rng.randrange(30)):
                self.cli("pull", self.store, self.archive, *options[: "--free" in options], *self.keys)
        result = self.cli("pull", self.store, self.archive, "--json", *options)
        assert result.code == 0 or unfinished_removals(self.store), result
        for sequence in json.loads(result.out)["whole"]:
            self.allow_whole(sequence)
        is_finished = not unfinished_removals(self.store)
        on_band, in_archive = self.held(self.store), self.held(self.archive / self.name)
        stored = min((self.place(each) for each in self.seen.values() if each.ended == "open"), default=None)
        if stored is None:
            stored = max((self.place(each) + each.samples for each in self.seen.values()), default=0)
        for track, fate in self.fate.items():
            fate, archived = fate[: self.now], in_archive[track]
            assert not np.isin(fate[archived], (UNHEARD, DELETED)).any(), f"{track} is in the archive unwanted"
            assert not (is_finished and np.isin(fate[on_band[track]], (UNHEARD, DELETED)).any()), f"{track} is unwanted"
            due = np.isin(fate, (KEPT, ARCHIVED))[: stored if self.recording else None]
            assert archived[: len(due)][due].all(), (
                f"{track} is lost from {np.flatnonzero(due & ~archived[: len(due)])[0]}"
            )
            fate[: len(due)][due] = ARCHIVED
        for store in [self.archive / self.name] + [self.store] * is_finished:
            assert (verified := self.cli("verify", "--store", store)).code == 0, verified

    def held(self, store):
        """Which samples the files hold. Each must be what was heard, or a zero where the record says so."""
        held = {track: np.zeros(self.now, bool) for track in TRACKS}
        for segment in Catalog(store).segments():
            record, place = segment.record, self.place(segment.record)
            for track, audio in segment.audio(TRACKS, identities_of(self.keys)).items():
                kept = held[track][place : place + record.samples]
                for start, stop in record.kept(track):
                    kept[start:stop] = True
                np.testing.assert_array_equal(audio[:, 0], signal(track, place, place + record.samples) * kept)
        return held


ACTIONS = {
    "record": 8,
    "stall": 2,
    "pause": 1,
    "kill": 1,
    "stop": 1,
    "reboot": 1,
    "step_clock": 1,
    "delete": 4,
    "pull": 2,
}


@pytest.mark.skipif(not shutil.which("rsync"), reason="needs rsync")
@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_what_nobody_removed_is_kept_and_what_someone_did_is_nowhere(cli, tmp_path, monkeypatch, seed):
    rng = random.Random(seed)
    bands = [Band(name, tmp_path, cli, rng, monkeypatch, name == "ben") for name in ("anna", "ben")]
    history = [(rng.choice(bands), *rng.choices(list(ACTIONS), ACTIONS.values())) for _ in range(STEPS)]
    for band, action in history + [(band, action) for band in bands for action in ("record", "stop", "pull")]:
        band.board.use()
        band.log.append(f"{action} at {band.now}")
        try:
            getattr(band, action)()
            band.note_expiry()
        except AssertionError:
            print(*band.log, sep="\n")
            raise
    shutil.rmtree(tmp_path)  # a long run would fill the disk
