"""What the air carries besides the wearer: talkers, crowds, noises and wind."""

import numpy as np

from scenes.render import RATE
from training.corpus import Corpus
from training.signals import Rng, add_at, coloured, gain, harmonic, log_uniform, pick, sped, unit_rms, wander, white
from training.vocal import vocal_sound

BRIGHT_SHARE = 0.25  # of the noises, which lose their bass: most recordings have plenty


def strung(clips: list[np.ndarray], length: int, rng: Rng, most_speed: float, longest_pause: float = 0) -> np.ndarray:
    parts: list[np.ndarray] = []
    while sum(map(len, parts)) < length:
        clip = pick(clips, rng)
        start = rng.integers(len(clip) * 3 // 4)
        parts.append(sped(clip[start : start + length], rng, most_speed) / clip.std())
        parts.append(np.zeros(int(rng.uniform(0, longest_pause) * RATE), np.float32))
    return np.concatenate(parts)[:length]


def decays(length: int, rng: Rng, spacing: float, seconds: float) -> np.ndarray:
    """An envelope of sudden onsets about `spacing` seconds apart."""
    onsets = np.cumsum(rng.exponential(spacing * RATE, int(2 * length / RATE / spacing) + 2)).astype(int)
    last = np.searchsorted(onsets, np.arange(length), "right")
    since = np.arange(length) - np.append(-length, onsets)[last]
    return (rng.uniform(0.2, 1, len(onsets) + 1)[last] * np.exp(-np.minimum(since / RATE / seconds, 20))).astype("f")


def synthetic_noise(length: int, rng: Rng) -> np.ndarray:
    match rng.integers(5):
        case 0:  # wash
            return white(rng, length) * gain(rng.uniform(0, 8) * wander(rng, length, log_uniform(rng, 1e3, 5e4)))
        case 1:  # engine
            pitch = log_uniform(rng, 40, 400) * 2 ** (rng.uniform(0, 0.4) * wander(rng, length, RATE))
            return unit_rms(harmonic(pitch, rng)) + rng.uniform(0, 0.5) * white(rng, length)
        case 2:  # clatter
            return white(rng, length) * (
                decays(length, rng, log_uniform(rng, 0.1, 2), log_uniform(rng, 0.01, 0.2)) + 0.01
            )
        case 3:  # the whine of a tool
            pitches = [log_uniform(rng, 80, 1500) * 2 ** (0.01 * wander(rng, length, RATE)) for _ in range(3)]
            return unit_rms(np.sum([harmonic(pitch, rng) for pitch in pitches], 0)) + gain(-20) * white(rng, length)
        case _:  # three instruments
            beat = int(rng.uniform(0.15, 0.6) * RATE)
            pluck = np.resize(np.exp(-np.arange(beat) / beat * rng.uniform(0, 4)), length)
            notes = 80 * 2 ** (rng.integers(0, 36, (3, length // beat + 1)) / 12)
            return (sum(harmonic(np.repeat(line, beat)[:length], rng) for line in notes) * pluck).astype(np.float32)


def other_voices(corpus: Corpus, rng: Rng) -> list[np.ndarray]:
    if rng.random() < 0.15:
        return corpus.children
    return corpus.talkers + [pair[0] for person in corpus.wearers for pair in person]


def ambient_source(corpus: Corpus, kind: str, length: int, rng: Rng) -> np.ndarray:
    match kind:
        case "talker":
            clips = other_voices(corpus, rng)
            x = strung(clips if rng.random() < 0.5 else [pick(clips, rng)], length, rng, 1.25, rng.choice([0, 4]))
        case "babble":
            x = np.sum([strung(corpus.talkers, length, rng, 1.25) for _ in range(rng.integers(2, 4))], axis=0)
        case "recorded":
            clips = pick(list(corpus.noises.values()), rng)
            way = rng.choice([1, -1], p=[0.8, 0.2])
            x = strung([pick(clips, rng)[::way] for _ in range(rng.choice([1, 3]))], length, rng, 1.6)
        case "vocal":  # other people cough and laugh too
            x = np.zeros(length, np.float32)
            for at in rng.integers(length, size=1 + length // RATE // 3):
                add_at(x, at, vocal_sound(corpus, rng))
        case _:
            x = coloured(synthetic_noise(length, rng), rng, 5, tilt_db=rng.uniform(-6, 0))
    if kind not in ("talker", "babble") and rng.random() < BRIGHT_SHARE:
        return unit_rms(coloured(x, rng, 4, low=log_uniform(rng, 80, 500), tilt_db=rng.uniform(0, 6)))
    return unit_rms(coloured(x, rng, 3, low=rng.uniform(40, 120)))


def wind(count: int, length: int, rng: Rng) -> np.ndarray:
    """Gusts reach every microphone, but the turbulence at each is its own."""
    gusts = gain(7 * wander(rng, length, RATE * rng.uniform(0.2, 1.5)))
    eddies = np.array([gain(rng.normal(0, 3) + 4 * wander(rng, length, RATE / 8)) for _ in range(count)])
    return unit_rms(coloured(white(rng, count, length), rng, 2, low=40, high=rng.uniform(80, 400)) * gusts * eddies)
