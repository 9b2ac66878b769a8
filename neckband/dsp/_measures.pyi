import numpy as np
from numpy.typing import NDArray

from neckband.core.arrays import Floats, Spectra

TILE: int
HOP: int
FFT_SIZE: int
BINS: int
BANDS: int
FINE_BINS: int
PAST_FRAMES: int
FEATURES: dict[str, int]

def mean_squares(rows: Floats) -> Floats: ...
def weigh(rows: Floats, coefficients: NDArray[np.float64], state: NDArray[np.float64]) -> tuple[Floats, Floats]: ...
def narrow_frames(hops: Floats, starts: NDArray[np.intc], table: Floats, window: Floats, last: Floats) -> Floats: ...
def power(spectra: Spectra, bins: slice = ...) -> Floats: ...
def describe(
    bands: Floats, own_bands: Floats | None, power: Floats, envelope: Floats, seen: int, mean: Floats, past: Floats
) -> Floats: ...
def track_pitch(sums: Floats, settings: tuple[float, ...], state: Floats) -> Floats: ...
