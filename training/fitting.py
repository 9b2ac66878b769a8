"""Batches, losses and steps for the two models."""

import ctypes
import sys
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from neckband.dsp.guided.activity import SPEECH, STATES, WITNESSED
from training.examples import CUE_STEP, FRAME, HOP, ActivityExample, GainExample
from training.models import ActivityModel, GainModel, blend

ACTIVITY_BATCH, ACTIVITY_STEPS = 16, 192
OPENING_SHARE = 0.25  # of its crops, which begin where the scene does
CUE_JITTER = 0.06  # added for a whole crop, so that the model cannot know a scene by its steady cues
GAIN_BATCH, GAIN_FRAMES = 4, 64
MAGNITUDE_SHARE = 0.6
# A log loss rewards silence so much that false turns, at full weight, would teach the gain to mute any doubtful sound.
SILENT_POWER = 1e-3  # of the scene's speech
SILENT_CROP_ODDS, SILENT_CROP_WEIGHT = 0.2, 0.2
WARM_UP_STEPS, STEADY_SHARE = 100, 0.2  # the learning rate rises, holds for this share of the run, then falls to 0
TRIAL_BATCHES = 20
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from glibc's malloc.h
WINDOW = torch.hann_window(FRAME)

T = TypeVar("T")
Loss = Callable[[Any, Sequence[T], np.random.Generator], Tensor]


def prepare_process() -> None:
    torch.set_num_threads(1)  # the layers are too small to share out
    if sys.platform == "linux":  # keep freed memory, or a sixth of the time is page faults
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**30)
        mallopt(M_MMAP_THRESHOLD, 2**25)


def orthogonalised(matrix: Tensor) -> Tensor:
    """Newton–Schulz steps towards U Vᵀ, with the coefficients of Jordan's Muon."""
    x = matrix.T if len(matrix) > matrix.shape[1] else matrix
    x = x / (x.norm() + 1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x.T if len(matrix) > matrix.shape[1] else x


class Muon(torch.optim.Optimizer):
    """Momentum, made orthogonal. PyTorch's own works in bfloat16, which most CPUs only emulate."""

    def __init__(self, matrices: list[nn.Parameter], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay, "momentum": 0.95})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]  # it takes no closure
        (group,) = self.param_groups
        for matrix in group["params"]:
            mean = self.state[matrix].setdefault("mean", torch.zeros_like(matrix))
            mean.lerp_(matrix.grad, 1 - group["momentum"])
            matrix *= 1 - group["lr"] * group["weight_decay"]
            size = 0.2 * max(matrix.shape) ** 0.5 * group["lr"]  # that of an AdamW step
            matrix.sub_(orthogonalised(matrix.grad.lerp(mean, group["momentum"])), alpha=size)


class Fitter:
    """Muon for the inner matrices and AdamW for the rest, over a run of `steps`."""

    def __init__(self, model: nn.Module, steps: int, learning_rate: float, weight_decay: float) -> None:
        self.model, self._steps, self._learning_rate, self._done = model, steps, learning_rate, 0
        inner = [p for p in model.parameters() if p.ndim == 2 and len(p) > 9]
        rest = [p for p in model.parameters() if p.ndim != 2 or len(p) <= 9]
        self._optimizers = Muon(inner, weight_decay), torch.optim.AdamW(rest, weight_decay=0, fused=True)

    def step(self, loss: Tensor) -> float:
        self.model.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 1.0, error_if_nonfinite=True)
        share = min((self._done + 1) / WARM_UP_STEPS, 1, (1 - self._done / self._steps) / (1 - STEADY_SHARE))
        for optimizer in self._optimizers:
            optimizer.param_groups[0]["lr"] = share * self._learning_rate
            optimizer.step()
        self._done += 1
        return loss.item()

    def fit(self, loss: Loss[T], kept: Sequence[T], new: Sequence[T], steps: int, rng: np.random.Generator) -> str:
        """Takes `steps` on the `kept` examples. Returns their loss, and that of the `new` ones before any step."""
        unheard = np.mean([loss(self.model, new, rng).item() for _ in range(min(TRIAL_BATCHES, steps))])
        fitted = np.mean([self.step(loss(self.model, kept, rng)) for _ in range(steps)])
        return f"loss {fitted:.3f} ({unheard:.3f} on new scenes)"

    def state_dict(self) -> dict[str, Any]:
        return {"done": self._done, "parts": [part.state_dict() for part in (self.model, *self._optimizers)]}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._done = state["done"]
        self.model.load_state_dict(state["parts"][0])
        for optimizer, saved in zip(self._optimizers, state["parts"][1:], strict=True):
            optimizer.load_state_dict(saved)


