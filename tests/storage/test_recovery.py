import os
import random
import shutil
import subprocess
import time

import pytest

from neckband.storage.read.catalog import Catalog
from tests.storage.rig import RATE, Recording, assert_accounted_for, gaps, python, read, records, report, signal, tear

MOST_LOST_SECONDS = 3.6  # of the 5 s, the rest is for the separator and the queues; a frame is 0.5 s at this rate
FEED = """
import sys
from tests.storage.rig import Recording
recording = Recording(sys.argv[1], age_recipients=tuple(sys.argv[2:]))
while True:
    print(recording.record(0.25).position, flush=True)
"""


def stored(store):
    return sum(record.samples for record in records(store))


@pytest.mark.parametrize("seed", range(4))
def test_a_kill_with_a_torn_tail_loses_little_and_verifies(cli, store, out, key, seed):
    rng = random.Random(seed)
    with python(FEED, store, *key[0].get("age_recipients", ()), stdout=subprocess.PIPE) as child:
        lines = [child.stdout.readline() for _ in range(rng.randrange(20, 60))]
        time.sleep(rng.random() / 100)
        child.kill()
        given = int([*lines, *child.stdout][-1])
    for journal in store.glob("open/*.journal"):
        tear(journal, rng, 8192)
    Recording(store).close()
    assert not any((store / "open").iterdir())
    assert given - stored(store) <= MOST_LOST_SECONDS * RATE
    assert assert_accounted_for(cli, store, out, stored(store), *key[1]) == []


def test_a_power_cut_at_any_moment_loses_little(store, key, monkeypatch):
    """Only what was synced survives a power cut, so follow the syncs."""
    safe, sync = [0], os.fdatasync

    def noted(descriptor):
        sync(descriptor)
        safe.append(stored(store))

    monkeypatch.setattr(os, "fdatasync", noted)
    recording = Recording(store, segment_seconds=10, **key[0])
    for _ in range(100):
        recording.record(0.25)
        closed = sum(segment.record.samples for segment in Catalog(store).segments() if not segment.is_open)
        assert recording.position - max(safe[-1], closed) <= MOST_LOST_SECONDS * RATE
    assert len(safe) < 12
    recording.close()


def test_a_crash_at_any_step_of_closing_or_recovering_loses_nothing_more(cli, tmp_path, out, key, monkeypatch):
    store, copies, sync = tmp_path / "store", [], os.fsync

    def photographed(descriptor):
        sync(descriptor)
        copies.append((shutil.copytree(store, tmp_path / f"copy-{len(copies)}"), stored(store)))

    recording = Recording(store, **key[0]).record(3.5)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", photographed)
        recording.record(2.5).crash()
        Recording(store).close()
    assert len(copies) > 10
    for copy, samples in copies:
        Recording(copy).close()
        assert samples >= 2.5 * RATE
        assert assert_accounted_for(cli, copy, out, samples, *key[1]) == []


def test_any_truncation_of_the_journal_recovers_a_prefix(cli, tmp_path, out, key):
    Recording(tmp_path / "whole", segment_seconds=7, **key[0]).record(13.5).crash()
    rng, lengths = random.Random(1), set()
    for trial in range(15):
        store = shutil.copytree(tmp_path / "whole", tmp_path / str(trial))
        (journal,) = store.glob("open/*")
        tear(journal, rng, journal.stat().st_size)
        lengths.add(before := stored(store))
        Recording(store).close()
        assert assert_accounted_for(cli, store, out, before, *key[1]) == []
    assert len(lengths) >= 3


@pytest.mark.parametrize("seed", range(20))
def test_any_truncation_of_a_store_is_found_and_costs_only_its_segment(cli, store, out, seed):
    rng = random.Random(seed)
    Recording(store, segment_seconds=1).record(2).gap(1, "paused").record(2).close()
    victim = rng.choice(sorted(store.glob("2027*/*/*")))
    os.truncate(victim, rng.randrange(victim.stat().st_size))
    number = int(victim.parent.name)
    assert Recording(store).record(1).close().writer.status.stored_samples == RATE
    assert [record.sequence for record in records(store)] == [1, 2, 3, 4, 5, 6]
    checked = cli("verify", "--store", store)
    assert checked.code == 1
    assert checked.out.startswith(f"segment {number}: {victim.name}")
    assert "damaged" in cli("export", "--store", store, "-o", out).out
    expected = signal("self", 0, 5 * RATE).reshape(5, RATE)
    expected[[2, number - 1]] = 0
    expected = expected[:4].ravel()
    assert (read(out / "self.flac")[: len(expected)] == expected).all()
    report(cli, "delete", "--store", store, "--from", f"seg{number}", "--to", f"seg{number}", "--yes")
    assert cli("verify", "--store", store).code == 0


def test_the_time_between_runs_is_a_gap_with_its_cause(cli, store):
    for ending in (Recording.crash, Recording.close, Recording.close):
        recording = Recording(store)
        recording.origin += 100 * len(records(store))
        ending(recording.record(4))
    listed = report(cli, "list", "--store", store)["gaps"]
    assert [gap["cause"] for gap in listed] == ["crash", "stopped"]
    assert all(gap["seconds"] >= 96 for gap in listed)


def test_a_pause_that_ends_in_a_power_cut_is_on_record(store):
    recording = Recording(store).record(1)
    for _ in range(100):
        recording.gap(1, "paused")
    recording.crash()
    Recording(store).close()
    ((cause, samples),) = gaps(store)
    assert cause == "paused"
    assert samples > 80 * RATE
