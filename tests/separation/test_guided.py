import io
import logging

import numpy as np
import pytest

from neckband.core.errors import NeckbandError
from neckband.dsp.guided.model import Model
from neckband.separation.guided import Guided, hop_for, shipped_model
from tests.separation.streams import sdr


def run(engine, mix):
    padded = np.pad(mix.T, ((0, 0), (0, engine.lag + engine.block))).astype(np.float32)
    starts = range(0, len(mix) + engine.lag, engine.block)
    steps = [engine.step(padded[:, start : start + engine.block])[:2] for start in starts]
    return [np.concatenate(parts)[engine.lag :][: len(mix)] for parts in zip(*steps, strict=True)]


def separated(mix, rate=16000):
    return run(Guided(rate, mix.shape[1] - 1), mix)


def resampled(samples, rate):
    count = len(samples) * rate // 16000
    return np.fft.irfft(np.fft.rfft(samples, axis=0), count, axis=0) * (count / len(samples))


@pytest.fixture(scope="module")
def plain(scene):
    return separated(scene.mix)


def test_the_voice_comes_out_far_cleaner_than_it_went_in(scene, plain):
    assert sdr(scene.voice, plain[0]) > sdr(scene.voice, scene.mix[:, 0]) + 10


def test_the_turns_hold_the_voice_and_there_is_digital_silence_between_them(scene, plain):
    voice, speaking = plain
    assert np.sum(scene.voice[speaking] ** 2) > 0.99 * np.sum(scene.voice**2)
    assert not voice[~speaking].any()
    near = np.zeros(len(voice), bool)
    for start, stop in scene.turns:
        near[max(start - scene.rate // 2, 0) : stop + scene.rate // 2] = True
    assert not speaking[~near].any()


def test_changing_the_future_leaves_the_past_unchanged(scene, plain):
    engine = Guided(scene.rate, 5)
    delay, change = engine.lag + engine.block, scene.turns[0][0] + scene.rate + 77
    changed = scene.mix[: change + scene.rate].copy()
    changed[change:] *= -2
    voice, _ = run(engine, changed)
    assert delay <= scene.rate / 2
    assert voice[: change - delay].any() and np.array_equal(voice[: change - delay], plain[0][: change - delay])


@pytest.mark.parametrize("rate", [8000, 11025, 16000, 22050, 32000, 44100, 48000, 88200, 96000])
def test_the_delay_is_at_most_half_a_second_at_any_rate(rate):
    engine = Guided(rate, 1)
    assert engine.lag + engine.block <= rate / 2
    assert hop_for(rate) > 0.9 * 0.016 * rate


@pytest.mark.parametrize(("gain", "shift"), [(0.1, 0), (10, 0), (-1, 0), (1, 32), (1, -32)])
def test_the_body_channels_level_sign_and_timing_hardly_matter(scene, plain, gain, shift):
    mix = np.column_stack([scene.mix[:, :5], gain * np.roll(scene.mix[:, 5], shift)])
    assert sdr(scene.voice, separated(mix)[0]) > sdr(scene.voice, plain[0]) - 0.5


def test_one_air_microphone_is_enough_to_help(scene):
    assert sdr(scene.voice, separated(scene.mix[:, [0, 5]])[0]) > sdr(scene.voice, scene.mix[:, 0]) + 6


def test_the_air_alone_finds_the_wearer_from_cold(scene):
    voice, speaking = run(Guided(scene.rate, 5, body=None), scene.mix[:, :5])
    assert sdr(scene.voice, voice) > sdr(scene.voice, scene.mix[:, 0]) + 6
    assert not voice[~speaking].any() and not speaking[: scene.rate].any()


def test_footsteps_heartbeats_and_rubs_open_no_turn(scene):
    rng, mix = np.random.default_rng(0), np.tile(scene.mix[: 3 * scene.rate // 2], (6, 1))
    seconds, level = np.arange(len(mix)) / scene.rate, scene.mix[:, 5].std()
    for spacing, hz, size in (0.55, 70, 4), (0.83, 35, 1):
        mix[:, 5] += size * level * np.exp(-(seconds % spacing) / 0.03) * np.sin(2 * np.pi * hz * (seconds % spacing))
    rub = np.convolve(rng.laplace(size=len(mix)), np.hanning(12) / 5, "same")
    mix[:, 5] += level * rub * np.maximum(np.sin(2 * np.pi * seconds / 1.3) - 0.6, 0)
    assert not separated(mix)[1].any()


def test_the_engine_takes_the_model_that_it_is_given(scene):
    shipped = shipped_model()
    bias = np.full_like(shipped.weights["activity.judge.bias"], -99)
    deaf = shipped._replace(weights={**shipped.weights, "activity.judge.bias": bias})
    model = Model.from_bytes(deaf.to_bytes())
    assert (model.shape, model.origin) == (shipped.shape, shipped.origin)
    assert not run(Guided(scene.rate, 5, model=model), scene.mix[: 4 * scene.rate])[1].any()


def test_weights_for_other_cues_are_refused():
    shipped = shipped_model()
    with pytest.raises(NeckbandError, match="other cues"):
        Model.from_bytes(shipped._replace(shape=shipped.shape._replace(cues=shipped.shape.cues[::-1])).to_bytes())


def test_44100_hz_scores_as_16000_hz_does(scene, plain):
    voice, _ = separated(resampled(scene.mix, 44100), 44100)
    assert sdr(resampled(scene.voice, 44100), voice) > sdr(scene.voice, plain[0]) - 0.5


def test_sound_above_8_khz_goes_to_the_right_track(scene):
    mix, voice = resampled(scene.mix, 48000), resampled(scene.voice, 48000)
    time, hz = np.arange(len(mix)) / 48000, np.fft.rfftfreq(len(mix), 1 / 48000)
    consonants = np.fft.irfft(np.fft.rfft(voice) * ((hz > 4000) & (hz < 7500)), len(mix))
    sibilance = consonants * np.cos(2 * np.pi * 16000 * time)  # lands at 8.5 to 12 and 20 to 23.5 kHz
    whine = 0.01 * np.sin(2 * np.pi * 15000 * time)
    mix[:, :5] += (sibilance + whine)[:, None]
    out, kept, passed = (np.abs(np.fft.rfft(x)) ** 2 for x in (separated(mix, 48000)[0], sibilance, whine))
    band, tone = (hz > 8500) & (hz < 12000), np.abs(hz - 15000) < 100
    assert out[band].sum() > 0.5 * kept[band].sum()
    assert out[tone].sum() < 1e-3 * passed[tone].sum()


def test_a_loud_talker_who_leaks_into_the_body_microphone_is_not_the_wearer(scene):
    rng = np.random.default_rng(0)
    air = np.column_stack([np.roll(scene.voice, 2 * m) for m in range(5)]) + 1e-3 * rng.normal(size=(len(scene.mix), 5))
    body = 0.3 * np.convolve(air[:, 1], np.hanning(9) / 4, "same") + 1e-4 * rng.normal(size=len(air))
    assert not separated(np.column_stack([air, body]))[1].any()


def test_it_recovers_from_digital_silence(scene, plain):
    silence = np.zeros((5 * 2048, 6), np.float32)
    voice, _ = separated(np.vstack([scene.mix[: scene.rate], silence, scene.mix]))
    assert sdr(scene.voice, voice[-len(scene.mix) :]) > sdr(scene.voice, plain[0]) - 1


def test_a_restored_engine_starts_warm(scene):
    first, second = Guided(scene.rate, 5), Guided(scene.rate, 5)
    run(first, scene.mix)
    second.restore(first.save())
    opening = slice(scene.turns[0][0], scene.turns[0][0] + 2 * scene.rate)
    warm, cold = run(second, scene.mix[opening])[0], separated(scene.mix[opening])[0]
    assert sdr(scene.voice[opening], warm) > sdr(scene.voice[opening], cold) + 1


def test_what_is_saved_holds_no_voiceprint_of_anyone_but_the_wearer(scene):
    def voiceprints(samples):
        run(engine := Guided(16000, 5), samples)
        return [values for name, values in np.load(io.BytesIO(engine.save())).items() if "voiceprint" in name]

    assert np.any(voiceprints(scene.mix))
    assert not np.any(voiceprints(scene.mix[: scene.turns[0][0] - 4000]))


def test_damaged_or_mismatched_state_is_discarded_with_a_log_line(scene, caplog):
    learned = Guided(16000, 5)
    run(learned, scene.mix[:16000])
    state, rng, plain_array = learned.save(), np.random.default_rng(0), io.BytesIO()
    np.save(plain_array, np.ones(3))
    bad = [b"", b"rubbish", plain_array.getvalue(), Guided(16000, 4).save(), Guided(48000, 5).save()]
    bad += [state[:cut] for cut in rng.integers(len(state), size=10)]
    bad += [state[:at] + rng.bytes(64) + state[at + 64 :] for at in [0, 40, 70, len(state) - 200, len(state) // 2]]
    for data in bad:
        engine = Guided(16000, 5)
        cold = dict(np.load(io.BytesIO(engine.save())))
        caplog.clear()
        with caplog.at_level(logging.WARNING):
            engine.restore(data)
        assert "discarded" in caplog.text
        assert all(np.array_equal(cold[name], now) for name, now in np.load(io.BytesIO(engine.save())).items())
