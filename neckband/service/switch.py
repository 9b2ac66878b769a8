"""`pause` and `resume`, whether or not the recorder is running."""

import contextlib
import os
from pathlib import Path
from typing import Literal

from neckband.core.errors import NeckbandError
from neckband.service.client import Down, ask_all


def switch(command: Literal["pause", "resume"], seconds: float | None = None) -> str:
    """Returns what now holds, as a sentence."""
    try:
        return _tell_recorders(command, seconds)
    except Down:
        from neckband.config import config_path, load
        from neckband.service.pause import Pause

        config = load()
        if not config.store.is_dir() and not config_path().exists():  # this machine is no recorder
            raise
    pause = Pause(config)
    if command == "pause":
        pause.begin(seconds)
    else:
        pause.finish()
    in_use = _is_in_use(config.store)
    with contextlib.suppress(Down):  # it may have started meanwhile, and read the old file
        return _tell_recorders(command, seconds)
    if in_use:
        raise NeckbandError(
            f"the {command} is not in force yet: a recorder is using {config.store}, and cannot be reached.\n"
            f"Stop or restart it (`sudo systemctl restart neckband`). It is saved, and holds from then."
        )
    return f"{_outcome(command, pause.reason())}\nThe recorder is not running. This holds when it starts."


def _tell_recorders(command: str, seconds: float | None) -> str:
    reasons = [reply["paused"] for reply in ask_all(command, seconds=seconds)]
    return _outcome(command, next(filter(None, reasons), None))


def _is_in_use(store: Path) -> bool:
    from neckband.core.disk import try_lock

    try:
        descriptor = try_lock(store)
    except (FileNotFoundError, NotADirectoryError):
        return False
    if descriptor is not None:
        os.close(descriptor)
    return descriptor is None


def _outcome(command: str, reason: str | None) -> str:
    if command == "pause":
        return f"Paused {reason or 'briefly'}."
    return f"Still paused: {reason}." if reason else "Resumed."
