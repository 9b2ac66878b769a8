"""Disks that fill, turn read-only, fail or vanish."""

import errno
import os
import resource
import shutil

import pytest

from neckband.core.errors import NeckbandError
from neckband.storage.write import space
from tests.storage.rig import NOON, RATE, Recording, assert_accounted_for, gaps, python, records, report

DAY = 86400
ON_A_SMALL_DISK = """
import subprocess, sys
from pathlib import Path
from tests.storage.rig import Recording

disk, copy = map(Path, sys.argv[1:])
def run(*command):
    subprocess.run(list(map(str, command)), check=True)
run("mount", "-t", "tmpfs", "-o", "size=3m", "none", disk)
(disk / "store").mkdir()
run("mount", "-o", "remount,ro", disk)
recording = Recording(disk / "store").record(5)
assert "read-only" in recording.writer.status.why
run("mount", "-o", "remount,rw", disk)
assert recording.record(7).writer.status.storing
subprocess.run(["dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k"], capture_output=True)
assert "full" in recording.record(10).writer.status.why
(disk / "filler").unlink()
assert recording.record(8).close().writer.status.storing
run("cp", "-r", disk / "store", copy)
"""


def test_a_real_disk_that_is_read_only_and_later_full_is_survived(cli, tmp_path, store, out):
    (tmp_path / "disk").mkdir()
    mountable = ["unshare", "-rm", "sh", "-c", f'mount -t tmpfs none "{tmp_path}/disk" && exec "$@"', "sh"]
    assert python(ON_A_SMALL_DISK, tmp_path / "disk", store, prefix=mountable).wait() == 0
    holes = assert_accounted_for(cli, store, out, 30 * RATE)
    assert [hole["cause"] for hole in holes] == ["read-only", "disk-full"]
    assert sum(hole["seconds"] for hole in holes) < 18


@pytest.mark.parametrize("calls", [["write"], ["fsync", "fdatasync"]])
@pytest.mark.parametrize(
    ("code", "cause"), [(errno.ENOSPC, "disk-full"), (errno.EROFS, "read-only"), (errno.EIO, "disk-error")]
)
def test_a_disk_that_fails_in_mid_run_is_survived_and_on_record(cli, store, out, key, caplog, calls, code, cause):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    recording = Recording(store, **key[0]).record(5)
    with pytest.MonkeyPatch.context() as patch:
        for call in calls:
            patch.setattr(os, call, refuse)
        assert not recording.record(10).writer.status.storing
        recording.writer.save_state(b"state")
    assert recording.record(5).close().writer.status.storing
    (hole,) = assert_accounted_for(cli, store, out, 20 * RATE, *key[1])
    assert hole["cause"] == cause
    assert hole["at"] >= 5 * RATE
    assert [entry.levelname for entry in caplog.records] == ["ERROR", "WARNING"]


def test_a_limit_on_file_size_is_survived_and_on_record(cli, store, out):
    recording = Recording(store).record(6)
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, before[1]))
    try:
        status = recording.record(6).writer.status
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert not status.storing
    recording.record(6).close()
    assert {hole["cause"] for hole in assert_accounted_for(cli, store, out, 18 * RATE)} == {"disk-error"}


def test_a_store_that_is_removed_is_made_again_and_locked(cli, store, monkeypatch):
    monkeypatch.setattr("neckband.storage.write.lock.PATIENCE_SECONDS", 0)
    recording = Recording(store).record(6)
    shutil.rmtree(store)
    recording.record(10)
    with pytest.raises(NeckbandError, match="another recorder"):
        Recording(store)
    recording.close()
    assert sum(record.samples for record in records(store)) == 12 * RATE
    assert report(cli, "verify", "--store", store)["ok"]


@pytest.fixture
def small_disk(store, monkeypatch):
    """A disk of `size[0]` bytes that holds only the store."""
    size, real = [2_000_000], os.statvfs(store.parent)

    def statvfs(_):
        free = size[0] - sum(file.stat().st_size for file in store.rglob("*") if file.is_file())
        return os.statvfs_result((1, 1, size[0], free, free, *real[5:]))

    monkeypatch.setattr(os, "statvfs", statvfs)
    return size


