"""The voice's pitch, from its autocorrelation over that of the window (Boersma, 1993)."""

from functools import cache

import numpy as np

from neckband.core.arrays import Floats, Spectra
from neckband.dsp import _measures
from neckband.dsp._measures import FFT_SIZE
from neckband.dsp.guided.layers import Dense
from neckband.dsp.measures import spectra
from neckband.dsp.measures.spectra import BIN_HZ, WINDOW

LOWEST_HZ, HIGHEST_HZ, CANDIDATES = 68, 640, 119
OCTAVE_STEP = float(np.log2(HIGHEST_HZ / LOWEST_HZ)) / (CANDIDATES - 1)
BINS = 84  # up to 1.3 kHz: higher harmonics would make peaks narrower than the candidates' spacing
OCTAVE_COST = 0.05  # of correlation, for each octave down: a voice repeats after two periods too
VOICED_CORRELATION = 0.58
QUIETEST = 10 ** (-25 / 10)  # of the recent peak power. Below it lie hum and the room's echoes
PEAK_DECAY = 10 ** (-1 / 10 / spectra.FRAME_RATE)  # 1 dB a second, while there is any sound
LARGEST_STEP = 0.2  # octaves from one frame to the next. A frame further than this from both neighbours is not voiced
SETTINGS = LOWEST_HZ, OCTAVE_STEP, OCTAVE_COST, VOICED_CORRELATION, QUIETEST, PEAK_DECAY, LARGEST_STEP
LAG = spectra.LAG + 1  # frames


@cache
def correlator() -> Dense:
    """From a power spectrum to the autocorrelation at each candidate's period, and last at no lag."""
    hz = np.arange(FFT_SIZE // 2 + 1) * BIN_HZ
    periods = np.append(2 ** (-OCTAVE_STEP * np.arange(CANDIDATES)) / LOWEST_HZ, 0)
    cosines = np.cos(2 * np.pi * hz[:, None] * periods)
    of_window = np.abs(np.fft.rfft(WINDOW, FFT_SIZE)) ** 2 * np.where(hz, 2, 1) @ cosines
    passband = np.interp(hz[:BINS], [30, 60, 600, BINS * BIN_HZ], [0, 1, 1, 0])
    matrix = passband[:, None] * cosines[:BINS] * of_window[-1] / of_window
    return Dense(np.ascontiguousarray(matrix, np.float32), np.zeros(len(periods), np.float32))


class Pitch:
    """Tracks the pitch in Hz, or 0 where there is none. Each result is for the frame before its spectrum."""

    def __init__(self, frame_rate: float) -> None:
        lowest_hz = LOWEST_HZ * frame_rate / spectra.FRAME_RATE  # they differ where the hop had to be rounded
        self._settings = lowest_hz, *SETTINGS[1:]
        # The last two frames' octaves above LOWEST_HZ (NaN where they are not periodic), and the recent peak power.
        self._state = np.array([np.nan, np.nan, 0], np.float32)

    def __call__(self, voice: Spectra) -> Floats:
        return _measures.track_pitch(correlator()(_measures.power(voice, slice(BINS))), self._settings, self._state)
