"""The promise that nothing is lost: self + ambient equals the reference microphone, sample for sample."""

import numpy as np

from neckband.core.arrays import Floats
from neckband.dsp import _samples


def split(reference: Floats, voice: Floats, bits: int) -> tuple[Floats, Floats]:
    """The self and ambient tracks, both on the grid of `bits` (at most 24, so that float32 is exact).

    Self is the nearest value to `voice` that lets both tracks fit in full scale. Zero always fits.
    """
    return _samples.split(np.ascontiguousarray(reference, np.float32), np.ascontiguousarray(voice, np.float32), bits)
