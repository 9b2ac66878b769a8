"""One microphone: LogMMSE, FastICA on its output and the noisy signal, then LogMMSE again (Reddy, Ganguly and Panahi).

The first stage alone measures best, so it is the default. Any speech counts as the wearer's.
"""

from typing import NamedTuple

import numpy as np

from neckband.core.arrays import Flags, Floats
from neckband.core.options import Arithmetic
from neckband.dsp.fastica import FastIca
from neckband.dsp.logmmse import LogMmse
from neckband.separation.backlog import OFFSET_SAMPLES
from neckband.separation.engine import Estimate

HOPS_PER_BLOCK = 16


class StageOutputs(NamedTuple):
    """The speech after each stage of the full chain."""

    logmmse: Floats
    ica: Floats
    final: Floats


class Mono:
    """The one-microphone engine."""

    def __init__(self, rate: int, arithmetic: Arithmetic = "float", full_chain: bool = False) -> None:
        self._first = LogMmse(rate, arithmetic == "fixed")
        self._rest = (FastIca(rate), LogMmse(rate, arithmetic == "fixed")) if full_chain else None
        self._noisy = np.zeros(self._first.lag, np.float32)  # held back, to line up with the first stage's output
        self.block = HOPS_PER_BLOCK * self._first.hop
        self.lag = self._first.lag * (2 if full_chain else 1)

    def step(self, samples: Floats) -> Estimate:
        stages, speaking = self.step_stages(samples[0])
        return Estimate(stages[-1], speaking)

    def step_stages(self, noisy: Floats) -> tuple[list[Floats], Flags]:
        """The block that each stage gives. Each LogMMSE pass adds its lag."""
        guess, speaking = self._first(noisy)
        if self._rest is None:
            return [guess], speaking
        ica, last = self._rest
        delayed, self._noisy = np.split(np.concatenate([self._noisy, noisy]), [self.block])
        separated = ica(np.stack([guess, delayed]))
        return [guess, separated, last(separated)[0]], speaking


def stages(noisy: Floats, rate: int, arithmetic: Arithmetic = "float") -> StageOutputs:
    """The speech after each stage of the full chain, aligned with the one-channel input and as long as it."""
    mono = Mono(rate, arithmetic, full_chain=True)
    padding = 0, mono.lag + -(len(noisy) + mono.lag) % mono.block
    padded = np.pad(np.asarray(noisy, np.float32), padding, "mean", stat_length=OFFSET_SAMPLES)
    outputs = np.concatenate([mono.step_stages(block)[0] for block in padded.reshape(-1, mono.block)], axis=1)
    lags = mono.lag // 2, mono.lag // 2, mono.lag
    return StageOutputs(*(output[lag : lag + len(noisy)] for output, lag in zip(outputs, lags, strict=True)))
