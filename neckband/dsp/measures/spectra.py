"""Short spectra of the telephone band, which are the same whatever the sample rate.

Each hop of the input is resampled to `HOP` samples. Frames are padded, or their autocorrelation would wrap round.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from neckband.core.arrays import Floats, Spectra
from neckband.dsp import _measures
from neckband.dsp._measures import FFT_SIZE, HOP
from neckband.dsp.stft import hann

FRAME_RATE = 50  # a second
WINDOW = hann(2 * HOP)  # 40 ms, or three periods of a deep voice
BIN_HZ = FRAME_RATE * HOP / FFT_SIZE
FILTER_HALF_WIDTH = 4  # in resampled samples
LAG = 1  # frames


def hop_at(rate: int) -> int:
    return round(rate / FRAME_RATE)


@cache
def resampling_filter(hop: int) -> tuple[NDArray[np.intc], Floats]:
    """A windowed sinc for each output of a hop, and where in the input it starts. The delay is half a hop."""
    stretch = hop / HOP
    taps = int(np.ceil(2 * FILTER_HALF_WIDTH * stretch / _measures.TILE)) * _measures.TILE
    centres = hop / 2 + np.arange(HOP) * stretch
    starts = (centres - taps / 2 + 1).astype(np.intc)
    offsets = (starts[:, None] + np.arange(taps) - centres[:, None]) / stretch
    table = np.sinc(offsets) * np.cos(np.pi / 2 * (offsets / FILTER_HALF_WIDTH).clip(-1, 1)) ** 2
    return starts, (table / table.sum(axis=1, keepdims=True)).astype(np.float32)


class NarrowSpectra:
    """(hop, sample) → (frame, bin). Each frame is centred on the middle of the hop `LAG` before."""

    def __init__(self, hop: int) -> None:
        self._filter = resampling_filter(hop)
        self._last_input, self._last_output = np.zeros((1, hop), np.float32), np.zeros(HOP, np.float32)

    def __call__(self, hops: Floats) -> Spectra:
        hops = np.concatenate((self._last_input, hops))
        self._last_input = hops[-1:]
        frames = _measures.narrow_frames(hops, *self._filter, WINDOW, self._last_output)
        return np.fft.rfft(frames, norm="ortho").astype(np.complex64, copy=False)
