"""The two models' shape, their weights and where those came from. One file holds all three."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.dsp import _guided
from neckband.dsp.weights import pack_weights, unpack_weights

Tap = tuple[int, int]  # frames back, positions up


class Shape(NamedTuple):
    """All that the engine and training must agree on."""

    cues: tuple[str, ...]  # the activity model's inputs in each band
    band_units: int  # units of its layer over each band
    band_groups: int  # groups of neighbouring bands, over which those units are averaged
    read_units: int  # units of its layer over all the groups
    activity_units: int  # units of its recurrent layer
    activity_lookahead: int  # frames that it hears before it judges one
    sensor_states: tuple[str, ...]  # its outputs after those for speech; the working state comes first
    features: tuple[str, ...]  # the gain model's inputs at each position
    pooling: tuple[tuple[int, int], ...]  # its axis, from the lowest bin up: (positions, bins in each)
    channels: int
    hidden_taps: tuple[tuple[Tap, ...], ...]  # for each hidden layer; the residual joins at the first
    overview_before: int  # the hidden layer whose input the overview joins
    overview_units: int

    @property
    def gain_lookahead(self) -> int:
        """In frames."""
        return sum(taps[0][0] for taps in self.hidden_taps)

    @property
    def widths(self) -> NDArray[np.intc]:
        """How many bins each position pools."""
        counts, widths = zip(*self.pooling, strict=True)
        return np.repeat(np.array(widths, np.intc), counts)

    @property
    def row(self) -> int:
        """The positions, and a margin of zeros on either side."""
        return sum(count for count, _ in self.pooling) + 2 * _guided.MARGIN


class Model(NamedTuple):
    """A trained pair of models, as `python -m training` writes it."""

    shape: Shape
    weights: Mapping[str, Floats]  # NAME.weight is (input, output), and NAME.bias is (output,)
    origin: Mapping[str, Any]  # the recipe, the audio and the software that made them

    def layer(self, name: str) -> tuple[Floats, Floats]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def to_bytes(self) -> bytes:
        return pack_weights(self.weights, {"shape": self.shape._asdict(), "origin": self.origin})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Model":
        weights, description = unpack_weights(data)
        shape = Shape(**{name: _frozen(value) for name, value in description["shape"].items()})
        if (shape.cues, shape.features) != (_guided.CUES, _guided.FEATURES):
            raise NeckbandError("These weights were trained on other cues or features. Train them again.")
        return cls(shape, weights, description["origin"])


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
