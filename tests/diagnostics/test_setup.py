import errno
import os

import numpy as np
import pytest
import soundfile

from neckband import config
from neckband.capture import cards as sound_cards
from neckband.diagnostics import unit
from tests import planted
from tests.planted import MIX

SHUFFLED = planted.dump()[:, [6, 7, 0, 1, 5, 2, 3, 4]]
FOUND = {"air": (2, 3, 5, 6, 7), "body": 4, "idle": (0, 1), "channels": 8}


def channel_map():
    return {key: getattr(config.load(), key) for key in FOUND}


@pytest.fixture(autouse=True)
def cards(monkeypatch):
    monkeypatch.setattr(sound_cards, "cards", lambda: present)
    present = []
    return present


@pytest.fixture
def recorded(tmp_path):
    def record(samples):
        soundfile.write(tmp_path / "take.wav", samples, 16000)
        return tmp_path / "take.wav"

    return record


@pytest.fixture
def system(tmp_path, monkeypatch):
    """Stand-ins for systemctl and usermod, which must not touch this machine. Returns what they were asked."""
    (programs := tmp_path / "bin").mkdir()
    for name in "systemctl", "usermod":
        (programs / name).write_text(f'#!/bin/sh\necho {name} "$@" >>"{tmp_path}/calls"\n')
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{programs}:{os.environ['PATH']}")
    monkeypatch.setenv("SUDO_USER", "pi")
    monkeypatch.setattr(unit, "CONFIG", tmp_path / "config.toml")
    return lambda: (tmp_path / "calls").read_text().splitlines()[2:]


def test_it_maps_a_live_card_and_doctor_then_finds_nothing(plug_in, cli, cards):
    plug_in(SHUFFLED, 'device = "old"\ntracks = ["self"]', sample_format="S32_LE")
    cards += [sound_cards.Card("a", "HDMI", "hw:CARD=a", 0), sound_cards.Card("b", "The band", "mic", 1)]
    code, out, _ = cli("setup", stdin="2\n")
    assert code == 0
    assert out.index("2. The band") < out.index("be quiet") < out.index("Now talk") < out.index("body microphone")
    assert channel_map() == FOUND
    assert (config.load().device, config.load().tracks) == ("mic", ("self",))
    assert cli("doctor").code == 0


@pytest.mark.parametrize(
    ("settings", "options", "typed", "rate"),
    [
        ("", [], "\n", 16000),
        ("", [], "n\n", 44100),
        ("", ["--yes"], "", 44100),
        ("", ["--yes", "--rate", 16000], "", 16000),
        ("rate = 16000", ["--yes"], "", 16000),
        ('format = "opus"', ["--yes"], "", 24000),
    ],
)
def test_it_maps_a_studio_interface_and_offers_16_khz_tracks(plug_in, cli, settings, options, typed, rate):
    fast = pytest.importorskip("soxr").resample(MIX[: 11 * 16000], 16000, 44100)
    plug_in(np.pad(fast, ((0, 0), (12, 0))), settings, rate=44100)
    assert cli("setup", *options, stdin=typed).code == 0
    assert (config.load().channels, config.load().body, config.load().rate) == (18, 17, rate)
    assert typed != "\n" or cli("doctor").code == 0


def test_it_runs_unattended_on_a_file_in_which_the_wearer_starts_late(cli, recorded):
    late = np.concatenate([SHUFFLED * 0, planted.dump(planted.silent_wearer())[:, [6, 7, 0, 1, 5, 2, 3, 4]], SHUFFLED])
    code, out, _ = cli("setup", "--file", recorded(late), "--device", "hw:CARD=audioinjectoroc")
    assert (code, channel_map()) == (0, FOUND)
    assert "it hears the wearer" in out


def test_it_asks_when_it_is_unsure(cli, recorded):
    code, out, _ = cli("setup", "--file", recorded(MIX[:, [5, 0]]), stdin="7\n\n")
    assert "Which is it (0, 1, none) [0]" in out
    assert (code, config.load().air, config.load().body) == (0, (1,), 0)


@pytest.mark.parametrize("options", [[], ["--yes"]])
def test_with_nobody_to_ask_it_stops_rather_than_guess(cli, recorded, options):
    config.config_path().unlink()
    code, _, err = cli("setup", "--file", recorded(MIX[:, :5]), *options)
    assert (code, config.config_path().exists()) == (1, False)
    assert "--body N or --body none" in err
    assert cli("setup", "--file", recorded(MIX[:, :5]), "--body", "none").code == 0
    assert (config.load().air, config.load().body) == ((0, 1, 2, 3, 4), None)


@pytest.mark.parametrize(("gain", "words"), [(8, "Lower the capture gain"), (0.01, "Raise the capture gain")])
def test_it_checks_the_gains(cli, recorded, gain, words):
    assert words in cli("setup", "--file", recorded(np.clip(MIX * gain, -1, 1))).out


def test_it_stops_the_service_for_the_card_then_admits_the_caller_and_enables_it(plug_in, cli, system):
    plug_in(MIX)
    assert cli("setup", "--yes").code == 0
    assert system() == [
        "systemctl stop neckband",
        "systemctl start neckband",
        "usermod --append --groups neckband -- pi",
        "systemctl enable neckband",
        "systemctl restart neckband",
    ]


def test_a_failure_leaves_the_config_and_the_running_service_as_they_were(plug_in, cli, system):
    plug_in(MIX).fail(errno.EBUSY)
    before = config.config_path().read_text()
    assert "is busy" in cli("setup", "--yes").err
    assert system() == ["systemctl stop neckband", "systemctl start neckband"]
    assert config.config_path().read_text() == before


def test_a_broken_config_is_not_replaced_since_it_may_hold_privacy_settings(cli, recorded):
    config.config_path().write_text('trcks = ["self"]')
    assert "trcks" in cli("setup", "--file", recorded(MIX)).err
    assert config.config_path().read_text() == 'trcks = ["self"]'
