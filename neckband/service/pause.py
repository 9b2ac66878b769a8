"""When nothing may be stored: the owner's pause, which outlives the process, and the quiet hours."""

import contextlib
import logging
import math
import threading
import time
from collections.abc import Callable

from neckband.config import Config
from neckband.config.values import daily_span
from neckband.core.errors import NeckbandError
from neckband.service.clock_memory import ClockMemory
from neckband.service.saved_pause import Remainder, SavedPause
from neckband.service.wording import spoken
from neckband.storage.format.clock import Clock, boot_seconds, read_clock

log = logging.getLogger(__name__)

PAUSED, QUIET = "paused", "quiet-hours"  # as causes of gaps
SAVE_SECONDS = 60  # a power cut lengthens a timed pause by at most this, and never shortens it


class Pause:
    """Says whether sound may be stored now.

    Times are in seconds since boot. The capture thread only reads attributes, so it never waits for the disk.
    """

    def __init__(self, config: Config, clock: Callable[[], Clock] = read_clock) -> None:
        self._saved = SavedPause(config.store)
        self._quiet = {text: daily_span(text) for text in config.quiet_hours}
        self._read_clock = ClockMemory(clock).read
        self._clock = self._read_clock()
        self._saving = threading.RLock()
        self._saved_at = boot_seconds()
        self._end = -math.inf
        self._end_utc: float | None = None  # from an earlier run; it counts once the clock is sure
        self._quiet_end = -math.inf
        self._restore()

    @property
    def clock_sure(self) -> bool:
        return self._clock.sure

    def cause(self, since: float) -> str | None:
        """Why sound captured from `since` to now may not be stored."""
        if since < self._end:
            return PAUSED
        if self._quiet_now():
            self._quiet_end = math.inf
        elif self._quiet_end == math.inf:
            self._quiet_end = boot_seconds()
        return QUIET if since < self._quiet_end else None

    def reason(self) -> str | None:
        left = self._end - boot_seconds()
        if left == math.inf:
            return "until `neckband resume`"
        if left > 0:
            return f"for another {spoken(left)}" + ("" if self._clock.sure else " of running time: the clock is unsure")
        return self._quiet_now()

    def begin(self, seconds: float | None) -> None:
        self._change(boot_seconds() + (seconds or math.inf))

    def finish(self) -> None:
        self._change(min(self._end, boot_seconds()))

    def tick(self) -> None:
        """Follows the clock, and keeps the time left on disk."""
        self._clock = self._read_clock()
        if self._quiet:
            time.tzset()  # the C library would keep the zone that the recorder started in
        if self._clock.sure and self._end_utc is not None:
            with self._saving:
                if (end_utc := self._end_utc) is not None:
                    self._end = max(min(self._end, end_utc - self._clock.boot_utc), boot_seconds())
                    self._end_utc, self._saved_at = None, -math.inf
        if boot_seconds() > min(self._end, self._saved_at + SAVE_SECONDS):
            self.save_time_left()

    def save_time_left(self) -> None:
        if self._saved_at < self._end < math.inf:
            try:
                self._save()
            except NeckbandError as error:
                log.warning("%s", error)

    def _quiet_now(self) -> str | None:
        if not self._quiet:
            return None
        if not self._clock.sure:
            return "quiet hours are set and the clock is unsure, so it may be any hour"
        now = time.localtime(self._clock.boot_utc + boot_seconds())
        minute = now.tm_hour * 60 + now.tm_min
        for text, (begin, end) in self._quiet.items():
            if begin <= minute < end if begin < end else not end <= minute < begin:
                return f"quiet hours, {text}"
        return None

    def _change(self, end: float) -> None:
        self._end_utc, self._end = None, end  # in force at once, whatever the disk is doing
        with self._saving:
            self._end = end
            self._save()

    def _save(self) -> None:
        with self._saving:
            self._saved_at = boot_seconds()
            left = self._end - self._saved_at
            end_utc = self._end + self._clock.boot_utc if self._clock.sure else self._end_utc
            if left > 0:
                self._saved.save(Remainder(left, end_utc))
            else:
                self._saved.remove()

    def _restore(self) -> None:
        if left := self._saved.load():
            self._end, self._end_utc = boot_seconds() + left.seconds, left.end_utc
            self.tick()
            self._copy_again()

    def _copy_again(self) -> None:
        """The store may have moved, or an earlier release may have saved the pause there alone."""
        with contextlib.suppress(NeckbandError):
            self._save()
