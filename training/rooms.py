"""Random bands in random rooms: early reflections by mirror images, then a diffuse tail."""

from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np
from scipy import fft

from neckband.dsp.stft import Synthesis
from scenes.acoustics import ANGLES, RADIUS, C, sphere, unit, yaw
from scenes.render import RATE
from training.signals import Rng, convolved, gain, log_uniform, white

TAPS = 256
HZ = fft.rfftfreq(TAPS, 1 / RATE)
LEAD = RATE // 125 // 3  # samples before the sound reaches the band's centre, as in scenes.acoustics
TAIL_DIRECTIONS = 40
OUTDOOR_SHARE, OUTDOOR_RT60 = 0.06, 0.04  # s: next to no echo
MIRRORS = np.array([m for m in product(range(-3, 4), repeat=3) if np.abs(m).sum() <= 3])


@cache
def neck(radius: float, distance: float) -> np.ndarray:
    """(angle, bin) on a sphere of any radius: a larger one acts as the standard one does at a higher frequency."""
    rate = round(RATE * radius / RADIUS)
    taps = sphere(rate, distance * RADIUS / radius)
    return (fft.rfft(taps, TAPS) * np.exp(2j * np.pi * HZ / RATE * (rate // 125 // 3 - LEAD))).astype(np.complex64)


@dataclass(frozen=True)
class Band:
    """Where the air microphones sit."""

    directions: np.ndarray  # (microphone, 3), from the centre of the neck
    radius: float
    shadowed: bool  # on a rigid neck, or in free air

    @classmethod
    def random(cls, rng: Rng, count: int) -> "Band":
        """The last microphone may be anywhere on the band: it is the spare that only the body sensor hears."""
        layout = rng.choice(["arc", "ring", "scatter"], p=[0.72, 0.13, 0.15])
        span = {"arc": rng.uniform(100, 260), "ring": 360 - 360 / count, "scatter": 360}[layout]
        places = rng.random(count) - 0.5
        if layout != "scatter":
            places[:-1] = np.linspace(-0.5, 0.5, count - 1)
        azimuths = 180 + rng.normal(0, 5) + span * places
        elevations = rng.uniform(-35, 0) + rng.normal(0, 15 if layout == "scatter" else 2, count)
        directions = np.array([unit(a, e) for a, e in zip(azimuths, elevations, strict=True)])
        order = rng.permutation(count) if rng.random() < 0.2 else np.arange(count)
        return cls(directions[order], rng.choice([0.055, 0.065, 0.08, 0.09, 0.105]), rng.random() < 0.85)

    def transfer(self, directions: np.ndarray, distance: float) -> np.ndarray:
        """(direction, microphone, bin) from sources at one distance, relative to the free field at the centre."""
        cosines = np.clip(directions @ self.directions.T, -1, 1)
        if not self.shadowed:
            paths = np.sqrt(distance**2 + self.radius**2 - 2 * distance * self.radius * cosines)[..., None]
            turns = ((paths - distance) / C + LEAD / RATE) * HZ
            return (distance / paths * np.exp(-2j * np.pi * turns)).astype(np.complex64)
        table, place = neck(self.radius, distance), np.arccos(cosines) / ANGLES[1]
        below = np.minimum(place.astype(int), len(ANGLES) - 2)
        return table[below] + (place - below)[..., None].astype(np.float32) * (table[below + 1] - table[below])


class Room:
    """A shoebox of random size and reverberation, with the band somewhere near its middle."""

    def __init__(self, rng: Rng, longest_rt60: float = 0.8) -> None:
        self.rng = rng
        self.size = rng.uniform([3, 3, 2.4], [10, 9, 4])
        self.centre = self.size * rng.uniform(0.25, 0.75, 3)
        self.centre[2] = rng.uniform(1.1, 1.6)
        self.rt60 = OUTDOOR_RT60 if rng.random() < OUTDOOR_SHARE else log_uniform(rng, 0.12, longest_rt60)
        self.volume = self.size.prod()
        absorption = 0.161 * self.volume / (self.rt60 * 2 * self.size @ np.roll(self.size, 1))
        self.reflection = np.sqrt(1 - min(absorption, 0.99))

    def tail(self) -> tuple[np.ndarray, np.ndarray]:
        """Directions, and (bin, direction, frame) of decaying noise from each, for a source of 1 at one metre."""
        seconds = np.arange(int(min(self.rt60, 0.6) * 0.8 * RATE / (TAPS // 2)) + 4) * (TAPS // 2) / RATE
        rt60 = self.rt60 * (np.maximum(HZ, 200) / 1000) ** -self.rng.uniform(0, 0.3)
        onset = np.clip(seconds / 0.035 - 0.5, 0, 1)[:, None]  # where the mirror images thin out
        power = 4 * np.pi * C / self.volume / RATE * onset * 10 ** (-6 * seconds[:, None] / rt60)
        noise = white(self.rng, TAIL_DIRECTIONS, len(seconds), 2 * len(HZ)).view(np.complex64)
        directions = self.rng.normal(size=(TAIL_DIRECTIONS, 3))
        directions /= np.linalg.norm(directions, axis=1, keepdims=True)
        noise *= np.sqrt(power / TAIL_DIRECTIONS / 2).astype(np.float32) * gain(self.rng.uniform(-3, 3))
        return directions, noise.transpose(2, 0, 1).copy()

    def late_response(self, band: Band, heading: float, tail: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
        """(microphone, tap) to the tail, which is the same wherever the source is."""
        directions, noise = tail
        transfer = band.transfer(directions @ yaw(heading), 3.0)
        late = (transfer.transpose(2, 1, 0).copy() @ noise).transpose(1, 2, 0)
        return Synthesis(len(late), TAPS, TAPS // 2)(late)

    def response(self, band: Band, place: np.ndarray, heading: float, late: np.ndarray) -> np.ndarray:
        """(microphone, tap) to a source at `place` from the band's centre."""
        source = self.centre + place
        images = MIRRORS * self.size + np.where(MIRRORS % 2, self.size - source, source)
        offsets = (images - self.centre) @ yaw(heading)
        distances = np.linalg.norm(offsets, axis=1)
        directions = offsets / distances[:, None]
        spectra = band.transfer(directions, 3.0)
        nearest = distances.argmin()
        if distances[nearest] < 0.3:
            spectra[nearest] = band.transfer(directions[[nearest]], round(distances[nearest], 2))[0]
        arrivals = (
            fft.irfft(spectra) * (self.reflection ** np.abs(MIRRORS).sum(1) / distances).astype("f")[:, None, None]
        )
        taps = late.copy()
        for arrival, delay in zip(arrivals, np.round((distances - distances[nearest]) / C * RATE), strict=True):
            if delay + TAPS < taps.shape[1]:
                taps[:, int(delay) : int(delay) + TAPS] += arrival
        return taps

    def heard(self, x: np.ndarray, band: Band, places: np.ndarray, headings: np.ndarray) -> np.ndarray:
        """(microphone, sample): the poses are spread evenly over time, each fading into the next."""
        tail = self.tail()
        late = {heading: self.late_response(band, heading, tail) for heading in set(headings)}
        out = np.zeros((len(band.directions), len(x)), np.float32)
        step = len(x) / max(len(places) - 1, 1e-9)
        for pose, (place, heading) in enumerate(zip(places, headings, strict=True)):
            taps = self.response(band, place, heading, late[heading])
            start, end = int(max(0, (pose - 1) * step)), int(min(len(x), (pose + 1) * step + taps.shape[1]))
            fade = np.maximum(0, 1 - np.abs(np.arange(start, end, dtype=np.float32) / np.float32(step) - pose))
            out[:, start:end] += convolved(x[start:end] * fade, taps)
        return out
