import errno
import json
import os
import re
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest

from neckband.config import Config
from neckband.diagnostics import machine
from neckband.separation.separator import Separator
from neckband.storage.format import clock
from tests import planted
from tests.planted import MIX, hiss, with_slot
from tests.service.rig import Service

GUIDE = Path(__file__).parents[2] / "docs" / "troubleshooting.md"
PUBLIC_KEY = "age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p"
SWAPPED = MIX[:, [0, 1, 5, 3, 4, 2]]


def faults_in(code, out):
    report = json.loads(out)
    faults = {each["fault"]: each for each in report["findings"] if each["level"] == "fault"}
    assert (code, report["healthy"]) == ((1, False) if faults else (0, True))
    for name, finding in faults.items():
        assert finding["cure"]
        assert f"`{name}`" in GUIDE.read_text()
    return {name: f"{finding['detail']} {finding['cure']}" for name, finding in faults.items()}


@pytest.fixture
def faults(cli):
    return lambda: faults_in(*cli("doctor", "--json")[:2])


def assert_only(found, name, words):
    assert list(found) == [name]
    assert re.search(words, found[name])


@pytest.mark.parametrize(
    "samples",
    [lambda: MIX, planted.monologue, planted.whisper, planted.silent_wearer, lambda: MIX * 0.03],
    ids=["scene", "monologue", "whisper", "silent wearer", "low gain"],
)
def test_a_healthy_device_has_no_fault(plug_in, faults, samples):
    plug_in(samples())
    assert faults() == {}


def test_rotated_slots_that_the_recorder_would_realign_are_no_fault(plug_in, faults):
    plug_in(np.roll(planted.dump(), 2, axis=1), "idle = [6, 7]", sample_format="S32_LE")
    assert faults() == {}


def test_the_screen_fits_80_columns_and_shows_every_check_and_the_cure(plug_in, cli):
    plug_in(with_slot(2, 0))
    code, out, err = cli("doctor")
    assert (code, err.strip()) == (1, "Listening: please talk...")
    checks = re.findall(r"(?m)^(?:ok|note|FAULT) +(\w+)", out)
    assert checks == "config service card map air gain body mixer disk clock simd cpu".split()  # noqa: SIM905
    assert re.search(r"FAULT air +dead air microphone: slot 2 is silent or stuck.\n +Cure: Check its cable", out)
    assert max(len(line) for line in out.splitlines() if "/" not in line) < 80


@pytest.mark.parametrize(
    ("samples", "name", "words"),
    [
        (lambda: MIX[:, :2], "too few channels", "has 2 channels"),
        (lambda: with_slot(2, 0), "dead air microphone", "slot 2 is silent"),
        (lambda: with_slot(0, -1), "dead air microphone", "slot 0 is silent or stuck"),
        (lambda: with_slot(3, hiss(0.02)), "dead air microphone", "slot 3 gives only noise"),
        (lambda: with_slot(4, MIX[:, 4] / 30), "dead air microphone", r"slot 4 is \d+ dB weaker"),
        (lambda: with_slot(1, planted.muffled(MIX[:, 1])), "dead air microphone", "slot 1 does not hear"),
        (lambda: MIX * 8, "clipping", "Lower the capture gain"),
        (lambda: with_slot(1, MIX[:, 1] * 40), "clipping", "slot 1 reaches"),
        (lambda: SWAPPED, "body and air swapped", r"body = 2 and air = \[0, 1, 5, 3, 4\]"),
        (lambda: with_slot(5, hiss(0.001)), "body sensor off the skin", "bare skin"),
        (lambda: with_slot(5, MIX[:, 0] / 5), "body sensor off the skin", "hears the room"),
        (lambda: with_slot(5, planted.muffled(MIX[:, 0]) / 10 + hiss(3e-4)), "body sensor off the skin", "bare skin"),
        (lambda: with_slot(5, 0), "dead body microphone", "slot 5"),
        (lambda: planted.dump()[:, [0, 1, 2, 3, 4, 6, 5, 7]], "wrong channel map", "in slot 6"),
    ],
)
def test_a_fault_in_the_sound_is_named_with_its_cure(plug_in, faults, samples, name, words):
    plug_in(samples())
    assert_only(faults(), name, words)


@pytest.mark.parametrize(
    ("config", "name", "words"),
    [
        ('device = "hw:CARD=absent"', "wrong card", "set `device`"),
        ("channels = 8", "unsupported format", "only 6 channels"),
        ("reserve_mb = 1_000_000_000", "full disk", "Lower `reserve_mb`"),
        ('reserve_mb = 1_000_000_000\nwhen_full = "delete-oldest"', "full disk", "Lower `reserve_mb`"),
        ('store = "/media/absent/stick/neckband"', "no disk", "no disk is mounted"),
        ('methd = "mono"', "broken config", 'Did you mean "method"'),
        ("air = [0, 1", "broken config", "key = value"),
    ],
)
def test_a_fault_in_the_config_is_named_with_its_cure(plug_in, faults, config, name, words):
    plug_in(MIX, config)
    assert_only(faults(), name, words)


@pytest.mark.parametrize(
    ("number", "name", "words"), [(errno.EBUSY, "busy card", "fuser"), (errno.EACCES, "no permission", "adduser")]
)
def test_a_card_that_will_not_open_is_named_with_its_cure(plug_in, faults, number, name, words):
    plug_in(MIX).fail(number)
    assert_only(faults(), name, words)


def test_a_store_that_may_not_be_written_is_named(plug_in, faults, monkeypatch, tmp_path):
    plug_in(MIX)
    monkeypatch.setattr("os.access", lambda path, mode: path != tmp_path)  # root may write anywhere
    assert_only(faults(), "no permission", "may not write")


