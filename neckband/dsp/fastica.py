"""FastICA with the log cosh contrast (Hyvärinen, 1999), for two signals, over a sliding window."""

import numpy as np
from numpy.typing import NDArray

from neckband.core.arrays import Floats

POINTS = 8000  # an instantaneous mixture shows as well in a thinned window as in every sample
WINDOW_SECONDS = 4
MOST_ITERATIONS = 3  # for each block; the next one goes on from there
SETTLED = 1 - 1e-6  # the cosine between two successive directions
LEAST_INDEPENDENCE = 1e-5  # the share of the second signal's power that the first must leave unexplained


class FastIca:
    """Refines a guess at the speech in a noisy signal, a block at a time."""

    def __init__(self, rate: int) -> None:
        self._stride = rate * WINDOW_SECONDS // POINTS
        self._points = np.zeros((2, 0), np.float32)
        self._direction = np.array([1.0, 0.0])  # of one source, after whitening; the other is at right angles

    def __call__(self, pair: Floats) -> Floats:
        """`pair` is (2, sample): a first guess at the speech, then the noisy signal. Returns the speech in the latter.

        ICA leaves order, sign and scale open. The speech is the source that explains more of the guess, and projecting
        it back onto the noisy signal settles its sign and scale.
        """
        self._points = np.concatenate([self._points, pair[:, :: self._stride]], axis=1)[:, -POINTS:]
        points = self._points.astype(np.float64)
        covariance = points @ points.T / points.shape[1]
        if np.linalg.det(covariance) <= LEAST_INDEPENDENCE * covariance[0, 0] * covariance[1, 1]:
            guess: Floats = pair[0]
            return guess  # there is only one signal, or none
        # Cholesky's whitening leaves the guess along the first axis, so the last direction is still a good start.
        colouring = np.linalg.cholesky(covariance)
        whitening = np.linalg.inv(colouring)
        direction = self._direction = fixed_point((whitening @ points).astype(np.float32), self._direction)
        if abs(direction[0]) < abs(direction[1]):
            direction = np.array([direction[1], -direction[0]])
        weights = (colouring[1] @ direction) * (direction @ whitening)
        speech: Floats = weights.astype(np.float32) @ pair
        return speech


def fixed_point(white: Floats, direction: NDArray[np.float64]) -> NDArray[np.float64]:
    """w ← E[z tanh(wᵀz)] − E[1 − tanh²(wᵀz)] w, normalised, for whitened z of shape (2, point)."""
    count = white.shape[1]
    for _ in range(MOST_ITERATIONS):
        score = np.tanh(direction.astype(np.float32) @ white)
        moved = white @ score / count - (1 - score @ score / count) * direction
        if not (length := np.hypot(*moved)):
            break
        direction, last = moved / length, direction
        if abs(direction @ last) > SETTLED:
            break
    return direction
