"""The two models in PyTorch, and the shape that training gives them."""

import numpy as np
import torch
from torch import Tensor, nn

from neckband.dsp._guided import BLEND_WEIGHTS, CANDIDATES, CUES, FEATURES, MARGIN
from neckband.dsp._network import BAND, OUTPUT_GROUP
from neckband.dsp.guided.activity import STATES
from neckband.dsp.guided.model import Shape, Tap
from training.faults import SENSOR_STATES
from training.layers import Convolution, Recurrent, array


def across(step: int) -> tuple[Tap, ...]:
    return (0, 0), (0, -step), (0, step)


def around(step: int) -> tuple[Tap, ...]:
    return (step, 0), (2 * step, 0), (0, 0)


def behind(step: int) -> tuple[Tap, ...]:
    return (0, 0), (step, 0)


SHAPE = Shape(
    cues=CUES,
    band_units=48,
    band_groups=4,
    read_units=128,
    activity_units=80,
    activity_lookahead=16,
    sensor_states=SENSOR_STATES,
    features=FEATURES,
    pooling=((64, 1), (32, 2), (32, 4), (16, 16)),  # octaves from 1 kHz up
    channels=24,
    hidden_taps=(across(1), around(1), across(2), behind(2), across(4), around(3), across(12), behind(6), across(1)),
    overview_before=3,
    overview_units=48,
)


def exported(name: str, model: nn.Module) -> dict[str, np.ndarray]:
    """As `Model.weights` holds them, with each layer's outputs padded to a whole group."""
    return {
        f"{name}.{key}": array(nn.functional.pad(values.t(), (0, -len(values) % OUTPUT_GROUP))).copy()
        for key, values in model.named_parameters()
    }


class ActivityModel(nn.Module):
    """(batch, step, band, cue) → (batch, step, output): log odds, in the order that the engine reads them."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self._groups = shape.band_groups
        self.band = nn.Linear(len(shape.cues), shape.band_units)
        self.read = nn.Linear(shape.band_groups * shape.band_units, shape.read_units)
        self.memory = Recurrent(shape.read_units, shape.activity_units)
        self.judge = nn.Linear(shape.activity_units, STATES + len(shape.sensor_states))

    def forward(self, cues: Tensor) -> Tensor:
        groups = self.band(cues).relu_().unflatten(2, (self._groups, -1)).mean(3).flatten(2)
        return self.judge(self.memory(self.read(groups).relu_()))


class GainModel(nn.Module):
    """(batch, frame, feature, position) → (batch, frame, weight, position), a lookahead late."""

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.shape, self.past = shape, max(back for taps in shape.hidden_taps for back, _ in taps)
        channels, units, bands = shape.channels, shape.overview_units, len(shape.widths) // BAND
        here = ((0, 0),)
        self.read = Convolution(len(shape.features), channels, here, self.past, rectify=True, residual=False)
        self.hidden = nn.ModuleList(
            Convolution(channels, channels, taps, self.past, rectify=True, residual=True) for taps in shape.hidden_taps
        )
        self.gather = nn.Linear(channels * bands, units)
        self.memory = Recurrent(units, units)
        self.scatter = nn.Linear(units, channels * bands)
        self.weigh = Convolution(channels, BLEND_WEIGHTS, here, self.past, rectify=False, residual=False)
        self._bands = nn.functional.pad(torch.eye(bands).repeat_interleave(BAND, 1), (MARGIN, MARGIN))  # (band, row)
        with torch.no_grad():  # begin as half the beam
            self.scatter.weight *= 0.1
            self.weigh.weight *= 0.1
            self.weigh.bias.zero_()[0] = 1

    def forward(self, features: Tensor) -> Tensor:
        x = self.read(nn.functional.pad(features, (MARGIN, MARGIN, 0, 0, self.past, 0)).float())
        for number, layer in enumerate(self.hidden):
            x = layer(self._with_overview(x) if number == self.shape.overview_before else x)
        return self.weigh(x)[:, self.past :, :, MARGIN:-MARGIN]

    def _with_overview(self, x: Tensor) -> Tensor:
        means = (x @ (self._bands.T / BAND))[:, self.past :].flatten(2)
        overview = nn.functional.pad(self.scatter(self.memory(self.gather(means).relu())), (0, 0, self.past, 0))
        return torch.addmm(x.flatten(0, 2), overview.reshape(-1, len(self._bands)), self._bands).view_as(x)


def blend(shape: Shape, weights: Tensor, candidates: Tensor) -> Tensor:
    """As the kernel does. Complex values are planes: (batch, frame, candidate, 2, bin) → (batch, frame, 2, bin)."""
    mix = nn.functional.pad(weights[:, :, :-1] * weights[:, :, -1:].sigmoid(), (0, 0, 0, 1))
    runs = zip(mix.split([count for count, _ in shape.pooling], -1), shape.pooling, strict=True)
    mix = torch.cat([run.repeat_interleave(width, -1) for run, (_, width) in runs], -1)
    (a, b), (c, d) = mix.unflatten(2, (len(CANDIDATES), 2)).unbind(3), candidates.float().unbind(3)
    return torch.stack([(a * c - b * d).sum(2), (a * d + b * c).sum(2)], 2)
