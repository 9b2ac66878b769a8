"""The separation thread: blocks from the card in, tracks for the store out."""

import contextlib
import time
from collections.abc import Iterator
from queue import Full, Queue
from typing import NamedTuple

import numpy as np

from neckband.config import Config
from neckband.core.arrays import Floats
from neckband.core.options import Layout
from neckband.core.tracks import Tracks
from neckband.separation.separator import Separator
from neckband.service.pace import Pace
from neckband.service.reader import Block, BlockFormat, Captured, Interruption
from neckband.service.storing import Separated, Storable

STUCK_SECONDS = 10
SAVE_SECONDS = 600  # between copies of the adaptation state
LISTENER_BLOCKS = 64  # about 16 s, so that a default `capture` fits whole however slow the link


class LiveBlock(NamedTuple):
    """The latest input and output, for listeners and for `status`."""

    samples: Floats  # (sample, slot)
    tracks: Tracks  # they trail the samples by the separator's delay


class Listener:
    """A listener's view of the stream. One that falls behind is cut off, never waited for."""

    def __init__(self) -> None:
        self.queue: Queue[LiveBlock | Interruption | BlockFormat] = Queue(LISTENER_BLOCKS)
        self.overflowed = False


class Pipeline:
    """Separates the reader's blocks, steps down when the CPU is too slow, and feeds the store and the listeners."""

    def __init__(self, config: Config, form: BlockFormat, state: bytes, outbox: Queue[Storable]) -> None:
        self.latest: LiveBlock | None = None  # None during a gap
        self._progressed_at = time.monotonic()
        self._config, self._outbox = config, outbox
        self._listeners: set[Listener] = set()
        self._keeps_microphones = "raw" in config.tracks or "body" in config.tracks
        self._waiting: Floats = np.empty((0, len(config.microphones)), np.float32)  # until their tracks are out
        self._pending = 0  # samples that went in and have not come out
        self._input_end = 0.0  # when the last of them was captured
        self._unsaved_seconds = 0.0
        self._begin(form, state)

    @property
    def stuck(self) -> bool:
        """In a pause, or while it waits for a card, gaps flow through and count as progress."""
        return time.monotonic() - self._progressed_at > STUCK_SECONDS

    @contextlib.contextmanager
    def listener(self) -> Iterator[Listener]:
        self._listeners.add(listener := Listener())
        try:
            yield listener
        finally:
            self._listeners.discard(listener)

    def run(self, inbox: Queue[Captured]) -> None:
        while (item := inbox.get()) is not None:
            if isinstance(item, Block):
                self._separate(item)
            else:
                self._interrupt(item)
            self._progressed_at = time.monotonic()
        self._flush()
        self._save_state()

    def _begin(self, form: BlockFormat, state: bytes) -> None:
        config, self.form = self._config, form
        layout = Layout(config.air, config.body)
        self.separator = Separator(
            form.rate,
            layout,
            config.method,
            arithmetic=config.arithmetic,
            bits=form.bits,
            spare_reference=True,
            wary=config.one_sided,
        )
        self.separator.restore(state)
        self.pace = Pace()

    def _separate(self, block: Block) -> None:
        started = time.perf_counter()
        samples = block.samples
        tracks = self.separator.process(samples)
        duration = len(samples) / self.form.rate
        step = self.pace.judge(time.perf_counter() - started, duration)
        if self._keeps_microphones:
            self._waiting = np.concatenate([self._waiting, samples[:, self._config.microphones]])
        self._pending += len(samples)
        self._input_end = block.captured_at + duration
        self.latest = LiveBlock(samples, tracks)
        self._publish(self.latest)
        self._pass_on(tracks)
        if step == "down":
            self.separator.step_down("the CPU is too slow")
        elif step == "up":
            self.separator.step_up()
        self._unsaved_seconds += duration
        if self._unsaved_seconds > SAVE_SECONDS:
            self._save_state()

    def _interrupt(self, item: Interruption | BlockFormat) -> None:
        self.latest = None
        self._publish(item)
        self._flush()
        if isinstance(item, BlockFormat):
            self._begin(item, self.separator.save())
        self._outbox.put(item)

    def _flush(self) -> None:
        if self._pending:
            self._pass_on(self.separator.flush())

    def _pass_on(self, tracks: Tracks) -> None:
        for span in tracks.spans:
            count = span.stop - span.start
            part = slice(span.start - tracks.spans[0].start, span.stop - tracks.spans[0].start)
            named = {"self": tracks.self[part], "ambient": tracks.ambient[part]}
            if self._keeps_microphones:
                named["raw"], self._waiting = self._waiting[:count], self._waiting[count:]
                named["body"] = named["raw"][:, -1]
            captured_at = self._input_end - self._pending / self.form.rate
            self._outbox.put(Separated(named, tracks.speaking[part], span.status, captured_at))
            self._pending -= count

    def _publish(self, item: LiveBlock | Interruption | BlockFormat) -> None:
        for listener in tuple(self._listeners):
            try:
                listener.queue.put_nowait(item)
            except Full:
                listener.overflowed = True

    def _save_state(self) -> None:
        if self._unsaved_seconds and (state := self.separator.save()):
            self._outbox.put(state)
        self._unsaved_seconds = 0
