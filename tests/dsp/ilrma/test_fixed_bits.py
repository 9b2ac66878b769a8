"""The fixed-point kernels must give these very bits on every machine. The inputs are integers, and so the same too."""

import hashlib

import numpy as np
import pytest

from neckband.dsp import _ilrma_fixed as kernels

TILES, FRAMES, BASES = 2, 139, 3
FLOOR, LEAST = 1 << 12, 1 << 8
LOW, HIGH = -(2**31), 2**31 - 1
DIGESTS = {
    "ordinary": "358c657e5601d120",
    "full scale": "40dc3a803b29f74e",
    "near silent": "6174a5950304e821",
    "silent": "a059d0bdc0e0a3b2",
    "duplicated": "fe85352884f2ad32",
    "any bits": "0f659a4fd283b272",
}


def inputs(kind, channels, rng):
    def draw(low, high, *shape):
        return rng.integers(low, high, shape, np.int32, endpoint=True)

    matrix = draw(-(2**26), 2**26, TILES, channels, 2 * channels + 1, 8)
    matrix[:, :, -1] = 26
    mixture = draw(-(2**30), 2**30, TILES, FRAMES, channels, 2, 8) >> draw(0, 6, 1, FRAMES, channels, 1, 1)
    bases, activations = draw(LEAST, 2**26, channels, BASES, TILES * 8), draw(LEAST, 2**28, channels, BASES, FRAMES)
    if kind == "full scale":
        mixture[:] = np.where(mixture < 0, LOW, HIGH)
    elif kind == "near silent":
        mixture[:] = draw(-2, 2, *mixture.shape)
    elif kind == "silent":
        mixture[:] = 0
    elif kind == "duplicated":
        mixture[:] = mixture[:, :, :1]
    elif kind == "any bits":  # nothing that the method would pass, but no overflow may be undefined
        for array in matrix, mixture, bases, activations:
            array[:] = np.choose(draw(0, 3, *array.shape), [LOW, HIGH, 0, draw(LOW, HIGH, *array.shape)])
    return matrix, mixture, bases, activations


def outputs(matrix, mixture, bases, activations):
    powers = np.empty((mixture.shape[2], TILES, FRAMES, 8), np.int32)
    for _ in range(3):
        yield kernels.demix(matrix, mixture)
        kernels.source_powers(matrix, mixture, powers)
        yield powers
        for factor, summed in (bases, kernels.sum_over_frames), (activations, kernels.sum_over_bins):
            yield (sums := summed(powers, bases, activations, FLOOR))
            kernels.rescale(factor, sums, LEAST)
            yield factor
        yield (covariances := kernels.weighted_covariances(matrix, mixture, bases, activations, FLOOR))
        kernels.project(covariances, matrix)
        yield matrix


@pytest.mark.parametrize("kind", DIGESTS)
def test_the_kernels_give_the_same_bits_everywhere(kind):
    rng, digest = np.random.default_rng(0), hashlib.sha256()
    for channels in range(2, 9):
        for output in outputs(*inputs(kind, channels, rng)):
            digest.update(output.tobytes())
    assert digest.hexdigest()[:16] == DIGESTS[kind]
