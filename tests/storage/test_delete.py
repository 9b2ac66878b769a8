"""delete takes what was asked for: all of it, and no more."""

import errno
import os
import queue
import random
import shutil
import threading
import time

import numpy as np
import pytest

from neckband.storage.format.record import outside
from neckband.storage.read.catalog import Catalog
from neckband.storage.remove import cut, settle
from tests.storage.rig import NOON, RATE, Recording, contents, gaps, identities_of, new_key, records, report, signal
from tests.storage.test_format import FORMAT_1

TRACKS = ("self", "ambient", "body", "raw")


def at(sample):
    return f"2027-03-10 12:00:{sample / RATE:09.6f}"


def delete(cli, store, start, stop, *options):
    return report(cli, "delete", "--store", store, "--from", at(start), "--to", at(stop), "--yes", *options)


def stored(store, track, keys=()):
    """What the files themselves hold, whatever the records say is deleted."""
    parts = [(each.record, each.audio([track], identities_of(keys)).get(track)) for each in Catalog(store).segments()]
    width = max(audio.shape[1] for _, audio in parts if audio is not None)
    return np.concatenate([np.zeros((each.samples, width)) if audio is None else audio for each, audio in parts])


def turns(store, keys=()):
    segments = Catalog(store).segments()
    return [
        (each.record.first_sample + np.array(turn)).tolist()
        for each in segments
        for turn in each.turns(identities_of(keys))
    ]


@pytest.mark.parametrize("seed", range(3))
def test_any_series_of_deletions_takes_exactly_its_samples_and_turns(cli, store, key, seed):
    rng, bits = random.Random(seed), (16, 24)[seed % 2]
    Recording(store, tracks=TRACKS, raw_channels=9, bits=bits, segment_seconds=2, **key[0]).record(7.5).crash()
    Recording(store).close()
    length = sum(record.samples for record in records(store))
    expected = {track: stored(store, track, key[1]) for track in TRACKS}
    expected_turns = turns(store, key[1])
    np.testing.assert_array_equal(expected["raw"], signal("raw", 0, length, bits, 9))
    for _ in range(4):
        start = rng.randrange(length - 1)
        stop, tracks = min(start + rng.choice([1, 999, 3 * RATE]), length), rng.sample(TRACKS, rng.randrange(3))
        options = [word for track in tracks for word in ("--track", track)]
        cli("delete", "--store", store, "--from", at(start), "--to", at(stop), "--yes", *options, *key[1])
        for track in tracks or TRACKS:
            expected[track][start:stop] = 0
        if "self" in (tracks or TRACKS):
            expected_turns = outside(expected_turns, start, stop)
    for track in TRACKS:
        np.testing.assert_array_equal(stored(store, track, key[1]), expected[track])
    assert turns(store, key[1]) == [list(turn) for turn in expected_turns]
    assert report(cli, "verify", "--store", store)["ok"]


def test_the_plan_shows_the_first_and_last_moment_and_the_length(cli, store):
    Recording(store, tracks=TRACKS).record(12).close()
    plan = cli("delete", "--store", store, "--from", at(12000), "--to", "+7s", "--track", "self").out
    assert "7.00 s of self from 2027-03-10 12:00:01.500 to 2027-03-10 12:00:08.500 (3 segments" in plan
    assert "stays in: body, raw" in plan


def test_what_stays_of_an_opus_segment_sounds_as_before(cli, store):
    Recording(store, format="opus").record(4).close()
    expected = stored(store, "self").clip(-1, 1)
    delete(cli, store, 1000, 9000)
    expected[1000:9000] = 0
    np.testing.assert_allclose(stored(store, "self"), expected, atol=2**-15)


def test_without_the_key_the_plan_says_what_more_must_go(cli, tmp_path, store):
    settings, keys = new_key(tmp_path)
    Recording(store, **settings).record(12).close()
    before, times = contents(store), ("--from", at(3 * RATE), "--to", at(8 * RATE))
    plan = cli("delete", "--store", store, *times).out
    assert ("Segment 1 is encrypted" in plan, "3.00 s more" in plan, "Segment 2" in plan) == (True, True, False)
    assert "does not open" in cli("delete", "--store", store, *times, "--yes", *new_key(tmp_path)[1]).err
    assert contents(store) == before
    assert delete(cli, store, 3 * RATE, 8 * RATE, "--track", "ambient")["whole"] == [1]
    assert not stored(store, "ambient", keys)[: 8 * RATE].any()
    np.testing.assert_array_equal(stored(store, "self", keys)[:, 0], signal("self", 0, 12 * RATE))
    assert len(turns(store, keys)) == 6


def test_encrypted_segments_of_format_1_are_cut_exactly(cli, store):
    pytest.importorskip("pyrage")
    shutil.copytree(FORMAT_1 / "encrypted", store)
    keys = "--identity", FORMAT_1 / "identity.txt"
    expected = stored(store, "self", keys)
    delete(cli, store, 4000, 2 * RATE + 100, *keys)
    expected[4000 : RATE + 100] = 0
    np.testing.assert_array_equal(stored(store, "self", keys), expected)


