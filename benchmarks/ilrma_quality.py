"""ILRMA's quality.

Means over the eight scenes of seed 0; the defaults were chosen on seed 1. CPU is seconds per second of audio on one
x86-64 thread. The quiet rows scale the input down by 40 dB, in float, and the output back up.
"""

import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.bench import Bench, read, separated, table
from benchmarks.scoring import scored
from neckband.core.options import ARITHMETICS, Arithmetic, Layout
from neckband.separation.ilrma.options import DEFAULTS, IlrmaOptions
from neckband.separation.ilrma.whole import separate_whole
from scenes.render import RATE
from scenes.score import decibels

QUIET = 0.01
HEADER = ["Float", "Self SDR (dB)", "STOI", "PESQ", "Rejection (dB)", "CPU"]


class Run(NamedTuple):
    live: bool
    arithmetic: Arithmetic = "float"
    gain: float = 1
    body: bool = True
    options: IlrmaOptions = DEFAULTS

    def voice(self, mix: np.ndarray) -> np.ndarray:
        samples = mix[:, : 5 + self.body] * np.float32(self.gain)
        if self.live:
            layout = Layout(tuple(range(5)), 5 if self.body else None)
            voice = separated(samples, layout, method="ilrma", arithmetic=self.arithmetic, ilrma=self.options).self
        else:
            settings = {"body": self.body, "options": self.options, "arithmetic": self.arithmetic}
            voice = separate_whole(samples.T.copy(), RATE, microphones=1, **settings).voices[0]
        return voice / self.gain


RUNS = {
    "Whole file": Run(False),
    "Whole file, the paper's choice (1 source, no Wiener filter)": Run(
        False, options=IlrmaOptions(wearer_sources=1, wiener=False)
    ),
    "Whole file, air only": Run(False, body=False),
    "Live": Run(True),
    "Live, air only": Run(True, body=False),
}


def measure(scene: Path, run: Run, full: bool) -> dict[str, float]:
    mix, start = read(scene), time.process_time()
    voice = run.voice(mix).astype(float)
    cpu = (time.process_time() - start) * RATE / len(voice)
    truth = read(scene, "self", "float64")
    return {"cpu": cpu} | (scored(scene, voice) if full else {"self_sdr": decibels(truth, truth - voice)})


def report(bench: Bench) -> str:
    compared = [
        Run(live, arithmetic, gain) for live in (False, True) for gain in (1, QUIET) for arithmetic in ARITHMETICS
    ]
    runs = dict.fromkeys(compared, False) | dict.fromkeys(RUNS.values(), True)
    results = {run: [measure(scene, run, full) for scene in bench.scenes()] for run, full in runs.items()}

    def column(run: Run, key: str) -> np.ndarray:
        return np.array([result[key] for result in results[run]])

    styles = {"self_sdr": ".1f", "stoi": ".3f", "pesq": ".2f", "rejection": ".0f", "cpu": ".3f"}
    quality = [
        [name, *(format(np.nanmean(column(run, key)), style) for key, style in styles.items())]
        for name, run in RUNS.items()
    ]
    arithmetics = []
    for floating, fixed in zip(compared[::2], compared[1::2], strict=True):
        first, second = column(floating, "self_sdr"), column(fixed, "self_sdr")
        name = ("Live" if fixed.live else "Whole file") + (", quiet" if fixed.gain == QUIET else "")
        figures = first.mean(), second.mean(), np.abs(first - second).max()
        arithmetics.append([name, *(f"{figure:.2f}" for figure in figures), f"{column(fixed, 'cpu').mean():.3f}"])
    return "\n\n".join(
        [
            table(HEADER, quality),
            table(["Self SDR (dB)", "Float", "Fixed", "Largest gap in one scene", "CPU, fixed"], arithmetics),
        ]
    )
