"""Whether the body sensor still hears the wearer, decided from the activity model's verdicts."""

import math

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
LEAST_CERTAINTY = 0.6  # a block that is less sure than this counts for the present belief
LEAST_SPEECH = 0.8  # the probability above which a block counts as speech, whether or not it opened a turn
SILENT_CERTAINTY, SILENT_WEIGHT = 0.98, 0.15  # with no speech, only a plain case counts, and slowly
FAULT_DECAY = 0.9  # per block, of the evidence for each kind of fault


class SensorWatch:
    """Changes the sensor's health when the summed evidence against it is enough (CUSUM; Page, 1954)."""

    def __init__(self, states: tuple[str, ...], health: Health) -> None:
        self.health = health
        self._names = [HEALTH_OF_STATE[state] for state in states]
        self._doubt = 0.0
        self._faults = [0.0] * (len(states) - 1)  # the recent evidence for each

    def hear(self, verdict: Verdict) -> None:
        log_odds = verdict.sensor[-1].tolist()
        most = max(log_odds)
        odds = [math.exp(value - most) for value in log_odds]
        total = sum(odds)
        against = 1 - odds[0] / total if self.health == "ok" else odds[0] / total
        if (speech := float(verdict.speech[-1])) > LEAST_SPEECH:
            weight, least = speech, LEAST_CERTAINTY
        else:
            weight, least = SILENT_WEIGHT, SILENT_CERTAINTY
        self._doubt = max(self._doubt + weight * max((against - least) / (1 - least), -1), 0)
        self._faults = [
            FAULT_DECAY * old + weight * new / total for old, new in zip(self._faults, odds[1:], strict=True)
        ]
        if self._doubt >= PROOF_BLOCKS:
            likeliest = self._names[1 + self._faults.index(max(self._faults))]
            self.health, self._doubt = likeliest if self.health == "ok" else "ok", 0