@pytest.mark.parametrize("finisher", ["delete", "recorder"])
def test_a_crash_at_any_step_spares_the_rest_and_the_deletion_is_finished(cli, tmp_path, store, monkeypatch, finisher):
    Recording(store, segment_seconds=1).record(4).close()
    copies, sync = [], os.fsync
    with monkeypatch.context() as patch:
        photograph = lambda: copies.append(shutil.copytree(store, tmp_path / str(len(copies))))  # noqa: E731
        patch.setattr(os, "fsync", lambda descriptor: (sync(descriptor), photograph()))
        delete(cli, store, 4000, 20000)
    expected = signal("self", 0, 4 * RATE)
    expected[4000:20000] = 0
    assert len(copies) > 10
    for copy in copies[1:]:  # the first is from before the deletion was on record
        np.testing.assert_array_equal(stored(copy, "self")[20000:, 0], expected[20000:])
        if finisher == "delete":
            cli("delete", "--store", copy, "--from", "seg99", "--yes")
        else:
            Recording(copy).close()
        np.testing.assert_array_equal(stored(copy, "self")[:, 0], expected)
        assert report(cli, "verify", "--store", copy)["ok"]
        assert not any(copy.glob("*/*/.*"))


def test_a_cut_that_lacks_its_key_after_a_crash_waits_for_it(cli, tmp_path, store, monkeypatch):
    settings, keys = new_key(tmp_path)
    Recording(store, **settings).record(8).close()
    with monkeypatch.context() as patch:
        patch.setattr(cut, "_commit", lambda *_: os.stat(""))  # noqa: PTH116
        assert cli("delete", "--store", store, "--from", at(RATE), "--yes", *keys).code == 1
    Recording(store).close()
    assert gaps(store) == [("deleted", 4 * RATE)]
    assert "has not finished" in cli("verify", "--store", store).out
    delete(cli, store, RATE, 8 * RATE, *keys)
    assert gaps(store) == [("deleted", 3 * RATE), ("deleted", 4 * RATE)]


def test_delete_works_on_a_disk_with_no_byte_free(cli, store, monkeypatch):
    Recording(store).record(12).close()
    write = os.write

    def refusing(descriptor, data):
        if len(list(store.rglob("*.flac"))) == 6:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, data)

    monkeypatch.setattr(os, "write", refusing)
    assert report(cli, "delete", "--store", store, "--to", "seg2", "--yes")["deleted"] == [1, 2]
    assert report(cli, "verify", "--store", store)["ok"]


@pytest.mark.parametrize("typed", ["20200101", "0930", "-6M", "2"])
def test_no_time_is_taken_for_a_segment_number(cli, store, typed):
    Recording(store).record(9).close()
    before = contents(store)
    assert cli("delete", "--store", store, "--to", typed, "--yes").code
    assert contents(store) == before


def test_a_span_of_yesterday_takes_that_span(cli, store, board):
    for moment in (NOON - 26.5 * 3600, NOON - 60):
        board.reboot(moment).record(store, 4)
    assert report(cli, "delete", "--store", store, "--from", "yesterday 09:00-10:00", "--yes")["deleted"] == [1]


@pytest.mark.parametrize(("error", "sure"), [(-1800, False), (1800, False), (-1800, True)])
def test_the_last_seconds_are_counted_along_the_recording_whatever_the_clock_says(cli, store, board, error, sure):
    board.record(store, 12).reboot(board.utc + 30 + error, sure).record(store, 6)
    board.seconds += 1
    assert report(cli, "delete", "--store", store, "--from", "-4s", "--yes")["seconds"] == 3
    assert [record.kept() for record in records(store)[2:]] == [[(0, 4 * RATE)], [(0, 3 * RATE)], []]


@pytest.mark.parametrize(("sure", "seconds"), [(True, 4), (False, 12)])
def test_the_time_between_boots_counts_as_far_as_it_is_known(cli, store, board, sure, seconds):
    board.reboot(NOON, sure).record(store, 12).reboot(board.utc + 28).record(store, 2)  # a boot takes 20 s
    assert report(cli, "delete", "--store", store, "--from", "-32s", "--yes")["seconds"] == seconds


def test_just_after_a_boot_the_last_seconds_are_not_the_earlier_boots(cli, store, board, monkeypatch):
    board.record(store, 8).reboot(board.utc - 1800, sure=False)
    recording = Recording(store, board=board).record(1)  # of which nothing is on the disk yet
    monkeypatch.setattr(settle.time, "sleep", lambda _: recording.record(0.25))
    deleted = report(cli, "delete", "--store", store, "--from", "-5s", "--to", "now", "--yes")
    assert (deleted["deleted"], deleted["seconds"]) == ([3], 1)
    recording.close()


def test_audio_that_a_stalled_disk_holds_up_is_deleted_too(cli, store):
    recording, blocks = Recording(store, segment_seconds=600), queue.SimpleQueue()
    recording.origin -= 26
    recording.record(1)
    for _ in range(100):  # 25 s were heard while the disk stalled
        blocks.put(0.25)

    def store_late():
        while not any(store.glob("open/close*")):
            time.sleep(0.01)
        while any(store.glob("open/close*")):
            recording.record(0.25 if blocks.empty() else blocks.get())
            time.sleep(0.01 * blocks.empty())

    (storing := threading.Thread(target=store_late, daemon=True)).start()
    result = cli("delete", "--store", store, "--from", "-10m", "--yes")
    storing.join()
    recording.record(0.25 * blocks.qsize()).close()
    assert (result.code, gaps(store)[0][1] >= 26 * RATE) == (0, True)


@pytest.mark.parametrize(
    ("start", "stop", "seconds", "segments"),
    [("seg1+3s", "+6s", 6, [1, 2, 3]), ("seg2", "+1s", 1, [2]), ("seg1+7s", "seg2", 1, [2]), ("seg3", "+1h", 4, [3])],
)
def test_a_length_after_a_segment_is_counted_along_its_run(cli, store, start, stop, seconds, segments):
    Recording(store).record(12).close()
    Recording(store, NOON + 100).record(4).close()
    deleted = report(cli, "delete", "--store", store, "--from", start, "--to", stop, "--yes")
    assert (deleted["seconds"], deleted["deleted"]) == (seconds, segments)
