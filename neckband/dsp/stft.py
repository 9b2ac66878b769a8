"""The short-time Fourier transform, a block at a time.

Analysis then synthesis returns the input `frame - hop` samples late. The hop must divide the frame at least twice.
"""

from collections.abc import Sequence

import numpy as np

from neckband.core.arrays import Floats, Spectra
from neckband.dsp._samples import overlap_add, windowed

DC_BINS = 2  # a Hann window puts a constant offset into these, and no others
ODD_FACTORS = [3**threes * 5**fives for threes in range(8) for fives in range(6)]


def fast_fft_size(samples: float, odd_factors: Sequence[int] = ODD_FACTORS, *, round_down: bool = False) -> int:
    """The nearest size that the FFT is fast at: one of `odd_factors` times a power of two."""
    sizes = (odd << power for odd in odd_factors for power in range(18))
    return min((size for size in sizes if size <= samples or not round_down), key=lambda size: abs(size - samples))


def hann(frame: int) -> Floats:
    return np.hanning(frame + 1)[:-1].astype(np.float32)


class Analysis:
    """Samples to spectra. Before the start lies silence: zeros, or with `from_offset` the first block's DC offset."""

    def __init__(self, channels: int, frame: int, hop: int, *, from_offset: bool = False) -> None:
        self._hop, self._window, self._awaits_offset = hop, hann(frame), from_offset
        self._past = np.zeros((channels, frame - hop), np.float32)

    def __call__(self, samples: Floats) -> Spectra:
        """(channel, sample), a whole number of hops → (channel, frame, bin), one frame a hop."""
        if self._awaits_offset:  # a step up to it would be heard as a loud knock
            self._past[:], self._awaits_offset = samples.mean(axis=1, keepdims=True), False
        joined = np.ascontiguousarray(np.concatenate([self._past, samples], axis=1), np.float32)
        self._past = joined[:, samples.shape[1] :]
        return np.fft.rfft(windowed(joined, self._window, self._hop), norm="ortho").astype(np.complex64, copy=False)


class Synthesis:
    """Spectra to samples, by overlap-add."""

    def __init__(self, channels: int, frame: int, hop: int) -> None:
        self._frame, self._hop = frame, hop
        window = hann(frame).reshape(-1, hop)
        self._window = (window / np.sum(window**2, axis=0)).ravel()
        self._unfinished = np.zeros((channels, frame - hop), np.float32)

    def __call__(self, spectra: Spectra) -> Floats:
        """(channel, frame, bin) → (channel, sample), one hop a frame."""
        frames = np.ascontiguousarray(np.fft.irfft(spectra, self._frame, norm="ortho"), np.float32)
        length, overlap = spectra.shape[1] * self._hop, self._frame - self._hop
        sums = np.zeros((len(spectra), length + overlap), np.float32)
        sums[:, :overlap] = self._unfinished
        overlap_add(frames, self._window, self._hop, sums)
        self._unfinished = sums[:, length:]
        return sums[:, :length]
