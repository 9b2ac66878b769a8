"""A delay line for blocks of frames."""

from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = TypeVar("Array", bound=NDArray[Any])


class Delay(Generic[Array]):
    """Returns blocks `frames` late, zeros at first. `axis` is the one that counts frames."""

    def __init__(self, frames: int, axis: int = 0) -> None:
        self._frames, self._axis = frames, axis
        self._held: NDArray[Any] | None = None

    def __call__(self, block: Array) -> Array:
        before = (slice(None),) * self._axis
        early, late = block[(*before, slice(-self._frames))], block[(*before, slice(-self._frames, None))]
        delayed: Any = np.concatenate([np.zeros_like(late) if self._held is None else self._held, early], self._axis)
        self._held = late
        return delayed  # type: ignore[no-any-return]
