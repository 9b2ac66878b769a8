"""Whether the body sensor still hears the wearer, decided from the activity model's verdicts."""

import numpy as np

from neckband.core.tracks import Health
from neckband.dsp.guided.activity import Verdict, softmax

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
LEAST_CERTAINTY = 0.6  # a block that is less sure than this counts for the present belief
LEAST_SPEECH = 0.8  # the probability above which a block counts as speech, whether or not it opened a turn
DOUBT_DECAY = 0.995  # per block with no speech
FAULT_DECAY = 0.9  # per block, of the evidence for each kind of fault


class SensorWatch:
    """Changes the sensor's health when the summed evidence against it is enough (CUSUM; Page, 1954)."""

    def __init__(self, states: tuple[str, ...], health: Health) -> None:
        self.health = health
        self._names = [HEALTH_OF_STATE[state] for state in states]
        self._doubt = 0.0
        self._faults = np.zeros(len(states) - 1)  # the recent evidence for each

    def hear(self, verdict: Verdict) -> None:
        """Silence proves nothing: a sound sensor then gives only hiss and the room, as a failed one does."""
        if (speech := float(verdict.speech[-1])) < LEAST_SPEECH:
            self._doubt *= DOUBT_DECAY
            return
        chances = softmax(verdict.sensor)[-1]
        against = 1 - float(chances[0]) if self.health == "ok" else float(chances[0])
        self._doubt = max(self._doubt + speech * max((against - LEAST_CERTAINTY) / (1 - LEAST_CERTAINTY), -1), 0)
        self._faults = FAULT_DECAY * self._faults + chances[1:]
        if self._doubt >= PROOF_BLOCKS:
            likeliest = self._names[1 + int(self._faults.argmax())]
            self.health, self._doubt = likeliest if self.health == "ok" else "ok", 0
