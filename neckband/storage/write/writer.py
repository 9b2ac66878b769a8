"""The recorder's way into the store. Every sample given to it ends up in a segment, as audio or within a gap."""

import contextlib
import enum
import errno
import importlib.metadata
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from neckband.config import Config
from neckband.core import disk
from neckband.core.arrays import Flags, Floats
from neckband.core.errors import NeckbandError
from neckband.core.methods import ABILITIES
from neckband.storage.format.clock import Clock, RunClock, read_clock
from neckband.storage.format.record import MethodEntry, Record
from neckband.storage.read.ages import Now
from neckband.storage.write import space
from neckband.storage.write.held_store import STATE_FILE, Chore, HeldStore
from neckband.storage.write.lock import close_requests
from neckband.storage.write.mounts import NoDisk
from neckband.storage.write.open_segment import AudioSegment, GapSegment, Notes, OpenSegment
from neckband.storage.write.retention import Retention

log = logging.getLogger(__name__)

TICK_SECONDS = 1.5  # of audio, between entries in the journal and between looks at the disk and the clock


class State(enum.Enum):
    """What the writer does with audio. In a state of fault it records a gap, whose cause is the value.

    Each tick tries the disk, and moves to STORING or to the fault that it finds. CLOSED is final.
    """

    STORING = "storing"
    DISK_FULL = "disk-full"
    READ_ONLY = "read-only"
    DISK_ERROR = "disk-error"
    NO_DISK = "no-disk"
    CLOSED = "closed"


FAULTS = {errno.ENOSPC: State.DISK_FULL, errno.EDQUOT: State.DISK_FULL, errno.EROFS: State.READ_ONLY}
CURES = {
    State.DISK_FULL: "the disk is full. Make room with 'neckband pull --free', or let the config delete the oldest",
    State.READ_ONLY: "the disk is read-only, as a worn or damaged card becomes. Check it with fsck, or replace it",
}
WHY_PRIVACY = "the wearer cannot be told from other voices: the body sensor has failed, or the guided method is off"


class StoreStatus(NamedTuple):
    """Whether audio is reaching the disk, and how much more will fit."""

    storing: bool
    why: str
    free_bytes: int  # above the reserve
    hours_left: float
    clock_sure: bool
    segment: int
    stored_samples: int  # these three are for this run
    gap_samples: int
    gaps: int


