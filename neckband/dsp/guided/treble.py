"""The band above 8 kHz, from the reference microphone alone."""

import numpy as np

from neckband.core.arrays import Floats, Spectra
from neckband.dsp._guided import BINS
from neckband.dsp.guided import BLOCK
from neckband.dsp.guided.delay import Delay

GUIDE = slice(BINS * 5 // 8, BINS * 15 // 16)  # 5 to 7.5 kHz, where the same consonants sound
MEMORY_FRAMES = 40
OVERSUBTRACTION = 2.5
SILENCE = 1e-14


def power(spectra: Spectra) -> Floats:
    return np.square(np.abs(spectra))


class Treble:
    """Keeps what stands above the background, as far as the wearer explains the rise just below 8 kHz."""

    def __init__(self, bins: int, lookahead: int) -> None:
        self._background = np.zeros(bins - GUIDE.start, np.float32)
        self._frames = 1e-6
        self._late: Delay[Spectra] = Delay(lookahead)

    def __call__(self, reference: Spectra, voice: Spectra | None) -> Spectra | None:
        """For the frames a lookahead before those of `reference`, which are the voice's. None outside turns."""
        late = self._late(reference[:, GUIDE.start :])
        late_power = power(late)
        if voice is None:
            self._add(late_power.sum(axis=0), BLOCK)
            return None
        background = self._background / self._frames + SILENCE
        guide, above = slice(GUIDE.stop - GUIDE.start), slice(BINS - GUIDE.start, None)
        spoken, usual = power(voice[:, GUIDE]).sum(axis=1), float(background[guide].sum())
        unexplained = np.maximum(late_power[:, guide].sum(axis=1) - usual - spoken, 0)
        presence = spoken / (spoken + unexplained + 0.02 * usual)
        absence = usual / (usual + 20 * spoken)
        self._add(absence @ late_power, float(absence.sum()))
        gain = np.maximum(1 - OVERSUBTRACTION * background[above] / (late_power[:, above] + SILENCE), 0)
        gain *= np.minimum(1.5 * presence, 1)[:, None]
        return np.asarray(late[:, above] * gain, np.complex64)

    def _add(self, powers: Floats, frames: float) -> None:
        forget = 1 - frames / MEMORY_FRAMES
        # Without the floor, digital silence would decay into denormals, which are slow.
        self._background = forget * self._background + (powers + SILENCE**2)
        self._frames = forget * self._frames + frames
