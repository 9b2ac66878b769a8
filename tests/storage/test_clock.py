import shutil

import pytest

from neckband.core.errors import NeckbandError
from neckband.storage.format import clock
from neckband.storage.read.catalog import Catalog
from tests.storage.rig import NOON, RATE, Recording, assert_accounted_for, read, records, report, signal


def days(store):
    return sorted(day.name for day in store.glob("[0-9]*"))


def test_times_from_1970_are_corrected_when_the_clock_is_set(cli, store, out):
    recording = Recording(store, at=30, sure=False).record(6)
    assert "1970-01-01 00:00:30?" in cli("list", "--store", store).out
    recording.step_clock(NOON - 30).record(6).close()
    for record in records(store):
        assert record.clock_sure
        assert record.utc == pytest.approx(NOON + record.first_sample / RATE, abs=1e-3)
    assert days(store) == ["2027-03-10_00000001", "2027-03-10_00000003"]
    assert assert_accounted_for(cli, store, out, 12 * RATE, "--from", "2027-03-10 11:00") == []


def test_the_correction_reaches_earlier_runs_of_this_boot_only(store, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(clock, "boot_id", lambda: "an earlier boot")
        Recording(store, at=30, sure=False).record(1).close()
    Recording(store, at=40, sure=False).record(2).crash()
    Recording(store).record(1).close()
    assert [(record.clock_sure, record.day) for record in records(store)] == [
        (False, "1970-01-01"),
        (True, "2027-03-10"),
        (True, "2027-03-10"),
    ]


def test_a_corrected_folder_is_found_past_its_midnight(cli, store):
    Recording(store, at=30, sure=False).record(12).step_clock(NOON + 43200 - 5 - 30).close()
    listed = report(cli, "list", "--store", store, "--from", "2027-03-11")["segments"]
    assert [record["sequence"] for record in listed] == [2, 3]


def test_a_reader_overtaken_by_a_correction_says_so_and_skips_nothing_silently(store):
    recording = Recording(store, at=30, sure=False).record(10)
    segments = Catalog(store).segments()
    next(segments)
    recording.step_clock(NOON).close()
    with pytest.raises(NeckbandError, match="Run this again"):
        list(segments)


def test_a_copy_that_kept_the_folders_old_name_shows_each_segment_once(cli, tmp_path, store, out):
    recording = Recording(store, at=30, sure=False).record(6)
    copy = shutil.copytree(store, tmp_path / "copy")
    recording.step_clock(NOON).record(6).close()
    shutil.copytree(store, copy, dirs_exist_ok=True)
    assert assert_accounted_for(cli, copy, out, 12 * RATE) == []
    report(cli, "delete", "--store", copy, "--from", "seg1", "--yes")
    assert {file.suffix for file in copy.rglob("*") if file.is_file() and file.stat().st_size} == {".json"}


@pytest.mark.parametrize("step", [-2 * 86400, -60, 60, 2 * 86400])
def test_a_step_in_either_direction_is_on_record_and_loses_nothing(cli, store, out, step):
    Recording(store).record(5).step_clock(step).record(5).close()
    assert [record.clock_step for record in records(store) if record.clock_step] == [step]
    assert records(store)[0].utc == pytest.approx(NOON)
    assert f"set {'forward' if step > 0 else 'back'} by" in cli("list", "--store", store).out
    assert assert_accounted_for(cli, store, out, 10 * RATE) == []


def test_a_time_that_came_twice_exports_both_in_order(cli, store, out):
    Recording(store).record(5).step_clock(-5).record(5).close()
    times = "--from", "2027-03-10 12:00:02", "--to", "+1s"
    (part,) = report(cli, "export", "--store", store, "-o", out, *times)["parts"]
    assert [gap["cause"] for gap in part["gaps"]] == ["clock-step"]
    assert read(out / "self.flac").tolist() == [*signal("self", 16000, 24000), *signal("self", 56000, 64000)]


def test_a_new_day_gets_a_new_folder(store):
    Recording(store, at=NOON + 43200 - 6).record(10).close()
    assert days(store) == ["2027-03-10_00000001", "2027-03-11_00000003"]


@pytest.mark.parametrize("drift", [-2e-4, 2e-4])
def test_a_drifting_card_does_not_carry_the_times_away(drift):
    run = clock.RunClock(RATE, clock.read_clock)
    for minute in range(1440):
        truth, position = 500 + minute * 60 * (1 + drift), minute * 60 * RATE
        run.observe(position, RATE, truth)
        assert abs(run.begin_segment(position)[0] - truth) < 0.6
        run.observe(position + RATE, RATE, truth + 1 + 30)  # held up in a queue


def test_a_source_faster_than_real_time_is_dated_by_its_samples():
    run = clock.RunClock(RATE, clock.read_clock)
    for second in range(5):
        run.observe(second * RATE, RATE, 500 + second / 100)
        assert run.begin_segment(second * RATE)[0] == 500 + second


@pytest.mark.parametrize(
    ("now", "flag", "hardware", "sure"),
    [(NOON, 1, None, True), (NOON, 0, NOON, True), (NOON, 0, 12, False), (NOON, 0, None, False), (12, 1, 12, False)],
)
def test_the_clock_is_sure_only_when_something_vouches_for_it(tmp_path, monkeypatch, now, flag, hardware, sure):
    monkeypatch.setattr(clock.time, "time", lambda: now)
    monkeypatch.setattr(clock, "_kernel_is_synced", lambda: False)
    monkeypatch.setattr(clock, "TIMESYNCD_FLAG", tmp_path if flag else tmp_path / "absent")
    monkeypatch.setattr(clock, "HARDWARE_CLOCKS", tmp_path)
    if hardware:
        (tmp_path / "rtc1").mkdir()
        (tmp_path / "rtc1/since_epoch").write_text(f"{hardware:.0f}\n")
    assert clock.read_clock().sure == sure
