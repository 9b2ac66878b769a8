"""Arithmetic on many spans of time at once."""

from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from neckband.storage.format.measures import runs

Times = NDArray[np.float64]


class Spans(NamedTuple):
    """Spans in order, which do not overlap."""

    starts: Times
    stops: Times

    @property
    def lengths(self) -> Times:
        return self.stops - self.starts

    def chosen(self, which: NDArray[Any]) -> Self:
        return type(self)(self.starts[which], self.stops[which])

    def joined(self, pause: float = 0) -> Self:
        """With those at most `pause` apart made one."""
        first, last = runs(self.starts, self.stops, pause)
        return type(self)(self.starts[first], self.stops[last])

    def holds(self, times: Times, with_start: bool = True, with_stop: bool = False) -> NDArray[np.bool_]:
        begun = self.starts.searchsorted(times, "right" if with_start else "left")
        return np.greater(begun, self.stops.searchsorted(times, "left" if with_stop else "right"))

    def less(self, other: "Spans") -> Self:
        """What is left outside `other`. Neither may have spans that touch."""
        starts = self.starts[~other.holds(self.starts)], other.stops[self.holds(other.stops, False, False)]
        stops = self.stops[~other.holds(self.stops, False, True)], other.starts[self.holds(other.starts, False, False)]
        return type(self)(np.sort(np.concatenate(starts)), np.sort(np.concatenate(stops)))

    def count_starts(self, windows: "Spans") -> NDArray[np.intp]:
        return self.starts.searchsorted(windows.stops) - self.starts.searchsorted(windows.starts)


class Integral:
    """Sums a value that is constant on each of some spans over any windows, in proportion to their overlap."""

    def __init__(self, spans: Spans, value: NDArray[Any] | None = None) -> None:
        self._spans = spans
        self._totals = np.zeros(len(spans.starts) + 1)
        np.cumsum(spans.lengths if value is None else spans.lengths * value, out=self._totals[1:])

    def over(self, windows: Spans) -> Times:
        return np.maximum(self._up_to(windows.stops) - self._up_to(windows.starts), 0)

    def _up_to(self, times: Times) -> Times:
        starts, stops = self._spans
        if not len(starts):
            return np.zeros(len(times))
        index = np.minimum(stops.searchsorted(times), len(stops) - 1)
        share = np.clip((times - starts[index]) / (stops[index] - starts[index]), 0, 1)
        return np.asarray(self._totals[index] * (1 - share) + self._totals[index + 1] * share)


def weighted_medians(groups: NDArray[np.intp], values: NDArray[np.uint16], weights: Times, count: int) -> Times:
    """The median of each of `count` groups, or NaN for one with no values. Weights are above zero."""
    medians = np.full(count, np.nan)
    order = np.argsort(groups.astype(np.int64) << 16 | values)
    totals = np.bincount(groups, weights, count)
    present = totals > 0
    halves = (np.cumsum(totals) - totals / 2)[present]
    medians[present] = values[order[np.cumsum(weights[order]).searchsorted(halves)]]
    return medians
