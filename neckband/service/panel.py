"""The LED and the key: all the interface that there is out of doors."""

import logging
import math
import struct
import time
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from neckband.service import board

log = logging.getLogger(__name__)

Light = Literal["on", "off", "blinking"]

INPUT_EVENT = struct.Struct("LLHHi")  # struct input_event: seconds, microseconds, type, code, value
EV_KEY, PRESSED = 1, 1
BOUNCE_SECONDS = 0.3
REOPEN_SECONDS = 2


class Led:
    """An LED in /sys/class/leds. `problem` says why it cannot be set."""

    def __init__(self, name: str) -> None:
        self.problem: str | None = None
        self._folder = board.SYS / "class/leds" / name
        self._shown: Light | None = None

    def show(self, light: Light) -> None:
        if light == self._shown:
            return
        try:
            # The kernel does the blinking, at no cost in wake-ups.
            (self._folder / "trigger").write_text("timer" if light == "blinking" else "none")
            if light != "blinking":
                level = (self._folder / "max_brightness").read_text() if light == "on" else "0"
                (self._folder / "brightness").write_text(level)
        except OSError as error:
            problem = f"the LED {self._folder} cannot be set: {error.strerror}. Check `led` in the config."
            if problem != self.problem:
                log.warning(problem)
            self.problem = problem
        else:
            self._shown, self.problem = light, None


class Key:
    """A key of an input device. `problem` says why it cannot be read."""

    def __init__(self, device: Path, code: int | None, pressed: Callable[[], None]) -> None:
        self.problem: str | None = None
        self._device, self._code, self._pressed = device, code, pressed

    def listen(self) -> None:
        """Never returns, and keeps reopening the device, which may come and go."""
        while True:
            try:
                self._read_events()
            except OSError as error:
                problem = f"the key {self._device} cannot be read: {error.strerror}. Check `key_device` in the config."
                if problem != self.problem:
                    log.warning(problem)
                self.problem = problem
            time.sleep(REOPEN_SECONDS)

    def _read_events(self) -> None:
        last_press = -math.inf
        with self._device.open("rb", buffering=0) as events:
            self.problem = None
            while len(event := events.read(INPUT_EVENT.size)) == INPUT_EVENT.size:
                seconds, microseconds, kind, code, value = INPUT_EVENT.unpack(event)
                if kind == EV_KEY and value == PRESSED and self._code in (None, code):
                    moment = seconds + microseconds / 1e6
                    if abs(moment - last_press) > BOUNCE_SECONDS:
                        self._pressed()
                    last_press = moment
