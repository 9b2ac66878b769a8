"""list, verify, export and delete, as they are typed."""

import json
import os
import shutil
import subprocess
import threading

import numpy as np
import pytest
import soundfile

from tests.storage.rig import (
    NOON,
    RATE,
    Recording,
    assert_accounted_for,
    contents,
    gaps,
    python,
    read,
    records,
    report,
    signal,
)

DAY = "2027-03-10"


def later(store, seconds, **settings):
    """A new run in the same boot, so long after noon."""
    recording = Recording(store, **settings)
    origin = records(store)[0].boot_seconds
    recording.origin, recording.clock = origin + seconds, recording.clock._replace(boot_utc=NOON - origin)
    return recording


def test_list_shows_runs_of_segments_and_gaps_in_local_time(cli, store, zone):
    Recording(store).record(12).gap(90, "paused").record(2, "mono").close()
    zone("JST-9")
    assert [" ".join(line.split()) for line in cli("list", "--store", store).out.splitlines()[2:]] == [
        f"1-3 {DAY} 21:00:00 0:12 0.4 self+ambient, guided",
        f"4 {DAY} 21:00:12 1:30 gap: paused",
        f"5 {DAY} 21:01:42 2.00 s 0.1 self+ambient, mono",
    ]


def test_list_says_when_it_shows_only_the_newest(cli, store, monkeypatch):
    monkeypatch.setattr("neckband.cli.list.NEWEST_SEGMENTS", 2)
    Recording(store, segment_seconds=1).record(5).close()
    listed = report(cli, "list", "--store", store)
    assert ([record["sequence"] for record in listed["segments"]], listed["not_shown"]) == ([4, 5], 3)
    assert "--all" in cli("list", "--store", store).out
    assert len(report(cli, "list", "--store", store, "--all")["segments"]) == 5


def test_the_configs_store_is_the_default(cli, store):
    Recording(store).record(1).close()
    with open(os.environ["NECKBAND_CONFIG"], "w") as config:  # noqa: PTH123
        config.write(f'store = "{store}"')
    assert report(cli, "list")["newest"] == 1


@pytest.mark.parametrize("command", [["list"], ["verify"], ["export", "-o", "x"], ["delete", "--from", "seg1"]])
def test_a_folder_that_is_no_store_is_refused(cli, tmp_path, command):
    for path in (tmp_path, tmp_path / "absent"):
        result = cli(*command, "--store", path)
        assert (result.code, "is not a store" in result.err) == (1, True)


def test_reading_changes_nothing_and_includes_the_open_segment(cli, store, out, key):
    recording = Recording(store, **key[0]).record(7.5)
    before = contents(store)
    assert [record["ended"] for record in report(cli, "list", "--store", store)["segments"]] == ["full-length", "open"]
    assert_accounted_for(cli, store, out, 4 * RATE + 5 * 4096, *key[1])
    assert contents(store) == before
    recording.close()


def test_the_commands_need_no_alsa_and_the_reports_no_numpy(store, out):
    Recording(store).record(5).close()
    code = (
        "import sys; sys.modules.update(dict.fromkeys(sys.argv.pop(1).split())); from neckband.cli import main; main()"
    )
    for absent, *command in (
        ("alsaaudio pyrage numpy", "list"),
        ("alsaaudio pyrage numpy", "verify"),
        ("alsaaudio pyrage", "export", "-o", out),
        ("alsaaudio pyrage numpy", "delete", "--from", "seg2", "--yes"),
    ):
        assert python(code, absent, *command, "--store", store, stdout=subprocess.DEVNULL).wait() == 0


def test_reading_while_segments_close_misses_none(cli, store):
    recording = Recording(store, segment_seconds=2).record(2)
    feeder = threading.Thread(target=lambda: recording.record(100).close())
    feeder.start()
    while feeder.is_alive():
        assert report(cli, "verify", "--store", store)["ok"]
    assert report(cli, "verify", "--store", store)["segments"] == 51


@pytest.mark.parametrize("name", ["self.flac", "record.json"])
def test_verify_finds_one_flipped_bit(cli, store, name):
    Recording(store).record(10).close()
    (file,) = store.glob(f"*/00000002/{name}")
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 1
    file.write_bytes(data)
    result = cli("verify", "--store", store, "--json")
    assert result.code == 1
    assert [(found["segment"], found["problem"]) for found in json.loads(result.out)["problems"]] == [
        (2, f"{name} does not match its checksum")
    ]
    assert cli("verify", "--store", store, "--from", 3).code == 0


