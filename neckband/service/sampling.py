"""Which samples `sampling` keeps audio of. It counts samples, so no wall clock can move or lengthen a snippet."""

import contextlib
import math
from collections.abc import Iterator

from neckband.config import Config
from neckband.config.values import snippet_seconds
from neckband.core.errors import NeckbandError
from neckband.storage.format import clock
from neckband.storage.read.catalog import Catalog


class Sampler:
    """Each period begins with its snippet. Pauses and other gaps count towards the period."""

    def __init__(self, config: Config, rate: int) -> None:
        self._keep = self._period = self._phase = 0
        if config.sampling:
            keep, period = snippet_seconds(config.sampling)
            self._keep, self._period = round(keep * rate), round(period * rate)
            # Otherwise a recorder that is restarted again and again would keep everything.
            if (since := _seconds_since_audio(config, period)) < period - keep:
                self._phase = round((keep + since) * rate) % self._period

    def parts(self, samples: int) -> Iterator[tuple[slice, bool]]:
        """The next so many samples, cut at the edges of snippets, and whether the audio of each part is kept."""
        if not self._period:
            yield slice(0, samples), True
            return
        done = 0
        while done < samples:
            keeps = self._phase < self._keep
            size = min(samples - done, (self._keep if keeps else self._period) - self._phase)
            self.skip(size)
            yield slice(done, done + size), keeps
            done += size

    def skip(self, samples: int) -> None:
        if self._period:
            self._phase = (self._phase + samples) % self._period


def _seconds_since_audio(config: Config, period: float) -> float:
    """Seconds since audio was last stored in this boot; infinite if none was within about a period."""
    with contextlib.suppress(OSError, NeckbandError):  # the store's disk may not be there yet
        catalog, boot_id = Catalog(config.store), clock.boot_id()
        newest = (catalog.extent() or (0, 0))[1]
        for sequence in range(newest, 0, -1):
            if not (segment := catalog.segment(sequence)) or segment.record.boot_id != boot_id:
                break
            since = max(clock.boot_seconds() - segment.record.boot_seconds - segment.record.seconds, 0)
            if segment.record.streams or since > period:
                return since
    return math.inf
