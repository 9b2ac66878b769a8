"""A small recurrent model that hears other people's speech in the ambient track."""

from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.dsp import _network
from neckband.dsp._measures import FEATURES
from neckband.dsp.guided.layers import Dense
from neckband.dsp.measures.features import Features
from neckband.dsp.weights import pack_weights, unpack_weights

ZERO = np.zeros((), np.float32)
BEGINS_ABOVE, ENDS_BELOW = 2.0, 0.0  # log odds. The gap keeps one stretch of speech from breaking into many


class OthersModel(NamedTuple):
    """The detector's weights and all else that describes it, as `python -m training.others` writes them."""

    weights: Mapping[str, Floats]  # NAME.weight is (input, output), and NAME.bias is (output,)
    stride: int  # frames to a verdict
    lookahead: int  # frames that it hears before it judges one
    origin: Mapping[str, Any]  # the recipe, the audio and the software that made it

    def layer(self, name: str) -> tuple[Floats, Floats]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def to_bytes(self) -> bytes:
        description = {"features": FEATURES, "stride": self.stride, "lookahead": self.lookahead, "origin": self.origin}
        return pack_weights(self.weights, description)

    @classmethod
    def from_bytes(cls, data: bytes) -> "OthersModel":
        weights, description = unpack_weights(data)
        if description.pop("features") != FEATURES:
            raise NeckbandError("These weights were trained on other features. Train them again.")
        return cls(weights, **description)


@cache
def shipped_model() -> OthersModel:
    return OthersModel.from_bytes((files(__package__) / "others.npz").read_bytes())


class Network:
    """(frame, feature), in whole strides → the log odds of speech `lookahead` frames before each stride."""

    def __init__(self, model: OthersModel) -> None:
        self._stride = model.stride
        self._read, self._join, self._judge = (Dense(*model.layer(name)) for name in ("read", "join", "judge"))
        self._drive, self._feedback = Dense(*model.layer("memory.drive")), model.layer("memory.feedback")
        self._state = np.zeros(len(self._feedback[0]), np.float32)

    def __call__(self, features: Floats) -> Floats:
        read = np.maximum(self._read(features), ZERO).reshape(len(features) // self._stride, -1)
        out = np.empty((len(read), len(self._state)), np.float32)
        _network.recur(self._drive(np.maximum(self._join(read), ZERO)), *self._feedback, self._state, out)
        return self._judge(out)[:, 0]


class OthersDetector:
    """Flags the frames in which someone else speaks, `lookahead` frames late, from the two tracks' power spectra."""

    def __init__(self, model: OthersModel) -> None:
        self._features, self._network, self._stride = Features(), Network(model), model.stride
        self._speech = False

    def __call__(self, own: Floats | None, ambient: Floats) -> list[bool]:
        verdicts = []
        for log_odds in self._network(self._features(own, ambient)).tolist():
            self._speech = log_odds > (ENDS_BELOW if self._speech else BEGINS_ABOVE)
            verdicts += [self._speech] * self._stride
        return verdicts
