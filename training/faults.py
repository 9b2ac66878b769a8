"""A body sensor that fails: when, how, and what its channel then carries."""

from typing import NamedTuple

import numpy as np

from scenes.render import RATE
from training.sensors import from_air, rub, rubs
from training.signals import Rng, add_at, coloured, draw, gain, log_uniform, pick, unit_rms, wander, white

SENSOR_STATES = ("sound", "off_skin", "hum", "rumble", "hiss", "dead", "swapped")
FAULTS = {
    "sound": 0.8,
    "off_skin": 0.03,
    "hum": 0.01,
    "rumble": 0.01,
    "hiss": 0.01,
    "swapped": 0.02,
    "dead": 0.05,
    "taken_off": 0.07,  # the sensor is off the skin, and the wearer has gone
}
UNTOUCHED_SHARE = 0.25  # of the faults, in which the sensor's leak and hiss stay as they were
COURSES = {"throughout": 0.3, "begins": 0.45, "ends": 0.1, "passes": 0.15}


class Fault(NamedTuple):
    """One of `FAULTS`, and the samples that it covers."""

    name: str
    start: int
    stop: int

    @classmethod
    def random(cls, name: str, length: int, rng: Rng) -> "Fault":
        course = draw(COURSES, rng)
        if name == "dead" and rng.random() < 0.9:
            course = "throughout"
        if name == "taken_off" and course != "throughout":
            course = "begins"
        start, stop = {
            "throughout": (0, 1),
            "begins": (rng.uniform(0.25, 0.65), 1),
            "ends": (0, rng.uniform(0.3, 0.65)),
            "passes": (rng.uniform(0.15, 0.35), rng.uniform(0.55, 0.8)),
        }[course]
        return cls(name, 0, 0) if name == "sound" else cls(name, int(start * length), int(stop * length))

    @property
    def state(self) -> str:
        return "off_skin" if self.name == "taken_off" else self.name


def mains_hum(length: int, rng: Rng) -> np.ndarray:
    orders = np.arange(1, round(log_uniform(rng, 2, 40)))
    levels = gain(rng.normal(0, 5, len(orders))) / orders ** rng.uniform(0.5, 2)
    levels[1::2] *= pick([1, 0.1], rng)  # a symmetric wave has only odd harmonics
    cycle = np.fft.irfft(np.r_[0, levels * np.exp(2j * np.pi * rng.random(len(orders)))], 8192).astype(np.float32)
    hz = pick([50, 60], rng) + rng.normal(0, 0.05)
    hum = cycle[(np.arange(length) * (hz / RATE * len(cycle))).astype(int) % len(cycle)]
    return unit_rms(hum) * gain(pick([0, 0, 3], rng) * wander(rng, length, RATE))


def failed_signal(state: str, air: np.ndarray, untouched: np.ndarray, rng: Rng) -> np.ndarray:
    """Relative to a working sensor's speech at 1. `air` is (microphone, sample), with the wearer at 1."""
    length = air.shape[1]
    unchanged = rng.random() < UNTOUCHED_SHARE
    floor = white(rng, length) * gain(-rng.uniform(25, 60))
    match state:
        case "off_skin" if unchanged:
            return untouched
        case "off_skin":
            heard = from_air(air, rng)
            if rng.random() < 0.3:
                heard = np.tanh(heard / 4) * 4
            dangling = rubs(length, rng) * gain(-rng.uniform(0, 15)) if rng.random() < 0.4 else 0
            return heard * gain(rng.uniform(-32, 3)) + dangling + floor
        case "hum":
            return mains_hum(length, rng) * gain(rng.uniform(-20, 12)) + (untouched if unchanged else floor)
        case "rumble":
            rumble = coloured(white(rng, length), rng, 3, high=log_uniform(rng, 20, 300), order=rng.uniform(1, 4))
            swell = gain(rng.uniform(0, 7) * wander(rng, length, RATE * log_uniform(rng, 0.1, 2)))
            return unit_rms(rumble * swell) * gain(rng.uniform(-15, 12)) + (untouched if unchanged else floor)
        case "hiss":
            hiss = coloured(floor, rng, 2, tilt_db=rng.uniform(-4, 1)) if rng.random() < 0.5 else floor
            return unit_rms(hiss) * gain(rng.uniform(-48, 0))
        case _:
            return np.zeros(length, np.float32)


def with_fault(body: np.ndarray, untouched: np.ndarray, fault: Fault, air: np.ndarray, rng: Rng) -> np.ndarray:
    """A swap is left to the caller, since it changes an air channel too."""
    if fault.state in ("sound", "swapped"):
        return body
    body, failed = body.copy(), slice(fault.start, fault.stop)
    body[failed] = failed_signal(fault.state, air[:, failed], untouched[failed], rng)
    for edge in (fault.start, fault.stop):
        if edge and fault.state != "dead" and rng.random() < 0.5:  # the sensor scrapes as it goes or returns
            add_at(body, edge, log_uniform(rng, 0.3, 3) * rub(rng))
    return body
