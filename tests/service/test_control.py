"""The commands that talk to a running recorder."""

import contextlib
import errno
import io
import json
import os
import shutil
import socket
import stat
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
import soundfile

from neckband.service.client import Refused
from neckband.service.panel import INPUT_EVENT
from tests.service.rig import Service, eventually

RATE = 16000


@pytest.fixture(scope="module")
def service(tmp_path_factory, scene):
    with Service(tmp_path_factory.mktemp("service"), scene.mix, 'tracks = ["self", "ambient", "raw"]') as running:
        running.wait_for()
        yield running


def address(service):
    return f"{service.env['NECKBAND_RUNTIME_DIR']}/control.sock"


def test_status_fits_one_screen(service):
    result = service.run("status")
    lines = result.stdout.splitlines()
    assert result.returncode == 0 and lines[0].startswith("neckband  healthy: recording")
    assert len(lines) < 24 and max(map(len, lines)) < 80


@pytest.mark.parametrize("args", [["status"], ["--help"], ["resume"]])
def test_quick_commands_do_not_import_numpy(service, args):
    command = [sys.executable, "-X", "importtime", "-m", "neckband", *args]
    result = subprocess.run(command, env=service.env, capture_output=True, text=True)
    assert result.returncode == 0 and "click" in result.stderr and "numpy" not in result.stderr


def test_only_the_group_can_open_the_socket(service):
    assert stat.S_IMODE(Path(address(service)).stat().st_mode) == 0o660


def test_piped_meters_are_plain_lines(service):
    lines = service.run("meters", "--seconds", 0.5).stdout.splitlines()
    assert len(lines) == 2 and all("body" in line and len(line) < 80 and "\x1b" not in line for line in lines)


def test_capture_pipes_the_very_samples_as_wav(service, scene):
    wav = service.run("capture", "--seconds", 0.4, "--track", "raw", text=False).stdout
    samples, rate = soundfile.read(io.BytesIO(wav), dtype="float32")
    assert (rate, samples.shape) == (RATE, (6400, 6))
    assert samples.tobytes() in scene.mix.tobytes() * 2


def test_capture_refuses_a_track_that_is_not_stored_and_leaves_no_file(service, tmp_path):
    result = service.run("capture", "--track", "body", "-o", tmp_path / "x.wav")
    assert result.returncode == 1 and "`tracks`" in result.stderr and not (tmp_path / "x.wav").exists()


def test_inspect_gives_doctor_its_statistics(service):
    assert service.ask("inspect", seconds=1)["measures"]


@pytest.mark.parametrize("seconds", [-1, 0, 1e300, float("nan"), "ten", [1], None])
def test_a_bad_length_is_refused(service, seconds):
    with pytest.raises(Refused, match="length of time"):
        service.ask("capture", seconds=seconds)


def test_twenty_unruly_clients_cost_no_sample(service):
    messages = [b"", b'{"command": "sta', b"\xff\x00" * 99 + b"\n", b"[" * 1000 + b"\n", b"x" * 10**6, b"[1]\n"]
    messages += [b'{"command": "meters"}\n', b'{"command": "capture", "seconds": 600, "track": "raw"}\n']
    messages += [b'{"command": {}}\n', b'{"command": "capture", "seconds": 1, "track": {"a": 1}}\n']
    done = threading.Event()

    def pester(message, stalls):
        while not done.is_set():
            with socket.socket(socket.AF_UNIX) as link, contextlib.suppress(OSError):
                link.connect(address(service))
                link.sendall(message)
                done.wait(60 if stalls else 0.1)

    clients = [threading.Thread(target=pester, args=(text, stalls)) for text in messages for stalls in (False, True)]
    for client in clients:
        client.start()
    try:
        time.sleep(2.5)
        status = service.ask("status")
    finally:
        done.set()
        for client in clients:
            client.join()
    assert (len(clients), status["state"], status["overruns"], status["gaps"]) == (20, "recording", 0, 0)
    assert "Traceback" not in service.log


