import numpy as np
import pytest

from neckband.core.options import Layout
from neckband.separation.mono import stages
from neckband.separation.separator import Separator
from tests.separation.streams import RATE, run, sdr


def mono(samples, rate=RATE, **settings):
    return run(Separator(rate, Layout.of(1), "mono", **settings), samples)


def hiss(length, level):
    return np.random.default_rng(0).normal(0, level, length).astype(np.float32)


@pytest.fixture
def noisy(scene):
    return scene.voice + hiss(len(scene.voice), scene.voice.std())


def test_it_takes_steady_noise_out_of_speech_and_finds_the_turns(scene, noisy):
    tracks = mono(noisy)
    assert sdr(scene.voice, tracks.self) > sdr(scene.voice, noisy) + 7
    assert np.sum(scene.voice[tracks.speaking] ** 2) > 0.95 * np.sum(scene.voice**2)
    assert not mono(noisy - scene.voice).speaking.any()


def test_a_recording_may_start_mid_word(scene, noisy):
    start = np.abs(scene.voice[: len(noisy) // 2]).argmax()
    voice = scene.voice[start + RATE :]
    assert sdr(voice, mono(noisy[start:]).self[RATE:]) > sdr(voice, mono(noisy).self[start + RATE :]) - 1


@pytest.mark.parametrize("before", [0, 1e-4])
def test_noise_that_sets_in_later_is_learned(before):
    samples = np.concatenate([hiss(2 * RATE, before), hiss(6 * RATE, 0.1)])
    assert mono(samples).self[-RATE:].std() < 0.01


@pytest.mark.parametrize("full_chain", [False, True])
@pytest.mark.parametrize("level", [1, 0.01])
def test_fixed_point_scores_as_float_does_at_any_level(scene, noisy, level, full_chain):
    floating, fixed = (mono(noisy * level, arithmetic=name, full_chain=full_chain).self for name in ("float", "fixed"))
    assert not np.array_equal(floating, fixed)
    assert sdr(scene.voice * level, fixed) == pytest.approx(sdr(scene.voice * level, floating), abs=0.05)


def test_it_does_as_well_at_48_khz(scene, noisy):
    def upsampled(samples):
        return 3 * np.fft.irfft(np.fft.rfft(samples), 3 * len(samples))

    score = sdr(upsampled(scene.voice), mono(upsampled(noisy), 3 * RATE).self)
    assert score == pytest.approx(sdr(scene.voice, mono(noisy).self), abs=0.3)


def test_each_stage_is_aligned_and_is_what_the_stream_gives(scene, noisy):
    outputs = stages(noisy, RATE)
    np.testing.assert_allclose(outputs.logmmse, mono(noisy).self, atol=1e-6)
    np.testing.assert_allclose(
        outputs.final[: -RATE // 10], mono(noisy, full_chain=True).self[: -RATE // 10], atol=1e-6
    )
    assert all(sdr(scene.voice, output) > sdr(scene.voice, noisy) + 3 for output in outputs)
