"""Random filters and envelopes, from which the training sounds are varied."""

import math
from collections.abc import Mapping, Sequence
from functools import cache
from typing import TypeVar

import numpy as np
from scipy import fft
from scipy.signal import firwin, resample_poly

from neckband.dsp.stft import Analysis, Synthesis
from scenes.render import RATE

Rng = np.random.Generator
T = TypeVar("T")


def draw(odds: Mapping[T, float], rng: Rng) -> T:
    return list(odds)[rng.choice(len(odds), p=np.divide(list(odds.values()), sum(odds.values())))]


def pick(choices: Sequence[T], rng: Rng) -> T:
    return choices[int(rng.integers(len(choices)))]


def samples(seconds: float) -> int:
    return int(seconds * RATE)


def faded(length: int, ramp: int) -> np.ndarray:
    """An envelope of 1 that rises over its first `ramp` samples and falls over its last."""
    rising = np.arange(length, dtype=np.float32) / ramp
    return np.minimum(1, np.minimum(rising, rising[::-1]))


def add_at(out: np.ndarray, at: int, x: np.ndarray) -> None:
    """Adds as much of x as fits."""
    room = out[..., at : at + x.shape[-1]]
    room += x[..., : room.shape[-1]]


def gain(decibels: float | np.ndarray) -> np.ndarray:
    return np.float32(10) ** (np.asarray(decibels, np.float32) / 20)


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@cache
def _noise_bank() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(1 << 24, np.float32)


def white(rng: Rng, *shape: int) -> np.ndarray:
    """Cut from one long noise, since drawing it afresh would take a tenth of a scene's time."""
    bank, size = _noise_bank(), math.prod(shape)
    start = rng.integers(len(bank) - size)
    return bank[start : start + size].reshape(shape).copy()


def unit_rms(x: np.ndarray) -> np.ndarray:
    return x / (np.sqrt(np.mean(x**2)) + 1e-12)


def wander(rng: Rng, length: int, spacing: float) -> np.ndarray:
    """A random line of about unit spread that turns every `spacing` samples."""
    step = max(1, int(spacing))
    knots = white(rng, length // step + 2, 1)
    return (knots[:-1] + np.diff(knots, axis=0) * (np.arange(step, dtype=np.float32) / step)).ravel()[:length]


def harmonic(pitch: np.ndarray, rng: Rng) -> np.ndarray:
    """A tone of random timbre that follows `pitch`, in Hz for each sample."""
    wave = np.fft.irfft(white(rng, 2 * 30).view(np.complex64) * np.arange(30).clip(0, 1) / np.arange(1, 31), 2048)
    return wave[(np.cumsum(pitch / RATE, dtype=float) * 2048).astype(int) % 2048].astype(np.float32)


def minimum_phase(log_magnitude: np.ndarray) -> np.ndarray:
    cepstrum = fft.irfft(log_magnitude)
    half = cepstrum.shape[-1] // 2
    cepstrum[..., 1:half] *= 2
    cepstrum[..., half + 1 :] = 0
    return np.exp(fft.rfft(cepstrum))


def convolved(x: np.ndarray, taps: np.ndarray) -> np.ndarray:
    """As long as x, along the last axis. In overlapping blocks, since many short FFTs are quicker than one long one."""
    length, overlap = x.shape[-1], taps.shape[-1] - 1
    size = min(1 << (4 * overlap).bit_length(), fft.next_fast_len(length + overlap, real=True))
    step = size - overlap
    padded = np.zeros((*x.shape[:-1], overlap + length + -length % step), np.float32)
    padded[..., overlap : overlap + length] = x
    blocks = np.lib.stride_tricks.sliding_window_view(padded, size, axis=-1)[..., ::step, :]
    out = fft.irfft(fft.rfft(blocks) * fft.rfft(taps.astype(np.float32), size)[..., None, :], size)[..., overlap:]
    return out.reshape(*out.shape[:-2], -1)[..., :length]


def coloured(
    x: np.ndarray, rng: Rng, ripple_db: float, low: float = 1, high: float = 1e5, order: float = 2, tilt_db: float = 0
) -> np.ndarray:
    """A band-pass from `low` to `high` Hz, with a tilt per octave and random bumps."""
    hz = np.maximum(fft.rfftfreq(1024, 1 / RATE), 10)
    octaves = np.log2(hz / 1000)
    decibels = np.interp(octaves, np.linspace(-4, 3, 9), rng.normal(0, ripple_db, 9)) + tilt_db * octaves.clip(-4)
    decibels -= 10 * np.log10((1 + (low / hz) ** 4) * (1 + (hz / high) ** (2 * order)))
    return convolved(x, fft.irfft(minimum_phase(decibels / 8.686)))


@cache
def _resampling_filter(top: int) -> np.ndarray:
    return firwin(20 * top + 1, 1 / top, window=("kaiser", 5.0)).astype(np.float32)


def sped(x: np.ndarray, rng: Rng, most: float) -> np.ndarray:
    """Faster or slower by up to a factor of `most`, which moves the pitch and the formants too."""
    down = round(47 * log_uniform(rng, 1 / most, most))
    return resample_poly(x, 47, down, axis=-1, window=_resampling_filter(max(47, down))).astype(np.float32)


def stft(x: np.ndarray, frame: int) -> np.ndarray:
    """(frame, bin) of one signal."""
    return Analysis(1, frame, frame // 4)(np.pad(x, (0, frame + -len(x) % frame)).astype(np.float32)[None])[0]


def istft(spectra: np.ndarray, length: int) -> np.ndarray:
    frame = 2 * spectra.shape[-1] - 2
    return Synthesis(1, frame, frame // 4)(spectra.astype(np.complex64)[None])[0, frame * 3 // 4 :][:length]
