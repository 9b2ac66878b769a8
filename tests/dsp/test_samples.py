import numpy as np
import pytest

from neckband.dsp import _samples

LENGTHS = [1, 3, 4, 8, 9, 31, 1001]  # whole vectors and every kind of rest


@pytest.mark.parametrize("length", LENGTHS)
def test_one_value_out_of_range_is_found_wherever_it_lies(length):
    samples = np.resize(np.float32([1, -1, 0, 1e-42, 0.3]), length)
    assert _samples.is_plain(samples)
    for place in {0, length // 2, length - 1}:
        for value in np.nan, np.inf, -1e30, np.nextafter(np.float32(1), np.float32(2)):
            assert not _samples.is_plain(np.where(np.arange(length) == place, np.float32(value), samples))


def test_only_contiguous_float32_is_plain():
    samples = np.zeros((8, 6), np.float32)
    assert all(map(_samples.is_plain, [samples, samples.T, samples[:0], np.frombuffer(bytes(8), np.float32)]))
    unaligned = np.frombuffer(bytes(9), np.float32, offset=1)
    assert not any(map(_samples.is_plain, [samples[:, :5], samples.astype(float), samples.astype(">f4"), unaligned]))


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("channels", [1, 2, 6, 8])
def test_moments_match_numpy_even_on_a_large_offset(channels, length):
    samples = np.random.default_rng(0).normal(0.5, 0.01, (channels, length + 2)).astype(np.float32)[:, 1:-1]
    lows, highs, centred, covariance = _samples.moments(samples)
    assert (lows, highs) == (samples.min(axis=1).tolist(), samples.max(axis=1).tolist())
    np.testing.assert_allclose(centred, samples - samples.mean(axis=1, keepdims=True, dtype=float), atol=1e-7)
    np.testing.assert_allclose(covariance, np.cov(samples, bias=True), atol=1e-9)


@pytest.mark.parametrize("length", [0, *LENGTHS])
@pytest.mark.parametrize("bits", [16, 24])
def test_split_matches_numpy_to_the_bit_and_rounds_ties_to_even(bits, length):
    scale = 2 ** (bits - 1)
    pair = (np.random.default_rng(0).integers(-5 * scale, 5 * scale, (2, length)) / (4 * scale)).astype(np.float32)
    whole, own = (np.rint(pair.clip(-1, 1 - 1 / scale).astype(float) * scale) / scale).astype(pair.dtype)
    ambient = (whole - own).clip(-1, 1 - 1 / scale)
    assert np.array_equal(_samples.split(*pair, bits), [whole - ambient, ambient])


def test_shapes_that_the_kernels_cannot_take_are_refused():
    samples = np.zeros((9, 20), np.float32)
    for bad in samples, samples[:0], samples[:2, :0], samples[:2, ::2]:
        with pytest.raises(ValueError):
            _samples.moments(bad)
    with pytest.raises(ValueError):
        _samples.split(samples[0], samples[0, 1:], 16)
    with pytest.raises(ValueError):
        _samples.overlap_add(_samples.windowed(samples, samples[0, :4], 2), samples[0, :4], 3, samples)
