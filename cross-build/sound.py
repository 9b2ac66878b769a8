"""The built-in scene as a 48 kHz card would give it."""

import numpy as np


def as_eight_slots(samples: np.ndarray) -> np.ndarray:
    """48 kHz and 24 bits in 32, with a converter's hiss over the whole band, and two idle slots."""
    wide = 3 * np.fft.irfft(np.fft.rfft(samples, axis=0), 3 * len(samples), axis=0)
    wide += np.random.default_rng(0).normal(size=wide.shape)
    words = np.clip(np.rint(wide * 256), -(2**23), 2**23 - 1).astype(np.int32) << 8
    return np.pad(words, ((0, 0), (0, 2)), constant_values=-256)
