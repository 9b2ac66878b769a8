"""The spatial kernels against their oracle."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from neckband.dsp import _guided
from neckband.dsp._guided import BINS, CANDIDATES, CORRELATIONS, CUE_BANDS, CUE_BINS, CUES, FEATURES, MARGIN, STEP, TILE
from neckband.dsp.guided.cues import harmonic_combs
from neckband.dsp.guided.voiceprints import Voiceprints
from tests.dsp.guided import oracle

CHANNELS = pytest.mark.parametrize("channels", range(2, 9))
POOLINGS = pytest.mark.parametrize(
    "tile_widths",
    [np.array(widths, np.intc) for widths in ([1] * 8 + [2] * 4 + [4] * 4 + [16] * 2, [8, 1, 16, 2, 1, 4] * 2)],
)
FRAMES = 6


def noise(rng, *shape):
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)


def empty(*shape, dtype=np.float32):
    return np.zeros(shape, dtype)


def mixed(rng, channels, frames):
    mixing = np.eye(channels) + 0.3 * noise(rng, channels, channels)
    return np.einsum("mn,ntf->mtf", mixing, noise(rng, channels, frames, BINS + 3)).astype(np.complex64, order="C")


def learned_background(rng, channels, bins):
    background = empty(bins // TILE, channels**2 + 1, TILE)
    for _ in range(2):
        _guided.accumulate(mixed(rng, channels, 17), np.ones((17, bins), np.float32), 0.9, background)
    return background


def learned_wearer(rng, channels):
    wearer = rng.uniform(1, 9, (CORRELATIONS + 4 * channels, BINS + 2 * MARGIN)).astype(np.float32)
    wearer[CORRELATIONS + 1 :] -= 4
    return wearer


def assert_each_close(found, expected, names, tolerance):
    assert sorted(expected) == sorted(names)
    for name, values in zip(names, found, strict=True):
        wanted = np.broadcast_to(expected[name], values.shape)
        assert_allclose(values, wanted, rtol=tolerance, atol=tolerance, err_msg=name)


def steered(rng, channels):
    spectra, background = mixed(rng, channels, FRAMES), learned_background(rng, channels, BINS)
    wearer = learned_wearer(rng, channels)
    candidates = empty(len(CANDIDATES), FRAMES, BINS, dtype=np.complex64)
    found = candidates, empty(_guided.BLOCK_ROWS, BINS), empty(_guided.FRAME_ROWS, FRAMES, BINS)
    _guided.steer(spectra, background, wearer, *found)
    return found, oracle.steer(spectra, background, oracle.Wearer(wearer)), wearer


@CHANNELS
def test_the_background_is_a_weighted_sum_of_outer_products(channels):
    rng = np.random.default_rng(channels)
    background = learned_background(rng, channels, CUE_BINS)
    spectra, absence = 3 * noise(rng, channels, FRAMES, BINS + 1), rng.random((FRAMES, CUE_BINS), np.float32)
    sums, count = oracle.accumulated(background, spectra, absence, 0.8)
    _guided.accumulate(spectra, absence, 0.8, background)
    assert_allclose(oracle.unpacked(background)[0], sums, atol=2e-3)
    assert_allclose(oracle.unpacked(background)[1], count, rtol=1e-5)


def packed(memory):
    """In the kernel's layout."""
    air = len(memory.mouth)
    mouth, agreement = (np.stack([x.real, x.imag], axis=1).reshape(air, 2, CUE_BINS // TILE, -1) for x in memory[:2])
    rows = mouth.transpose(2, 0, 1, 3), agreement[..., 0].transpose(2, 0, 1), memory.levels
    return [np.array(values, np.float32, order="C") for values in rows]


@CHANNELS
def test_every_cue_and_all_that_the_cues_remember(channels):
    rng = np.random.default_rng(channels)
    spectra, wearer = 2 * mixed(rng, channels, FRAMES), learned_wearer(rng, channels)
    learned = [learned_background(rng, channels, bins) for bins in (CUE_BINS, BINS)]
    air, tiles = channels - 1, CUE_BINS // TILE
    memory = oracle.CueMemory(noise(rng, air, CUE_BINS), 0.1 * noise(rng, air, tiles), rng.random((3, CUE_BANDS)))
    cues, absence, kept = empty(FRAMES // STEP, CUE_BANDS, len(CUES)), empty(FRAMES, CUE_BINS), packed(memory)
    prints = rng.uniform(0, 3, Voiceprints(channels).sums.shape).astype(np.float32)
    prints[:, _guided.LOUD_STEERING :] -= 1.5
    heard, combs = np.zeros_like(prints[0]), harmonic_combs()
    _guided.listen(spectra, *learned, wearer, combs, *kept, prints, heard, cues, absence)

    named, weights, memory, rows = oracle.listen(spectra, *learned, oracle.Wearer(wearer), combs, memory, prints)
    assert_allclose(heard, rows, rtol=2e-3, atol=1e-3)
    assert_each_close(cues.transpose(2, 0, 1), named, CUES, 1e-3)
    assert_allclose(absence, weights, rtol=1e-3)
    for found, expected in zip(kept, packed(memory), strict=True):
        assert_allclose(found, expected, atol=1e-3)


@CHANNELS
def test_every_candidate_and_row_that_steering_gives(channels):
    found, expected, _ = steered(np.random.default_rng(channels), channels)
    assert tuple(expected[0]) == CANDIDATES
    for rows, named in zip(found, expected, strict=True):
        assert_each_close(rows, named, list(named), 3e-3)


@POOLINGS
def test_every_feature_and_the_margins_are_left_alone(tile_widths):
    rng, widths = np.random.default_rng(0), tile_widths.repeat(TILE)
    found, expected, wearer = steered(rng, 6)
    activity, features = rng.random(FRAMES, np.float32), empty(FRAMES, len(FEATURES), len(widths) + 2 * MARGIN)
    earlier = noise(rng, len(CANDIDATES), BINS)
    _guided.describe(tile_widths, *found, earlier, wearer, activity, features)
    earlier = dict(zip(CANDIDATES, earlier, strict=True))
    named = oracle.describe(widths, *expected, earlier, oracle.Wearer(wearer), activity)
    assert_each_close(features[..., MARGIN:-MARGIN].swapaxes(0, 1), named, FEATURES, 2e-3)
    assert not features[..., :MARGIN].any() and not features[..., -MARGIN:].any()


@POOLINGS
def test_the_voice_is_a_weighted_sum_of_the_candidates(tile_widths):
    rng, widths = np.random.default_rng(0), tile_widths.repeat(TILE)
    candidates, voice = noise(rng, len(CANDIDATES), FRAMES, BINS), empty(FRAMES, BINS, dtype=np.complex64)
    weights = rng.standard_normal((FRAMES, _guided.BLEND_WEIGHTS, len(widths) + 2 * MARGIN), np.float32)
    _guided.blend(tile_widths, candidates, weights, voice)
    assert_allclose(voice, oracle.blend(widths, candidates, weights), atol=1e-4)


@pytest.mark.parametrize("tile_widths", [[16] * 3, [16] * 5, [16, 16, 16, 8, 5, 3], [32, 32], []])
def test_a_pooling_that_does_not_fit_raises(tile_widths):
    candidates = empty(len(CANDIDATES), 1, BINS, dtype=np.complex64)
    weights = empty(1, _guided.BLEND_WEIGHTS, len(tile_widths) * TILE + 2 * MARGIN)
    with pytest.raises(ValueError, match="bins"):
        _guided.blend(np.array(tile_widths, np.intc), candidates, weights, candidates[0].copy())


@CHANNELS
def test_learning_adds_each_channels_correlation_with_the_voice(channels):
    rng = np.random.default_rng(channels)
    wearer, absence = learned_wearer(rng, channels), empty(FRAMES, BINS)
    beam, voice = noise(rng, 2, FRAMES, BINS)
    heard = mixed(rng, channels, FRAMES), beam, rng.random((FRAMES, BINS), np.float32), rng.random(BINS, np.float32)
    rows, weights = oracle.learn(*heard, voice, 5, wearer)
    _guided.learn(*heard, voice, 5, wearer, absence)
    assert_allclose(wearer[:, MARGIN:-MARGIN], rows, atol=1e-3)
    assert_allclose(absence, weights, rtol=1e-4)


@pytest.mark.parametrize(
    "spectra",
    [
        empty(6, 8, BINS - 1, dtype=np.complex64),
        empty(5, 8, BINS, dtype=np.complex64),
        empty(9, 8, BINS, dtype=np.complex64),
        empty(6, 0, BINS, dtype=np.complex64),
        empty(6, 8, BINS, dtype=np.complex128),
        empty(6, 8, 2 * BINS, dtype=np.complex64)[..., ::2],
        empty(6, BINS, dtype=np.complex64),
    ],
)
def test_a_wrong_shape_or_type_raises(spectra):
    with pytest.raises(ValueError):
        _guided.accumulate(spectra, empty(8, BINS), 1, empty(BINS // TILE, 37, TILE))