def test_by_default_it_stops_at_the_reserve_deletes_nothing_and_resumes(cli, store, out, small_disk):
    small_disk[0] = 1_500_000
    recording = Recording(store, reserve_mb=1).record(40)
    assert "full" in recording.writer.status.why
    assert recording.writer.status.hours_left < 0.01
    assert space.free_bytes(recording.config) > -100_000
    small_disk[0] *= 2
    assert recording.record(10).close().writer.status.storing
    assert [hole["cause"] for hole in assert_accounted_for(cli, store, out, 50 * RATE)] == ["disk-full"]


def test_delete_oldest_never_stops(cli, store, small_disk):
    Recording(store, reserve_mb=1, when_full="delete-oldest").record(60).close()
    kept = records(store)
    assert gaps(store) == []
    assert 3 < len(kept) < 9
    assert kept[-1].removed_through >= kept[0].sequence - 2
    assert report(cli, "verify", "--store", store)["ok"]


def test_a_size_limit_counts_earlier_days_and_keeps_the_newest(store):
    for day in range(3):
        Recording(store, at=NOON + day * DAY).record(8).close()
    Recording(store, at=NOON + 3 * DAY, max_gb=0.0006).record(10).close()  # a segment is 0.13 MB
    assert [record.sequence for record in records(store)] == [5, 6, 7, 8, 9]
    assert len(list(store.glob("2027*"))) == 2


def test_a_size_limit_notices_what_the_owner_has_deleted(cli, store):
    recording = Recording(store, max_gb=0.0006).record(18)
    report(cli, "delete", "--store", store, "--from", "seg2", "--to", "seg4", "--yes")
    recording.record(8).close()
    assert records(store)[0].sequence == 1


def test_age_removes_only_what_is_surely_old(store, board):
    board.record(store, 1).reboot(NOON + 8 * DAY).record(store, 1)
    board.reboot(NOON + 10 * DAY, sure=False).record(store, 2, max_days=5)
    assert records(store)[0].sequence == 1
    board.set_clock(NOON + 10 * DAY).record(store, 2, max_days=5)
    assert records(store)[0].sequence == 2


def test_age_does_not_judge_by_an_unsure_date_or_a_wild_step(store, board):
    board.reboot(1000, sure=False).record(store, 1).reboot(NOON)
    recording = Recording(store, board=board, max_days=5).record(6)
    board.set_clock(NOON + 3650 * DAY)
    recording.record(10).close()
    assert records(store)[0].sequence == 1


@pytest.mark.parametrize("reboots", [False, True])
@pytest.mark.parametrize("leap", [40 * DAY, 365 * DAY])
def test_a_clock_that_leaps_expires_nothing_however_often_the_recorder_restarts(store, board, leap, reboots):
    board.record(store, 9).set_clock(NOON + leap)
    for _ in range(3):
        (board.reboot(board.utc + 60) if reboots else board).record(store, 5, max_days=30)
    assert records(store)[0].sequence == 1


def test_a_band_that_is_off_at_night_and_at_weekends_expires_on_time(cli, store, board):
    for day in (0, 1, 2, 3, 4, 7, 8, 9, 10, 11, 14):
        board.reboot(NOON + day * DAY).record(store, 1, max_days=6.5)
    assert [(record.utc - NOON) / DAY for record in records(store)] == [8, 9, 10, 11, 14]
    assert report(cli, "verify", "--store", store)["ok"]


def test_a_band_whose_clock_is_never_set_expires_by_its_running_time(store, board):
    board.reboot(30, sure=False).record(store, 22, max_days=10 / DAY)
    assert records(store)[0].sequence == 3


def test_a_reserve_that_no_removal_could_reach_removes_nothing_and_says_so(store, small_disk):
    Recording(store).record(12).close()
    recording = Recording(store, reserve_mb=3, when_full="delete-oldest").record(8)
    assert "reserve_mb" in recording.writer.status.why
    assert not space.can_make_room(recording.close().config)
    assert [bool(record.files) for record in records(store)] == [True, True, True, False]
