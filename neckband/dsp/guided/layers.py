"""The layers of the two small models, a block of frames at a time."""

import math
from collections.abc import Sequence

import numpy as np

from neckband.core.arrays import Floats
from neckband.dsp import _guided, _network
from neckband.dsp.guided import BLOCK
from neckband.dsp.guided.model import Model, Tap

CACHE_LINE = 64  # bytes


def aligned_zeros(*shape: int) -> Floats:
    """Zeros that start on a cache line, so that no vector load spans two. NumPy's own arrays need not."""
    count = math.prod(shape)
    spare = np.zeros(count + CACHE_LINE // 4, np.float32)
    return spare[-spare.__array_interface__["data"][0] % CACHE_LINE // 4 :][:count].reshape(shape)


def grouped(matrix: Floats) -> Floats:
    """(term, output) → (group, term, output in the group), as the convolution kernels take it."""
    return matrix.reshape(len(matrix), -1, _network.OUTPUT_GROUP).transpose(1, 0, 2).copy()


class Dense:
    """A matrix and a bias, applied to each frame."""

    def __init__(self, matrix: Floats, bias: Floats) -> None:
        self._matrix, self._bias = aligned_zeros(*matrix.shape), bias
        self._matrix[:] = matrix

    def __call__(self, frames: Floats) -> Floats:
        out = np.empty((len(frames), len(self._bias)), np.float32)
        _network.dense(frames, self._matrix, self._bias, out)
        return out


class Recurrent:
    """A gated recurrent unit (Cho et al., 2014), with its gates in PyTorch's order."""

    def __init__(self, model: Model, name: str) -> None:
        self._drive = Dense(*model.layer(f"{name}.drive"))
        self._matrix, self._bias = model.layer(f"{name}.feedback")
        self.state = np.zeros(len(self._matrix), np.float32)

    def __call__(self, frames: Floats) -> Floats:
        out = np.empty((len(frames), len(self.state)), np.float32)
        _network.recur(self._drive(frames), self._matrix, self._bias, self.state, out)
        return out


class Convolution:
    """Over (frame, channel, position). Write a block into `input`, then call. The residual joins at the first tap."""

    def __init__(
        self, matrix: Floats, bias: Floats, taps: Sequence[Tap], row: int, *, rectify: bool, residual: bool
    ) -> None:
        self._past = max(back for back, _ in taps)
        self._taps = [(self._past - back, up) for back, up in taps]
        self._matrix, self._bias, self._rectify, self._residual = grouped(matrix), bias, rectify, residual
        self._frames = aligned_zeros(self._past + BLOCK, len(matrix) // len(taps), row)

    @property
    def input(self) -> Floats:
        return self._frames[self._past :]  # made afresh: a copy or a pickle would cut a kept view from its array

    def __call__(self, out: Floats) -> None:
        _network.convolve(
            self._frames, self._taps, self._matrix, self._bias, _guided.MARGIN, self._rectify, self._residual, out
        )
        if self._past:
            self._frames[: self._past] = self._frames[BLOCK:]

    def forget(self) -> None:
        self._frames[: self._past] = 0
