"""Random training scenes, far more varied than those of `scenes`."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from scenes.acoustics import unit
from training.corpus import Corpus
from training.dialogue import MANNERS, Event, Manner, dialogue
from training.faults import FAULTS, SENSOR_STATES, Fault, with_fault
from training.rooms import Band, Room
from training.sensors import SENSORS, body_signal, rubs
from training.signals import Rng, draw, gain, log_uniform, pick, unit_rms, white
from training.sounds import ambient_source, wind
from training.voices import Wearer

LENGTH, OPENING = 128 * 2048, 48 * 2048  # about 16 s and 6 s
AIR_COUNTS = {1: 0.2, 2: 0.06, 3: 0.06, 4: 0.09, 5: 0.54, 6: 0.04, 7: 0.04}
AIR_COUNTS_IN_FAULT = {2: 0.03, 3: 0.13, 4: 0.16, 5: 0.58, 6: 0.05, 7: 0.05}
AMBIENT_KINDS = {"talker": 0.31, "babble": 0.1, "recorded": 0.37, "synthetic": 0.19, "vocal": 0.03}
MANNER_ODDS = {"speech": 0.56, "chat": 0.15, "whisper": 0.14, "murmur": 0.09, "vocal": 0.06}
MANNER_ODDS_IN_FAULT = {"speech": 0.5, "chat": 0.4, "whisper": 0.03, "murmur": 0.02, "vocal": 0.05}
WALKING_POSES = 10
SENSOR_ODDS = {"throat": 0.5, "nam": 0.35, "in-ear": 0.15}


class Setting(NamedTuple):
    """The ranges from which a scene's room and partner are drawn."""

    manner: Manner | None  # None for any
    longest_rt60: float
    partner_distance: tuple[float, float]  # m
    partner_spread: float  # degrees from straight ahead
    silent_share: float = 0.04  # of the scenes, in which the wearer says nothing


ANYWHERE = Setting(None, 0.8, (0.5, 2), 40)
LISTENING = ANYWHERE._replace(silent_share=1)
# A loud partner straight ahead, with little reverberation, is what the air most easily takes for the wearer.
FACE_TO_FACE = Setting(Manner(MANNERS["chat"].events, 1, (-3, 8)), 0.45, (0.4, 1.3), 8)


class Mixture(NamedTuple):
    """A scene and its truth, sample for sample."""

    samples: np.ndarray  # (channel, sample): the air microphones, then the body one (zeros where there is none)
    own: np.ndarray  # the wearer in channel 0
    dry: np.ndarray  # the wearer at the mouth, with every event at 1 however soft it is
    untouched: np.ndarray  # what the body sensor would give without the skin
    events: list[Event]
    sensor: np.ndarray  # an index into SENSOR_STATES
    worn: np.ndarray
    swapped_with: int  # the air channel that holds the body sensor during a swap, or -1


class Place:
    """A band in a room, standing or walking."""

    def __init__(self, microphones: int, walking: bool, rng: Rng, setting: Setting = ANYWHERE) -> None:
        self.band, self.room = Band.random(rng, microphones), Room(rng, setting.longest_rt60)
        self.walking, self._rng = walking, rng
        self.headings = rng.uniform(0, 360) + np.cumsum(
            rng.normal(0, rng.uniform(5, 25), WALKING_POSES if walking else 1)
        )

    def from_mouth(self, dry: np.ndarray) -> np.ndarray:
        """(microphone, sample), as loud at the first microphone as `dry` is."""
        rng = self._rng
        if not dry.any():
            return np.zeros((len(self.band.directions), len(dry)), np.float32)
        head = rng.normal(0, rng.uniform(5, 25), WALKING_POSES) if self.walking else rng.normal(0, rng.uniform(0, 8), 4)
        headings = np.resize(self.headings, len(head))
        distance, elevation = round(self.band.radius + rng.uniform(0.03, 0.09), 2), rng.uniform(5, 50)
        places = np.array([distance * unit(azimuth, elevation) for azimuth in headings + head])
        own = self.room.heard(dry, self.band, places, headings)
        return own * (dry.std() / own[0].std())

    def from_afar(self, x: np.ndarray, distance: float, azimuth: float) -> np.ndarray:
        """(microphone, sample), as loud on the whole as x is. An azimuth of 0 is ahead of the wearer at the start."""
        room = self.room
        place = distance * unit(self.headings[0] + azimuth, self._rng.uniform(-15, 20))
        place = np.clip(room.centre + place, 0.1, room.size - 0.1) - room.centre
        return unit_rms(room.heard(x, self.band, np.tile(place, (len(self.headings), 1)), self.headings)) * x.std()


