"""Where a running recorder can be found, and what it leaves behind to say why it stopped."""

import os
import socket
import struct
import zlib
from pathlib import Path

SOCKET = "control.sock"
LOCK = "lock"
STOP_REASON = "last-word"  # written by the recorder
SYSTEMD_RESULT = "result"  # written by the unit's ExecStopPost
SERVICE_STATE = Path("/var/lib/neckband-state")
MOST_RECORDERS = 16  # of one user, with one NECKBAND_RUNTIME_DIR
PEER_CREDENTIALS = struct.Struct("iII")  # process, user, group
SUDDEN_END = "it was killed or it crashed"
SYSTEMD_REASONS = {
    "watchdog": "it hung, and the watchdog ended it",
    "oom-kill": "the system ran out of memory",
    "timeout": "it took too long to start or to stop",
}


def runtime_folders() -> list[Path]:
    """The service's folder, then the one for a recorder that a user starts by hand."""
    if chosen := os.environ.get("NECKBAND_RUNTIME_DIR"):
        return [Path(chosen)]
    own = os.environ.get("XDG_RUNTIME_DIR") or os.path.expanduser("~/.cache")  # noqa: PTH111 - must not raise
    return [Path("/run/neckband"), Path(own, "neckband")]


def state_folder() -> Path:
    """For what belongs to the device and outlives a reboot, wherever the store is."""
    key = _chosen_folder_key()
    if not key and os.access(SERVICE_STATE, os.W_OK):
        return SERVICE_STATE
    own = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 - must not raise
    return Path(own, "neckband", key)


def spare_addresses() -> list[str]:
    """Abstract sockets, one for each of this user's recorders. They outlast a logout, unlike the runtime folder."""
    return [f"\0neckband/{os.geteuid()}/{_chosen_folder_key()}/{number}" for number in range(MOST_RECORDERS)]


def peer_is_trusted(link: socket.socket) -> bool:
    """A socket with no file has no permissions either, so each end checks the other's user."""
    credentials = link.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, PEER_CREDENTIALS.size)
    return PEER_CREDENTIALS.unpack(credentials)[1] in (0, os.geteuid())


def _chosen_folder_key() -> str:
    chosen = os.environ.get("NECKBAND_RUNTIME_DIR")
    return f"{zlib.crc32(os.fsencode(Path(chosen).absolute())):08x}" if chosen else ""


def why_down() -> str:
    for folder in runtime_folders():
        if reason := read_or_empty(folder / STOP_REASON):
            return SYSTEMD_REASONS.get(read_or_empty(folder / SYSTEMD_RESULT), reason)
    return "it has not been started since boot"


def read_or_empty(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""
