"""One recorder to a store, and how `delete` gets that recorder to close its open segment."""

import os
import time
from pathlib import Path

from neckband import disk
from neckband.errors import NeckbandError
from neckband.storage.read.catalog import OPEN_FOLDER

PATIENCE_SECONDS = 2.0  # `delete` holds the lock for a moment, and so does a recorder that is being killed
POLL_SECONDS = 0.05


def close_request(store: Path) -> Path:
    """While this file exists the recorder is asked to close its segment. It removes the file when it has."""
    return store / OPEN_FOLDER / "close"


class StoreLock:
    def __init__(self, path: Path) -> None:
        self._path = path
        deadline = time.monotonic() + PATIENCE_SECONDS
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            disk.make_folder(path)
            while (descriptor := disk.try_lock(path)) is None and time.monotonic() < deadline:
                time.sleep(POLL_SECONDS)
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise NeckbandError(f"cannot use {path} as the store: {cause}.\nChoose another with --store.") from None
        if descriptor is None:
            raise NeckbandError(f"another recorder is using {path}.\nStop it, or choose another store with --store.")
        self._descriptor, self.held = descriptor, True

    def renew(self) -> None:
        """After a fault: the folder may have been removed, or its disk mounted anew."""
        disk.make_folder(self._path)
        if not os.path.samestat(os.fstat(self._descriptor), self._path.stat()):
            if (descriptor := disk.try_lock(self._path)) is None:
                raise OSError("another recorder has taken it")
            os.close(self._descriptor)
            self._descriptor = descriptor
        disk.make_folder(self._path / OPEN_FOLDER)

    def check_writable(self) -> None:
        probe = self._path / OPEN_FOLDER / "probe"
        try:
            disk.write_synced(probe, b"\n")
        finally:
            probe.unlink(missing_ok=True)

    def release(self) -> None:
        os.close(self._descriptor)
        self.held = False
