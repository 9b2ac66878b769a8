"""The capture thread. It accounts for every moment, as a block or as a gap, and waits only for a full queue."""

import logging
import math
import threading
from queue import Queue
from typing import NamedTuple

from neckband.capture.alsa import AlsaSource, Overrun
from neckband.capture.cards import CardError
from neckband.config import Config
from neckband.config.values import LOWEST_RATE
from neckband.core.arrays import Floats
from neckband.service.pause import Pause
from neckband.service.system import hurry_this_thread
from neckband.storage.format.clock import boot_seconds

log = logging.getLogger(__name__)

QUEUE_BLOCKS = 48  # about 12 s
FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS = 0.25, 4
SLOWEST_CRYSTAL = 1.0005  # seconds by our clock that a card's second may take


class BlockFormat(NamedTuple):
    """The rate and depth of the blocks that follow."""

    rate: int
    bits: int


class Block(NamedTuple):
    """One read from the card."""

    samples: Floats  # (sample, slot)
    captured_at: float  # the first sample, in seconds since boot


class Interruption(NamedTuple):
    """Time for which there is no sound to store."""

    samples: int
    cause: str
    captured_at: float


Captured = BlockFormat | Block | Interruption | None  # None ends the stream


class Reader:
    """Keeps the card open, and fills `queue` from it."""

    def __init__(self, config: Config, pause: Pause, seconds: float | None) -> None:
        """A run of fixed length fails at once without its card. The service waits for it."""
        self.queue: Queue[Captured] = Queue(QUEUE_BLOCKS)
        self.stop = threading.Event()
        self.form = BlockFormat(config.rate or LOWEST_RATE, 16)  # a guess, until the card is open
        self.source: AlsaSource | None = None
        self.error: CardError | None = None
        self.overruns = 0
        self.last_overrun = -math.inf
        self._config, self._pause = config, pause
        self._seconds_left = seconds or math.inf
        self._next_at = 0.0  # when the next sample is captured
        self._retry = FIRST_RETRY_SECONDS
        try:
            self.source = AlsaSource(config)
            self.form = BlockFormat(self.source.rate, self.source.bits)
        except CardError as error:
            if seconds:
                raise
            self._report(error)

    @property
    def is_mute(self) -> bool:
        source = self.source
        return bool(source and source.is_mute)

    def run(self) -> None:
        hurry_this_thread()
        self._next_at = boot_seconds()
        try:
            while not self.stop.is_set() and self._seconds_left * self.form.rate > 0.5:
                try:
                    if self.source:
                        self._read(self.source)
                    else:
                        self._wait_for_card()
                except CardError as error:
                    self._close()
                    self._report(error)
        finally:
            self._close()

    def _read(self, source: AlsaSource) -> None:
        oldest = boot_seconds() - source.buffer_seconds - source.held_seconds  # nothing older can still be read
        try:
            samples = source.read()
        except Overrun:
            self.overruns += 1
            self.last_overrun = boot_seconds()
            log.warning("the sound card overran: %.2f s lost", self.last_overrun - self._next_at)
            self._skip_to_present("overrun")
            return
        if self.error:
            log.info("the sound card %s is recording", source.device)
            self.error, self._retry = None, FIRST_RETRY_SECONDS
        # A block may have waited in the card's buffer, so counting samples dates it better than the time of reading.
        duration = len(samples) / source.rate
        latest = boot_seconds() - source.held_seconds
        self._next_at = min(latest, max(self._next_at, oldest) + duration * SLOWEST_CRYSTAL)
        captured_at = self._next_at - duration
        count = self._take(len(samples))
        cause = self._pause.cause(captured_at)
        self.queue.put(Interruption(count, cause, captured_at) if cause else Block(samples[:count], captured_at))

    def _wait_for_card(self) -> None:
        self.stop.wait(self._retry)
        self._retry = min(2 * self._retry, LONGEST_RETRY_SECONDS)
        try:
            self.source = AlsaSource(self._config)
        finally:
            self._skip_to_present("no-card")
        if self.form != (form := BlockFormat(self.source.rate, self.source.bits)):
            self.form = form
            self.queue.put(form)

    def _skip_to_present(self, cause: str) -> None:
        # The card starts again only at the next read, so time spent waiting for the queue belongs to the gap too.
        while count := self._take(round((boot_seconds() - self._next_at) * self.form.rate)):
            waits = self.queue.full()
            self.queue.put(Interruption(count, cause, self._next_at))
            self._next_at += count / self.form.rate
            if not waits or self.stop.is_set():
                break

    def _take(self, count: int) -> int:
        """As many of `count` samples as a run of fixed length still wants."""
        count = max(round(min(count, self._seconds_left * self.form.rate)), 0)
        self._seconds_left -= count / self.form.rate
        return count

    def _report(self, error: CardError) -> None:
        if str(error) != str(self.error):
            log.error("%s Still trying.", str(error).replace("\n", " "))
        self.error = error.with_traceback(None)

    def _close(self) -> None:
        if self.source:
            self.source.close()
        self.source = None
