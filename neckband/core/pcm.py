"""Between integer samples and floats at full scale ±1. Integers are int16, or int32 with the sample at the top."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neckband.core.arrays import Floats

Integers = NDArray[np.signedinteger[Any]]

FLAC_MAX_CHANNELS = 8
# On 32-bit ARM, NumPy 2.2's rint makes float32 values from 2²² up even, which would change loud 24-bit samples.
ROUNDING_TYPE = np.float32 if sys.maxsize > 2**32 else np.float64
FULL_SCALE = 0.999  # a sample this large counts as clipped,
CLIPPED_SHARE = 0.001  # and a channel with this share of them as clipping


def unpack(data: bytes, width: int) -> Integers:
    """Little-endian samples of 1 to 4 bytes. Those of one byte are unsigned."""
    if width == 3:  # view each sample with the byte before it, then drop that byte
        words: Integers = np.ndarray(len(data) // 3, "<i4", b"\0" + data, strides=3) & -256
        return words
    return np.frombuffer(data, f"<i{width}") if width > 1 else np.frombuffer(data, np.int8) ^ np.int8(-128)


def pack(words: Integers, width: int) -> bytes:
    return np.ascontiguousarray(words).reshape(-1, 1).view(np.uint8)[:, -width:].tobytes()


def floats(values: NDArray[Any]) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):  # what is not finite is refused later, with its place
        samples = values.astype(np.float32)
        samples *= 1 if values.dtype.kind == "f" else 2.0 ** (1 - 8 * values.itemsize)
    return samples


def integers(samples: Floats, bits: int) -> Integers:
    """Rounded to 16 or 24 bits. libsndfile's own scaling is not a power of two in every version."""
    scale = 2 ** (bits - 1)
    whole: NDArray[np.floating[Any]] = np.multiply(samples, scale, dtype=ROUNDING_TYPE)
    np.rint(whole, out=whole).clip(-scale, scale - 1, out=whole)
    return whole.astype(np.int16) if bits == 16 else whole.astype(np.int32) << 8
