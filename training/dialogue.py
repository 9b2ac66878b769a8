"""Who says what, and when: the wearer's events and a partner's replies, before any room."""

from typing import NamedTuple

import numpy as np

from scenes.render import RATE
from training.corpus import Corpus
from training.signals import (
    Rng,
    add_at,
    draw,
    faded,
    gain,
    log_uniform,
    pick,
    samples,
    sped,
    unit_rms,
    wander,
)
from training.sounds import other_voices, strung
from training.voices import Wearer, with_own_timbre


class Manner(NamedTuple):
    """How the wearer behaves throughout a scene."""

    events: dict[str, float]  # the odds of each kind
    partner: float  # the chance that someone answers
    snr_db: tuple[float, float]  # the usual range, for speech at its normal level


MANNERS = {
    "speech": Manner({"speech": 1}, 0.1, (-9, 8)),
    "chat": Manner({"speech": 0.5, "aside": 0.38, "vocal": 0.08, "whisper": 0.04}, 0.85, (-4, 14)),
    "whisper": Manner({"whisper": 1}, 0.1, (-9, 8)),
    "murmur": Manner({"murmur": 0.82, "speech": 0.18}, 0.5, (6, 28)),
    "vocal": Manner({"vocal": 0.75, "speech": 0.25}, 0.5, (-4, 14)),
}


class Event(NamedTuple):
    """One thing that the wearer utters, in samples."""

    start: int
    stop: int
    kind: str


class Dialogue(NamedTuple):
    """Dry signals, with normal speech at 1."""

    air: np.ndarray
    body: np.ndarray  # with the sensor's hiss
    evened: np.ndarray  # the air, with every event at 1 however soft it is
    partner: np.ndarray | None
    events: list[Event]


def utterance(wearer: Wearer, kind: str, manner: Manner, rng: Rng) -> tuple[np.ndarray, float, float]:
    """The pair, and its levels in the air and in the body, in dB."""
    seconds = log_uniform(rng, 0.7, 20 if len(manner.events) == 1 else 5)
    match kind:
        case "speech":
            level = rng.uniform(-3, 3)
            return wearer.speech(seconds), level, level
        case "aside":
            level = -rng.uniform(3, 17)
            return wearer.aside(), level, level + rng.uniform(-2, 4)
        case "whisper":
            level = 0 if len(manner.events) == 1 else -rng.uniform(4, 14)
            return wearer.whisper(seconds), level, level
        case "murmur":
            return wearer.murmur(), -rng.uniform(8, 23), -rng.uniform(3, 16)
        case _:
            level = rng.uniform(-8, 6)
            return wearer.vocal(), level, level


def dialogue(corpus: Corpus, wearer: Wearer, manner: Manner, length: int, until: int, rng: Rng) -> Dialogue:
    """The wearer is silent from sample `until`."""
    air, body, evened, recorded = np.zeros((4, length), np.float32)
    answered = rng.random() < manner.partner
    longest_pause = rng.uniform(2, 5) if answered else draw({0.4: 0.2, 3: 0.5, 6: 0.3}, rng)
    at = samples(rng.choice([0, rng.uniform(0.3, 4), rng.uniform(4, 12)], p=[0.25, 0.55, 0.2]))
    at = max(0, min(at, until - RATE))
    events: list[Event] = []
    while at < until - RATE // 2:
        opens_aloud = not events and "speech" in manner.events and rng.random() < 0.6
        kind = "speech" if opens_aloud else draw(manner.events, rng)
        pair, air_db, body_db = utterance(wearer, kind, manner, rng)
        span = slice(at, min(until, at + pair.shape[1]))
        pair = pair[:, : span.stop - at] * faded(span.stop - at, 32)
        evened[span], air[span], body[span] = pair[0], pair[0] * gain(air_db), pair[1] * gain(body_db)
        if kind == "speech":
            recorded[span] = faded(span.stop - at, 400)
        events.append(Event(at, span.stop, kind))
        at = span.stop + samples(rng.uniform(0.25, 1) * longest_pause)
    air *= gain(2 * wander(rng, length, RATE / 2))
    partner = replies(corpus, events, length, rng) if answered else None
    return Dialogue(air, body + wearer.hiss(recorded), evened, partner, events)


def replies(corpus: Corpus, events: list[Event], length: int, rng: Rng) -> np.ndarray:
    """One voice that fills the wearer's pauses, overlaps their turns a little, and talks through their asides."""
    turns = [event for event in events if event.kind != "aside"]
    floor = np.zeros(length, np.float32)
    for start, stop in zip([0, *(turn.stop for turn in turns)], [*(turn.start for turn in turns), length], strict=True):
        start, stop = max(0, start + samples(rng.uniform(-0.3, 0.6))), stop - samples(rng.uniform(-0.3, 0.6))
        if stop > start and rng.random() < 0.85:
            add_at(floor, start, faded(stop - start, 400))
    voice = with_own_timbre(sped(pick(other_voices(corpus, rng), rng), rng, 1.2), rng)
    return unit_rms(strung([voice], length, rng, 1.08)) * floor.clip(0, 1)
