"""The two arithmetics that ILRMA runs in: each one's kernels, and how it writes numbers."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neckband.core.arrays import Floats
from neckband.dsp import _ilrma, _ilrma_fixed

Numbers = NDArray[Any]  # float32 or int32, as the arithmetic has it

# Bits after the point, in fixed point. cext/ilrma_fixed.c explains them.
MIXTURE_BITS = 30
SOURCE_BITS = 24
POWER_BITS = 25
MODEL_BITS = 28
ROW_BITS = 27


class Float:
    """ILRMA in float32. Numbers are stored as they are, so `bits` is ignored."""

    kernels = _ilrma
    dtype: type[np.number[Any]] = np.float32
    wide: type[np.number[Any]] = np.float32  # for sums

    def encode(self, values: ArrayLike, bits: int) -> Numbers:
        return np.asarray(values, np.float32, order="C")

    def decode(self, values: Numbers, bits: int) -> Floats:
        return values

    def encode_rows(self, rows: Floats) -> Numbers:
        """(tile, row, entry, lane) → a demixing matrix as the kernels take it."""
        return rows

    def decode_rows(self, matrix: Numbers) -> Floats:
        return matrix

    def multiply(self, a: Numbers, b: Numbers) -> Numbers:
        """This and `divide` are for the source model's numbers."""
        return np.multiply(a, b)

    def divide(self, a: Numbers, b: Numbers) -> Numbers:
        """For a ≤ b."""
        return np.divide(a, b)


class Fixed(Float):
    """ILRMA in int32, with `bits` after the point. Each row of a demixing matrix has its own exponent."""

    kernels = _ilrma_fixed
    dtype = np.int32
    wide = np.int64

    def encode(self, values: ArrayLike, bits: int) -> Numbers:
        return np.asarray(np.multiply(values, np.float32(2**bits)), np.int32, order="C")

    def decode(self, values: Numbers, bits: int) -> Floats:
        return values.astype(np.float32) * np.float32(2.0**-bits)

    def encode_rows(self, rows: Floats) -> Numbers:
        exponents = ROW_BITS - np.frexp(np.abs(rows).max(axis=2, keepdims=True))[1]
        return np.concatenate([np.ldexp(rows, exponents).astype(np.int32), exponents], axis=2, dtype=np.int32)

    def decode_rows(self, matrix: Numbers) -> Floats:
        return np.ldexp(matrix[:, :, :-1].astype(np.float32), -matrix[:, :, -1:])

    def multiply(self, a: Numbers, b: Numbers) -> Numbers:
        return np.array(np.minimum(a.astype(np.int64) * b >> MODEL_BITS, np.iinfo(np.int32).max), np.int32)

    def divide(self, a: Numbers, b: Numbers) -> Numbers:
        return np.array((a.astype(np.int64) << MODEL_BITS) // b, np.int32)


ARITHMETIC = {"float": Float(), "fixed": Fixed()}
