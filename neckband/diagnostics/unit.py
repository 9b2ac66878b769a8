"""What `setup` asks of systemd and of the user database."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from neckband.core.errors import NeckbandError

NAME = "neckband"  # of the unit and of its group
CONFIG = Path("/etc/neckband/config.toml")  # the one that the unit reads


def is_installed() -> bool:
    return bool(shutil.which("systemctl")) and _succeeds("systemctl", "cat", NAME)


@contextlib.contextmanager
def stopped() -> Iterator[None]:
    """Frees the card. A recorder that was running runs again, however the block ends."""
    was_active = _succeeds("systemctl", "is-active", NAME)
    try:
        if was_active:
            _run("systemctl", "stop", NAME)
        yield
    finally:
        if was_active:
            _succeeds("systemctl", "start", NAME)


def enable() -> None:
    _run("systemctl", "enable", NAME)
    _run("systemctl", "restart", NAME)


def add_caller_to_group() -> str | None:
    """Adds whoever ran sudo to the service's group, and returns their name."""
    if (user := os.environ.get("SUDO_USER", "root")) == "root":
        return None
    _run("usermod", "--append", "--groups", NAME, "--", user)
    return user


def _succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0


def _run(*command: str) -> None:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        reason = result.stderr.strip().partition("\n")[0]
        raise NeckbandError(
            f"`{' '.join(command)}` failed: {reason}\nRun `neckband doctor`; `journalctl -u {NAME}` says more."
        )
