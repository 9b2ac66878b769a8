"""The covariance, in each bin, of what the microphones hear apart from the wearer."""

import numpy as np

from neckband.core.arrays import Floats, Spectra
from neckband.dsp import _guided


class Background:
    """A weighted covariance with a fading memory."""

    def __init__(self, channels: int, bins: int) -> None:
        self.sums = np.zeros((bins // _guided.TILE, channels**2 + 1, _guided.TILE), np.float32)

    def add(self, spectra: Spectra, absence: Floats, memory_frames: float) -> None:
        """R = Σ w x xᴴ / Σ w over a fading past, with w = absence · √(loud / (loud + present power)).

        `loud` is a few times the usual power, and keeps one bark from taking over R.
        """
        _guided.accumulate(spectra, absence, 1 - len(absence) / memory_frames, self.sums)
