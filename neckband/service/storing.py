"""The storage thread. Its queue rides out a disk that stalls."""

import math
import time
from collections.abc import Callable
from queue import Queue
from typing import NamedTuple

from neckband.arrays import Flags, Floats
from neckband.config import Config
from neckband.service.reader import Form, Gap
from neckband.storage.write.writer import Writer
from neckband.tracks import Status

QUEUE_BLOCKS = 240  # 46 s of the shortest blocks that the card gives


class Separated(NamedTuple):
    """A block of tracks on its way to the store."""

    tracks: dict[str, Floats]
    speaking: Flags
    status: Status
    captured_at: float


Storable = Separated | Gap | Form | bytes | None  # bytes are the adaptation state; None ends the stream


class Storing:
    """Takes blocks and gaps from its queue, and hands them to the writer."""

    def __init__(self, config: Config, form: Form) -> None:
        self.queue: Queue[Storable] = Queue(QUEUE_BLOCKS)
        self.gaps = 0
        self.gap_seconds = 0.0
        self.last_gap: str | None = None
        self._config = config
        self._busy_since = math.inf
        self._open(form)

    @property
    def stalled_seconds(self) -> float:
        return max(time.monotonic() - self._busy_since, 0)

    def run(self, failed: Callable[[], bool]) -> None:
        """`failed` tells whether the stream ended because an earlier stage did."""
        ending = "error"
        try:
            while (item := self.queue.get()) is not None:
                self._busy_since = time.monotonic()
                self._store(item)
                self._busy_since = math.inf
            ending = "error" if failed() else "stopped"
        finally:
            self.writer.close(ending)

    def _open(self, form: Form) -> None:
        self.writer = Writer(self._config, form.rate, form.bits)
        self._rate, self._counted = form.rate, self.writer.status

    def _store(self, item: Separated | Gap | Form | bytes) -> None:
        if isinstance(item, Separated):
            status = item.status
            health = [status.health[slot] for slot in self._config.microphones]
            self.writer.append(
                *(item.tracks, item.speaking, status.rung, status.reason, health, item.captured_at),
                knows_wearer=status.knows_wearer,
            )
            self._count_gaps("not storing")
        elif isinstance(item, Gap):
            self.writer.gap(item.samples, item.cause, item.captured_at)
            self._count_gaps(item.cause)
        elif isinstance(item, Form):
            self.writer.close()
            self._open(item)
        else:
            self.writer.save_state(item)

    def _count_gaps(self, cause: str) -> None:
        before, self._counted = self._counted, self.writer.status
        if missed := self._counted.gap_samples - before.gap_samples:
            self.gaps += self._counted.gaps - before.gaps
            self.gap_seconds += missed / self._rate
            self.last_gap = cause