def ambience(corpus: Corpus, place: Place, length: int, rng: Rng) -> np.ndarray:
    out = np.zeros((len(place.band.directions), length), np.float32)
    one_kind = draw(AMBIENT_KINDS, rng) if rng.random() < 0.35 else None
    calm = length == OPENING or rng.random() < 0.13
    one_kind = "talker" if calm and rng.random() < 0.6 else one_kind
    for _ in range(rng.choice([1, 2] if calm else [1, 2, 2, 3, 3, 4, 6])):
        x = ambient_source(corpus, one_kind or draw(AMBIENT_KINDS, rng), length, rng)
        if calm or rng.random() < 0.12:
            start = rng.uniform(0, 0.7) * length
            x *= np.clip((np.arange(length, dtype=np.float32) - start) / 400, 0, 1)[:: rng.choice([1, 1, -1])]
        heard = place.from_afar(x, log_uniform(rng, 0.7, 4), rng.uniform(0, 360))
        out += unit_rms(heard) * gain(-rng.uniform(0, 3 if one_kind else 14))
    return out / (out[0].std() + 1e-6)  # a talker may say nothing in an opening


def close_talker(corpus: Corpus, place: Place, length: int, start: int, rng: Rng) -> np.ndarray:
    """Someone who leans over a band that has been taken off."""
    x = ambient_source(corpus, "talker", length, rng)
    x[:start] = 0
    azimuth = pick([rng.normal(0, 15), rng.uniform(0, 360)], rng)
    return place.from_afar(x, rng.uniform(0.32, 0.7), azimuth) * gain(rng.uniform(-10, 3))


def microphone_noise(count: int, length: int, rng: Rng) -> np.ndarray:
    noise = white(rng, count, length) * gain(-rng.uniform(30, 60))
    if rng.random() < 0.1:
        noise += wind(count, length, rng) * gain(rng.uniform(-15, 6))
    if rng.random() < 0.08:  # hair or a collar on one microphone
        noise[rng.integers(count)] += rubs(length, rng)
    return noise


def mixture(
    corpus: Corpus, rng: Rng, length: int = LENGTH, fault: str | None = None, setting: Setting = ANYWHERE
) -> Mixture:
    """`fault` is one of `FAULTS`, drawn if not given.

    In an OPENING, sounds break into silence. Their leak is not yet learned, so they easily pass for the wearer.
    """
    failure = Fault.random(fault or draw(FAULTS, rng), length, rng)
    sound, taken_off, failed = failure.name == "sound", failure.name == "taken_off", slice(failure.start, failure.stop)
    count = draw(AIR_COUNTS if sound and setting is ANYWHERE else AIR_COUNTS_IN_FAULT, rng)
    manner = setting.manner or MANNERS[draw(MANNER_ODDS if sound else MANNER_ODDS_IN_FAULT, rng)]
    sensor = SENSORS["in-ear" if count == 1 and rng.random() < 0.5 else draw(SENSOR_ODDS, rng)]
    # One more microphone than is recorded: what leaks into the body sensor is never wholly predictable.
    place = Place(count + 1, length != OPENING and not taken_off and rng.random() < 0.17, rng, setting)
    wearer = Wearer(corpus, rng.uniform(*sensor.looseness), rng)
    silent_from = 0 if rng.random() < setting.silent_share else failure.start if taken_off else length
    talk = dialogue(corpus, wearer, manner, length, silent_from, rng)

    own = place.from_mouth(talk.air)
    low, high = manner.snr_db
    snr = rng.uniform(low if sound else max(low, -5), high) if rng.random() < 0.8 else rng.uniform(high, 35)
    ambient = ambience(corpus, place, length, rng) * gain(-snr)
    if talk.partner is not None:
        distance, azimuth = log_uniform(rng, *setting.partner_distance), rng.normal(0, setting.partner_spread)
        partner = place.from_afar(talk.partner, distance, azimuth)
        ambient = ambient * gain(-rng.uniform(0, 14)) + partner * gain(rng.uniform(-6, 3) - min(snr, 16))
    if taken_off:
        ambient += close_talker(corpus, place, length, failure.start, rng)
    leaking = count + (rng.random() < 0.5)
    body, untouched = body_signal(sensor, talk.body, own[:leaking], ambient[:leaking], place.walking, rng)
    body_level = log_uniform(rng, 0.01, 1.0) / max(np.abs(body).max(), 4)
    body = with_fault(body, untouched, failure, own + ambient, rng)

    trim = gain(rng.normal(0, pick([0, 0.7, 1.5, 1.5, 1.5], rng), (count, 1)))
    own = own[:count] * trim
    air = own + ambient[:count] * trim + microphone_noise(count, length, rng)
    level = log_uniform(rng, 0.03, 1.0) / np.abs(air).max()
    rows = np.vstack([air * level, body * body_level, own[0] * level], dtype=np.float32)
    swapped_with = -1
    if failure.name == "swapped":
        swapped_with = int(rng.integers(1, count))  # never the reference, where the truth would have no meaning
        rows[[swapped_with, count], failed] = rows[[count, swapped_with], failed]
    if rng.random() < 0.05:  # recorded at a lower rate
        rows = fft.irfft(fft.rfft(rows)[:, : int(length * rng.choice([0.25, 0.345]))], length)

    states, worn = np.zeros(length, np.int8), np.ones(length, bool)
    states[failed], worn[failed] = SENSOR_STATES.index(failure.state), not taken_off
    recorded = np.round(rows[:-1].clip(-1, 1) * 32768) / 32768
    return Mixture(recorded, rows[-1], talk.evened, untouched * body_level, talk.events, states, worn, swapped_with)
