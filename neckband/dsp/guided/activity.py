"""When the wearer speaks, and whether the body sensor hears it: a small recurrent model reads the cues."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from neckband.core.arrays import Flags, Floats
from neckband.dsp._guided import CUE_BANDS, CUES, STEP
from neckband.dsp.guided.layers import Dense, Recurrent
from neckband.dsp.guided.model import Model

SPEECH, WITNESSED, STATES = range(3)  # the model's outputs; the last is the first of the sensor's states
PROOF_STEPS, HOLD_STEPS = 8, 4
# The mouth is never equally loud at three microphones. The model never met such a sound in training.
LOUDEST, FEW = CUES.index("loudest_microphone"), CUES.index("few_microphones")
EVEN_LEVEL, EVEN_BANDS = 0.05, 6  # within 0.2 dB of the mean, in this many bands
DISTANT_BLOCKS = 8  # for which such a sound rules out speech that only the air hears


class Caution(NamedTuple):
    """How sure the model must be of speech, as probabilities."""

    certain: float  # opens a turn at once
    likely: float  # opens one after PROOF_STEPS: a talker who breaks a silence seems so until their leak is learned
    possible: float  # keeps it open
    # With a sensor that is thought to work, the model's second output decides: speech, given a working sensor.
    # Speech in any state of the sensor then counts too, but with this taken off its log odds.
    unwitnessed_odds: float | None = None
    # Taken off speech that only the air hears, if the sound is equally loud at every microphone.
    distant_odds: float = 20


# While the sensor is thought to work, speech that only the air hears is more often a close talker than a new fault.
WITH_SENSOR = Caution(0.993, 0.92, 0.5, unwitnessed_odds=8)
AIR_ALONE = Caution(0.97, 0.8, 0.3)


class Verdict(NamedTuple):
    """The activity model's result for one block, which lies one lookahead before the latest cues."""

    speech: Floats  # (frame,): the probability that the wearer speaks
    in_turn: Flags  # (frame,)
    sensor: Floats  # (step, state): the probability of each of the model's sensor states


Activity = Callable[[Floats], Verdict]  # from (step, band, cue)


class TurnGate:
    """Opens and closes turns from the probability of speech."""

    def __init__(self) -> None:
        self._hold = self._likely_steps = 0

    def __call__(self, probabilities: list[float], caution: Caution) -> Flags:
        in_turn = np.zeros(len(probabilities) * STEP, bool)
        for step, probability in enumerate(probabilities):
            self._likely_steps = self._likely_steps + 1 if probability > caution.likely else 0
            least = caution.possible if self._hold else caution.certain
            speaks = probability > least or self._likely_steps > PROOF_STEPS
            self._hold = HOLD_STEPS if speaks else max(self._hold - 1, 0)
            if self._hold:  # with hindsight, the likely steps before it were speech too
                in_turn[max(step - self._likely_steps, 0) * STEP : (step + 1) * STEP] = True
        return in_turn


class LearnedActivity:
    """The activity model, run on the kernels. `caution` may be changed between blocks."""

    def __init__(self, model: Model, caution: Caution) -> None:
        self.caution = caution
        self._band = Dense(*model.layer("activity.band"))
        size = CUE_BANDS // model.shape.band_groups
        self._grouping = np.eye(model.shape.band_groups, dtype=np.float32).repeat(size, axis=1) / np.float32(size)
        self._read = Dense(*model.layer("activity.read"))
        self._memory = Recurrent(model, "activity.memory")
        self._judge = Dense(*model.layer("activity.judge"))
        self._states = len(model.shape.sensor_states)
        self._turns, self._distant_blocks = TurnGate(), 0

    def __call__(self, cues: Floats) -> Verdict:
        bands = np.maximum(self._band(cues.reshape(-1, cues.shape[2])), 0)
        groups: Floats = (self._grouping @ bands.reshape(len(cues), CUE_BANDS, -1)).reshape(len(cues), -1)
        log_odds = self._judge(self._memory(np.maximum(self._read(groups), 0)))
        speech, sensor = log_odds[:, SPEECH], softmax(log_odds[:, STATES : STATES + self._states])
        even = cues[0, 0, FEW] < 1 and np.count_nonzero(cues[..., LOUDEST] < EVEN_LEVEL) >= EVEN_BANDS * len(cues)
        self._distant_blocks = DISTANT_BLOCKS if even else max(self._distant_blocks - 1, 0)
        if self._distant_blocks and self.caution.distant_odds:
            speech = speech - self.caution.distant_odds * (1 - sensor[:, 0])
        probabilities = doubted = sigmoid(speech)
        if self.caution.unwitnessed_odds is not None:
            doubted = sigmoid(np.maximum(log_odds[:, WITNESSED], speech - self.caution.unwitnessed_odds))
        return Verdict(probabilities.repeat(STEP), self._turns(doubted.tolist(), self.caution), sensor)


def sigmoid(log_odds: Floats) -> Floats:
    probabilities: Floats = 0.5 + 0.5 * np.tanh(0.5 * log_odds)
    return probabilities


def softmax(log_odds: Floats) -> Floats:
    odds: Floats = np.exp(log_odds - log_odds.max(axis=1, keepdims=True))
    odds /= odds.sum(axis=1, keepdims=True)
    return odds
