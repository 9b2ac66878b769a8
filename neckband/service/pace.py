"""Judges whether the method keeps up, by processing time per second of audio."""

import math
from collections import deque
from typing import Literal

TOO_SLOW = 0.85  # seconds per second of audio
ROOM_TO_SPARE = 0.5
MEMORY_SECONDS = 8
WORST_COUNTED = 8  # one frozen block is not a slow CPU
FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 30, 1800  # before a better method is tried again
MOST_STEPS = 2  # to mono, then to the plain reference microphone
RECENT_BLOCKS = 256  # about a minute


class Pace:
    """Follows the load, and says when to step down the ladder or back up."""

    def __init__(self) -> None:
        self.load = 0.0
        self.steps_down = 0
        self.recent: deque[float] = deque([0.0], RECENT_BLOCKS)  # seconds that each block took
        self.block_seconds = 0.0
        self._wait = FIRST_WAIT_SECONDS
        self._since_step = 0.0  # seconds of audio
        self._on_trial = False

    def judge(self, took: float, duration: float) -> Literal["down", "up"] | None:
        """`took` is wall time: a CPU that others keep busy is as slow as a weak one."""
        self.recent.append(took)
        self.block_seconds = max(self.block_seconds, duration)
        self._since_step += duration
        self.load += (min(took / duration, WORST_COUNTED) - self.load) * -math.expm1(-duration / MEMORY_SECONDS)
        if self._on_trial and self._since_step > LONGEST_WAIT_SECONDS:
            self._on_trial, self._wait = False, FIRST_WAIT_SECONDS
        if self.load > TOO_SLOW and self.steps_down < MOST_STEPS:
            if self._on_trial:
                self._wait = min(2 * self._wait, LONGEST_WAIT_SECONDS)
            self._step(+1)
            return "down"
        if self.steps_down and self.load < ROOM_TO_SPARE and self._since_step > self._wait:
            self._step(-1)
            return "up"
        return None

    def _step(self, change: int) -> None:
        self.steps_down += change
        self._on_trial = change < 0
        self.load = self._since_step = 0.0