def test_a_store_on_exfat_passes_with_a_note_on_power_cuts(monkeypatch, tmp_path):
    device = tmp_path.stat().st_dev
    row = f"71 25 {os.major(device)}:{os.minor(device)} / /mnt/stick rw,relatime shared:9 - exfat /dev/sda1 rw\n"
    config = Config(store=tmp_path, reserve_mb=1)
    assert machine.disk(config, False).level == "ok"
    (tmp_path / "mountinfo").write_text(row)
    monkeypatch.setattr(machine, "MOUNTS", tmp_path / "mountinfo")
    finding = machine.disk(config, False)
    assert finding.level == "note" and "exfat has no journal" in finding.detail


def test_a_muted_input_is_blamed_only_when_a_microphone_is_silent(plug_in, faults, tmp_path):
    def plug_with_mixer(samples):
        with Path(plug_in(samples).env["ALSA_CONFIG_PATH"]).open("a") as config:
            config.write(f'\nctl_type.muted.lib "{tmp_path}/mixer.so"\nctl.mic.type muted\n')

    plug_with_mixer(MIX)
    source = Path(__file__).with_name("mixer.c")
    build = ["cc", "-shared", "-fPIC", "-DPIC", "-Wl,-z,nodelete", source, "-lasound", "-o", tmp_path / "mixer.so"]
    subprocess.run(build, check=True)
    assert faults() == {}
    plug_with_mixer(with_slot(2, 0))
    assert "capture is off for Mic" in faults()["muted input"]


def test_a_clock_that_says_1970_is_named(plug_in, faults, monkeypatch):
    plug_in(MIX)
    monkeypatch.setattr(time, "time", lambda: 90.0)
    assert_only(faults(), "unset clock", "timedatectl")


def test_an_unconfirmed_clock_is_a_fault_only_when_quiet_hours_hang_on_it(plug_in, faults, monkeypatch):
    monkeypatch.setattr(machine.ClockMemory, "read", lambda _: clock.Clock(0, sure=False))
    plug_in(MIX)
    assert faults() == {}
    plug_in(MIX, 'quiet_hours = ["22:00-07:00"]')
    assert_only(faults(), "unset clock", "keep it paused")


def test_a_second_real_time_clock_counts_when_it_agrees_and_is_named_when_it_does_not(monkeypatch, tmp_path):
    def set_clocks(*times):
        for number, utc in enumerate(times):
            (tmp_path / f"rtc{number}").mkdir(exist_ok=True)
            (tmp_path / f"rtc{number}/since_epoch").write_text(f"{utc:.0f}\n")

    monkeypatch.setattr(clock, "HARDWARE_CLOCKS", tmp_path)
    monkeypatch.setattr(clock, "TIMESYNCD_FLAG", tmp_path / "absent")
    monkeypatch.setattr(clock, "_kernel_is_synced", lambda: False)
    set_clocks(30, time.time() + 7200)
    assert "not rtc1" in machine.clock(has_quiet_hours=True).cure
    set_clocks(30, time.time())
    assert machine.clock(has_quiet_hours=True).level == "ok"


def test_a_cpu_that_cannot_keep_up_is_named(plug_in, faults, monkeypatch):
    plug_in(MIX)
    process = Separator.process
    monkeypatch.setattr(machine, "TRIAL_SECONDS", 1)
    monkeypatch.setattr(Separator, "process", lambda self, x: time.sleep(len(x) / 16000) or process(self, x))
    assert_only(faults(), "too slow a CPU", 'method = "mono"')


@pytest.mark.parametrize(("samples", "expected"), [(MIX, []), (SWAPPED, ["body and air swapped"])])
def test_it_works_while_the_service_holds_the_card(tmp_path, samples, expected):
    with Service(tmp_path, samples, speed=6, periods=512) as service:
        service.wait_for()
        result = service.run("doctor", "--json", "--bundle", tmp_path / "report.json")
        assert list(faults_in(result.returncode, result.stdout)) == expected
        report = json.loads((tmp_path / "report.json").read_text())
        assert report["status"]["state"] == "recording"
        assert not {"speaking", "paused"} & set(report["status"])
        assert len(report["microphones"]["slots"]) == 6
        service.ask("pause")
        assert "the recorder is paused" in service.run("doctor").stdout.replace("\n" + " " * 15, " ")


def test_the_card_fault_that_the_service_waits_on_is_named(tmp_path):
    service = Service(tmp_path, MIX)
    service.card.fail(errno.EBUSY)
    with service:
        service.wait_for(lambda status: status["card"]["error"])
        result = service.run("doctor", "--json")
    assert list(faults_in(result.returncode, result.stdout)) == ["busy card"]


@pytest.mark.parametrize("key", [PUBLIC_KEY, PUBLIC_KEY[:-1], "AGE-SECRET-KEY-1QL3Z7HJY54PW3HYWW5AYYFG"])
def test_a_bundle_holds_no_key_and_nothing_about_speech(plug_in, cli, tmp_path, key):
    pytest.importorskip("pyrage")
    plug_in(MIX, f'age_recipients = ["{key}"]')
    cli("doctor", "--bundle", bundle := tmp_path / "report.json")
    assert not re.search("(?i)ql3z7|own_seconds|turns", bundle.read_text())
    assert json.loads(bundle.read_text())["versions"]["numpy"] == np.__version__
    assert bundle.stat().st_size < 10_000
    assert "exists" in cli("doctor", "--bundle", bundle).err
