"""A dead body microphone.

Means over the eight scenes, with the body channel set to zero. The ladder is the default method given all six channels:
it finds the fault itself, and guided goes on from the air. With fewer than three air microphones it takes mono, which
scores about as live air-only ILRMA does at a tenth of the cost.
"""

import numpy as np

from benchmarks.bench import Bench, separated, table
from benchmarks.mono import mono
from benchmarks.scoring import SCORES, mean_scores
from neckband.core.options import Layout
from scenes.score import RATE

NECKBAND = Layout.of(6)


def ladder(mix: np.ndarray, dies_at: float) -> np.ndarray:
    mix = mix.copy()
    mix[int(dies_at * RATE) :, NECKBAND.body] = 0
    return separated(mix, NECKBAND).self


def report(bench: Bench) -> str:
    methods = {
        "Air-only ILRMA, live": lambda mix: separated(mix, Layout(NECKBAND.air, None), method="ilrma").self,
        "Mono": lambda mix: mono(mix[:, 0]),
        "**The ladder**, dead from the first sample": lambda mix: ladder(mix, 0),
        "The ladder, dead from half way": lambda mix: ladder(mix, 20),
    }
    rows = ([name, *mean_scores(bench.scenes(), method)] for name, method in methods.items())
    return table(["", *SCORES], rows)
