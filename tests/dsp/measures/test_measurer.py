import copy
from functools import cache
from importlib.resources import files

import numpy as np
import pytest
import soundfile
from scipy.signal import resample_poly

from neckband.core.errors import NeckbandError
from neckband.dsp.measures import Frames, Measurer, measurer
from neckband.dsp.measures.others import OthersModel, shipped_model

RATES = [8000, 11025, 16000, 44100, 48000]
# IEC 61672-1, table 3, at the exact frequencies behind the nominal ones.
A_WEIGHTS_DB = {31.62: -39.4, 125.9: -16.1, 501.2: -3.2, 1000: 0, 1995: 1.2, 3162: 1.2, 6310: -0.1, 12589: -4.3}


def measured(rate, own=None, ambient=None, speaking=None, **keywords):
    own = np.zeros(len(ambient)) if own is None else own
    ambient = np.zeros(len(own)) if ambient is None else ambient
    meter = Measurer(rate)
    speaking = np.full(len(own), own.any()) if speaking is None else speaking
    return Frames.join([meter.process(own.astype("f"), ambient.astype("f"), speaking, **keywords), meter.flush()])


def tone(hz, rate, seconds=1.0):
    return np.sin(2 * np.pi * hz * np.arange(int(seconds * rate)) / rate)


def vowel(hz, rate, lowest_harmonic=1):
    return 0.1 * sum(tone(n * hz, rate) / n for n in range(lowest_harmonic, int(3500 / hz)))


def noise(length, level=0.003):
    return level * np.random.default_rng(0).standard_normal(length)


@cache
def speech():
    """Eight seconds of the built-in scene's voice at 16 kHz, and which of its frames are loud."""
    voice = soundfile.read(str(files("neckband.demo") / "voice.flac"), 8 * 16000)[0]
    power = np.mean(voice.reshape(-1, 320) ** 2, axis=1)
    return voice, power > 0.01 * power.max()


@pytest.mark.parametrize("rate", RATES)
def test_the_ambient_level_follows_the_a_curve(rate):
    for hz, weight in A_WEIGHTS_DB.items():
        if hz < 0.42 * rate:
            power = measured(rate, ambient=tone(hz, rate)).ambient_power[10:].mean()
            assert 10 * np.log10(2 * power) == pytest.approx(weight, abs=0.35), hz


def test_a_dc_offset_adds_nothing_to_the_ambient_level_even_at_the_ends():
    quiet = noise(16100, 1e-4)
    plain, offset = (measured(16000, ambient=quiet + dc).ambient_power for dc in (0, 0.1))
    np.testing.assert_allclose(offset, plain, rtol=0.01)


def test_powers_lie_in_their_own_frames_and_a_short_last_frame_is_not_diluted():
    sound = np.r_[np.zeros(3200), tone(1000, 16000, 0.11)]
    frames = measured(16000, sound / 2, sound)
    np.testing.assert_allclose(frames.voice_power, [0] * 10 + [0.125] * 6, atol=1e-4)
    np.testing.assert_allclose(frames.ambient_power, [0] * 10 + [0.5] * 6, atol=0.01)


@pytest.mark.parametrize("rate", RATES)
@pytest.mark.parametrize(("hz", "lowest_harmonic"), [(78, 1), (123, 2), (207, 1), (341, 1), (590, 1)])
def test_pitch_is_that_of_a_vowel_even_without_its_fundamental(rate, hz, lowest_harmonic):
    np.testing.assert_allclose(measured(rate, vowel(hz, rate, lowest_harmonic)).pitch_hz[2:-2], hz, rtol=0.01)


def test_pitch_lies_in_the_voiced_frames_of_turns_alone():
    own = np.r_[np.zeros(16000), vowel(150, 16000), noise(16000, 0.05), vowel(150, 16000)]
    voiced = measured(16000, own, speaking=np.arange(len(own)) < 48000).pitch_hz > 0
    assert voiced[51:99].all()
    assert not voiced[:49].any() and not voiced[101:].any()


