"""Whether the body sensor still hears the wearer, decided from the activity model's verdicts."""

from typing import NamedTuple

import numpy as np

from neckband.core.tracks import Health
from neckband.dsp.guided.activity import Verdict

HEALTH_OF_STATE: dict[str, Health] = {
    "sound": "ok",
    "off_skin": "off-skin",
    "hum": "hum",
    "rumble": "rumble",
    "hiss": "hiss",
    "dead": "dead",
    "swapped": "swapped",
}
PROOF_BLOCKS = 6  # of speech that is certainly against the present belief, before that changes: 0.8 s
FAULT_DECAY = 0.9  # per block, of the evidence for each kind of fault


class Evidence(NamedTuple):
    """What counts against the present belief."""

    least_speech: float  # a probability. Below it a block counts for nothing, whether or not it lies in a turn
    full_speech: float  # and from this up it counts in full
    least_certainty: float  # a block that is less sure of the sensor's state counts for the present belief
    doubt_decay: float  # the share of the summed evidence that outlasts a block with no speech


# From cold and in loud noise, the air alone is seldom sure of speech, but the model is sure of the fault.
EVIDENCE = Evidence(least_speech=0.1, full_speech=0.2, least_certainty=0.98, doubt_decay=0.95)


class SensorWatch:
    """Changes the sensor's health when the summed evidence against it is enough (CUSUM; Page, 1954)."""

    def __init__(self, states: tuple[str, ...], health: Health, evidence: Evidence = EVIDENCE) -> None:
        self.health, self._evidence = health, evidence
        self._names = [HEALTH_OF_STATE[state] for state in states]
        self._doubt = 0.0
        self._faults = np.zeros(len(states) - 1)  # the recent evidence for each

    def hear(self, verdict: Verdict) -> None:
        """Silence proves nothing: a sound sensor then gives only hiss and the room, as a failed one does."""
        least_speech, full_speech, least_certainty, doubt_decay = self._evidence
        if (speech := float(verdict.speech[-1])) < least_speech:
            self._doubt *= doubt_decay
            return
        chances = verdict.sensor[-1]
        against = 1 - float(chances[0]) if self.health == "ok" else float(chances[0])
        weight = min(speech / full_speech, 1)
        self._doubt = max(self._doubt + weight * max((against - least_certainty) / (1 - least_certainty), -1), 0)
        self._faults = FAULT_DECAY * self._faults + chances[1:]
        if self._doubt >= PROOF_BLOCKS:
            likeliest = self._names[1 + int(self._faults.argmax())]
            self.health, self._doubt = likeliest if self.health == "ok" else "ok", 0