class Writer:
    """Turns samples into segments, and faults of the disk into gaps. One thread calls it; any may read `status`."""

    def __init__(
        self,
        config: Config,
        rate: int,
        bits: int,
        clock: Callable[[], Clock] = read_clock,
        notes: Callable[[Record], Notes] | None = None,
    ) -> None:
        config.check_rate(rate)
        self.state = State.STORING
        self._config, self._rate, self._bits, self._notes = config, rate, bits, notes
        self._software = importlib.metadata.version("neckband")
        self._store = HeldStore(config)
        self._retention = Retention(self._store.catalog, config)
        self._clock = RunClock(rate, clock)
        self._segment: OpenSegment | None = None
        self._position = self._until_tick = self._stored = self._gaps = self._free = 0
        self._last_cause = self._advice = ""
        self._byte_rate = space.bytes_per_second(config, rate, bits)
        self._room_to_resume = space.room_to_resume(config, rate, bits)
        self._tick()

    def append(
        self,
        tracks: Mapping[str, Floats],
        speaking: Flags | None,
        method: str,
        why: str = "",
        health: Sequence[str] = (),
        captured_at: float | None = None,
        facts: Any = None,
        knows_wearer: bool = True,
    ) -> None:
        """Float tracks of one length, which are kept for a moment, not copied. `captured_at` is in boot seconds.

        Of the config's tracks it stores those that are given, which may be none. `facts` go to the segment's notes.
        `knows_wearer` is False where a method that can tell the wearer from others lacks the means at present.
        """
        channels = {track: math.prod(tracks[track].shape[1:]) for track in self._config.tracks if track in tracks}
        flags = np.zeros(len(next(iter(tracks.values()))), bool) if speaking is None else speaking
        count = len(flags)
        knows_wearer &= ABILITIES[method].knows_wearer
        if not knows_wearer and self._config.one_sided:
            self.gap(count, "privacy", captured_at)
            return
        if not channels and not self._notes:
            raise ValueError("a segment needs a track or notes")
        self._clock.observe(self._position, count, captured_at)
        described = MethodEntry(at=0, method=method, why=why, health=list(health), knows_wearer=knows_wearer)
        done = 0
        while done < count:
            segment = self._segment
            if self.state is not State.STORING:
                done += self._add_gap(count - done, self.state.value)
            elif not (isinstance(segment, AudioSegment) and segment.room and segment.channels == channels):
                self._begin_audio(channels)
            else:
                size = min(count - done, segment.room, self._until_tick)
                segment.add(tracks, flags, slice(done, done + size), described, facts)
                done, self._stored, self._last_cause = done + size, self._stored + size, ""
                self._advance(size)

    def gap(self, samples: int, cause: str, captured_at: float | None = None) -> None:
        """So many samples were not stored. Calls with one cause merge, and all earlier audio is on disk afterwards."""
        self._clock.observe(self._position, samples, captured_at)
        while samples > 0:
            samples -= self._add_gap(samples, cause)

    @property
    def status(self) -> StoreStatus:
        why = self._advice or (WHY_PRIVACY if self._last_cause == "privacy" else "")
        free, stored = max(self._free, 0), self._stored
        hours = free / self._byte_rate / 3600
        segment = self._store.next_sequence - bool(self._segment)
        return StoreStatus(
            not why, why, free, hours, self._clock.now.sure, segment, stored, self._position - stored, self._gaps
        )

    def load_state(self) -> bytes | None:
        with contextlib.suppress(OSError):
            return None if self._config.age_recipients else (self._config.store / STATE_FILE).read_bytes()
        return None

    def save_state(self, data: bytes) -> None:
        """What the separator has learned describes the wearer's voice, so with a key it stays off the card."""
        if not self._config.age_recipients and self.state is State.STORING and self._store.is_held:
            path = self._config.store / STATE_FILE
            try:
                disk.make_folder(path.parent)
                disk.replace_file(path, data)
            except OSError as error:
                log.warning("could not save the adaptation state: %s", error)

    def close(self, why: str = "stopped") -> None:
        if self.state is State.CLOSED:
            return
        self._end_segment(why)
        self._note_clock()
        with self._guarded():
            self._hold()
            self._file()
        if waiting := len(self._store.waiting):
            log.error("%d segments could not be closed; the next start recovers their audio", waiting)
        self._retention.close()
        self._store.lock.release()
        self.state = State.CLOSED

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close("error" if kind and issubclass(kind, Exception) else "stopped")

    def _begin_audio(self, channels: dict[str, int]) -> None:
        if isinstance(self._segment, AudioSegment):
            self._end_segment("other-tracks" if self._segment.room else "full-length")
        self._end_segment("resumed")
        self._tick()
        if self.state is not State.STORING:
            return
        with self._guarded():
            record = self._new_record()
            journal = self._store.catalog.journal_path(record.sequence)
            self._begin(AudioSegment(record, journal, self._config, channels, self._notes and self._notes(record)))

    def _add_gap(self, samples: int, cause: str) -> int:
        if not (isinstance(segment := self._segment, GapSegment) and segment.room):
            self._end_segment("full-length" if isinstance(segment, GapSegment) else cause)
            self._tick()
            record = self._new_record()
            self._begin(segment := GapSegment(record, self._store.catalog.journal_path(record.sequence)))
        size = min(samples, segment.room, self._until_tick if cause == self.state.value else samples)
        segment.add(size, cause)
        self._gaps += cause != self._last_cause
        self._last_cause = cause
        self._advance(size)
        return size

    def _new_record(self) -> Record:
        boot_seconds, step = self._clock.begin_segment(self._position)
        clock = self._clock.now
        utc = clock.boot_utc + boot_seconds
        record = Record(
            *(0, 0, self._clock.boot_id, boot_seconds, utc, clock.sure, self._rate, self._bits, self._position),
            software=self._software,
            utc_offset=time.localtime(utc).tm_gmtoff,
            has_body=self._config.body is not None,
            clock_step=step,
            removed_through=self._retention.removed_through,
        )
        self._store.number(record)
        return record

    def _begin(self, segment: OpenSegment) -> None:
        self._segment = segment
        self._store.next_sequence += 1

    def _advance(self, samples: int) -> None:
        self._position += samples
        self._until_tick -= samples
        if self._until_tick <= 0:
            self._tick()

    def _end_segment(self, why: str) -> None:
        if segment := self._segment:
            self._segment, segment.record.ended = None, why
            self._store.waiting.append((segment.record, segment.finish()))

    def _tick(self) -> None:
        self._until_tick = round(TICK_SECONDS * self._rate)
        self._note_clock()
        with self._guarded():
            self._hold()
            # A request waits for its moment, since audio from before it may still be in the queues.
            if requests := close_requests(self._config.store, self._clock.captured_at_sample(self._position)):
                self._end_segment("asked")
            self._retention.apply(self._room_to_resume, Now.by(self._clock.now))
            self._file()
            for request in requests:
                request.unlink(missing_ok=True)
            if self._segment:
                self._segment.checkpoint()
            self._free = space.free_bytes(self._config)
            if self._free < (self._room_to_resume if self.state is State.DISK_FULL else 0):
                self._enter(State.DISK_FULL, self._retention.why_not or CURES[State.DISK_FULL])
                self._file()
            elif self.state is not State.STORING:
                log.warning("storing again")
                self.state, self._advice = State.STORING, ""

    def _hold(self) -> None:
        """Checks that the path still leads to the locked folder, and locks the new one if not, before any write."""
        if self._store.is_held:
            return
        self._retention.close()
        if isinstance(self._segment, AudioSegment):
            self._end_segment(State.NO_DISK.value)
        self._store.take(self._segment.record if self._segment else None)
        self._end_segment("resumed")
        self._retention = Retention(self._store.catalog, self._config)

    def _note_clock(self) -> None:
        if self._clock.has_changed():
            self._end_segment("clock")
            self._store.chores |= Chore.CORRECT_TIMES

    def _file(self) -> None:
        for segment in self._store.bring_up_to_date(self._clock):
            self._retention.note_filed(segment)
            if segment.size:  # follows the last hour or so
                self._byte_rate += (segment.size - self._byte_rate * segment.record.seconds) / 3600

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (OSError, NeckbandError) as error:
            self._enter(*self._diagnose(error))
            if self._segment:
                self._segment.forget_journal()
            self._store.chores |= Chore.REPAIR

    def _diagnose(self, error: OSError | NeckbandError) -> tuple[State, str]:
        if isinstance(error, NeckbandError):
            return State.DISK_ERROR, str(error)
        if isinstance(error, NoDisk):
            return State.NO_DISK, str(error.strerror)
        state = FAULTS.get(error.errno or 0, State.DISK_ERROR)
        advice = f"cannot write to {self._config.store}: {error.strerror or error}. Check the disk and the folder"
        return state, CURES.get(state, advice)

    def _enter(self, fault: State, advice: str) -> None:
        if fault is not self.state:
            log.error("NOT STORING: %s", advice)
        self.state, self._advice = fault, advice
        if isinstance(self._segment, AudioSegment):
            self._end_segment(fault.value)
