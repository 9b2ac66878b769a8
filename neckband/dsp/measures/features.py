"""What the detector of other people's speech is told about each frame. None of it depends on the recording's gain.

- rise: each mel band's log power in the ambient track, less its mean over the last seconds.
- shape: the same, less its mean over the bands.
- wearer: log(1 + self / ambient) in each band. Where it is large, the ambient track may hold the wearer's remains.
- harmonics: each low bin's magnitude over the spectral envelope's, less 1.
- steadiness: the products of those with earlier frames', in four bands. Notes hold their pitch, and voices glide.
"""

from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neckband.core.arrays import Floats
from neckband.dsp import _measures
from neckband.dsp._measures import BANDS, FINE_BINS, PAST_FRAMES
from neckband.dsp.guided.layers import Dense
from neckband.dsp.measures.spectra import BIN_HZ

BINS = slice(4, 244, 2)  # 60 Hz to 3.8 kHz. Padding doubled the bins, so every other one says enough
HZ = np.arange(BINS.start, BINS.stop, BINS.step) * BIN_HZ
ENVELOPE_BANDS = 16
FLOOR = 1e-13  # of power, so that digital silence has a logarithm


def triangles(axis: NDArray[np.floating[Any]], count: int) -> NDArray[np.float64]:
    """(bin, band), evenly spaced along `axis`. They sum to 1 in each bin."""
    place = (axis - axis[0]) / (axis[-1] - axis[0]) * (count - 1)
    return np.maximum(0, 1 - np.abs(place[:, None] - np.arange(count)))  # type: ignore[no-any-return]


def mixer(matrix: NDArray[np.float64], floor: float = 0) -> Dense:
    return Dense(np.ascontiguousarray(matrix, np.float32), np.full(matrix.shape[1], floor, np.float32))


@cache
def band_layers() -> tuple[Dense, Dense, Dense, Dense]:
    """Self and ambient power to mel bands; power to even bands; and those back to an envelope over the fine bins."""
    mel, even = triangles(np.log(700 + HZ), BANDS), triangles(HZ, ENVELOPE_BANDS)
    to_mel, to_even = mel / mel.sum(axis=0), even / even.sum(axis=0)
    return mixer(to_mel), mixer(to_mel, FLOOR), mixer(to_even, FLOOR), mixer(even[:FINE_BINS].T, FLOOR)


class Features:
    """From the two tracks' power in `BINS`, as (frame, bin), to (frame, feature)."""

    def __init__(self) -> None:
        self._mean, self._past = np.zeros(BANDS, np.float32), np.zeros((PAST_FRAMES + 1, FINE_BINS), np.float32)
        self._seen = 0

    def __call__(self, own: Floats | None, ambient: Floats) -> Floats:
        """`own` may be None for silence."""
        own_to_mel, to_mel, to_even, to_envelope = band_layers()
        own_bands, envelope = None if own is None else own_to_mel(own), to_envelope(to_even(ambient))
        seen, self._seen = self._seen, self._seen + len(ambient)
        return _measures.describe(to_mel(ambient), own_bands, ambient, envelope, seen, self._mean, self._past)
