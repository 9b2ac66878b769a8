"""The disk's side of recording: which store is there, the numbers of its segments, and their filing."""

import contextlib
import enum
import logging
import math
import socket
from collections.abc import Iterator

from neckband.config import Config
from neckband.core import disk
from neckband.core.errors import NeckbandError
from neckband.storage.format.clock import RunClock
from neckband.storage.format.identity import Identity, new_id, read_identity
from neckband.storage.format.layout import OPEN_FOLDER
from neckband.storage.format.record import Record
from neckband.storage.read.catalog import Catalog
from neckband.storage.read.segment import Segment
from neckband.storage.remove.removal import mark_expired
from neckband.storage.write import filing
from neckband.storage.write.lock import StoreLock, Taken, changing, close_requests
from neckband.storage.write.mounts import NoDisk

log = logging.getLogger(__name__)

STATE_FILE = "state/adaptation"


class Chore(enum.Flag):
    """Work that must be done on the disk. Each stays due until it has succeeded."""

    RECOGNISE = enum.auto()  # the folder is newly locked, and may be another store than before
    REPAIR = enum.auto()
    CORRECT_TIMES = enum.auto()


class HeldStore:
    """The store at the config's path, as its one recorder holds it. Faults of the disk raise OSError."""

    def __init__(self, config: Config) -> None:
        self.catalog = Catalog(config.store)
        self.lock = StoreLock(config.store)
        self.identity = Identity("", config.name or socket.gethostname())
        self.run = self.next_sequence = 1
        self.waiting: list[tuple[Record, dict[str, bytes]]] = []  # finished segments that the disk has not taken
        self.chores = Chore.RECOGNISE | Chore.REPAIR | Chore.CORRECT_TIMES
        self._config = config
        self._own_journals_from: float = math.inf
        try:
            with contextlib.suppress(NoDisk):  # it may yet be mounted
                self.take(patient=True)
        except Taken:
            raise NeckbandError(
                f"another recorder is using {config.store}.\nStop it, or choose another store with --store."
            ) from None
        except OSError as error:
            self.lock.release()
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
            raise NeckbandError(
                f"cannot use {config.store} as the store: {cause}.\nChoose another with --store."
            ) from None
        except NeckbandError:
            self.lock.release()
            raise

    @property
    def is_held(self) -> bool:
        return Chore.RECOGNISE not in self.chores and self.lock.is_held()

    def take(self, open_record: Record | None = None, patient: bool = False) -> None:
        """Locks whatever store is at the path now. If it is another, the segments in memory get new numbers."""
        self.chores |= Chore.RECOGNISE | Chore.REPAIR | Chore.CORRECT_TIMES
        self.lock.take(patient)
        found = self.catalog.identity()
        newest = next(reversed(self.catalog.open_segments()), None) or self.catalog.last_closed()
        last = newest.record.sequence if newest else 0
        is_as_left = newest is None or last < self.run or newest.record.run == self.run
        if not (found and found.id == self.identity.id and is_as_left):
            if self.identity.id:
                log.warning("%s is not the store that it was, and what came before is not in it", self.catalog.path)
            self._begin_run(found.id if found else new_id(), last + 1, open_record)
        self.chores &= ~Chore.RECOGNISE

    def number(self, record: Record) -> None:
        record.store, record.run, record.sequence = self.identity.id, self.run, self.next_sequence

    def bring_up_to_date(self, clock: RunClock) -> Iterator[Segment]:
        """Does the chores and files what is waiting, in the order of recording. Gives each segment filed."""
        if Chore.REPAIR in self.chores:
            self._repair()
            self.chores &= ~Chore.REPAIR
        while self.waiting:
            segment = filing.file_segment(self.catalog, *self.waiting[0])
            del self.waiting[0]
            yield segment
        if Chore.CORRECT_TIMES in self.chores:
            with contextlib.suppress(BlockingIOError), changing(self.catalog.path, wait=False):  # not under a removal
                filing.correct_times(self.catalog, clock.boot_id, clock.now)
                self.chores &= ~Chore.CORRECT_TIMES

    def _begin_run(self, store_id: str, sequence: int, open_record: Record | None) -> None:
        self.identity = self.identity._replace(id=store_id)
        self.run = self.next_sequence = sequence
        self._own_journals_from = math.inf
        for record in filter(None, [*(record for record, _ in self.waiting), open_record]):
            self.number(record)
            record.removed_through = 0
            self.next_sequence += 1

    def _repair(self) -> None:
        path = self.catalog.path
        disk.make_folder(path / OPEN_FOLDER)
        filing.recover(self.catalog, before=self._own_journals_from)
        if self._own_journals_from == math.inf:  # all that an earlier recorder was asked to close is now closed
            for request in close_requests(path, math.inf):
                request.unlink(missing_ok=True)
        self._own_journals_from = self.run
        if (saved := read_identity(path)) != self.identity:
            if not saved and (extent := self.catalog.extent()) and extent[0] > 1:
                mark_expired(self.catalog, extent[0] - 1)  # format 1 kept no such mark
            self.identity.save(path)
        if self._config.age_recipients:
            for state in (path / STATE_FILE).parent.glob("*adaptation*"):
                state.unlink()
        probe = path / OPEN_FOLDER / "probe"
        try:
            disk.write_synced(probe, b"\n")
        finally:
            probe.unlink(missing_ok=True)
