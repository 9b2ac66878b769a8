"""What samples from outside must satisfy before they are separated."""

import itertools
import math
from collections.abc import Iterable, Iterator

import numpy as np
from numpy.typing import ArrayLike

from neckband.core import pcm
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.core.options import Layout

SHORTEST_SECONDS = 0.1
MOST_CHANNELS = 64


def as_floats(samples: ArrayLike) -> Floats:
    """A caller's array as float32 (sample, channel) at full scale ±1."""
    array = np.asarray(samples)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or not 1 <= array.shape[1] <= MOST_CHANNELS:
        raise NeckbandError(f"the samples have shape {array.shape}. Give (sample, channel); `.T` swaps the two.")
    if array.dtype in (np.int16, np.int32):
        return pcm.floats(array)
    if array.dtype.kind != "f":
        raise NeckbandError(f"the samples are {array.dtype}. Give floats at full scale ±1, int16 or int32.")
    return array.astype(np.float32, copy=False)


def depth(blocks: Iterable[Floats]) -> int:
    """16 if that many bits hold every sample, else 24. The same samples then give the same tracks in any container."""
    with np.errstate(all="ignore"):
        scaled = (block * 2**15 for block in blocks)
        return 16 if all(np.array_equal(block, np.rint(block)) and block.max() < 2**15 for block in scaled) else 24


def checked(blocks: Iterable[Floats], rate: int, layout: Layout, gain_db: float, endless: bool) -> Iterator[Floats]:
    """The blocks with the gain applied. Raises at NaN, infinity or a peak past full scale, and if there are too few."""
    source, count, gain = iter(blocks), 0, 10 ** (gain_db / 20)
    for block in source:
        if not -1 <= float(block.min()) * gain <= float(block.max()) * gain <= 1:  # NaN fails this too
            block = np.where(np.isin(np.arange(block.shape[1]), layout.channels), block, np.float32(0))
            if len(bad := np.argwhere(~np.isfinite(block))):
                raise NeckbandError(
                    f"channel {bad[0, 1]} holds NaN or infinity at {(count + bad[0, 0]) / rate:.3f} s.\n"
                    "Repair that in an editor, or export the recording again."
                )
            if float(np.abs(block).max()) * gain > 1:
                raise _too_loud(itertools.chain([block], () if endless else source), layout, gain_db)
        count += len(block)
        yield block * np.float32(gain) if gain_db else block
    if not count:
        raise NeckbandError("it holds no samples. Check the program that made it.")
    if count < SHORTEST_SECONDS * rate:
        raise NeckbandError(f"it is too short: {count} samples. Give at least {SHORTEST_SECONDS} s.")


def _too_loud(rest: Iterable[Floats], layout: Layout, gain_db: float) -> NeckbandError:
    used = (np.abs(block[:, layout.channels]) for block in rest)
    peak_db = 20 * math.log10(max(block.max(where=np.isfinite(block), initial=1e-20) for block in used))
    return NeckbandError(
        f"it peaks {peak_db + gain_db:.1f} dB past full scale, which FLAC tracks cannot hold.\n"
        f"Add --gain {-math.floor(peak_db + 1.01)} to scale it down first."
    )
