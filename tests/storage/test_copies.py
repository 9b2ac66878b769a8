"""Copies made with rsync, by the recipe of the first manual."""

import shutil
import subprocess

import pytest

from tests.storage.rig import NOON, RATE, Recording, assert_accounted_for, contents, report
from tests.storage.test_format import FORMAT_1

pytestmark = pytest.mark.skipif(not shutil.which("rsync"), reason="needs rsync")


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive"


def copy(store, archive, options=("--ignore-existing",)):
    subprocess.run(["rsync", "-a", *options, "--exclude=open/", f"{store}/", archive], check=True)


def test_the_archive_keeps_what_is_deleted_on_the_device(cli, store, archive, out):
    recording = Recording(store).record(10)
    copy(store, archive)
    recording.record(5).close()
    report(cli, "delete", "--store", store, "--to", "2027-03-10 12:00:05", "--yes")
    copy(store, archive)
    assert assert_accounted_for(cli, archive, out, 15 * RATE) == []
    shutil.rmtree(*archive.glob("*/00000001"))
    assert "segment 1: is missing" in cli("verify", "--store", archive).out


def test_it_keeps_it_when_the_clock_is_set_afterwards(cli, store, archive, out):
    recording = Recording(store, at=30, sure=False).record(10)
    copy(store, archive)
    report(cli, "delete", "--store", store, "--to", "seg2", "--yes")
    recording.step_clock(NOON - 30).record(5).close()
    copy(store, archive)
    assert assert_accounted_for(cli, archive, out, 15 * RATE, "--from", "2027-03-10 11:00") == []


@pytest.mark.parametrize("seconds", [1, 5, 9])
def test_two_bands_of_one_day_in_one_folder_fail_every_command(cli, tmp_path, store, archive, seconds):
    for path, length in ((store, 5), (tmp_path / "other", seconds)):
        Recording(path).record(length).close()
        copy(path, archive)
    before = contents(archive)
    for command in ["verify"], ["list"], ["delete", "--to", "seg1", "--yes"]:
        assert "two different stores" in cli(*command, "--store", archive).err
    assert contents(archive) == before


def test_two_bands_of_format_1_in_one_folder_fail_verify(cli, archive):
    copy(FORMAT_1 / "encrypted", archive)
    copy(FORMAT_1 / "plain", archive)
    assert "two different stores" in cli("verify", "--store", archive).err


@pytest.mark.parametrize("format_1", [False, True])
def test_a_copy_that_lacks_its_first_segments_fails_verify(cli, store, archive, format_1):
    copy(FORMAT_1 / "plain" if format_1 else Recording(store).record(9).close().config.store, archive)
    shutil.rmtree(*archive.glob("*/00000001"))
    assert "segment 1: is missing" in cli("verify", "--store", archive).out
    assert report(cli, "verify", "--store", archive, "--from", 2)["ok"]
    report(cli, "delete", "--store", archive, "--to", "seg1", "--yes")
    assert report(cli, "verify", "--store", archive)["ok"]


def test_what_expired_between_two_copies_is_a_gap_and_a_real_loss_is_still_found(cli, store, archive, out):
    recording = Recording(store, max_gb=0.0004).record(9)
    copy(store, archive)
    recording.record(23).close()
    copy(store, archive)
    assert [gap["cause"] for gap in assert_accounted_for(cli, archive, out, 32 * RATE)] == ["expired"]
    shutil.rmtree(*archive.glob("*/00000001"))
    assert "segment 1: is missing" in cli("verify", "--store", archive).out


def test_the_cure_that_verify_names_mends_a_copy(cli, store, archive):
    Recording(store).record(9).close()
    copy(store, archive)
    next(archive.glob("*/00000002/self.flac")).write_bytes(b"torn")
    assert "rsync -a --checksum" in cli("verify", "--store", archive).err
    copy(store, archive, ["--checksum"])
    assert report(cli, "verify", "--store", archive)["ok"]


def test_the_folders_of_deleted_days_may_be_removed_by_hand(cli, store):
    for day in range(2):
        Recording(store, at=NOON + day * 86400).record(5).close()
    report(cli, "delete", "--store", store, "--to", "2027-03-10", "--yes")
    shutil.rmtree(*store.glob("2027-03-10*"))
    assert report(cli, "verify", "--store", store)["ok"]
