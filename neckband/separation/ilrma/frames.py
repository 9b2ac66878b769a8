"""From samples to what ILRMA is fitted to."""

from typing import NamedTuple

import numpy as np

from neckband.core.arrays import Flags, Floats, Spectra
from neckband.dsp.ilrma_arithmetic import ARITHMETIC, MIXTURE_BITS, Numbers
from neckband.dsp.stft import Analysis
from neckband.dsp.tiles import tiled
from neckband.separation.ilrma.plan import Plan

SILENCE = 1e-12  # a frame with a lower peak tells nothing, and is not fitted
DITHER = 3e-6  # of a frame's peak; with it, dead or duplicated channels still span every direction
DITHER_FRAMES = 17  # a prime, so that it falls out of step with any block
CUE_HZ = (100, 1500)  # where the body microphone hears speech


class ScaledFrames(NamedTuple):
    """ScaledFrames that are each scaled to a peak of 1.

    ILRMA's activations absorb that exactly, and the kernels need not span the range from a whisper to a slammed door.
    """

    spectra: Spectra  # (channel, frame, bin), every bin
    levels: Floats  # the peak that each frame had; 0 for silence
    mixture: Numbers  # the demixed bins, dithered, as the kernels take them

    @property
    def audible(self) -> Flags:
        return self.levels > 0

    def cue(self, plan: Plan) -> Floats:
        """The power in each frame of the channel that favours the wearer most."""
        band = self.spectra[-1 if plan.body else 0, :, plan.band(*CUE_HZ)]
        cue: Floats = np.mean(band.real**2 + band.imag**2, axis=1) + np.float32(DITHER**2)
        return cue


class Framer:
    """Turns a stream of samples into `ScaledFrames`."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._analysis = Analysis(plan.channels, plan.frame, plan.hop)
        noise = np.random.default_rng(0).random((plan.channels, DITHER_FRAMES, 2 * plan.bins), np.float32)
        self._dither = ((2 * noise - 1) * np.float32(DITHER)).view(np.complex64)
        self._count = 0

    def __call__(self, samples: Floats) -> ScaledFrames:
        """(channel, sample), a whole number of hops."""
        spectra = self._analysis(samples)
        parts = spectra.view(np.float32)
        peaks = np.maximum(parts.max(axis=(0, 2)), -parts.min(axis=(0, 2)))
        parts /= np.maximum(peaks, np.float32(SILENCE))[:, None]
        dithered = self._dither.take(np.arange(self._count, self._count + len(peaks)), axis=1, mode="wrap")
        dithered += spectra[..., : self._plan.bins]
        self._count = (self._count + len(peaks)) % DITHER_FRAMES
        mixture = ARITHMETIC[self._plan.arithmetic].encode(tiled(dithered), MIXTURE_BITS)
        return ScaledFrames(spectra, peaks * (peaks > SILENCE), mixture)
