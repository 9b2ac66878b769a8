"""The engine's own kernels as PyTorch layers. On layers this narrow they train several times as fast as PyTorch's."""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from neckband.core.arrays import Floats
from neckband.dsp import _network
from neckband.dsp._guided import MARGIN
from neckband.dsp.guided.layers import grouped
from neckband.dsp.guided.model import Tap

Settings = tuple[list[Tap], Floats, Floats, int, bool, bool]  # the arguments that a convolution and its gradient share


def array(tensor: Tensor) -> np.ndarray:
    return tensor.detach().contiguous().numpy()


class _Convolve(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, layer: "Convolution") -> Tensor:
        past, taps = layer.past, [(layer.past - back, up) for back, up in layer.taps]
        settings = taps, grouped(array(weight.T)), array(bias), MARGIN, *layer.switches
        ctx.past, ctx.settings = past, settings
        out = x.new_zeros(*x.shape[:2], len(bias), x.shape[3])
        for frames, into in zip(array(x), out.numpy(), strict=True):
            _network.convolve(frames, *settings, into[past:])
        ctx.save_for_backward(x, weight, out)
        return out

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight, out = ctx.saved_tensors
        settings: Settings = ctx.settings
        to_x = torch.zeros_like(x) if ctx.needs_input_grad[0] else None
        to_weight, to_bias = torch.zeros(weight.T.shape), torch.zeros(len(weight))
        scratch = torch.empty(_network.GRADIENT_FRAMES, *out.shape[2:]).numpy()  # aligned, as NumPy's are not
        for i, (frames, output, slopes) in enumerate(zip(array(x), array(out), array(gradient), strict=True)):
            to = None if to_x is None else to_x[i].numpy(), to_weight.numpy(), to_bias.numpy()
            _network.convolve_backward(frames, *settings, output[ctx.past :], slopes[ctx.past :], scratch, *to)
        return to_x, to_weight.T, to_bias, None


class Convolution(nn.Linear):
    """Over (batch, frame, channel, row). The first `past` frames and the rows' margins are zeros, in and out."""

    def __init__(
        self, inputs: int, outputs: int, taps: tuple[Tap, ...], past: int, *, rectify: bool, residual: bool
    ) -> None:
        super().__init__(len(taps) * inputs, outputs)
        self.taps, self.past, self.switches = taps, past, (rectify, residual)

    def forward(self, x: Tensor) -> Tensor:
        return _Convolve.apply(x, self.weight, self.bias, self)  # type: ignore[no-untyped-call]


class _Recur(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, drive: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        batch, frames, _ = drive.shape
        states, matrix = drive.new_zeros(batch, frames + 1, weight.shape[1]), array(weight.T)
        for driven, into in zip(array(drive), states.numpy(), strict=True):
            _network.recur(driven, matrix, array(bias), into[0].copy(), into[1:])
        ctx.save_for_backward(drive, weight, bias, states[:, :-1].contiguous())
        return states[:, 1:].contiguous()

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, ...]:
        drive, weight, bias, states = ctx.saved_tensors
        fed_back = nn.functional.linear(states, weight, bias)
        to_drive, to_fed_back = torch.empty_like(drive), torch.empty_like(drive)
        for driven, fed, before, slopes, to_driven, to_fed in zip(
            *map(array, (drive, fed_back, states, gradient, to_drive, to_fed_back)), strict=True
        ):
            _network.recur_backward(driven, fed, before, array(weight), slopes, to_driven, to_fed)
        return to_drive, to_fed_back.flatten(0, 1).T @ states.flatten(0, 1), to_fed_back.sum((0, 1))


class Recurrent(nn.Module):
    """A gated recurrent unit over (batch, frame, input), from a state of zeros."""

    def __init__(self, inputs: int, units: int) -> None:
        super().__init__()
        self.drive, self.feedback = nn.Linear(inputs, 3 * units), nn.Linear(units, 3 * units)
        with torch.no_grad():  # memories of 2 to 30 frames to begin with
            self.drive.bias[units : 2 * units] = torch.linspace(0, 3.4, units)

    def forward(self, x: Tensor) -> Tensor:
        return _Recur.apply(self.drive(x), self.feedback.weight, self.feedback.bias)  # type: ignore[no-untyped-call]
