"""One run of the recipe, in rounds, kept in a folder from which it can go on.

The models' outputs steer the beam that feeds them, so they must learn from the engine's own behaviour. Each round
runs the engine on new scenes with the latest weights, and fits the activity model to all that it has seen. Meanwhile
a second process fits the gain model to the rounds just before.
"""

import copy
import math
import pickle
from concurrent.futures import Executor
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from neckband.dsp.guided.model import Model
from training.corpus import Corpus
from training.examples import TRUE_TURN_ROUNDS, ActivityExample, GainExample
from training.fitting import Fitter, activity_loss, gain_loss
from training.models import SHAPE, ActivityModel, GainModel, exported
from training.rounds import listening_examples, new_examples

GAIN_ROUNDS = 2  # whose examples are kept, at about 2 GB each
FINISHING_SHARE = 0.5  # of the last fit's change that is kept. All of it makes the air slow to find a wearer from cold

_gain_examples: dict[Path, list[GainExample]] = {}  # those that the second process has read


class Recipe(NamedTuple):
    """The size of a run. Those of scenes and steps are for each round, but for the finishing ones."""

    rounds: int = 46
    scenes: int = 220
    activity_steps: int = 800  # on average
    gain_steps: int = 1700
    finishing_scenes: int = 400  # of the usual kinds, and as many with a silent wearer
    finishing_steps: int = 1200
    seed: int = 0

    def activity_steps_in(self, number: int) -> int:
        """From 0.3 to 1.7 times the average: the first rounds' few scenes would be learned by heart."""
        return math.ceil(self.activity_steps * (0.3 + 1.4 * (number - 0.5) / self.rounds))


def fit_gain(pickled: bytes, files: list[Path], steps: int, seed: list[int]) -> tuple[bytes, str]:
    """The second process's part of a round. The fitter comes and goes pickled, or PyTorch would share its memory."""
    for file in set(_gain_examples) - set(files):
        del _gain_examples[file]
    _gain_examples.update((file, read_examples(file)) for file in files if file not in _gain_examples)
    kept, fitter = [example for file in files for example in _gain_examples[file]], pickle.loads(pickled)
    if not kept:  # in a short trial, the activity model may find no turns
        return pickled, "had nothing to learn from"
    news = fitter.fit(gain_loss, kept, _gain_examples[files[-1]] or kept, steps, np.random.default_rng(seed))
    return pickle.dumps(fitter), news


def read_examples(file: Path) -> list[Any]:
    with file.open("rb") as stream:
        return list(pickle.load(stream))


