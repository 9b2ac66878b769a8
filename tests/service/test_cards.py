"""Sound cards as they come, under a real recorder."""

import re
from pathlib import Path

import numpy as np
import pytest

from tests.service.rig import Service, eventually

MONO = 'method = "mono"\n'
RECIPES = Path(__file__).parents[2] / "docs" / "hardware.md"


def test_a_48_khz_card_gives_16_khz_tracks_that_sum_to_the_stored_reference(tmp_path, scene):
    slots = np.pad(pytest.importorskip("soxr").resample(scene.mix[:48000], 16000, 48000), ((0, 0), (0, 2)))
    config = f'{MONO}rate = 16000\ntracks = ["self", "ambient", "raw"]'
    service = Service(tmp_path, slots, config, rate=48000, sample_format="S32_LE", speed=0)
    assert service.run("record", "--seconds", 2).returncode == 0
    tracks = service.export()
    assert np.array_equal(tracks["self"] + tracks["ambient"], tracks["raw"][:, 0])
    assert np.std(tracks["raw"] - scene.mix[:32000]) < 0.05 * np.std(scene.mix[:32000])


@pytest.mark.parametrize(("card", "rate"), [({"rate": 48000, "also": 44100}, 48000), ({"rate": 44100}, 24000)])
def test_opus_records_from_a_card_whose_first_rate_it_cannot_hold(tmp_path, scene, card, rate):
    pytest.importorskip("soxr")
    service = Service(tmp_path, scene.mix, f'{MONO}format = "opus"', speed=0, **card)
    assert service.run("record", "--seconds", 1).returncode == 0
    assert len(service.export()["ambient"]) == rate


def test_a_card_that_gives_only_zeros_is_not_healthy_and_the_led_says_so(tmp_path):
    (led := tmp_path / "class/leds/band").mkdir(parents=True)
    for name in "trigger", "max_brightness":
        (led / name).write_text("1")
    prelude = f"import pathlib; from neckband.service import board; board.SYS = pathlib.Path('{tmp_path}')"
    with Service(
        tmp_path, np.zeros((100, 6)), f'{MONO}led = "band"', prelude=prelude, speed=10, periods=512
    ) as service:
        status = service.wait_for(lambda status: "gives no sound" in " ".join(status["problems"]))
        assert status["health"] == "degraded"
        assert {channel["health"] for channel in status["channels"]} == {"dead"}
        eventually(lambda: (led / "trigger").read_text() == "timer")


def test_plain_recordings_too_are_kept_out_of_swap(tmp_path, scene):
    prelude = "from neckband.service import system; system.keep_memory_private = lambda: print('locked') or True"
    service = Service(tmp_path, scene.mix, MONO, args=["--seconds", 0.3], speed=0)
    service.prelude = f"import sys; sys.stdout = sys.stderr; {prelude}"
    with service:
        assert service.wait() == 0
    assert "locked" in service.log


@pytest.mark.parametrize(
    ("recipe", "slots", "card"), [(0, 8, {"rate": 48000, "also": 16000}), (1, 10, {"rate": 48000, "also": 44100})]
)
def test_the_config_of_each_recipe_in_the_manual_records_from_a_card_like_its_own(tmp_path, recipe, slots, card):
    pytest.importorskip("soxr")
    config = re.findall(r"(?s)```toml\n(.*?)```", RECIPES.read_text())[recipe]
    levels = np.tile(np.arange(slots) / 16, (100, 1))
    service = Service(tmp_path, levels, f'{config}tracks = ["raw"]', sample_format="S32_LE", speed=0, **card)
    assert service.run("record", "--seconds", 0.5).returncode == 0
    assert np.array_equal(service.export()["raw"], np.tile([0, 1, 2, 3, 4, 6], (8000, 1)) / 16)
