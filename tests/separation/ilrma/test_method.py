"""What must hold both over a whole file and live."""

import numpy as np
import pytest

from neckband.core.errors import NeckbandError
from neckband.core.options import ARITHMETICS
from neckband.separation.ilrma import whole
from neckband.separation.ilrma.live import LiveIlrma
from neckband.separation.ilrma.options import IlrmaOptions
from tests.separation.streams import sdr

RATE = 16000
both_ways = pytest.mark.parametrize("live", [False, True], ids=["whole", "live"])
both_arithmetics = pytest.mark.parametrize("arithmetic", ARITHMETICS)


def separate(samples, live, rate=RATE, body=True, arithmetic="float", **options):
    samples = np.asarray(samples, np.float32)
    options = IlrmaOptions(**{"iterations": None if live else 20} | options)
    if not live:
        voices, speaking = whole.separate_whole(samples, rate, body=body, options=options, arithmetic=arithmetic)
        return voices[0], speaking
    engine, length = LiveIlrma(rate, len(samples), body=body, options=options, arithmetic=arithmetic), samples.shape[1]
    samples = np.pad(samples, ((0, 0), (0, engine.lag + -(length + engine.lag) % engine.block)))
    steps = [engine.step(block)[:2] for block in np.split(samples, samples.shape[1] // engine.block, axis=1)]
    return [np.concatenate(part)[engine.lag :][:length] for part in zip(*steps, strict=True)]


def bursts(channels, seconds, rate=RATE):
    """Noises that come and go, mixed with no echo, and the wearer's part of each channel. The last hears only them."""
    rng, length = np.random.default_rng(0), int(seconds * rate)
    levels = np.repeat(rng.choice([0.001, 0.05], (channels, length // (rate // 4) + 1)), rate // 4, axis=1)[:, :length]
    sources, mixing = rng.normal(size=levels.shape) * levels, rng.uniform(0.5, 1, (channels, channels))
    mixing[-1, :-1] *= 0.01
    return mixing @ sources, mixing[:, -1:] * sources[-1]


@both_ways
def test_it_finds_the_wearer_alike_in_fixed_point_40_db_down(scene, live):
    voice, speaking = separate(scene.mix.T, live)
    usual = sdr(scene.voice, voice)
    assert usual > sdr(scene.voice, scene.mix[:, 0]) + 5
    assert np.mean(np.concatenate([speaking[start:stop] for start, stop in scene.turns])) > 0.8
    fixed, _ = separate(scene.mix.T / 100, live, arithmetic="fixed")
    assert sdr(scene.voice, fixed * 100) == pytest.approx(usual, abs=0.3)


@both_ways
@pytest.mark.parametrize("source_model", ["shared", "per-source"])
def test_the_papers_choice_of_one_source_separates(live, source_model):
    mix, own = bursts(3, 10)
    voice, _ = separate(mix, live, frame=256, source_model=source_model, wearer_sources=1, wiener=False)
    assert sdr(own[0, 4 * RATE :], voice[4 * RATE :]) > 10


def test_the_wiener_filter_masks_the_microphone():
    """Where white noises overlap, a mask must let through noise that the linear filter cancels."""
    mix, own = bursts(3, 6)
    linear, masked = (separate(mix, False, frame=256, wearer_sources=1, wiener=wiener)[0] for wiener in (False, True))
    assert sdr(own[0], mix[0]) + 3 < sdr(own[0], masked) < sdr(own[0], linear) - 3


def test_two_sources_add_the_next_strongest_in_the_body_channel():
    mix, own = bursts(3, 8)
    mix[-1] += 0.2 * (mix[0] - own[0])
    one, two = (separate(mix, False, frame=256, wearer_sources=n, wiener=False)[0] for n in (1, 2))
    assert abs(np.corrcoef(two - one, own[0])[0, 1]) < 0.1
    assert np.var(two - one) > 0.2 * np.var(mix[0] - own[0])


def test_the_voice_comes_out_at_every_air_microphone_with_progress():
    (mix, own), seen = bursts(4, 8), []
    options = IlrmaOptions(frame=256, wearer_sources=1, wiener=False)
    voices, _ = whole.separate_whole(mix.astype(np.float32), RATE, body=True, options=options, progress=seen.append)
    assert all(sdr(truth, voice) > 15 for truth, voice in zip(own[:3], voices, strict=True))
    assert seen == sorted(seen) and 0 < seen[0] < 0.1 and seen[-1] == 1


def test_with_air_only_it_takes_the_loud_source_that_comes_and_goes():
    rng, (_, own) = np.random.default_rng(1), bursts(2, 8)
    hum = rng.normal(0, 0.04, own.shape[1])
    voice, _ = separate([own[0] + hum, own[1] - hum], False, body=False, frame=256, wiener=False)
    assert sdr(own[0], voice) > 8


@both_ways
@pytest.mark.parametrize(("rate", "channels"), [(8000, 2), (11025, 8), (44100, 3), (48000, 4), (96000, 2)])
def test_any_rate_and_channel_count_works_by_default(live, rate, channels):
    mix, own = bursts(channels, 6, rate)
    voice, speaking = separate(mix, live, rate)
    assert voice.dtype == np.float32 and voice.shape == speaking.shape == own[0].shape
    assert sdr(own[0], voice) > sdr(own[0], mix[0]) + 3
    engine = LiveIlrma(rate, channels, body=True)
    assert engine.block + engine.lag <= 0.5 * rate


@both_ways
@both_arithmetics
@pytest.mark.parametrize("fault", ["duplicated", "dc", "clipped", "dead", "tone", "click", "denormal"])
def test_degenerate_input_gives_bounded_output(live, arithmetic, fault):
    mix, _ = bursts(3, 2)
    time = np.arange(mix.shape[1])
    samples = {
        "duplicated": mix[[0, 0, 0]],
        "dc": np.ones_like(mix),
        "clipped": np.sign(mix),
        "dead": mix * [[1], [0], [0]],
        "tone": np.sin(time * np.pi / 8) * np.ones((3, 1)),
        "click": (time == 9000) * np.ones((3, 1)),
        "denormal": mix * 1e-39,
    }[fault]
    voice, _ = separate(samples, live, arithmetic=arithmetic)
    assert np.abs(voice).max() <= 4 * np.abs(samples).max()


@both_ways
@pytest.mark.parametrize("length", [1, 100, 5000])
def test_silence_gives_silence_and_any_length_will_do(live, length):
    voice, speaking = separate(np.zeros((6, length)), live)
    assert len(voice) == length and not voice.any() and not speaking.any()
    assert np.isfinite(separate(bursts(6, 1)[0][:, :length], live)[0]).all()


def test_silence_in_a_file_does_not_spoil_the_fit():
    mix, own = bursts(3, 6)
    voice, _ = separate(np.pad(mix, ((0, 0), (10 * RATE, RATE))), False, frame=256, wearer_sources=1, wiener=False)
    assert sdr(own[0], voice[10 * RATE : -RATE]) > 15


@both_arithmetics
def test_live_recovers_when_real_sound_returns(arithmetic):
    mix, own = bursts(3, 30, 8000)
    mix[:, :40000], mix[:, 40000:80000] = mix[0, :40000], 1
    voice, _ = separate(mix, True, 8000, arithmetic=arithmetic, wearer_sources=1, wiener=False, frame=256)
    assert sdr(own[0, -32000:], voice[-32000:]) > 10


def test_live_memory_stops_growing():
    engine, sizes = LiveIlrma(8000, 2, body=True), []
    for block in np.random.default_rng(0).normal(0, 0.1, (100, 2, engine.block)).astype(np.float32):
        engine.step(block)
        sizes.append(engine._window._loudness.nbytes + engine._window._mixture.nbytes)
    assert sizes[80] == sizes[-1]


@both_ways
def test_the_same_input_gives_the_same_output(live):
    mix, _ = bursts(3, 2)
    np.testing.assert_array_equal(separate(mix, live)[0], separate(mix, live)[0])


def test_a_file_that_memory_cannot_hold_is_refused_at_once():
    whole.check_fits(60 * RATE, 6, RATE)
    with pytest.raises(NeckbandError, match=r"(?s)GB.*minutes.*--live"):
        whole.check_fits(10_000 * 3600 * RATE, 6, RATE)


@pytest.mark.parametrize(
    "options",
    [{"frame": 512, "hop": 200}, {"frame": 512, "hop": 512}, {"frame": 513}, {"bases": 0}, {"source_model": "both"}],
)
def test_bad_options_are_refused(options):
    with pytest.raises(NeckbandError):
        IlrmaOptions(**options)
