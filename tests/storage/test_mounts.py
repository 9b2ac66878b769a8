"""A store on a disk that comes late, drops off or is swapped. Real mounts, in a namespace of the test's own."""

import subprocess

from neckband.storage.write import mounts
from tests.storage.rig import RATE, Recording, assert_accounted_for, python, records


def run(*command):
    subprocess.run(list(map(str, command)), check=True)


def in_namespace(scenario, tmp_path):
    code = f"import sys, pathlib, {__name__} as tests; tests.{scenario.__name__}(*map(pathlib.Path, sys.argv[1:]))"
    for name in ("disk", "point"):
        (tmp_path / name).mkdir()
    mountable = ["unshare", "-rm", "sh", "-c", f'mount --bind "{tmp_path}/disk" "{tmp_path}/disk" && exec "$@"', "sh"]
    assert python(code, tmp_path / "disk", tmp_path / "point", prefix=mountable).wait() == 0


def late_and_then_dropping(disk, point):
    mounts.FSTAB = disk.with_name("fstab")
    mounts.FSTAB.write_text(f"# a comment\nLABEL=band {point} ext4 nofail 0 2\n")
    recording = Recording(point / "store").record(5)
    assert f"no disk is mounted at {point}" in recording.writer.status.why
    run("mount", "--bind", disk, point)
    assert recording.record(7).writer.status.storing
    mounts.FSTAB.unlink()  # from here on it knows by itself
    run("umount", "--lazy", point)
    assert not recording.record(8).writer.status.storing
    recording.writer.save_state(b"state")
    run("mount", "--bind", disk, point)
    assert recording.record(10).close().writer.status.storing


def test_a_disk_that_is_late_or_drops_off_is_used_when_it_comes_and_nothing_goes_beneath_it(cli, tmp_path, out):
    in_namespace(late_and_then_dropping, tmp_path)
    assert not any((tmp_path / "point").iterdir())
    gaps = assert_accounted_for(cli, tmp_path / "disk/store", out, 30 * RATE)
    assert [gap["cause"] for gap in gaps] == ["no-disk"] * 2
    assert sum(gap["seconds"] for gap in gaps) < 16


def mounted_over_the_store(disk, point):
    Recording(disk / "store").record(9).close()
    recording = Recording(point / "store").record(5)
    run("mount", "--bind", disk, point)
    assert recording.record(7).close().writer.status.storing


def test_a_disk_with_a_store_that_is_mounted_unannounced_is_recorded_on_to(cli, tmp_path):
    in_namespace(mounted_over_the_store, tmp_path)
    assert sum(record.samples for record in records(tmp_path / "disk/store")) == (9 + 8) * RATE
    assert cli("verify", "--store", tmp_path / "disk/store").code == 0
