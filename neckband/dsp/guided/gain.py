"""The learned gain: a small convolutional model that weighs four estimates of the voice in each bin and frame."""

from itertools import pairwise
from typing import Protocol

import numpy as np

from neckband.core.arrays import Floats, Spectra
from neckband.dsp import _guided, _network
from neckband.dsp.guided import BLOCK
from neckband.dsp.guided.layers import Convolution, Dense, Recurrent
from neckband.dsp.guided.model import Model


class Gain(Protocol):
    """Turns the candidates into the voice. Training and the ablation replace the learned gain with their own."""

    @property
    def features(self) -> Floats:
        """Where the beam writes each block's (frame, feature, position)."""

    def __call__(self, candidates: Spectra) -> Spectra:
        """The voice, from the `features` just written and the (candidate, frame, bin) of a lookahead before."""

    def forget(self) -> None:
        """Clears the memory of earlier frames. Called when a turn begins after a silence."""


class Overview:
    """Lets every bin know what the whole spectrum has been doing: a recurrent layer over the means of a few bands."""

    def __init__(self, model: Model) -> None:
        self._gather = Dense(*model.layer("gain.gather"))
        self.memory = Recurrent(model, "gain.memory")
        self._scatter = Dense(*model.layer("gain.scatter"))
        self._means = np.empty((BLOCK, len(model.layer("gain.gather")[0])), np.float32)

    def add_to(self, hidden: Floats) -> None:
        _network.band_means(hidden, _guided.MARGIN, self._means)
        overview = self._scatter(self.memory(np.maximum(self._gather(self._means), 0)))
        _network.add_to_bands(overview, _guided.MARGIN, hidden)


class LearnedGain:
    """The gain model, run on the kernels."""

    def __init__(self, model: Model) -> None:
        shape = model.shape
        self._layers = [
            Convolution(*model.layer("gain.read"), [(0, 0)], shape.row, rectify=True, residual=False),
            *(
                Convolution(*model.layer(f"gain.hidden.{i}"), taps, shape.row, rectify=True, residual=True)
                for i, taps in enumerate(shape.hidden_taps)
            ),
            Convolution(*model.layer("gain.weigh"), [(0, 0)], shape.row, rectify=False, residual=False),
        ]
        self._overview, self._before_overview = Overview(model), self._layers[shape.overview_before]
        self._widths = shape.widths[:: _guided.TILE].copy()
        self.weights = np.zeros((BLOCK, _guided.BLEND_WEIGHTS, shape.row), np.float32)

    @property
    def features(self) -> Floats:
        return self._layers[0].input

    def __call__(self, candidates: Spectra) -> Spectra:
        for layer, following in pairwise(self._layers):
            layer(following.input)
            if layer is self._before_overview:
                self._overview.add_to(following.input)
        self._layers[-1](self.weights)
        voice = np.empty(candidates.shape[1:], np.complex64)
        _guided.blend(self._widths, candidates, self.weights, voice)
        return voice

    def forget(self) -> None:
        self._overview.memory.state[:] = 0
        for layer in self._layers:
            layer.forget()