@pytest.mark.parametrize(("rate", "gain"), [(8000, 1), (16000, 0.01), (44100, 1)])
def test_speech_in_the_ambient_track_is_found_at_any_rate_and_gain(rate, gain):
    voice, loud = speech()
    ambient = np.r_[voice, np.zeros(48000)] + noise(len(voice) + 48000)
    others = measured(rate, ambient=gain * resample_poly(ambient, rate, 16000)).others
    assert others[: len(loud)][loud].mean() > 0.95
    assert not others[len(loud) + 30 :].any()


def test_what_the_wearer_leaves_in_the_ambient_track_is_not_other_speech():
    voice, _ = speech()
    assert measured(16000, 0.95 * voice, 0.05 * voice + noise(len(voice), 3e-4)).others.mean() < 0.02


def test_noise_hum_knocks_and_silence_are_not_speech():
    knocks = noise(64000, 0.2) * np.exp(-(np.arange(64000) % 5000) / 300)
    ambient = np.r_[np.zeros(16000), noise(48000, 0.1), np.tile(vowel(100, 16000), 3), knocks]
    assert measured(16000, ambient=ambient).others.mean() < 0.01


def test_nothing_is_claimed_of_people_while_the_wearer_is_not_known():
    voice, _ = speech()
    frames = measured(16000, ambient=voice, speaking=np.ones(len(voice), bool), knows_wearer=False)
    assert not frames.others.any() and (frames.worn == measurer.UNKNOWN).all()


def test_the_band_counts_as_worn_for_a_while_after_a_turn(monkeypatch):
    monkeypatch.setattr(measurer, "WORN_SECONDS", 2)
    second = np.arange(5 * 16000) // 16000
    assert (
        measured(16000, np.zeros(len(second)), speaking=second == 1).worn.tolist() == [-1] * 50 + [1] * 149 + [-1] * 51
    )


@pytest.mark.parametrize("seed", range(4))
def test_blocks_change_nothing_and_frames_come_within_the_lag(seed):
    rng, rate = np.random.default_rng(seed), [16000, 22050][seed % 2]
    voice = np.tile(speech()[0], 2)[: rng.integers(200_000, 250_000)].astype("f")
    speaking = np.repeat(rng.random(len(voice)) < 0.5, 3001)[: len(voice)]
    own, ambient = voice * speaking, np.roll(voice, 30000) + noise(len(voice)).astype("f")
    meter, parts, done, count = Measurer(rate), [], 0, 0
    assert meter.lag < 0.4 * rate
    while done < len(voice):
        block = slice(done, done := min(len(voice), done + rng.choice([0, 1, 319, 1280, 4096, 20000])))
        parts.append(meter.process(own[block], ambient[block], speaking[block]))
        count += len(parts[-1].others)
        assert count >= (done - meter.lag) // meter.hop
        meter = copy.deepcopy(meter) if len(parts) == 9 else meter
    for got, whole in zip(Frames.join([*parts, meter.flush()]), measured(rate, own, ambient, speaking), strict=True):
        assert len(got) == -(-len(voice) // meter.hop)
        np.testing.assert_array_equal(got, whole, strict=True)


@pytest.mark.parametrize("length", [0, 1, 320, 1280, 5000])
def test_after_a_flush_it_measures_afresh(length):
    meter, sound = Measurer(16000), vowel(200, 16000).astype("f")[:length]
    first, second = (Frames.join([meter.process(sound, sound, sound != 9), meter.flush()]) for _ in range(2))
    assert len(first.others) == -(-length // 320)
    np.testing.assert_array_equal(first, second)


def test_weights_for_other_features_are_refused():
    data = shipped_model().to_bytes()
    assert OthersModel.from_bytes(data).origin == shipped_model().origin
    with pytest.MonkeyPatch.context() as patch, pytest.raises(NeckbandError, match="other features"):
        patch.setattr("neckband.dsp.measures.others.FEATURES", {"rise": 8})
        OthersModel.from_bytes(data)
