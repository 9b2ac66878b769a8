"""LogMMSE speech enhancement (Ephraim and Malah, 1985), with the noise tracked by minimum statistics (Martin, 2001)."""

import numpy as np

from neckband.core.arrays import Flags, Floats
from neckband.dsp._logmmse import Enhancer
from neckband.dsp.stft import DC_BINS, Analysis, Synthesis, fast_fft_size

HOP_SECONDS = 0.016  # cext/logmmse.c counts time in these
HOPS_PER_FRAME = 3
SPEECH_BAND_HZ = 150, 4000
LOWEST_VOICE_HZ = 70
HOP_FACTORS = 1, 9, 5, 45, 3, 27, 15  # seven sizes an octave, which keeps the hop within 6% of HOP_SECONDS


class LogMmse:
    """Takes speech out of noise in one channel, a block at a time."""

    def __init__(self, rate: int, fixed: bool = False) -> None:
        self.hop = fast_fft_size(HOP_SECONDS * rate, HOP_FACTORS)
        frame = HOPS_PER_FRAME * self.hop
        self.lag = frame - self.hop
        self._analysis, self._synthesis = Analysis(1, frame, self.hop, from_offset=True), Synthesis(1, frame, self.hop)
        hertz = np.fft.rfftfreq(frame, 1 / rate)
        speech_band = (hertz > SPEECH_BAND_HZ[0]) & (hertz < SPEECH_BAND_HZ[1])
        self._enhancer = Enhancer(speech_band, hertz**4 / (hertz**4 + LOWEST_VOICE_HZ**4), fixed)

    def __call__(self, samples: Floats) -> tuple[Floats, Flags]:
        """A whole number of hops → the speech in them, `lag` samples late, and which samples lie in a turn."""
        spectra = self._analysis(samples[None])
        spectra[..., :DC_BINS] = 0
        speaking = self._enhancer.enhance(spectra[0])
        return self._synthesis(spectra)[0], speaking.repeat(self.hop)
