"""Free space, and the removal of the oldest segments where the config asks for it."""

import logging
import os
import shutil
from pathlib import Path

from neckband.config import Config
from neckband.storage.read.catalog import DAY_SECONDS, OPEN_FOLDER, Catalog, Day, segment_name

log = logging.getLogger(__name__)

FLAC_RATIO = {"self": 0.3, "ambient": 0.7, "body": 0.6, "raw": 0.7 * 6}  # of one channel's PCM, on the test scenes
RESERVED_INODES = 100
MOST_REMOVALS = 20  # at a time, so that the recording is not held up


def free_bytes(config: Config) -> int:
    """What is left above the reserve, which is negative once that is broken into."""
    path = next(folder for folder in (config.store, *config.store.absolute().parents) if folder.exists())
    disk = os.statvfs(path)
    if disk.f_files and disk.f_favail < RESERVED_INODES:
        return -1
    return disk.f_bavail * disk.f_frsize - round(config.reserve_mb * 1e6)


def bytes_per_second(config: Config, rate: int, bits: int) -> float:
    """An estimate, for use until there are recordings to go by."""
    return sum(
        config.opus_kbps * 125 if config.format == "opus" and track != "raw" else rate * bits / 8 * FLAC_RATIO[track]
        for track in config.tracks
    )


class Retention:
    def __init__(self, catalog: Catalog, config: Config) -> None:
        self.removed_through = 0
        self._catalog, self._config = catalog, config
        self._sizes: dict[Path, tuple[int, int]] = {}  # of each day folder: when it last changed, and its bytes
        self._unsure: set[Path] = set()

    def apply(self, wanted_free: float, now: float | None) -> bool:
        """Removes a few segments, and says whether more may be due. `now` is None while the clock is unsure."""
        config = self._config
        if not (config.max_gb or config.max_days or config.when_full == "delete-oldest"):
            return False
        days = self._catalog.days()
        measured = self._measure(days) if config.max_gb else True
        for _ in range(MOST_REMOVALS):
            if config.when_full == "delete-oldest" and free_bytes(config) < wanted_free:
                cause = "the disk is full"
            elif config.max_gb and sum(size for _, size in self._sizes.values()) > config.max_gb * 1e9:
                cause = "the store is over its size"
            elif config.max_days and now and self._has_expired(days, now - config.max_days * DAY_SECONDS):
                cause = "it has expired"
            else:
                return not measured
            if not self._remove_oldest(days, cause):
                return False
        return True

    def _measure(self, days: list[Day]) -> bool:
        """Takes on one more folder a call, and says whether it has all. Till then the sum is too low, which is safe."""
        changed = {day.path: day.path.stat().st_mtime_ns for day in days}
        unknown = [path for path in changed if path not in self._sizes]
        self._sizes = {
            path: self._sizes[path] if self._sizes.get(path, (0, 0))[0] == when else (when, _size(path))
            for path, when in changed.items()
            if path in self._sizes or path == unknown[0]
        }
        return len(unknown) <= 1

    def _has_expired(self, days: list[Day], limit: float) -> bool:
        """A segment with an unsure time goes only when a later one with a sure time is known to be too old."""
        for day in days:
            if day.path not in self._unsure and (segment := next(day.segments(), None)):
                if segment.record.clock_sure:
                    return segment.record.end_utc < limit
                if day is not days[-1]:
                    self._unsure.add(day.path)
        return False

    def _remove_oldest(self, days: list[Day], cause: str) -> bool:
        self._drop_empty(days)
        sequences = days[0].sequences() if days else []
        if len(sequences) < (2 if len(days) <= 1 else 1):  # the newest stays: the next number follows from it
            return False
        path = days[0].path / segment_name(sequences[0])
        if path.parent in self._sizes:
            self._sizes[path.parent] = 0, self._sizes[path.parent][1] - _size(path)
        shutil.rmtree(path.rename(self._catalog.path / OPEN_FOLDER / path.name))  # never half there after a crash
        self._drop_empty(days)
        (log.debug if self.removed_through else log.info)("removing the oldest, segment %d: %s", sequences[0], cause)
        self.removed_through = sequences[0]
        return True

    def _drop_empty(self, days: list[Day]) -> None:
        while len(days) > 1 and not days[0].sequences():
            empty = days.pop(0).path
            shutil.rmtree(empty)
            self._sizes.pop(empty, None)


def _size(folder: str | Path) -> int:
    with os.scandir(folder) as entries:
        return sum(_size(entry.path) if entry.is_dir() else entry.stat().st_size for entry in entries)
