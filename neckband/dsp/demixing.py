"""ILRMA's spatial model: one demixing matrix W for each bin, with y = W x."""

from collections.abc import Sequence

import numpy as np

from neckband.core.arrays import Spectra
from neckband.dsp.ilrma_arithmetic import SOURCE_BITS, Float, Numbers
from neckband.dsp.nmf import SourceModel
from neckband.dsp.tiles import TILE, tiled, untiled


class Demixer:
    """Holds W, applies it to a mixture, and updates it."""

    def __init__(self, arithmetic: Float, matrices: Spectra) -> None:
        """`matrices` is (bin, source, channel)."""
        self.arithmetic = arithmetic
        self._size = matrices.shape[1]
        tiles = tiled(np.ascontiguousarray(matrices.T, np.complex64))
        self._matrix = arithmetic.encode_rows(tiles.reshape(len(tiles), self._size, -1, TILE))

    def matrices(self) -> Spectra:
        rows = self.arithmetic.decode_rows(self._matrix)
        return untiled(rows.reshape(len(rows), self._size, self._size, 2, TILE)).T

    def mixing(self, channels: Sequence[int]) -> Spectra:
        """Those rows of W⁻¹, as (channel, source, bin): what projects each source back to those microphones."""
        transposed = self.matrices().swapaxes(1, 2).astype(np.complex128)
        wanted = np.eye(self._size, dtype=np.complex128)[None, :, channels]
        try:
            rows = np.linalg.solve(transposed, wanted)
        except np.linalg.LinAlgError:  # rounding can make two rows equal when two channels are
            rows = np.linalg.pinv(transposed) @ wanted
        return np.ascontiguousarray(rows.T, np.complex64)

    def sources(self, mixture: Numbers) -> Spectra:
        """y, as (source, frame, bin)."""
        return untiled(self.arithmetic.decode(self.arithmetic.kernels.demix(self._matrix, mixture), SOURCE_BITS))

    def powers(self, mixture: Numbers, out: Numbers | None = None) -> Numbers:
        """|y|², as (source, tile, frame, lane)."""
        if out is None:
            out = np.empty((self._size, *mixture.shape[:2], TILE), self.arithmetic.dtype)
        self.arithmetic.kernels.source_powers(self._matrix, mixture, out)
        return out

    def update(self, mixture: Numbers, model: SourceModel) -> None:
        """Iterative projection: wₙ ← (W Uₙ)⁻¹ eₙ, scaled so that wₙᴴ Uₙ wₙ = 1, where Uₙ is the mean of x xᴴ / rₙ."""
        kernels = self.arithmetic.kernels
        kernels.project(kernels.weighted_covariances(self._matrix, mixture, *model.per_source()), self._matrix)
