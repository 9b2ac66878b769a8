"""Each compiled loop against plain NumPy or SciPy."""

import numpy as np
import pytest
from scipy.signal import sosfilt

from neckband.dsp import _measures
from neckband.dsp._measures import BANDS, BINS, FEATURES, FFT_SIZE, FINE_BINS, HOP, PAST_FRAMES
from neckband.dsp.measures import pitch
from neckband.dsp.measures.spectra import WINDOW, hop_at, resampling_filter
from neckband.dsp.measures.weighting import coefficients

RATES = [8000, 11025, 16000, 44100, 48000]


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape, np.float32)


@pytest.mark.parametrize("length", [1, 8, 221])
def test_mean_squares(length):
    rows = noise(3, length)
    np.testing.assert_allclose(_measures.mean_squares(rows), np.mean(rows**2, axis=1), rtol=1e-5)


@pytest.mark.parametrize("rate", RATES)
def test_weigh_is_the_filter_of_its_coefficients_across_calls(rate):
    p1, p2, p3, p4, zero, gain = given = coefficients(rate)
    sections = [[1, -q, 0, 1, -p, 0] for q, p in zip([1, 1, 1, 1, zero, zero], [p1, p1, p2, p3, p4, p4], strict=True)]
    hops, state = noise(6, 203), np.zeros(7)
    parts = [_measures.weigh(part, given, state) for part in (hops[:1], hops[1:])]
    got, powers = map(np.concatenate, zip(*parts, strict=True))
    np.testing.assert_allclose(got.ravel(), gain * sosfilt(sections, hops.ravel().astype(float)), atol=1e-5)
    np.testing.assert_allclose(powers, np.mean(got**2, axis=1), rtol=1e-5)


@pytest.mark.parametrize("rate", RATES)
def test_narrow_frames_are_the_resampled_hops_in_windowed_pairs(rate):
    hop = hop_at(rate)
    hops, (starts, table), last = noise(4, hop), resampling_filter(hop), noise(HOP)
    places = hop * np.arange(3)[:, None, None] + starts[:, None] + np.arange(table.shape[1])
    narrow = np.vstack([last, (hops.ravel()[places] * table).sum(axis=2)])
    expected = np.pad(np.hstack([narrow[:-1], narrow[1:]]) * WINDOW, [(0, 0), (0, FFT_SIZE - 2 * HOP)])
    np.testing.assert_allclose(_measures.narrow_frames(hops, starts, table, WINDOW, last), expected, atol=1e-5)
    np.testing.assert_allclose(last, narrow[-1], atol=1e-5)


def test_narrow_frames_refuses_to_read_outside_its_input():
    starts, table = resampling_filter(320)
    for hops, firsts in (noise(1, 320), starts), (noise(2, 320), starts + 320), (noise(2, 320), starts[1:]):
        with pytest.raises(ValueError):
            _measures.narrow_frames(hops, firsts, table, WINDOW, noise(HOP))


@pytest.mark.parametrize("bins", [slice(None), slice(4, 17, 2), slice(900)])
def test_power(bins):
    spectra = noise(3, 40).view(np.complex64)
    np.testing.assert_allclose(_measures.power(spectra, bins), np.abs(spectra[:, bins]) ** 2, rtol=1e-5)


def described(bands, own_bands, power, envelope):
    levels, mean, rise = 0.4 * np.log(bands), 0, []
    for number, level in enumerate(levels, 1):
        mean += (level - mean) / min(number, 120)
        rise.append(level - mean)
    fine = np.sqrt(power[:, :FINE_BINS] / envelope) - 1
    products = np.hstack([fine * np.pad(fine, [(back, 0), (0, 0)])[: len(fine)] for back in (0, 1, 2, 6)])
    return {
        "rise": np.array(rise),
        "shape": levels - levels.mean(axis=1, keepdims=True),
        "wearer": 0.4 * np.log1p(own_bands / bands),
        "harmonics": fine[:, :64],
        "steadiness": 0.2 * products.reshape(len(fine), 16, -1).sum(axis=2),
    }


def test_describe_gives_each_named_feature_across_calls():
    rng = np.random.default_rng(0)
    inputs = [np.exp(rng.standard_normal((150, width), np.float32)) for width in (BANDS, BANDS, BINS, FINE_BINS)]
    inputs[1][:5] = 0
    state = np.zeros(BANDS, np.float32), np.zeros((PAST_FRAMES + 1, FINE_BINS), np.float32)
    first = _measures.describe(inputs[0][:5], None, inputs[2][:5], inputs[3][:5], 0, *state)
    got, expected = np.vstack([first, _measures.describe(*(x[5:] for x in inputs), 5, *state)]), described(*inputs)
    assert {name: values.shape[1] for name, values in expected.items()} == FEATURES
    np.testing.assert_allclose(got, np.hstack([expected[name] for name in FEATURES]), atol=1e-4, rtol=1e-4)


def tracked(sums):
    octaves, peak = [np.nan, np.nan], 0
    for *row, energy in sums.astype(float):
        peak = max(energy, peak * pitch.PEAK_DECAY) if energy else peak
        row, places = np.array(row) / (energy or 1), np.arange(1, len(row) - 1)
        peaks = places[(row[places] > row[places - 1]) & (row[places] >= row[places + 1])]
        best = max(peaks, key=lambda at: row[at] + pitch.OCTAVE_COST * pitch.OCTAVE_STEP * at, default=None)
        if best and energy >= pitch.QUIETEST * peak and row[best] > pitch.VOICED_CORRELATION:
            curve, slope, _ = np.polyfit([-1, 0, 1], row[best - 1 : best + 2], 2)
            octaves.append((best - slope / (2 * curve)) * pitch.OCTAVE_STEP)
        else:
            octaves.append(np.nan)
    smooth = np.abs(np.diff(octaves)) < pitch.LARGEST_STEP
    return np.where(smooth[1:] | smooth[:-1], pitch.LOWEST_HZ * 2 ** np.array(octaves[1:-1]), 0)


def test_track_pitch_picks_smooth_loud_peaks_across_calls():
    rng = np.random.default_rng(0)
    sums = np.c_[rng.uniform(-1, 0.65, (200, 30)), np.ones(200)] * rng.choice([0, 1e-3, 0.01, 1, 1], (200, 1))
    sums, state = sums.astype(np.float32), np.array([np.nan, np.nan, 0], np.float32)
    got = np.concatenate([_measures.track_pitch(part, pitch.SETTINGS, state) for part in (sums[:71], sums[71:])])
    assert 20 < np.count_nonzero(got) < 150
    np.testing.assert_allclose(got, tracked(sums), rtol=1e-4)
