"""Removes the oldest segments where the config asks for it, a few at a time, so that recording is not held up."""

import contextlib
import logging
import shutil
from collections.abc import Generator
from itertools import islice
from pathlib import Path

from neckband.config import Config
from neckband.storage.format.layout import DAY_SECONDS, segment_name
from neckband.storage.format.record import NewerFormat
from neckband.storage.read.ages import Now, place_ago
from neckband.storage.read.catalog import Catalog, Day
from neckband.storage.read.removals import unfinished_removals
from neckband.storage.read.segment import Segment
from neckband.storage.remove import removal
from neckband.storage.write import space
from neckband.storage.write.lock import changing

log = logging.getLogger(__name__)

MOST_REMOVALS = 20  # at a time
MOST_SECONDS_BETWEEN_AGE_CHECKS = 600  # of recording: each reads two records of every day
CONFIRMING_SECONDS = DAY_SECONDS / 2  # for which the clock must hold to a long jump before it counts
LONGEST_JUMP_SECONDS = 90 * DAY_SECONDS  # a longer one never counts


class Retention:
    """Applies `when_full`, `max_gb` and `max_days`, and finishes a removal that a crash cut short."""

    def __init__(self, catalog: Catalog, config: Config) -> None:
        self.removed_through = 0
        self.why_not = ""  # why a full disk is not being cleared
        self._catalog, self._config = catalog, config
        self._sizes: dict[Path, tuple[int, int]] = {}  # of each day folder: when it last changed, and its bytes
        self._age_limit = (config.max_days or 0) * DAY_SECONDS
        self._expired_through = 0
        self._until_age_check = 0.0
        self._is_due = True
        self._unfinished = self._finish_removals()

    def note_filed(self, segment: Segment) -> None:
        self._is_due = True
        self._until_age_check -= segment.record.seconds

    def apply(self, wanted_free: float, now: Now) -> None:
        config = self._config
        for _ in islice(self._unfinished, MOST_REMOVALS):
            pass
        lacking = wanted_free - space.free_bytes(config) if config.when_full == "delete-oldest" else 0
        if lacking > 0 or (self._is_due and (config.max_gb or config.max_days)):
            # Another is changing the store, and this can wait. What a later release wrote is not ours to remove.
            with contextlib.suppress(BlockingIOError, NewerFormat), changing(self._catalog.path, wait=False):
                self._is_due = self._remove_some(wanted_free, lacking, now)

    def close(self) -> None:
        self._unfinished.close()

    def _finish_removals(self) -> Generator[object, None, None]:
        if unfinished_removals(self._catalog.path):
            with contextlib.suppress(BlockingIOError), changing(self._catalog.path, wait=False):
                log.warning("finishing a removal that was cut short")
                yield from removal.finish(self._catalog, [])

    def _remove_some(self, wanted_free: float, lacking: float, now: Now) -> bool:
        """Says whether more may be due."""
        config, days = self._config, self._catalog.days()
        is_measured = self._measure(days, float("inf") if config.max_gb else lacking)
        can_make_room = 0 < lacking <= self._removable_bytes()
        self.why_not = space.WHY_HOPELESS if lacking > 0 and is_measured and not can_make_room else ""
        if self._age_limit and self._until_age_check <= 0:
            self._until_age_check = min(self._age_limit / 100, MOST_SECONDS_BETWEEN_AGE_CHECKS)
            self._expired_through = self._newest_expired(now)
        for _ in range(MOST_REMOVALS):
            self._drop_empty(days)
            sequences = days[0].sequences() if days else []
            if len(sequences) < (2 if len(days) <= 1 else 1):  # the newest stays: the next number follows from it
                return False
            if can_make_room and space.free_bytes(config) < wanted_free:
                cause = "the disk is full"
            elif config.max_gb and self._measured_bytes() > config.max_gb * 1e9:
                cause = "the store is over its size"
            elif sequences[0] <= self._expired_through:
                cause = "it has expired"
            else:
                return not is_measured
            self._remove(days[0], sequences[0], cause)
        return True

    def _newest_expired(self, now: Now) -> int:
        place = place_ago(self._catalog, self._age_limit, now, self._believes)
        segment = self._catalog.segment(place.sequence)
        return place.sequence - (not segment or place.sample < segment.record.samples)

    def _believes(self, jump: float, since: float) -> bool:
        """Whether a jump of the wall clock counts. An error looks like days switched off, so a long jump must last."""
        return jump <= self._age_limit / 2 or (since >= CONFIRMING_SECONDS and jump <= LONGEST_JUMP_SECONDS)

    def _measure(self, days: list[Day], enough: float) -> bool:
        """Sizes one more day folder each call; True once it has all or `enough`. A sum that is too low deletes less."""
        changed = {day.path: day.path.stat().st_mtime_ns for day in days}
        self._sizes = {
            path: known if known[0] == changed[path] else (changed[path], space.folder_bytes(path))
            for path, known in self._sizes.items()
            if path in changed
        }
        unknown = [path for path in changed if path not in self._sizes]
        if not unknown or self._measured_bytes() >= enough:
            return True
        self._sizes[unknown[0]] = changed[unknown[0]], space.folder_bytes(unknown[0])
        return len(unknown) == 1

    def _measured_bytes(self) -> int:
        return sum(size for _, size in self._sizes.values())

    def _removable_bytes(self) -> int:
        newest = self._catalog.last_closed()
        return self._measured_bytes() - (newest.size if newest and newest.path.parent in self._sizes else 0)

    def _remove(self, day: Day, sequence: int, cause: str) -> None:
        size = space.folder_bytes(day.path / segment_name(sequence)) if day.path in self._sizes else 0
        removal.expire(self._catalog, day, sequence)
        if day.path in self._sizes:
            self._sizes[day.path] = day.path.stat().st_mtime_ns, self._sizes[day.path][1] - size
        (log.debug if self.removed_through else log.info)("removed the oldest, segment %d: %s", sequence, cause)
        self.removed_through = sequence

    def _drop_empty(self, days: list[Day]) -> None:
        while len(days) > 1 and not days[0].sequences():
            for path in days.pop(0).paths:
                shutil.rmtree(path)
                self._sizes.pop(path, None)
