"""A clock that was set stays right when the network goes, though the kernel stops vouching for it."""

import contextlib
from collections.abc import Callable

from neckband.core.disk import replace_file
from neckband.service.runtime import read_or_empty, state_folder
from neckband.storage.format.clock import Clock, read_clock


class ClockMemory:
    """Reads the clock, and calls it sure until it is stepped or the board reboots. A restart does not forget."""

    def __init__(self, read: Callable[[], Clock] = read_clock) -> None:
        self._read, self._file = read, state_folder() / "sure-boot-utc"
        self._last_sure = Clock(0, sure=False)
        with contextlib.suppress(ValueError):
            self._last_sure = Clock(float(read_or_empty(self._file)), sure=True)

    def read(self) -> Clock:
        reading = self._read()
        if self._last_sure.agrees_with(as_sure := reading._replace(sure=True)):
            return as_sure
        if reading.sure:
            self._last_sure = reading
            with contextlib.suppress(OSError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                replace_file(self._file, repr(reading.boot_utc).encode())
        return reading
