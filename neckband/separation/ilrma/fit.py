"""ILRMA's iteration, and where it starts. Both arithmetics use it, on whole files and live."""

import numpy as np

from neckband.core.arrays import Floats
from neckband.dsp.demixing import Demixer
from neckband.dsp.ilrma_arithmetic import ARITHMETIC, MIXTURE_BITS, Numbers
from neckband.dsp.nmf import SourceModel
from neckband.separation.ilrma.plan import Plan

LEAST_CUE = 1e-4
SCALE_FRAMES = 256  # enough to tell a channel's level


def iterate(demixer: Demixer, model: SourceModel, mixture: Numbers, powers: Numbers) -> None:
    """Lowers Σ (|y|² / r + log r) − 2 J Σ log |det W|, the paper's (14). `powers` is working space."""
    model.update(demixer.powers(mixture, out=powers))
    model.normalise()
    demixer.update(mixture, model)


def first_demixer(plan: Plan, mixture: Numbers) -> Demixer:
    """The identity, scaled so that every source starts with unit power in every bin."""
    arithmetic = ARITHMETIC[plan.arithmetic]
    some = arithmetic.decode(mixture[:, :: -(-mixture.shape[1] // SCALE_FRAMES)], MIXTURE_BITS)
    powers = np.einsum("tjcpl,tjcpl->tlc", some, some).reshape(plan.bins, plan.channels, 1) / some.shape[1]
    return Demixer(arithmetic, np.eye(plan.channels, dtype=np.complex64) / np.sqrt(powers + 1e-12))


def first_model(plan: Plan, cue: Floats) -> SourceModel:
    """Random, from a fixed seed. An informed start makes the first and last sources rise and fall with the cue, so
    that in every bin the wearer's voice in the air lands in the one, and their voice in the body in the other."""
    rng = np.random.default_rng(0)

    def draw(*shape: int) -> Floats:
        return np.asarray(1 - 0.9 * rng.random(shape, np.float32))

    owners = 1 if plan.shared else plan.channels
    bases = draw(owners, plan.bases, plan.bins) / np.float32(plan.bases)
    activations = draw(owners, plan.bases, len(cue))
    partition = draw(plan.channels, plan.bases, 1)
    if plan.informed_start:
        wearer, rhythm = [0, -1] if plan.body and plan.channels > 2 else [-plan.body], cue / cue.max() + LEAST_CUE
        if plan.shared:
            theirs = max(1, plan.bases * len(wearer) // plan.channels)
            activations[0, :theirs] *= rhythm
            partition[wearer, theirs:] *= LEAST_CUE
        else:
            activations[wearer] = activations[-1] * rhythm
    partition /= partition.sum(axis=0)
    return SourceModel(ARITHMETIC[plan.arithmetic], bases, activations, partition if plan.shared else None)