def crops(
    examples: Sequence[tuple[np.ndarray, ...]], length: int, rng: np.random.Generator, from_start: float = 0
) -> Iterator[list[np.ndarray]]:
    """Yields random crops for ever. Every part of every example is about as likely as any other."""
    lengths = np.array([len(example[0]) for example in examples])
    ends = np.cumsum(lengths * (lengths >= length))
    while True:
        i = np.searchsorted(ends, rng.integers(ends[-1]), side="right")
        start = 0 if rng.random() < from_start else rng.integers(lengths[i] - length + 1)
        yield [values[start : start + length] for values in examples[i]]


def batch(crops: Iterator[list[np.ndarray]], count: int) -> list[Tensor]:
    return [torch.from_numpy(np.stack(arrays)) for arrays in zip(*islice(crops, count), strict=True)]


def activity_loss(model: ActivityModel, examples: Sequence[ActivityExample], rng: np.random.Generator) -> Tensor:
    drawn = crops(examples, ACTIVITY_STEPS, rng, OPENING_SHARE)
    cues, speech, speech_cost, sensor, sensor_cost = batch(drawn, ACTIVITY_BATCH)
    jitter = rng.standard_normal((len(cues), 1, *cues.shape[2:]), np.float32)
    log_odds = model(cues.float().mul_(CUE_STEP).add_(torch.from_numpy(jitter), alpha=CUE_JITTER))
    misnamed = nn.functional.cross_entropy(log_odds[..., STATES:].transpose(1, 2), sensor.long(), reduction="none")
    witnessed_cost = speech_cost * ((sensor == 0) | (speech == 0))  # speech that a failed sensor misses is no error
    missed = sum(
        nn.functional.binary_cross_entropy_with_logits(log_odds[..., output], speech, cost)
        for output, cost in ((SPEECH, speech_cost), (WITNESSED, witnessed_cost))
    )
    return missed + (sensor_cost * misnamed).mean()


def as_heard(spectra: Tensor) -> Tensor:
    """Resynthesises and analyses again, since overlapping frames change one another. Loses three frames at each end."""
    frames = torch.fft.irfft(torch.complex(*spectra.unbind(2)), FRAME) * (WINDOW / 1.5)
    parts, count = frames.unflatten(2, (4, HOP)).unbind(2), spectra.shape[1]
    first, *rest = (part[:, 3 - i : count - i] for i, part in enumerate(parts))
    sound = sum(rest, first)
    frames = torch.cat([sound[:, i : count - 6 + i] for i in range(4)], 2)
    return torch.view_as_real(torch.fft.rfft(frames * WINDOW)[..., :-1]).transpose(2, 3)


def spectral_loss(voice: Tensor, truth: Tensor, reference: Tensor) -> Tensor:
    """In dB: the error, which SDR measures, plus the error of the square-root spectra, which is nearer to hearing.

    Each stops counting some way below the crop's own levels, so that a murmur matters as much as a shout.
    """
    powers = [x.square().sum(2, keepdim=True) + 1e-6 for x in (voice, truth)]
    roots = [power.sqrt().sqrt() for power in powers]
    level, heard = powers[1].mean((1, 2, 3)), reference.float().square().sum(2).mean((1, 2))
    error = (voice - truth).square().sum(2).mean((1, 2))
    compressed = (1 - MAGNITUDE_SHARE) * (voice / roots[0] - truth / roots[1]).square().sum(2).mean((1, 2))
    compressed = compressed + MAGNITUDE_SHARE * (roots[0] - roots[1]).square().mean((1, 2, 3))
    floor = level + heard + 0.05
    decibels = 10 * ((error / floor + 1e-3).log10() + (compressed / floor.sqrt() + 2e-3).log10())
    return (decibels * (level + SILENT_CROP_WEIGHT * SILENT_POWER) / (level + SILENT_POWER)).mean()


fused_blend, fused_spectral_loss = torch.compile(blend), torch.compile(spectral_loss)


def gain_loss(model: GainModel, examples: Sequence[GainExample], rng: np.random.Generator) -> Tensor:
    def is_wanted(crop: list[np.ndarray]) -> bool:
        if rng.random() < SILENT_CROP_ODDS:
            return True
        return bool(2 * torch.from_numpy(crop[-1]).float().square().mean() > SILENT_POWER)

    features, candidates, truth = batch(filter(is_wanted, crops(examples, GAIN_FRAMES, rng)), GAIN_BATCH)
    unseen = model.shape.gain_lookahead  # the first outputs are for frames before the crop
    voice = fused_blend(model.shape, model(features)[:, unseen:], candidates[:, unseen:])
    whole = slice(unseen + 3, -3)
    return fused_spectral_loss(as_heard(voice), truth[:, whole].float(), candidates[:, whole, -1])
