"""Signs that the wearer is speaking, from the body sensor and the air. All are ratios, free of level and geometry.

The body sensor: ambient sound leaks into it. Whitening by the leak's covariance, z = L⁻¹ x with R = L Lᴴ, leaves in z's
last entry only what the air channels cannot predict: the wearer, steps and rubs. Agreement with the air tells a whisper
from a rub, and periodicity tells a voice from both.

The air: with the beam's background R and steering vector a, the share of a frame that comes from the mouth is
c = |aᴴR⁻¹x|² / (aᴴR⁻¹a · xᴴR⁻¹x). Until a is learned, unequal levels and high coherence show a source that is near.
"""

from functools import cache

import numpy as np

from neckband.core.arrays import Floats, Spectra
from neckband.dsp import _guided
from neckband.dsp._guided import CUE_BANDS, CUE_BINS, CUES, PITCH_BINS, PITCHES, STEP, TILE
from neckband.dsp.guided import BLOCK
from neckband.dsp.guided.background import Background
from neckband.dsp.guided.beam import Beam

MEMORY_FRAMES = 250
# A sensor that comes off the skin, or goes back on, leaks in a new way. The old leak is then forgotten quickly.
HASTY_MEMORY_FRAMES = 24
STALE_BLOCKS = 8  # blocks in a row, outside turns, in which the learned leak does not fit
FITTING_LOG_SNR = -0.44, 0.26  # the range of that cue's mean while the leak fits
LOG_SNR = CUES.index("residual_log_snr")
LOWEST_PITCH, HIGHEST_PITCH = 65 / 15.625, 500 / 15.625  # in bins


@cache
def harmonic_combs() -> Floats:
    """(bin, pitch): cosines that peak on each pitch's harmonics, and ignore the spectrum's level."""
    bins, pitches = np.arange(PITCH_BINS)[:, None], np.geomspace(LOWEST_PITCH, HIGHEST_PITCH, PITCHES)
    taper = np.minimum(1, bins / pitches) * np.cos(np.pi / 2 * bins / PITCH_BINS)
    combs = np.cos(2 * np.pi * bins / pitches)
    combs -= np.sum(combs * taper, axis=0) / np.sum(taper, axis=0)
    return np.asarray(combs * taper / 30, np.float32)


class Cues:
    """Measures each cue in each band, and learns how ambient sound leaks into the body sensor."""

    def __init__(self, channels: int) -> None:
        self.leak = Background(channels, CUE_BINS)
        self.mouth = np.zeros((CUE_BINS // TILE, channels - 1, 2, TILE), np.float32)
        self._agreement = np.zeros((CUE_BINS // TILE, channels - 1, 2), np.float32)
        self._levels = np.zeros((_guided.LEVEL_ROWS, CUE_BANDS), np.float32)
        self._stale_blocks = 0

    def __call__(self, spectra: Spectra, beam: Beam, prints: Floats) -> tuple[Floats, Floats]:
        """From (channel, frame, bin): the cues as (step, band, cue), and the block's part in a voiceprint."""
        cues = np.empty((BLOCK // STEP, CUE_BANDS, len(CUES)), np.float32)
        absence = np.empty((BLOCK, CUE_BINS), np.float32)
        learned = self.leak.sums, beam.background.sums, beam.wearer
        memory, heard = (self.mouth, self._agreement, self._levels), np.zeros(prints.shape[1:], np.float32)
        _guided.listen(spectra, *learned, harmonic_combs(), *memory, prints, heard, cues, absence)
        least, most = FITTING_LOG_SNR
        fits = beam.running or least < sum(cues[-1, :, LOG_SNR].tolist()) / CUE_BANDS < most
        self._stale_blocks = 0 if fits else self._stale_blocks + 1
        self.leak.add(spectra, absence, HASTY_MEMORY_FRAMES if self._stale_blocks > STALE_BLOCKS else MEMORY_FRAMES)
        return cues, heard
