"""The detector in PyTorch, and how it learns."""

import time
from collections import deque
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neckband.dsp._measures import FEATURES
from neckband.dsp.measures.others import OthersModel
from training.fitting import Fitter
from training.layers import Recurrent
from training.models import exported
from training.others.examples import Example, Sounds
from training.signals import Rng

STRIDE, LOOKAHEAD = 2, 14  # frames
READ_UNITS, JOIN_UNITS, MEMORY_UNITS = 72, 72, 72
STEPS, BATCH, FRAMES = 7000, 16, 320
FRESH, KEPT = 5, 4000  # examples: new at each step, and to choose from
FALSE_ALARM_COST = 1.5  # against a missed frame: most of a day has no one speaking


class Detector(nn.Module):
    """As neckband.dsp.measures.others.Network."""

    def __init__(self) -> None:
        super().__init__()
        self.read = nn.Linear(sum(FEATURES.values()), READ_UNITS)
        self.join = nn.Linear(STRIDE * READ_UNITS, JOIN_UNITS)
        self.memory = Recurrent(JOIN_UNITS, MEMORY_UNITS)
        self.judge = nn.Linear(MEMORY_UNITS, 1)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, frame, feature) → (batch, stride)"""
        read = self.read(features).relu().reshape(len(features), -1, STRIDE * READ_UNITS)
        return self.judge(self.memory(self.join(read).relu()))[..., 0]

    def exported(self, origin: dict[str, Any]) -> OthersModel:
        weights = {name.removeprefix("others."): values for name, values in exported("others", self).items()}
        return OthersModel(weights, STRIDE, LOOKAHEAD, origin)


def loss(detector: Detector, examples: list[Example]) -> Tensor:
    features, verdicts = (torch.from_numpy(np.stack(arrays)) for arrays in zip(*examples, strict=True))
    log_odds, verdicts = detector(features)[:, LOOKAHEAD // STRIDE :], verdicts[:, :-LOOKAHEAD:STRIDE]
    cost = (verdicts == 1) + FALSE_ALARM_COST * (verdicts == 0).float()
    return nn.functional.binary_cross_entropy_with_logits(log_odds, (verdicts == 1).float(), cost)


def fitted(sounds: Sounds, rng: Rng, steps: int = STEPS) -> Detector:
    detector, losses = Detector(), []
    fitter = Fitter(detector, steps, learning_rate=4e-3, weight_decay=0.1)
    examples = deque((sounds.example(FRAMES, rng) for _ in range(10 * BATCH)), KEPT)
    for step in range(1, steps + 1):
        examples.extend(sounds.example(FRAMES, rng) for _ in range(FRESH))
        losses.append(fitter.step(loss(detector, [examples[i] for i in rng.integers(len(examples), size=BATCH)])))
        if step % 500 == 0:
            print(f"step {step}: loss {np.mean(losses[-500:]):.4f}, {time.process_time():.0f} s of CPU", flush=True)
    return detector
