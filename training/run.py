"""One run of the recipe, in rounds, kept in a folder from which it can go on.

The models' outputs steer the beam that feeds them, so they must learn from the engine's own behaviour. Each round
runs the engine on new scenes with the latest weights, then fits both models to what it saw in recent rounds.
"""

import math
import pickle
from collections import deque
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from neckband.dsp.guided.model import Model
from training.corpus import Corpus
from training.examples import TRUE_TURN_ROUNDS, ActivityExample, GainExample, gain_example, watched
from training.fitting import Fitter, activity_loss, gain_loss
from training.mixtures import ANYWHERE, FACE_TO_FACE, LENGTH, OPENING, mixture
from training.models import SHAPE, ActivityModel, GainModel, exported
from training.variants import variant

GAIN_ROUNDS = 4  # whose examples are kept, at about 1 GB each
OPENINGS_EVERY = 8  # scenes
FACE_TO_FACE_EVERY = 4  # scenes, in the second half of the run
VARIANTS = 2  # of each scene with a working sensor
FAILING_VARIANT_SHARE = 0.15  # of the variants whose sensor fails, which the gain model learns from too
TRIAL_BATCHES = 20  # of each round's new examples, scored before the models have learned from them


class Recipe(NamedTuple):
    """The size of a run. The counts are for each round."""

    rounds: int = 28
    scenes: int = 72
    activity_steps: int = 280  # on average
    gain_steps: int = 930
    seed: int = 0

    def activity_steps_in(self, number: int) -> int:
        """From 0.3 to 1.7 times the average: the first rounds' few scenes would be learned by heart."""
        return math.ceil(self.activity_steps * (0.3 + 1.4 * (number - 0.5) / self.rounds))


class Run:
    """A training run. Each round is seeded by its number, so a resumed run equals an unbroken one."""

    def __init__(self, folder: Path, corpus: Corpus, recipe: Recipe) -> None:
        self._folder, self._corpus, self._recipe = folder, corpus, recipe
        self._origin = recipe._asdict() | {"manifest_sha256": corpus.fingerprint, "torch": str(torch.__version__)}
        torch.manual_seed(recipe.seed)
        activity_steps = sum(map(recipe.activity_steps_in, range(1, recipe.rounds + 1)))
        self._fitters = {
            "activity": Fitter(ActivityModel(SHAPE), activity_steps, 2e-3, weight_decay=0.1),
            "gain": Fitter(GainModel(SHAPE), recipe.rounds * recipe.gain_steps, 3e-3, weight_decay=0.04),
        }
        self._activity_examples: list[list[ActivityExample]] = []  # by round
        self._gain_examples: deque[list[GainExample]] = deque(maxlen=GAIN_ROUNDS)
        folder.mkdir(parents=True, exist_ok=True)
        if (folder / "checkpoint.pt").exists():
            self._resume()

    @property
    def rounds_done(self) -> int:
        return len(self._activity_examples)

    @property
    def model(self) -> Model:
        """Without weights before the first round."""
        parts = [exported(name, fitter.model) for name, fitter in self._fitters.items() if self.rounds_done]
        weights = {name: values for part in parts for name, values in part.items()}
        return Model(SHAPE, weights, self._origin | {"rounds_done": self.rounds_done})

    def next_round(self) -> str:
        """Returns a line on how it went."""
        recipe, rng = self._recipe, np.random.default_rng([self._recipe.seed, self.rounds_done])
        self._watch_new_scenes(rng)
        # With true turns, the cues betray the answers. Those rounds are dropped as soon as there are three later ones.
        dropped = min(max(self.rounds_done - 3, 0), TRUE_TURN_ROUNDS)
        for_activity, for_gain = list(chain(*self._activity_examples[dropped:])), list(chain(*self._gain_examples))
        jobs: list[tuple[str, Callable[..., torch.Tensor], int, Sequence[object], Sequence[object]]] = [
            (
                "activity",
                activity_loss,
                recipe.activity_steps_in(self.rounds_done),
                for_activity,
                self._activity_examples[-1],
            ),
            ("gain", gain_loss, recipe.gain_steps, for_gain, self._gain_examples[-1]),
        ]
        news = []
        for name, loss, steps, kept, new in jobs:
            fitter = self._fitters[name]
            unheard = np.mean([loss(fitter.model, new, rng).item() for _ in range(min(TRIAL_BATCHES, steps))])
            fitted = np.mean([fitter.step(loss(fitter.model, kept, rng)) for _ in range(steps)])
            news.append(f"{name} loss {fitted:.3f} ({unheard:.3f} on new scenes)")
        self._save()
        return f"round {self.rounds_done} of {recipe.rounds}: {', '.join(news)}"

    def _watch_new_scenes(self, rng: np.random.Generator) -> None:
        model = self.model
        second_half = self.rounds_done >= self._recipe.rounds / 2
        self._activity_examples.append([])
        self._gain_examples.append([])
        for number in range(1, self._recipe.scenes + 1):
            length = LENGTH if number % OPENINGS_EVERY else OPENING
            setting = FACE_TO_FACE if second_half and number % FACE_TO_FACE_EVERY == 1 else ANYWHERE
            scene = mixture(self._corpus, rng, length, setting=setting)
            for_activity, for_gain = watched(scene, model, rng)
            self._activity_examples[-1].append(for_activity)
            self._gain_examples[-1] += [gain_example(for_gain)] if for_gain.seen else []
            for _ in range(1 if scene.sensor.any() else VARIANTS):
                varied = variant(scene, rng)
                for_activity, for_gain = watched(varied, model, rng)
                self._activity_examples[-1].append(for_activity)
                if for_gain.seen and varied.sensor.any() and rng.random() < FAILING_VARIANT_SHARE:
                    self._gain_examples[-1].append(gain_example(for_gain))

    def _examples_file(self, kind: str, number: int) -> Path:
        return self._folder / f"{kind}-examples-{number}.pickle"

    def _save(self) -> None:
        """The checkpoint is replaced in one step, after all that it needs is written."""
        done = self.rounds_done
        for kind, rounds in ("activity", self._activity_examples), ("gain", self._gain_examples):
            with self._examples_file(kind, done).open("wb") as file:
                pickle.dump(rounds[-1], file, pickle.HIGHEST_PROTOCOL)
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
        self._activity_examples += [pickle.loads(self._examples_file("activity", n).read_bytes()) for n in numbers]
        self._gain_examples += [
            pickle.loads(self._examples_file("gain", n).read_bytes()) for n in numbers[-GAIN_ROUNDS:]
        ]
