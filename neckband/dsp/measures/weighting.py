"""A-weighting, as IEC 61672-1 defines it, at any sample rate."""

import numpy as np
from numpy.typing import NDArray

from neckband.core.arrays import Floats
from neckband.dsp import _measures

POLES_HZ = (20.598997, 107.65265, 737.86223, 12194.217)  # the first and the last are double
REFERENCE_HZ = 1000  # where the gain is 1


def coefficients(rate: int) -> NDArray[np.float64]:
    """p₁…p₄, q and g of H = g (1 − z⁻¹)⁴ (1 − q z⁻¹)² / ((1 − p₁z⁻¹)² (1 − p₂z⁻¹) (1 − p₃z⁻¹) (1 − p₄z⁻¹)²).

    Each pole is the analogue one, sampled. The top one may lie above half the rate, where the bilinear transform would
    lose many decibels. So q is set instead to give the standard's gain at one high frequency.
    """
    poles = np.exp(-2 * np.pi * np.array(POLES_HZ) / rate)
    hz = np.array([REFERENCE_HZ, min(0.38 * rate, POLES_HZ[-1])])
    orders = np.array([[2], [1], [1], [2]])
    standard = hz**4 / np.prod(np.hypot(hz, np.array(POLES_HZ)[:, None]) ** orders, axis=0)
    delay = np.exp(-2j * np.pi * hz / rate)
    rest = np.abs((1 - delay) ** 4 / np.prod((1 - poles[:, None] * delay) ** orders, axis=0))
    # |1 − q z⁻¹|² = 1 − 2 q cos ω + q² must grow by `ratio` from the one frequency to the other.
    ratio = standard[1] / standard[0] * rest[0] / rest[1]
    middle = (delay[1].real - ratio * delay[0].real) / (1 - ratio)
    zero = middle - np.sign(middle) * np.sqrt(middle**2 - 1)
    return np.array([*poles, zero, 1 / (rest[0] * abs(1 - zero * delay[0]) ** 2)])


class AWeighting:
    """Filters a stream that comes as (hop, sample). Gives the same, and each hop's mean square."""

    def __init__(self, rate: int) -> None:
        self._coefficients, self._state, self._started = coefficients(rate), np.zeros(7), False

    def __call__(self, hops: Floats) -> tuple[Floats, Floats]:
        if not self._started:  # so that a DC offset does not begin with a click
            self._state[0], self._started = hops[0, 0], True
        return _measures.weigh(hops, self._coefficients, self._state)
