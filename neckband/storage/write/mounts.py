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
    """Where the disk that now holds this path is mounted."""
    return _mount_points(store, MOUNTED)[0]


def check_mounted(store: Path, was_on: Path | None = None) -> None:
    """Raises NoDisk unless the disk that the store was on, and the one that fstab names, are mounted."""
    path, mounted = store.resolve(), _mount_points(store, MOUNTED)
    for expected in (was_on, _mount_points(store, FSTAB)[0]):
        if expected and path.is_relative_to(expected) and expected not in mounted:
            raise NoDisk(expected)
    if any(map(path.is_relative_to, REMOVABLE_MEDIA)) and not path.parent.exists() and len(mounted[0].parts) <= 2:
        raise NoDisk(path.parent)


def _mount_points(store: Path, table: Path) -> list[Path]:
    """Those of the table that lie on the way to the store, from the deepest to the root."""
    lines = table.read_text(errors="surrogateescape").splitlines() if table.exists() else []
    rows = (line.split() for line in lines if not line.lstrip().startswith("#"))
    # Both tables write a space in a path as \040.
    points = {re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), row[1]) for row in rows if len(row) > 1}
    folders, path = {Path("/"), *map(Path, points)}, store.resolve()
    return [folder for folder in (path, *path.parents) if folder in folders]
