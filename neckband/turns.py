"""From a flag for each sample to turns, across blocks."""

from collections.abc import Iterable

import numpy as np

from neckband.core.arrays import Flags


class Turns:
    """Each turn is (start, stop) in samples, counted from `start`, with the stop just past its end."""

    def __init__(self, start: int = 0) -> None:
        self._position = start
        self._open: list[int] = []  # the start of an unfinished turn

    def add(self, speaking: Flags) -> list[tuple[int, int]]:
        """The turns that ended within these flags."""
        before = np.concatenate(([bool(self._open)], speaking))[:-1]
        edges = self._open + (np.flatnonzero(speaking != before) + self._position).tolist()
        self._position += len(speaking)
        self._open = [edges.pop()] if len(edges) % 2 else []
        return list(zip(edges[::2], edges[1::2], strict=True))

    def finish(self) -> list[tuple[int, int]]:
        """Ends an unfinished turn here. More flags may follow."""
        unfinished, self._open = self._open, []
        return [(start, self._position) for start in unfinished]


def merged(turns: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """The turns in order, with those that touch or overlap made one."""
    result: list[tuple[int, int]] = []
    for start, stop in sorted(turns):
        if result and start <= result[-1][1]:
            result[-1] = result[-1][0], max(stop, result[-1][1])
        else:
            result.append((start, stop))
    return result
