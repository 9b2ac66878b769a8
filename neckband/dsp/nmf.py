"""ILRMA's source model: Itakura–Saito NMF of each source's variance (Kitamura et al., 2016).

    r[n, i, j] = FLOOR + Σₖ t[n, k, i] v[n, k, j]            each source has its own bases, or
    r[n, i, j] = FLOOR + Σₖ z[n, k] t[k, i] v[k, j]          all share them, with Σₙ z[n, k] = 1.

With s a term's share of r, each of z, t and v is updated by √(Σ s p / r ÷ Σ s), summed over the axes that it lacks.
"""

import numpy as np

from neckband.core.arrays import Floats
from neckband.dsp.ilrma_arithmetic import MODEL_BITS, Float, Numbers

FLOOR = 2.0**-16  # of a bin's greatest variance; keeps 1 / r within what 32 bits can sum
LEAST = 2.0**-20  # a factor that reached zero could never grow again


class SourceModel:
    """Holds the factors z, t and v, and updates them."""

    def __init__(self, arithmetic: Float, bases: Floats, activations: Floats, partition: Floats | None = None) -> None:
        """t is (source, basis, bin) and v (source, basis, frame). With z, (source, basis, 1), they have one source."""
        self.arithmetic = arithmetic
        self.bases = arithmetic.encode(bases, MODEL_BITS)
        self.activations = arithmetic.encode(activations, MODEL_BITS)
        self.partition = None if partition is None else arithmetic.encode(partition, MODEL_BITS)
        self._floor, self._least = arithmetic.encode([FLOOR, LEAST], MODEL_BITS).tolist()

    def per_source(self, activations: Numbers | None = None) -> tuple[Numbers, Numbers, float]:
        """Bases, activations and the floor, as the kernels take them."""
        activations = self.activations if activations is None else activations
        if self.partition is None:
            return self.bases, activations, self._floor
        bases = self.arithmetic.multiply(self.partition, self.bases)
        return bases, np.repeat(activations, len(bases), axis=0), self._floor

    def update(self, powers: Numbers) -> None:
        sum_over_frames = self.arithmetic.kernels.sum_over_frames
        if self.partition is not None:
            self._rescale(self.partition, sum_over_frames(powers, *self.per_source()))
            self.partition = self.arithmetic.divide(
                self.partition, self.partition.sum(axis=0, dtype=self.arithmetic.wide)
            )
        self._rescale(self.bases, sum_over_frames(powers, *self.per_source()))
        self.update_activations(self.activations, powers)

    def update_activations(self, activations: Numbers, powers: Numbers) -> None:
        """In place, for the frames that `powers` holds."""
        self._rescale(activations, self.arithmetic.kernels.sum_over_bins(powers, *self.per_source(activations)))

    def normalise(self) -> None:
        """Scales each activation to peak at 1, and each bin's bases to sum to 1.

        That changes r by one factor a bin, which the next update of the demixing matrix gives to the sources too."""
        peaks = self.activations.max(axis=2, keepdims=True)
        self.activations = self.arithmetic.divide(self.activations, peaks)
        bases = np.maximum(self.arithmetic.multiply(self.bases, peaks), self._least)
        self.bases = self.arithmetic.divide(bases, bases.sum(axis=1, keepdims=True, dtype=self.arithmetic.wide))

    def _rescale(self, factor: Numbers, sums: Numbers) -> None:
        lacking = tuple(axis + 1 for axis, size in enumerate(factor.shape) if size < sums.shape[axis + 1])
        self.arithmetic.kernels.rescale(factor, sums.sum(lacking, keepdims=True) if lacking else sums, self._least)
