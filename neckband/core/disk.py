"""Files that outlive a power cut. By default they are private to a folder's user and group, whoever makes them."""

import contextlib
import fcntl
import os
import stat
from pathlib import Path

FILE_MODE = 0o640  # nothing is changed in place, so the group needs to write only to folders
FOLDER_MODE = 0o770


def make_folder(path: Path) -> None:
    if not path.is_dir():
        path.mkdir(FOLDER_MODE)
        _share(path, FOLDER_MODE)


def create(path: Path, mode: int = FILE_MODE) -> int:
    path.unlink(missing_ok=True)  # a leftover may belong to another member of the group
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
    _share(path, mode)
    return descriptor


def write_all(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        rest = rest[os.write(descriptor, rest) :]


def write_synced(path: Path, data: bytes, mode: int = FILE_MODE) -> None:
    descriptor = create(path, mode)
    try:
        write_all(descriptor, data)
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def replace_file(path: Path, data: bytes, mode: int = FILE_MODE) -> None:
    """A power cut leaves it either old or new."""
    draft = path.with_name(f".{path.name}.new")
    write_synced(draft, data, mode)
    draft.replace(path)
    sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def sync_disk(folder: Path) -> None:
    """All that has been written to this folder's file system: one call, where thousands of files need one each."""
    import ctypes

    descriptor = os.open(folder, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(descriptor):
            raise OSError(number := ctypes.get_errno(), os.strerror(number), str(folder))
    finally:
        os.close(descriptor)


def try_lock(folder: Path) -> int | None:
    """A descriptor that holds the folder until it is closed. Locking a folder writes nothing, so any disk will do."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


def _share(path: Path, mode: int) -> None:
    # Only where needed: the service's sandbox forbids these calls, and FAT refuses them.
    with contextlib.suppress(OSError):
        facts, parent = path.stat(), path.parent.stat()
        if facts.st_mode & 0o777 != mode:
            path.chmod(mode | facts.st_mode & stat.S_ISGID)
        if facts.st_gid != parent.st_gid and not parent.st_mode & stat.S_IRWXO:
            os.chown(path, -1, parent.st_gid)
