"""Runs the real engine on a scene, and keeps what its models saw beside what they should have said."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.ndimage import maximum_filter1d

from neckband.dsp._guided import BINS, MARGIN, STEP
from neckband.dsp.guided import BLOCK
from neckband.dsp.guided.activity import Caution, LearnedActivity, Verdict
from neckband.dsp.guided.gain import LearnedGain
from neckband.dsp.guided.model import Model, Shape
from neckband.dsp.guided.stages import Stages
from neckband.dsp.stft import Analysis
from neckband.separation.sensor import Evidence, SensorWatch
from training.mixtures import Mixture

FRAME, HOP = 1024, 256
SPEECH_DB, SILENCE_DB = -18, -35  # against each event's own level; between the two, either verdict will do
FRAMES_BEFORE, FRAMES_AFTER = 7, 6  # a turn begins a little early, for the gain model and for soft consonants
FALSE_ALARM_COST, ASIDE_COST = 3, 3  # against a missed step of other speech
SENSOR_COST, SENSOR_COST_IN_SILENCE = 0.2, 0.04  # of naming the wrong state
SETTLING_STEPS = 16  # after the sensor's state changes, in which either name will do
TRUE_TURN_ROUNDS = 4
# Less cautious than the engine, so that the models meet false turns however it is set.
EAGER = Caution(0.97, 0.8, 0.3, distant_odds=0)
EAGER_WITH_SENSOR = EAGER._replace(unwitnessed_odds=6)
SLOW_TO_BLAME = Evidence(
    0.8, 1, 0.6, 0.995
)  # slower than the engine, so that the models meet faults that are not yet found
CUE_STEP = 1 / 31  # cues lie within ±4, and are kept as bytes

Adaptation = dict[str, np.ndarray]


class ActivityExample(NamedTuple):
    """A whole scene, a step at a time. The answers come a lookahead after the cues."""

    cues: np.ndarray  # (step, band, cue), in units of CUE_STEP
    speech: np.ndarray
    speech_cost: np.ndarray  # of a wrong answer
    sensor: np.ndarray  # its state
    sensor_cost: np.ndarray


class GainExample(NamedTuple):
    """The frames in a scene's turns, with the spectra scaled so that the wearer's mean power in a bin is about 1."""

    features: np.ndarray  # (frame, feature, position)
    candidates: np.ndarray  # (frame, candidate, re/im, bin), a lookahead late, as is the truth
    truth: np.ndarray  # (frame, re/im, bin)


def blocks_of(samples: np.ndarray) -> list[np.ndarray]:
    """Of (channel, frame, bin)."""
    analysis = Analysis(len(samples), FRAME, HOP)
    return [analysis(block) for block in np.split(samples, samples.shape[1] // (BLOCK * HOP), axis=1)]


def widened(flags: np.ndarray, before: int, after: int) -> np.ndarray:
    return maximum_filter1d(flags, before + after + 1, origin=(after - before) // 2)


def answers(scene: Mixture, shape: Shape) -> tuple[np.ndarray, ...]:
    """All of an ActivityExample but the cues."""
    power = np.convolve(np.mean(scene.dry.reshape(-1, HOP) ** 2, axis=1), [0, 0.5, 0.5])[:-2]  # at each frame's middle
    speech = widened(power > 10 ** (SPEECH_DB / 10), FRAMES_BEFORE, FRAMES_AFTER)
    near = widened(power > 10 ** (SILENCE_DB / 10), FRAMES_BEFORE + 3, FRAMES_AFTER + 6)
    miss_cost = np.ones(len(power))
    for start, stop, kind in scene.events:
        if kind == "aside" and not scene.sensor[start]:  # in the air alone, many cannot be heard
            miss_cost[start // HOP : stop // HOP + FRAME // HOP] = ASIDE_COST
    speech_cost = np.where(speech, miss_cost, np.where(near, 0, FALSE_ALARM_COST))
    sensor = scene.sensor[::HOP]
    settling = widened(np.diff(sensor, prepend=sensor[0]) != 0, shape.activity_lookahead, SETTLING_STEPS * STEP)
    sensor_cost = np.where(speech, SENSOR_COST, SENSOR_COST_IN_SILENCE) * ~settling
    columns = speech.astype(np.float32), speech_cost.astype(np.float32), sensor, sensor_cost.astype(np.float32)
    return tuple(np.pad(column, (shape.activity_lookahead, 0))[: len(power) : STEP] for column in columns)


class WatchedActivity:
    """Wraps the activity model and keeps its cues. In the first rounds it gives the truth instead."""

    def __init__(self, model: Model, speech: np.ndarray, sensor: np.ndarray) -> None:
        states = model.shape.sensor_states
        self._activity = LearnedActivity(model, EAGER) if model.origin["rounds_done"] >= TRUE_TURN_ROUNDS else None
        self._watch = SensorWatch(states, "ok", SLOW_TO_BLAME)
        self._speech = speech.repeat(STEP).reshape(-1, BLOCK)
        self._sensor = np.eye(len(states), dtype=np.float32)[sensor.reshape(-1, BLOCK // STEP)]
        self._dead = self._sensor[:, -1, states.index("dead")]  # which the engine finds without the model
        self.seen: list[np.ndarray] = []

    def __call__(self, cues: np.ndarray) -> Verdict:
        block = len(self.seen)
        self.seen.append(cues)
        if not self._activity:
            return Verdict(self._speech[block], self._speech[block] > 0, self._sensor[block])
        self._activity.caution = EAGER_WITH_SENSOR if self._watch.health == "ok" and not self._dead[block] else EAGER
        self._watch.hear(verdict := self._activity(cues))
        return verdict


class WatchedGain:
    """Wraps the gain model and keeps its input. Until there is one, a Wiener gain on a noisy truth stands in."""

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self._gain, self._rng = LearnedGain(model) if "gain.read.weight" in model.weights else None, rng
        blank = np.zeros((BLOCK, len(model.shape.features), model.shape.row), np.float32)
        self.features = self._gain.features if self._gain else blank
        self.truth = np.zeros((BLOCK, BINS), np.complex64)  # set before each block
        self.seen: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def __call__(self, candidates: np.ndarray) -> np.ndarray:
        self.seen.append((self.features[..., MARGIN:-MARGIN].copy(), candidates.transpose(1, 0, 2), self.truth))
        if self._gain:
            return self._gain(candidates)
        voice = np.abs(self.truth) ** 2 * np.exp(self._rng.standard_normal(self.truth.shape, np.float32))
        return candidates[0] * voice / (voice + np.mean(np.abs(candidates[0] - self.truth) ** 2, axis=0) + 1e-20)

    def forget(self) -> None:
        if self._gain:
            self._gain.forget()


def half_precision(values: np.ndarray) -> np.ndarray:
    return torch.from_numpy(values).half().nan_to_num_().contiguous().numpy()  # ten times as fast as NumPy


def planes(spectra: np.ndarray) -> np.ndarray:
    return half_precision(spectra.view(np.float32).reshape(*spectra.shape, 2).swapaxes(-1, -2))


def gain_example(watched: WatchedGain) -> GainExample:
    features, candidates, truth = (
        np.ascontiguousarray(np.concatenate(seen)) for seen in zip(*watched.seen, strict=True)
    )
    scale = np.float32(1 / np.sqrt(max(np.var(truth), 0.01 * np.var(candidates[:, -1]), 1e-20)))
    return GainExample(half_precision(features), planes(candidates * scale), planes(truth * scale))


class Watched(NamedTuple):
    """What came of running the engine on a scene."""

    activity: ActivityExample
    gain: WatchedGain
    learned: Adaptation


def watched(scene: Mixture, model: Model, start: Adaptation, rng: np.random.Generator) -> Watched:
    """`model` may have no weights yet, and `start` is empty for a cold start."""
    shape = model.shape
    speech, speech_cost, sensor, sensor_cost = answers(scene, shape)
    late = np.pad(scene.own, ((shape.activity_lookahead + shape.gain_lookahead) * HOP, 0))[None, : len(scene.own)]
    truths = Analysis(1, FRAME, HOP)(late)[0, :, :BINS].reshape(-1, BLOCK, BINS)
    activity, gain = WatchedActivity(model, speech, sensor), WatchedGain(model, rng)
    stages = Stages(len(scene.samples), shape, activity, gain)
    for name, values in start.items():
        stages.adaptation()[name][...] = values
    for spectra, gain.truth in zip(blocks_of(scene.samples), truths, strict=True):
        stages(spectra)
    cues = np.rint(np.concatenate(activity.seen) / CUE_STEP).astype(np.int8)
    return Watched(ActivityExample(cues, speech, speech_cost, sensor, sensor_cost), gain, stages.adaptation())
