"""The wall clock, and whether it can be believed on a board that may have no real-time clock."""

import contextlib
import ctypes
import logging
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

log = logging.getLogger(__name__)

TIMESYNCD_FLAG = Path("/run/systemd/timesync/synchronized")
HARDWARE_CLOCKS = Path("/sys/class/rtc")
EARLIEST_UTC = 1_735_689_600  # 2025: no recording is older
STEP_SECONDS = 1.0  # a smaller change of the clock is not worth a record
DRIFT_SECONDS = 0.5  # how far the count of samples may stray from the clock
MOST_DRIFT = 1e-3
HARDWARE_TOLERANCE_SECONDS = 60
TIME_ERROR = 5  # adjtimex(2): not synchronised
TIMEX_BYTES = 256  # more than struct timex on any architecture


class Clock(NamedTuple):
    """One reading of the wall clock."""

    boot_utc: float  # UTC minus the time since boot: constant until the clock is stepped
    sure: bool

    def agrees_with(self, other: "Clock") -> bool:
        return self.sure == other.sure and abs(self.boot_utc - other.boot_utc) < STEP_SECONDS


def boot_id() -> str:
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def boot_seconds() -> float:
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def read_clock() -> Clock:
    now = time.time()
    boot_utc = now - boot_seconds()
    return Clock(boot_utc, now > EARLIEST_UTC and (TIMESYNCD_FLAG.exists() or _kernel_is_synced() or _rtc_agrees(now)))


def hardware_clocks() -> dict[str, int]:
    """The UTC of each real-time clock that has one. A clock added to a Pi 5 is rtc1, after the board's own."""
    found = {}
    for file in HARDWARE_CLOCKS.glob("rtc*/since_epoch"):
        with contextlib.suppress(OSError, ValueError):
            found[file.parent.name] = int(file.read_bytes())
    return found


_libc = ctypes.CDLL(None)


def _kernel_is_synced() -> bool:
    # A zeroed request changes nothing and needs no privilege.
    return bool(0 <= _libc.adjtimex(ctypes.create_string_buffer(TIMEX_BYTES)) < TIME_ERROR)


def _rtc_agrees(now: float) -> bool:
    """Whether a real-time clock confirms `now`. One with no battery starts from 1970, and so confirms nothing."""
    return any(abs(utc - now) < HARDWARE_TOLERANCE_SECONDS for utc in hardware_clocks().values())


class RunClock:
    """Dates the samples of one run by counting them, and corrects for a drifting card or a stepped clock."""

    def __init__(self, rate: int, read: Callable[[], Clock]) -> None:
        self.boot_id = boot_id()
        self.now = read()
        self._rate, self._read = rate, read
        self._origin: float | None = None  # of the first sample, in boot seconds
        self._lateness = math.inf  # the least by which a block of this segment came late; queues only add to it
        self._corrected_at = 0
        self._step = 0.0
        self._latest_origin = -math.inf  # the origin that the latest block implies

    def observe(self, position: int, count: int, captured_at: float | None) -> None:
        if not count:
            return
        began = boot_seconds() - count / self._rate if captured_at is None else captured_at
        self._latest_origin = began - position / self._rate
        if self._origin is None:
            self._origin = began
        elif captured_at is not None:
            self._lateness = min(self._lateness, captured_at - self._origin - position / self._rate)

    def captured_at_sample(self, position: int) -> float:
        """When the card captured this sample of the latest block, in boot seconds."""
        return self._latest_origin + position / self._rate

    def begin_segment(self, position: int) -> tuple[float, float]:
        """The boot seconds of this sample, and how far the clock was stepped since the last segment began."""
        assert self._origin is not None
        # Samples that come earlier than drift explains are from a source faster than real time, and correct nothing.
        earliest = -MOST_DRIFT * (position - self._corrected_at) / self._rate
        if earliest <= self._lateness < math.inf and abs(self._lateness) > DRIFT_SECONDS:
            self._origin += self._lateness
            self._corrected_at = position
        step, self._step, self._lateness = self._step, 0.0, math.inf
        return round(self._origin + position / self._rate, 6), round(step, 3)

    def has_changed(self) -> bool:
        reading = self._read()
        step = reading.boot_utc - self.now.boot_utc
        stepped = abs(step) >= STEP_SECONDS
        if not stepped and reading.sure <= self.now.sure:  # losing the network does not make a set clock wrong
            return False
        log.warning("the clock moved by %+.1f s, and is %s", step, "sure" if reading.sure else "unsure")
        self.now = reading
        self._step += step
        return True
