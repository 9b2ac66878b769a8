"""A working body sensor: its response, the air's leak into it, and the noises that only it hears."""

from typing import NamedTuple

import numpy as np

from scenes.render import RATE, hiss_like
from training.rooms import LEAD
from training.signals import (
    Rng,
    add_at,
    coloured,
    gain,
    harmonic,
    log_uniform,
    pick,
    samples,
    unit_rms,
    wander,
    white,
)


class Sensor(NamedTuple):
    """A kind of body sensor. Each pair is a range to draw from."""

    looseness: tuple[float, float]  # see voices.Wearer
    treble_hz: tuple[float, float]  # where its response begins to fall
    leak_db: tuple[float, float]
    own_leak: float  # the chance that the wearer's voice also reaches it through the air
    pulse: float  # the chance that it hears the heart


SENSORS = {
    "throat": Sensor((1, 1), (8000, 20000), (-30, -10), 0.4, 0.15),
    "nam": Sensor((1, 1), (500, 2500), (-30, -10), 0.4, 0.5),
    "in-ear": Sensor((0.1, 0.7), (400, 2500), (-30, -6), 1, 0.5),
}


def thump(decay: float, hz: float) -> np.ndarray:
    seconds = np.arange(RATE // 4, dtype=np.float32) / RATE
    return np.exp(-seconds / decay) * np.sin(2 * np.pi * hz * seconds)


def beats(length: int, spacing: float, rng: Rng) -> list[int]:
    return [samples(at + rng.uniform(0, 0.05)) for at in np.arange(rng.random(), length / RATE, spacing)]


def steps(length: int, rng: Rng) -> np.ndarray:
    out = np.zeros(length, np.float32)
    decay, top = rng.uniform(0.015, 0.06), rng.uniform(70, 140)
    for at in beats(length, rng.uniform(0.35, 0.9), rng):
        add_at(out, at, thump(decay, rng.uniform(top / 2, top)))
    return out


def heartbeats(length: int, rng: Rng) -> np.ndarray:
    out = np.zeros(length, np.float32)
    spacing, hz, second = rng.uniform(0.45, 1.1), rng.uniform(20, 60), rng.uniform(0.3, 1)
    for at in beats(length, spacing, rng):
        add_at(out, at, thump(0.035, hz))
        add_at(out, at + samples(0.33 * spacing**0.5), second * thump(0.025, 1.4 * hz))
    return out


def rub(rng: Rng) -> np.ndarray:
    """A collar's rub, or a knock."""
    size = samples(log_uniform(rng, 0.05, 1.0))
    noise = coloured(rng.laplace(size=size).astype("f"), rng, rng.uniform(0, 4), high=log_uniform(rng, 300, 3000))
    return unit_rms(noise) * (np.hanning(size) if rng.random() < 0.7 else np.exp(-np.arange(size) / size * 6))


def swallow(rng: Rng) -> np.ndarray:
    """A few wet clicks around a gulp."""
    out = np.zeros(samples(rng.uniform(0.4, 0.9)), np.float32)
    for at in rng.integers(len(out) * 3 // 4, size=rng.integers(3, 10)):
        add_at(out, at, rng.uniform(0.3, 3) * thump(log_uniform(rng, 0.002, 0.015), log_uniform(rng, 250, 2000)))
    add_at(out, len(out) // 3, rng.uniform(1, 3) * thump(rng.uniform(0.02, 0.06), rng.uniform(60, 250)))
    return out


def pulsed_noise(length: int, period: float, sharpness: float, rng: Rng) -> np.ndarray:
    """Breathing when slow, and chewing when quick."""
    phase = np.arange(length, dtype=np.float32) / np.float32(period * RATE) + 0.15 * wander(rng, length, period * RATE)
    noise = coloured(white(rng, length), rng, 4, low=log_uniform(rng, 30, 200), high=log_uniform(rng, 300, 1500))
    return unit_rms(noise) * np.abs(np.sin(np.pi * (phase + rng.random()))) ** sharpness


def drone(length: int, rng: Rng) -> np.ndarray:
    """Mains hum, or a vehicle's engine through the seat: pitched like a voice, but unbroken."""
    drift = pick([0, rng.uniform(0, 0.5)], rng) * wander(rng, length, RATE * rng.uniform(1, 4))
    sound = harmonic(log_uniform(rng, 25, 180) * 2**drift, rng) * gain(8 * drift)
    return unit_rms(coloured(sound, rng, 3, high=log_uniform(rng, 200, 3000)))


def rubs(length: int, rng: Rng) -> np.ndarray:
    out = np.zeros(length, np.float32)
    for at in rng.integers(length, size=rng.poisson(length / RATE / pick([1.5, 4, 15], rng))):
        add_at(out, at, log_uniform(rng, 0.08, 1.2) * rub(rng))
    return out


def body_noises(sensor: Sensor, length: int, walking: bool, rng: Rng) -> np.ndarray:
    """Relative to the wearer's speech at 1."""
    out = rubs(length, rng)
    if walking or rng.random() < 0.08:
        out += steps(length, rng) * (log_uniform(rng, 0.5, 5) if walking else log_uniform(rng, 0.05, 0.5))
    if rng.random() < sensor.pulse:
        out += heartbeats(length, rng) * log_uniform(rng, 0.05, 1.5)
    for at in rng.integers(length, size=rng.poisson(length / RATE / 20)):
        add_at(out, at, log_uniform(rng, 0.1, 1) * swallow(rng))
    if rng.random() < 0.15:
        out += pulsed_noise(length, rng.uniform(1.3, 2.5), 3, rng) * gain(-rng.uniform(20, 36))
    if rng.random() < 0.05:
        out += pulsed_noise(length, rng.uniform(0.55, 0.9), 12, rng) * gain(-rng.uniform(4, 20))
    if rng.random() < 0.2:
        out += drone(length, rng) * gain(-rng.uniform(8, 30))
    return out


def from_air(air: np.ndarray, rng: Rng) -> np.ndarray:
    """What a body sensor picks up of the sound around it, given as (microphone, sample)."""
    weights = rng.dirichlet(np.full(len(air), 0.4)).astype(np.float32)
    return coloured(weights @ air, rng, rng.uniform(0, 4), high=log_uniform(rng, 600, 4000))


def body_signal(
    sensor: Sensor, voice: np.ndarray, own: np.ndarray, ambient: np.ndarray, walking: bool, rng: Rng
) -> tuple[np.ndarray, np.ndarray]:
    """What the sensor gives, and what it would give with the same leak and hiss but no touch of the skin.

    `voice` is what tissue carries. `own` and `ambient` are the air around the sensor, as (microphone, sample).
    """
    length = len(voice)
    treble, order = log_uniform(rng, *sensor.treble_hz), rng.uniform(1, 3)
    heard = coloured(voice, rng, 3, low=log_uniform(rng, 20, 200), high=treble, order=order)
    body = np.roll(heard * (voice.std() / heard.std()), LEAD + rng.integers(-40, 41))
    body += white(rng, length) * gain(-rng.uniform(35, 60))
    leak = from_air(ambient + own * (rng.random() < sensor.own_leak), rng) * gain(rng.uniform(*sensor.leak_db))
    untouched = leak + np.resize(hiss_like(body, length // 4, rng), length).astype(np.float32)
    body += leak + body_noises(sensor, length, walking, rng)
    if rng.random() < 0.2:
        limit = rng.uniform(1.5, 6)
        body = limit * np.tanh(body / limit)
    sign = pick([-1, 1], rng)
    return sign * body, sign * untouched
