"""A progress bar on stderr, drawn only on a terminal."""

import shutil
import sys
import time
from typing import Self

from neckband.core.terminal import printable

REDRAW_SECONDS = 0.1
ERASE = "\r\x1b[K"


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"


class Bar:
    """Shows how far a command has come, and erases itself."""

    def __init__(self) -> None:
        self._visible = sys.stderr.isatty()
        self._start, self._drawn = time.monotonic(), 0.0

    def show(self, share: float | None, text: str) -> None:
        """With no `share`, the end is unknown and only the text shows."""
        now = time.monotonic()
        if not self._visible or now - self._drawn < REDRAW_SECONDS:
            return
        self._drawn, columns = now, shutil.get_terminal_size().columns
        if share is not None:
            width = min(40, columns // 3)
            left = f", {clock((now - self._start) * (1 - share) / share)} to go" if share else ""
            text = f"[{'#' * round(share * width):-<{width}}] {share:4.0%}  {text}{left}"
        print(ERASE + printable(text)[: columns - 1], end="", file=sys.stderr, flush=True)

    def clear(self) -> None:
        if self._visible:
            print(ERASE, end="", file=sys.stderr, flush=True)
            self._drawn = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()
