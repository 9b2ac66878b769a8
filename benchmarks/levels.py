"""True sound levels, worked out with none of the product's filters."""

import numpy as np

from neckband.dsp.measures.weighting import POLES_HZ
from scenes.render import RATE


def a_weighted_power(x: np.ndarray) -> float:
    """By the standard's formula, on one long FFT."""
    hz = np.fft.rfftfreq(len(x), 1 / RATE)
    low, second, third, high = (hz**2 + pole**2 for pole in POLES_HZ)
    weights = (POLES_HZ[-1] ** 2 * hz**4 / (low * np.sqrt(second * third) * high)) ** 2 * 10 ** (2.0 / 10)
    return float(2 * weights @ np.abs(np.fft.rfft(x)) ** 2 / len(x) ** 2)
