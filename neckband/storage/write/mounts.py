"""Whether the disk that a store belongs on is there. If not, its path leads to the disk beneath the mount point."""

import errno
import re
from pathlib import Path

FSTAB, MOUNTED = Path("/etc/fstab"), Path("/proc/self/mounts")
REMOVABLE_MEDIA = (Path("/media"), Path("/run/media"))  # where a mount point comes and goes with its disk


class NoDisk(OSError):
    """The store's disk is not mounted."""

    def __init__(self, mount_point: Path) -> None:
        super().__init__(errno.ENODEV, f"no disk is mounted at {mount_point}. Plug it in, and mount it")


def mount_point(store: Path) -> Path:
    """Of the disk that holds this path now."""
    return _deepest(store.resolve(), MOUNTED)


def check_mounted(store: Path, was_on: Path | None = None) -> None:
    """The store belongs on the disk that it was on, or that fstab names."""
    path, mounted = store.resolve(), mount_point(store)
    for expected in (was_on, _deepest(path, FSTAB)):
        if expected and mounted in expected.parents:
            raise NoDisk(expected)
    if mounted == Path("/") and not path.parent.exists() and any(map(path.is_relative_to, REMOVABLE_MEDIA)):
        raise NoDisk(path.parent)


def _deepest(path: Path, table: Path) -> Path:
    lines = table.read_text(errors="surrogateescape").splitlines() if table.exists() else []
    fields = (line.split() for line in lines if not line.lstrip().startswith("#"))
    # Both tables write a space in a path as \040.
    points = {re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), row[1]) for row in fields if len(row) > 1}
    folders = set(map(Path, points))
    return next((folder for folder in (path, *path.parents) if folder in folders), Path("/"))
