"""Vocal sounds that are not words, in the air: recorded sneezes, and modelled coughs, laughs and cleared throats."""

import numpy as np
from scipy import fft

from scenes.render import RATE, speaking_rms
from training.corpus import Corpus
from training.signals import (
    Rng,
    add_at,
    coloured,
    convolved,
    draw,
    gain,
    log_uniform,
    minimum_phase,
    pick,
    samples,
    sped,
    unit_rms,
    wander,
    white,
)

VOCAL_SOUNDS = {"sneeze": 0.4, "cough": 0.25, "laugh": 0.25, "throat": 0.1}
FORMANT_RANGES_HZ = [(350, 900), (1000, 2000), (2200, 3100), (3300, 4500)]


def through_mouth(source: np.ndarray, rng: Rng) -> np.ndarray:
    """With the formants of a random vowel."""
    hz = fft.rfftfreq(512, 1 / RATE)
    peaks = sum(
        rng.uniform(0.2, 1) / (1 + ((hz - rng.uniform(*span)) / rng.uniform(50, 200)) ** 2)
        for span in FORMANT_RANGES_HZ
    )
    return convolved(source, fft.irfft(minimum_phase(np.log(peaks + rng.uniform(0.02, 0.2)))))


def glottis(size: int, pitch: float, fall: float, jitter: float, rng: Rng) -> np.ndarray:
    """A sawtooth whose pitch drops by `fall` octaves, and strays by `jitter` octaves."""
    octaves = -fall * np.linspace(0, 1, size) + jitter * wander(rng, size, RATE / 150)
    return unit_rms(np.cumsum(pitch * 2**octaves / RATE) % 1 - 0.5).astype(np.float32)


def struck(size: int, rise: float, decay: float) -> np.ndarray:
    seconds = np.arange(size, dtype=np.float32) / RATE
    return np.minimum(1, seconds / rise) * np.exp(-seconds / decay) * np.minimum(1, seconds[::-1] / 0.02)


def cough(rng: Rng) -> np.ndarray:
    """One to four times: a burst as the glottis opens, rushing air, and often a voiced end."""
    spacing, pitch, count = rng.uniform(0.25, 0.55), log_uniform(rng, 130, 400), rng.integers(1, 5)
    out = np.zeros(samples(spacing * count + 0.3), np.float32)
    for number in range(count):
        size, at = samples(rng.uniform(0.2, 0.45)), samples(spacing * number + rng.uniform(0, 0.04))
        level = gain(-number * rng.uniform(0, 4))
        envelope = struck(size, 0.006, rng.uniform(0.02, 0.05)) + rng.uniform(0.1, 0.6) * struck(size, 0.02, 0.15)
        add_at(out, at, level * envelope * (white(rng, size) + rng.uniform(0, 1) * glottis(size, pitch, 0.3, 0.3, rng)))
        if rng.random() < 0.6:
            end = samples(rng.uniform(0.05, 0.12))
            voiced = glottis(end, pitch, 0.4, 0.05, rng) * np.hanning(end)
            add_at(out, at + size * 2 // 3, level * rng.uniform(0.2, 1) * voiced)
    return through_mouth(out, rng)


def laugh(rng: Rng) -> np.ndarray:
    """Four to six breathy syllables a second, falling in pitch and level."""
    spacing, pitch, count = rng.uniform(0.16, 0.26), log_uniform(rng, 150, 520), rng.integers(3, 10)
    breathiness, fading_db = log_uniform(rng, 0.05, 2), rng.uniform(0, 2)
    out = np.zeros(samples(spacing * (count + 1)), np.float32)
    for number in range(count):
        size, at = samples(spacing * rng.uniform(0.4, 0.7)), samples(spacing * (number + rng.uniform(0, 0.1)))
        level = gain(rng.normal(0, 2) - number * fading_db)
        voiced = glottis(size, pitch * 2 ** (rng.normal(0, 0.08) - 0.04 * number), rng.uniform(0, 0.4), 0.02, rng)
        add_at(out, at, level * breathiness * white(rng, 2 * size) * np.hanning(2 * size))
        add_at(out, at + size // 2, level * voiced * np.hanning(size) ** 0.5)
    return through_mouth(out, rng)


def cleared_throat(rng: Rng) -> np.ndarray:
    size = samples(rng.uniform(0.25, 0.8))
    rasp = glottis(size, log_uniform(rng, 70, 220), rng.uniform(-0.2, 0.4), 0.25, rng) + 0.4 * white(rng, size)
    rasp *= np.hanning(size) ** 0.5 * gain(6 * wander(rng, size, RATE / 12))
    return coloured(through_mouth(rasp, rng), rng, 2, high=log_uniform(rng, 600, 4000))


def vocal_sound(corpus: Corpus, rng: Rng) -> np.ndarray:
    """At 1 while it sounds."""
    kind = draw(VOCAL_SOUNDS, rng)
    if kind == "sneeze":
        x = sped(pick(corpus.sneezes, rng), rng, 1.35)
    else:
        x = {"cough": cough, "laugh": laugh, "throat": cleared_throat}[kind](rng)
    x = coloured(x, rng, 3, low=rng.uniform(60, 150), tilt_db=rng.uniform(-3, 1))
    return x / np.float32(speaking_rms(x))
