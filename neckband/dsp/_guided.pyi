import numpy as np
from numpy.typing import NDArray

from neckband.core.arrays import Floats, Spectra

BINS: int
CUE_BINS: int
CUE_BANDS: int
CUES: tuple[str, ...]
STEP: int
PITCH_BINS: int
PITCHES: int
LEVEL_ROWS: int
LOUD_STEERING: int
PRINT_ROW: int
MARGIN: int
TILE: int
FEATURES: tuple[str, ...]
CANDIDATES: tuple[str, ...]
BLEND_WEIGHTS: int
SPOKEN_FRAMES: int
CORRELATIONS: int
BLOCK_ROWS: int
FRAME_ROWS: int
BEAM_NOISE: int
RESIDUAL_POWER: int
MOST_FRAMES: int

def simd() -> str: ...
def accumulate(spectra: Spectra, weights: Floats, forget: float, background: Floats) -> None: ...
def listen(
    spectra: Spectra,
    leak: Floats,
    background: Floats,
    wearer: Floats,
    combs: Floats,
    mouth: Floats,
    agreement: Floats,
    levels: Floats,
    prints: Floats,
    heard: Floats,
    cues: Floats,
    absence: Floats,
) -> None: ...
def steer(
    spectra: Spectra, background: Floats, wearer: Floats, candidates: Spectra, block_rows: Floats, frame_rows: Floats
) -> None: ...
def describe(
    widths: NDArray[np.intc],
    candidates: Spectra,
    block_rows: Floats,
    frame_rows: Floats,
    earlier: Spectra,
    wearer: Floats,
    activity: Floats,
    features: Floats,
) -> None: ...
def blend(widths: NDArray[np.intc], candidates: Spectra, weights: Floats, voice: Spectra) -> None: ...
def learn(
    spectra: Spectra,
    beam: Spectra,
    residual: Floats,
    beam_noise: Floats,
    voice: Spectra,
    spoken: float,
    wearer: Floats,
    absence: Floats,
) -> None: ...
