import numpy as np
import pytest

from neckband.separation.split import split


@pytest.mark.parametrize("bits", [16, 24])
def test_both_tracks_fit_and_sum_to_the_reference_whatever_the_estimate(bits):
    rng, scale = np.random.default_rng(0), 2 ** (bits - 1)
    reference = np.r_[rng.integers(-scale, scale, 3000), np.tile([-scale, scale - 1, 0], 1000)]
    voice = rng.normal(size=6000) * rng.choice([0, 1e-6, 0.3, 3, 1e37], 6000)
    own, ambient = split((reference / scale).astype(np.float32), voice.astype(np.float32), bits)
    assert own.dtype == ambient.dtype == np.float32
    steps = np.array([own, ambient], np.float64) * scale
    assert np.array_equal(steps, np.rint(steps.astype(float))) and -scale <= steps.min() and steps.max() < scale
    assert np.array_equal(steps.sum(axis=0), reference)
    assert not own[voice == 0].any()
    fits = (np.abs(voice) < 0.99) & (np.abs(reference / scale - voice) < 0.99)
    assert np.abs(own - voice)[fits].max() <= 1 / scale
