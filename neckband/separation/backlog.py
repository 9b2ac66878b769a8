"""The input that is still needed, addressed by sample number since the stream began."""

import numpy as np

from neckband.core.arrays import Floats

OFFSET_SAMPLES = 2048  # the last ones, whose mean is taken for the DC offset


class Backlog:
    """Holds the given channels of at most `longest` unreleased samples."""

    def __init__(self, channels: tuple[int, ...], longest: int) -> None:
        self._channels = channels
        # A slice copies several times faster than a list of the same channels.
        in_order = channels == tuple(range(len(channels)))
        self._columns = slice(len(channels)) if in_order else np.array(channels)
        self._samples = np.zeros((len(channels), 3 * longest), np.float32)
        self._longest = longest
        self._origin = 0  # the number of the first sample held
        self.end = 0

    def append(self, samples: Floats) -> None:
        """`samples` is (sample, input channel)."""
        at = self.end - self._origin
        self._samples[:, at : at + len(samples)] = samples.T[self._columns]
        self.end += len(samples)

    def read(self, channels: tuple[int, ...], start: int, stop: int) -> Floats:
        """(channel, sample), valid until the next `release`. Past the end, each channel holds its DC offset."""
        leading = channels == self._channels[: len(channels)]
        rows = slice(len(channels)) if leading else [self._channels.index(channel) for channel in channels]
        held = self._samples[rows, start - self._origin : min(stop, self.end) - self._origin]
        if stop <= self.end:
            return held
        offsets = self._samples[rows, : self.end - self._origin][:, -OFFSET_SAMPLES:].mean(axis=1, keepdims=True)
        return np.concatenate([held, offsets.repeat(stop - start - held.shape[1], axis=1)], axis=1)

    def release(self, before: int) -> None:
        if before - self._origin > self._longest:
            self._samples[:, : self.end - before] = self._samples[:, before - self._origin : self.end - self._origin]
            self._origin = before
