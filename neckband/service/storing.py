"""The storage thread. Its queue rides out a disk that stalls."""

import math
import time
from collections.abc import Callable
from queue import Queue
from typing import NamedTuple

from neckband.config import Config
from neckband.core.arrays import Flags, Floats
from neckband.core.tracks import Status
from neckband.service.measuring import Measuring
from neckband.service.reader import BlockFormat, Interruption
from neckband.service.sampling import Sampler
from neckband.storage.format.record import Record
from neckband.storage.write.measure_log import MeasuredBlock, MeasureLog
from neckband.storage.write.writer import Writer

QUEUE_BLOCKS = 240  # 46 s of the shortest blocks that the card gives


class Separated(NamedTuple):
    """A block of tracks on its way to the store."""

    tracks: dict[str, Floats]  # self and ambient always, since they are measured even if they are not stored
    speaking: Flags
    status: Status
    captured_at: float


Storable = Separated | Interruption | BlockFormat | bytes | None  # bytes are the adaptation state; None ends the stream


class Storing:
    """Takes blocks and gaps from its queue, measures the blocks, and hands both to the writer."""

    def __init__(self, config: Config, form: BlockFormat) -> None:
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
            self._append(self._measuring.flush())
            ending = "error" if failed() else "stopped"
        finally:
            self.writer.close(ending)

    def _open(self, form: BlockFormat) -> None:
        self.writer = Writer(self._config, form.rate, form.bits, notes=self._begin_measures)
        self._measuring: Measuring[Separated] = Measuring(form.rate)
        self._sampler = Sampler(self._config, form.rate)
        self._rate, self._counted = form.rate, self.writer.status

    def _begin_measures(self, record: Record) -> MeasureLog:
        record.calibration_db = self._config.calibration_db
        return MeasureLog(record.rate)

    def _store(self, item: Separated | Interruption | BlockFormat | bytes) -> None:
        if isinstance(item, Separated):
            own, ambient = item.tracks["self"], item.tracks["ambient"]
            self._append(self._measuring.process(item, own, ambient, item.speaking, item.status.knows_wearer))
        elif isinstance(item, Interruption):
            self._append(self._measuring.flush())
            self._sampler.skip(item.samples)
            self.writer.gap(item.samples, item.cause, item.captured_at)
            self._count_gaps(item.cause)
        elif isinstance(item, BlockFormat):
            self._append(self._measuring.flush())
            self.writer.close()
            self._open(item)
        else:
            self.writer.save_state(item)

    def _append(self, blocks: list[tuple[Separated, MeasuredBlock]]) -> None:
        for block, measured in blocks:
            status = block.status
            health = [status.health[slot] for slot in self._config.microphones]
            for part, keeps_audio in self._sampler.parts(len(block.speaking)):
                tracks = {name: block.tracks[name][part] for name in self._config.tracks if keeps_audio}
                captured_at = block.captured_at + part.start / self._rate
                self.writer.append(
                    *(tracks, block.speaking[part], status.rung, status.reason, health, captured_at),
                    facts=measured.part(part),
                    knows_wearer=status.knows_wearer,
                )
            self._count_gaps("not storing")

    def _count_gaps(self, cause: str) -> None:
        before, self._counted = self._counted, self.writer.status
        if missed := self._counted.gap_samples - before.gap_samples:
            self.gaps += self._counted.gaps - before.gaps
            self.gap_seconds += missed / self._rate
            self.last_gap = cause
