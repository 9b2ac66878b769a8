"""One recorder to a store, one change of closed segments at a time, and how `delete` gets a segment closed."""

import contextlib
import errno
import fcntl
import os
import time
from collections.abc import Iterator
from pathlib import Path

from neckband.core import disk
from neckband.storage.format.layout import OPEN_FOLDER
from neckband.storage.write.mounts import check_mounted, mount_point

PATIENCE_SECONDS = 2.0  # `delete` holds the lock for a moment, and so does a recorder that is being killed
POLL_SECONDS = 0.05
CLOSE_REQUEST = "close-"


def close_request(store: Path, boot_seconds: float) -> Path:
    """This file asks the recorder to close its segment once it has stored that moment. It then removes the file."""
    return store / OPEN_FOLDER / f"{CLOSE_REQUEST}{round(boot_seconds * 1000)}"


def close_requests(store: Path, until: float) -> list[Path]:
    paths = (store / OPEN_FOLDER).glob(f"{CLOSE_REQUEST}*[0-9]")
    return [path for path in paths if int(path.name.removeprefix(CLOSE_REQUEST)) <= until * 1000]


@contextlib.contextmanager
def changing(store: Path, wait: bool = True) -> Iterator[None]:
    """Held by whoever changes closed segments. Without `wait`, BlockingIOError says that another holds it."""
    with contextlib.suppress(FileExistsError):  # another has just made it
        disk.make_folder(store / OPEN_FOLDER)
    descriptor = os.open(store / OPEN_FOLDER, os.O_RDONLY | os.O_DIRECTORY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


class Taken(OSError):
    """Another process holds the store."""

    def __init__(self) -> None:
        super().__init__(errno.EBUSY, "another recorder is using it")


class StoreLock:
    """The recorder's lock. It follows the store's path when the folder is removed, or its disk is mounted anew."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._descriptor: int | None = None
        self._mount_point: Path | None = None

    def is_held(self) -> bool:
        try:
            return self._descriptor is not None and os.path.samestat(os.fstat(self._descriptor), self._path.stat())
        except OSError:
            return False

    def take(self, patient: bool = False) -> None:
        self.release()  # an open folder would keep a disk that has gone from being mounted again
        check_mounted(self._path, self._mount_point)
        self._path.parent.mkdir(parents=True, exist_ok=True)
        disk.make_folder(self._path)
        deadline = time.monotonic() + PATIENCE_SECONDS * patient
        while (descriptor := disk.try_lock(self._path)) is None:
            if time.monotonic() >= deadline:
                raise Taken
            time.sleep(POLL_SECONDS)
        self._descriptor, self._mount_point = descriptor, mount_point(self._path)

    def release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
        self._descriptor = None
