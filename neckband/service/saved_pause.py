"""A pause on disk. The device's copy holds if the store moves, and the store's if another user starts the recorder."""

import contextlib
import json
import math
import os
from pathlib import Path
from typing import NamedTuple

from neckband.core.disk import replace_file, sync_folder
from neckband.core.errors import NeckbandError
from neckband.service.runtime import state_folder

NAME = "pause.json"


class Remainder(NamedTuple):
    """What was left of a pause when it was saved."""

    seconds: float
    end_utc: float | None = None


class SavedPause:
    """Both copies of a pause. Either one is enough to keep the recorder paused."""

    def __init__(self, store: Path) -> None:
        self._files = (state_folder() / NAME, store / NAME)

    def load(self) -> Remainder | None:
        return max(filter(None, map(_read, self._files)), key=lambda left: left.seconds, default=None)

    def save(self, left: Remainder) -> None:
        content = {"seconds_left": left.seconds, "end_utc": left.end_utc} if left.seconds < math.inf else {}
        with contextlib.suppress(OSError):
            self._files[0].parent.mkdir(parents=True, exist_ok=True)
        failures = []
        for file in self._files:
            try:
                replace_file(file, json.dumps(content).encode())
            except OSError as error:
                failures.append(f"{file} cannot be written: {error.strerror}.")
        if len(failures) == len(self._files):
            raise NeckbandError(" ".join(failures))

    def remove(self) -> None:
        for file in self._files:
            try:
                if os.path.lexists(file):
                    file.unlink()
                    sync_folder(file.parent)
            except OSError as error:
                raise NeckbandError(f"{file} cannot be removed: {error.strerror}.") from None


def _read(file: Path) -> Remainder | None:
    if not os.path.lexists(file):  # unlike Path.exists, it never raises
        return None
    try:
        content = json.loads(file.read_bytes())
        end_utc = content.get("end_utc")
        return Remainder(float(content.get("seconds_left", math.inf)), None if end_utc is None else float(end_utc))
    except (OSError, ValueError, TypeError, AttributeError):
        return Remainder(math.inf)  # the owner asked for some pause, and privacy outranks recording