class Run:
    """A training run. Each round is seeded by its number, so a resumed run equals an unbroken one."""

    def __init__(self, folder: Path, corpus: Corpus, recipe: Recipe, second: Executor) -> None:
        self._folder, self._corpus, self._recipe, self._second = folder, corpus, recipe, second
        self._origin = recipe._asdict() | {"manifest_sha256": corpus.fingerprint, "torch": str(torch.__version__)}
        torch.manual_seed(recipe.seed)
        activity_steps = sum(map(recipe.activity_steps_in, range(1, recipe.rounds + 1)))
        self._fitters = {
            "activity": Fitter(ActivityModel(SHAPE), activity_steps, 2e-3, weight_decay=0.1),
            "gain": Fitter(GainModel(SHAPE), (recipe.rounds - 1) * recipe.gain_steps, 3e-3, weight_decay=0.04),
        }
        self._activity_examples: list[list[ActivityExample]] = []  # by round
        self._finished = False
        folder.mkdir(parents=True, exist_ok=True)
        if (folder / "checkpoint.pt").exists():
            self._resume()

    @property
    def rounds_done(self) -> int:
        return len(self._activity_examples)

    @property
    def model(self) -> Model:
        """The activity model has weights after one round, and the gain model after two."""
        parts = [exported(name, fitter.model) for name, fitter in self._fitters.items()][: self.rounds_done]
        weights = {name: values for part in parts for name, values in part.items()}
        return Model(SHAPE, weights, self._origin | {"rounds_done": self.rounds_done, "finished": self._finished})

    def next_round(self) -> str:
        """Returns a line on how it went."""
        recipe, model, number = self._recipe, self.model, self.rounds_done + 1
        files = [self._examples_file("gain", n) for n in range(1, number)[-GAIN_ROUNDS:]]
        job = pickle.dumps(self._fitters["gain"]), files, recipe.gain_steps, [recipe.seed, number, 1]
        fitting_gain = self._second.submit(fit_gain, *job) if files else None

        rng = np.random.default_rng([recipe.seed, number])
        for_activity, for_gain = zip(*new_examples(self._corpus, model, recipe.scenes, rng), strict=True)
        self._write_examples("activity", number, list(for_activity))
        self._write_examples("gain", number, [example for example in for_gain if example])
        del for_gain
        self._activity_examples.append(list(for_activity))
        # With true turns, the cues betray the answers. Those rounds are dropped as soon as there are three later ones.
        kept = list(chain(*self._activity_examples[min(max(number - 3, 0), TRUE_TURN_ROUNDS) :]))
        steps = recipe.activity_steps_in(number)
        news = f"activity {self._fitters['activity'].fit(activity_loss, kept, for_activity, steps, rng)}"
        if fitting_gain:
            pickled, gain_news = fitting_gain.result()
            self._fitters["gain"], news = pickle.loads(pickled), f"{news}, gain {gain_news}"
        self._save()
        return f"round {number} of {recipe.rounds}: {news}"

    def finish(self) -> str:
        """Fits the activity model to many silent wearers, after the last round. Returns a line on how it went.

        The rounds have few, so the model would take any long talk without a turn for a wearer whom it has missed.
        """
        recipe, model, rng = self._recipe, self.model, np.random.default_rng([self._recipe.seed, 0])
        job = self._corpus, model, recipe.finishing_scenes, np.random.default_rng([recipe.seed, 0, 1])
        listening = self._second.submit(listening_examples, *job)
        examples = [example for example, _ in new_examples(self._corpus, model, recipe.finishing_scenes, rng)]
        examples += listening.result()
        activity = self._fitters["activity"].model
        fitter = Fitter(copy.deepcopy(activity), recipe.finishing_steps, 4e-4, weight_decay=0.1)
        news = fitter.fit(activity_loss, examples, examples, recipe.finishing_steps, rng)
        for kept, fitted in zip(activity.parameters(), fitter.model.parameters(), strict=True):
            kept.data.lerp_(fitted.data, FINISHING_SHARE)
        self._finished = True
        (self._folder / "weights.npz").write_bytes(self.model.to_bytes())
        return f"finish: activity {news}"

    def _examples_file(self, kind: str, number: int) -> Path:
        return self._folder / f"{kind}-examples-{number}.pickle"

    def _write_examples(self, kind: str, number: int, examples: list[Any]) -> None:
        with self._examples_file(kind, number).open("wb") as file:
            pickle.dump(examples, file, pickle.HIGHEST_PROTOCOL)

    def _save(self) -> None:
        """The checkpoint is replaced in one step, after all that it needs is written."""
        done = self.rounds_done
        (self._folder / "weights.npz").write_bytes(self.model.to_bytes())
        states = {name: fitter.state_dict() for name, fitter in self._fitters.items()}
        torch.save({"origin": self._origin, "done": done, "states": states}, unfinished := self._folder / "next.pt")
        unfinished.replace(self._folder / "checkpoint.pt")
        self._examples_file("gain", done - GAIN_ROUNDS).unlink(missing_ok=True)

    def _resume(self) -> None:
        saved = torch.load(self._folder / "checkpoint.pt")
        if saved["origin"] != self._origin:
            raise SystemExit(f"{self._folder} holds another run: {saved['origin']}.\nUse its options, or a new folder.")
        for name, fitter in self._fitters.items():
            fitter.load_state_dict(saved["states"][name])
        numbers = range(1, saved["done"] + 1)
        self._activity_examples += [read_examples(self._examples_file("activity", n)) for n in numbers]