def test_a_missing_segment_is_found_and_exported_as_a_gap(cli, store, out):
    Recording(store).record(10).close()
    shutil.rmtree(*store.glob("*/00000002"))
    assert "segment 2: is missing" in cli("verify", "--store", store).out
    result = cli("export", "--store", store, "-o", out)
    assert (result.code, "length 4.00 s: missing" in result.out) == (1, True)
    assert len(read(out / "self.flac")) == 10 * RATE


def test_export_cuts_to_the_sample(cli, store, out):
    Recording(store).record(12).close()
    report(cli, "export", "--store", store, "-o", out, "--from", f"{DAY} 12:00:03.5", "--to", "12:00:09")
    np.testing.assert_array_equal(read(out / "ambient.flac"), signal("ambient", 28000, 72000))
    assert (out / "speech.txt").read_text().startswith("0.000000\t1.125000\tspeech\n2.125000\t")
    assert "--force" in cli("export", "--store", store, "-o", out).err


def test_export_fills_the_time_between_runs_or_shortens_it(cli, store, out):
    Recording(store).record(2).close()
    later(store, 12).record(2).close()
    (part,) = report(cli, "export", "--store", store, "-o", out)["parts"]
    assert (part["samples"], [(gap["at"], gap["cause"]) for gap in part["gaps"]]) == (112000, [(16000, "stopped")])
    later(store, 30 * 86400).record(2).close()
    assert "--max-gap" in cli("export", "--store", store, "-o", out, "-f").err
    assert report(cli, "export", "--store", store, "-o", out, "-f", "--max-gap", "1s")["parts"][0]["samples"] == 64000


def test_a_gap_that_no_clock_spans_is_listed_and_not_filled(cli, store, out, monkeypatch):
    Recording(store, at=30, sure=False).record(2).close()
    monkeypatch.setattr("neckband.storage.format.clock.boot_id", lambda: "a later boot")
    Recording(store).record(2).close()
    (part,) = report(cli, "export", "--store", store, "-o", out)["parts"]
    assert (part["samples"], part["gaps"][0]["seconds"]) == (4 * RATE, None)


@pytest.mark.parametrize("sure", [True, False])
def test_export_says_when_the_times_may_be_wrong(cli, store, out, sure):
    Recording(store, sure=sure).record(2).close()
    assert ("may be wrong" in cli("export", "--store", store, "-o", out).out) != sure


def test_export_leaves_no_older_track_beside_the_new_ones(cli, store, out):
    Recording(store).record(4).close()
    report(cli, "export", "--store", store, "-o", out)
    before = contents(out)
    assert "ambient.flac would not match" in cli("export", "--store", store, "-o", out, "--turns", "--force").err
    assert contents(out) == before