def test_nothing_heard_in_a_pause_is_stored_even_across_a_restart(tmp_path):
    played = (np.random.default_rng(0).integers(-9000, 9000, (60 * RATE, 6)) / 32768).astype(np.float32)
    with Service(tmp_path, played, 'method = "mono"') as service:
        service.wait_for()
        began_before = time.monotonic() - service.ask("status")["uptime_seconds"] - 0.1
        assert service.run("pause").stdout == "Paused until `neckband resume`.\n"
        paused_by = time.monotonic() - began_before
        status = service.wait_for(lambda status: status["gap_seconds"] > 0.5)
        assert (status["health"], status["state"], status["speaking"]) == ("healthy", "paused", None)
        assert "paused" in service.run("capture").stderr
        assert json.loads(service.run("meters", "--json", "--seconds", 0.1).stdout)["levels"] == []
    with service:
        service.wait_for(lambda status: status["gap_seconds"] > 0.2 and status["state"] == "paused")
        assert service.stop() == 0
        tracks = service.export()
        stored = np.trim_zeros(tracks["self"] + tracks["ambient"], "b")
        assert 0 < len(stored) <= paused_by * RATE and np.array_equal(stored, played[: len(stored), 0])
    assert "not running" in service.run("resume").stdout
    with service:
        assert service.wait_for()["state"] == "recording"


def test_a_recorder_that_has_lost_its_runtime_folder_still_pauses(tmp_path, scene):
    with Service(tmp_path, scene.mix, 'method = "mono"') as service:
        service.wait_for()
        shutil.rmtree(service.env["NECKBAND_RUNTIME_DIR"])
        assert service.run("pause").stdout == "Paused until `neckband resume`.\n"
        assert service.ask("status")["state"] == "paused"


def test_pause_fails_if_the_recorder_is_out_of_reach(tmp_path, scene):
    with Service(tmp_path, scene.mix, 'method = "mono"') as service:
        service.wait_for()
        service.env["NECKBAND_RUNTIME_DIR"] += "-other"
        result = service.run("pause")
        assert result.returncode == 1 and "cannot be reached" in result.stderr and "Paused" not in result.stdout


def test_pause_reaches_a_second_recorder_with_the_same_runtime_folder(tmp_path, scene):
    (tmp_path / "second").mkdir()
    second = Service(tmp_path / "second", scene.mix, 'method = "mono"')
    with Service(tmp_path, scene.mix, 'method = "mono"') as first:
        first.wait_for()
        second.env["NECKBAND_RUNTIME_DIR"] = first.env["NECKBAND_RUNTIME_DIR"]
        with second:
            eventually(lambda: "recording" in second.log)
            assert first.run("pause").returncode == 0
            eventually(lambda: "paused" in first.log and "paused" in second.log)


@pytest.mark.parametrize("args", [["pause"], ["resume"], ["delete", "--from", "-1m", "--yes"], ["list"]])
def test_a_mistyped_config_path_is_refused(cli, monkeypatch, args):
    monkeypatch.setenv("NECKBAND_CONFIG", "/etc/neckbnad.toml")
    result = cli(*args)
    assert result.code == 1 and "neckbnad.toml" in result.err and "NECKBAND_CONFIG" in result.err


def test_a_pause_during_start_up_is_not_missed(tmp_path, scene):
    prelude = "import pathlib, time\nfrom neckband.storage.write.writer import Writer\n"
    prelude += f"Writer.load_state = lambda _: pathlib.Path('{tmp_path}/starting').touch() or time.sleep(0.7)"
    with Service(tmp_path, scene.mix, 'method = "mono"', prelude=prelude) as service:
        eventually((tmp_path / "starting").exists)
        assert service.run("pause").returncode == 0
        assert service.wait_for(bool)["state"] == "paused"


def test_the_key_toggles_the_pause_and_the_led_shows_it(tmp_path, scene):
    led = tmp_path / "class/leds/ACT"
    led.mkdir(parents=True)
    (led / "max_brightness").write_text("255")
    (led / "brightness").write_text("")
    os.mkfifo(tmp_path / "key")
    config = f'method = "mono"\nled = "ACT"\nkey_device = "{tmp_path}/key"\nkey_code = 256'
    prelude = f"import pathlib\nfrom neckband.service import board, recorder\nboard.SYS = pathlib.Path('{tmp_path}')\n"
    prelude += "recorder.TICK_SECONDS = 0.1"
    with Service(tmp_path, scene.mix, config, prelude=prelude) as service, (tmp_path / "key").open("r+b", 0) as key:

        def press(second, code=256):
            key.write(b"".join(INPUT_EVENT.pack(second, 0, 1, code, value) for value in (1, 0, 1, 2, 0)))  # it bounces

        eventually(lambda: (led / "brightness").read_text() == "255")
        press(1, code=257)
        press(2)
        eventually(lambda: (led / "brightness").read_text() == "0")
        assert service.ask("status")["state"] == "paused"
        press(3)
        eventually(lambda: (led / "brightness").read_text() == "255")
        service.card.fail(errno.ENODEV)
        eventually(lambda: (led / "trigger").read_text() == "timer")
