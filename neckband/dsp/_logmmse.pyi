from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neckband.core.arrays import Flags, Spectra

_Ratio = TypeVar("_Ratio", np.float32, np.int32)

def gains(prior: NDArray[_Ratio], posterior: NDArray[_Ratio]) -> NDArray[_Ratio]:
    """G = ξ / (1 + ξ) exp(½ E1(γ ξ / (1 + ξ))) for each prior SNR ξ and posterior SNR γ. Integers are Q16."""

class Enhancer:
    def __init__(self, speech_band: ArrayLike, tilt: ArrayLike, fixed: bool) -> None: ...
    def enhance(self, spectra: Spectra) -> Flags:
        """Scales (frame, bin) in place, and tells which frames lie in a turn."""