def test_export_cuts_just_the_turns(cli, store, out, key):
    Recording(store, **key[0]).record(5).close()
    (part,) = report(cli, "export", "--store", store, "-o", out, "--turns", *key[1])["parts"]
    expected = np.concatenate([signal("self", 5000, 17000), np.zeros(RATE // 2), signal("self", 25000, 37000)])
    np.testing.assert_array_equal(read(out / "self.flac"), expected)
    assert not (out / "ambient.flac").exists()
    assert [turn["utc"][11:23] for turn in part["stretches"]] == ["12:00:00.625", "12:00:03.125"]


def test_export_copes_with_changes_of_depth_tracks_and_rate(cli, store, out):
    Recording(store).record(1).close()
    later(store, 1, bits=24, tracks=("self", "body")).record(1).close()
    later(store, 2, rate=16000).record(1).close()
    assert "not stored and so silent: ambient" in cli("export", "--store", store, "-o", out).out
    first = np.concatenate([signal("self", 0, RATE), signal("self", 0, RATE, 24)])
    np.testing.assert_array_equal(read(out / "part-1/self.flac"), first)
    assert read(out / "part-1/ambient.flac").tolist() == [*signal("ambient", 0, RATE), *[0] * RATE]
    assert soundfile.info(out / "part-2/self.flac").samplerate == 16000


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--from", "9"], "nothing was recorded"), (["--from", "2"], "only gaps: paused"), (["--track", "raw"], "no raw")],
)
def test_an_export_of_nothing_says_why(cli, store, out, options, words):
    Recording(store).record(1).gap(1, "paused").close()
    assert words in cli("export", "--store", store, "-o", out, *options).err
    assert not out.exists()


def test_delete_needs_a_range_and_a_yes(cli, store):
    Recording(store).record(12).close()
    before = contents(store)
    assert "needs a range" in cli("delete", "--store", store, "--yes").err
    for answer in ("", "n\n", "\n"):
        result = cli("delete", "--store", store, "--from", "seg2", stdin=answer)
        assert (result.code, "2-3 " in result.out) == (1, True)
    assert contents(store) == before


def test_delete_removes_every_track_and_turn_and_leaves_a_gap(cli, store, out, key):
    Recording(store, tracks=("self", "ambient", "body", "raw"), **key[0]).record(16).close()
    assert cli("delete", "--store", store, "--from", f"{DAY} 12:00:04", "--to", "12:00:12", stdin="y\n").code == 0
    assert [file.name for file in store.glob("*/0000000[23]/*")] == ["record.json"] * 2
    assert [record.turns for record in records(store)[1:3]] == [[], []]
    (hole,) = assert_accounted_for(cli, store, out, 16 * RATE, *key[1])
    assert (hole["at"], hole["seconds"], hole["cause"]) == (4 * RATE, 8, "deleted")


def test_delete_reaches_the_segment_that_a_crash_left_open(cli, store, key):
    Recording(store, **key[0]).record(7).crash()
    assert report(cli, "delete", "--store", store, "--from", "seg1", "--yes")["deleted"] == [1, 2]
    assert {file.name for file in store.glob("[2o]*/**/*") if file.is_file() and file.stat().st_size} == {"record.json"}


def test_delete_reaches_an_open_segment_that_is_dated_before_the_last(cli, store):
    Recording(store, at=NOON - 3650 * 86400).record(4).step_clock(-3600).record(3).crash()
    assert report(cli, "delete", "--store", store, "--to", "2017-03-12 11:30", "--yes")["deleted"] == [2]


def test_delete_reaches_the_segment_that_is_being_recorded(cli, store, out):
    recording, done = Recording(store, segment_seconds=600).record(5), threading.Event()

    def feed():
        while not done.wait(0.01):
            recording.record(0.25)

    feeder = threading.Thread(target=feed)
    feeder.start()
    result = cli("delete", "--store", store, "--from", "seg1", "--yes")
    done.set()
    feeder.join()
    recording.record(1).close()
    assert result.code == 0
    ((cause, samples),) = gaps(store)
    assert (cause, samples >= 5 * RATE) == ("deleted", True)
    assert_accounted_for(cli, store, out, recording.position)


@pytest.mark.skipif(os.geteuid() != 0, reason="needs to give a folder to another group")
def test_what_delete_writes_stays_readable_by_the_stores_group(cli, store):
    store.mkdir(0o770)
    os.chown(store, -1, 61001)
    Recording(store).record(7).crash()
    report(cli, "delete", "--store", store, "--from", "seg1", "--yes")
    assert {(path.stat().st_gid, path.stat().st_mode & 0o040) for path in store.rglob("*")} == {(61001, 0o040)}


def test_audio_that_a_copy_kept_after_a_delete_is_found_and_cleared(cli, tmp_path, store):
    Recording(store).record(6).close()
    copy = shutil.copytree(store, tmp_path / "copy")
    report(cli, "delete", "--store", store, "--to", "seg1", "--yes")
    shutil.copytree(store, copy, dirs_exist_ok=True)
    assert "still in this copy" in cli("verify", "--store", copy).out
    report(cli, "delete", "--store", copy, "--to", "seg1", "--yes")
    assert report(cli, "verify", "--store", copy)["ok"]


def test_two_stores_copied_into_one_folder_are_refused_rather_than_one_hidden(cli, tmp_path, store):
    Recording(store).record(2).close()
    Recording(tmp_path / "other", at=NOON + 86400).record(2).close()
    shutil.copytree(tmp_path / "other", store, dirs_exist_ok=True)
    before = contents(store)
    for command in ["list"], ["verify"], ["delete", "--to", "seg1", "--yes"]:
        assert "two different stores" in cli(*command, "--store", store).err
    assert contents(store) == before
