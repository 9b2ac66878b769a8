"""Undoes the rotation of slots that TDM cards suffer between opens and even mid-run."""

import logging
from collections.abc import Sequence

import numpy as np

from neckband.core.arrays import Floats

log = logging.getLogger(__name__)

IDLE_SPREAD = 16 / 32768  # an idle slot moves less than this, peak to peak
CONTRAST = 8  # and this many times less than any other choice of slots would
LEAST_EVIDENCE = 4  # samples
GLANCE_STEP = 32  # samples, in the check that nothing has moved


class SlotAligner:
    """Finds the rotation from where the idle slots lie. When that is unclear, it keeps the last rotation."""

    def __init__(self, idle: Sequence[int]) -> None:
        self._idle = np.array(idle, np.intp)
        self.rotation = 0  # slot s arrives in slot s + rotation

    def align(self, samples: Floats) -> Floats:
        """`samples` is (sample, slot), with all the card's slots."""
        if not len(self._idle) or len(samples) < LEAST_EVIDENCE:
            return self._undo(samples)
        slots = samples.shape[1]
        some = np.concatenate([samples[::GLANCE_STEP], samples[-GLANCE_STEP * 8 :]])  # a rotation lasts to the end
        if spread(some.T[(self._idle + self.rotation) % slots]).max() <= IDLE_SPREAD:
            return self._undo(samples)
        # The end of the block tells the present rotation. Use the longest tail in which it does not change.
        for tail in (len(samples), 64, 16, LEAST_EVIDENCE):
            rotation = self._plain_rotation(samples[-tail:], exact=tail < 64)
            if rotation is not None:
                break
        if rotation is None or rotation == self.rotation:
            return self._undo(samples)
        idle = samples[:, (self._idle + rotation) % slots]
        settled = idle[-tail:]
        live = np.flatnonzero((np.abs(idle - settled[-1]) > 2 * spread(settled.T)).any(axis=1))
        change = live[-1] + 1 if len(live) else 0
        before = self._undo(samples[:change])
        self.rotation = rotation
        log.warning("the card's slots are rotated by %d; realigned", rotation)
        return np.concatenate([before, self._undo(samples[change:])])

    def _plain_rotation(self, samples: Floats, exact: bool) -> int | None:
        slots = samples.shape[1]
        movement = spread(np.ascontiguousarray(samples.T))
        rotations = np.arange(0, slots, 1 if slots % 2 else 2)  # slots travel in pairs
        scores = movement[(self._idle + rotations[:, None]) % slots].max(axis=1)
        best = int(scores.argmin())
        others = np.delete(scores, best)
        if scores[best] > (0 if exact else IDLE_SPREAD) or (others <= CONTRAST * scores[best]).any():
            return None
        return int(rotations[best])

    def _undo(self, samples: Floats) -> Floats:
        return np.roll(samples, -self.rotation, axis=1) if self.rotation else samples


def is_constant(slot: Floats) -> bool:
    """Whether every sample is equal. A working microphone differs in three samples, so the rest are seldom read."""
    return not len(slot) or bool(slot[0] == slot[len(slot) // 2] == slot[-1] and (slot == slot[0]).all())


def spread(slots: Floats) -> Floats:
    """Peak to peak, for each row."""
    return np.asarray(np.ptp(slots, axis=1))
