"""What the recorder stores through. Every sample given to it ends up in a segment, as audio or within a gap."""

import contextlib
import errno
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np

from neckband import disk
from neckband.arrays import Flags, Floats
from neckband.config import Config
from neckband.storage.format.clock import Clock, RunClock, read_clock
from neckband.storage.format.record import Record
from neckband.storage.read.catalog import Catalog
from neckband.storage.write import filing, space
from neckband.storage.write.lock import StoreLock, close_request
from neckband.storage.write.open_segment import AudioSegment, GapSegment, OpenSegment

log = logging.getLogger(__name__)

TICK_SECONDS = 1.5  # of audio, between entries in the journal and between looks at the disk and the clock
RESUME_SEGMENTS = 3  # the room needed to go on after a full disk: with less it would stop and start
STATE_FILE = "state/adaptation"
CAUSES = {errno.ENOSPC: "disk-full", errno.EDQUOT: "disk-full", errno.EROFS: "read-only"}
CURES = {
    "disk-full": "the disk is full. Make room, such as with 'neckband delete', or let the config delete the oldest",
    "read-only": "the disk is read-only, which is how a worn or damaged card shows. Check it with fsck, or replace it",
    "privacy": "only the guided method can keep the wearer and other voices apart, and it is not running",
}


class StoreStatus(NamedTuple):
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
    """Call it from one thread; `status` may be read from any. Once it is made, no fault of the disk raises."""

    def __init__(self, config: Config, rate: int, bits: int, clock: Callable[[], Clock] = read_clock) -> None:
        config.check_rate(rate)
        self._config, self._rate, self._bits = config, rate, bits
        self._catalog = Catalog(config.store)
        self._lock = StoreLock(config.store)
        self._retention = space.Retention(self._catalog, config)
        self._clock = RunClock(rate, clock)
        self._run = self._sequence = (self._catalog.extent() or (0, 0))[1] + 1
        self._segment: OpenSegment | None = None
        self._unfiled: list[tuple[Record, dict[str, bytes]]] = []  # held while the disk refuses them
        self._position = self._until_tick = self._stored = self._gaps = self._free = 0
        self._last_cause = self._fault = self._advice = ""
        self._needs_repair = self._needs_correction = self._needs_retention = True
        self._byte_rate = space.bytes_per_second(config, rate, bits)
        self._room_to_resume = RESUME_SEGMENTS * config.segment_seconds * self._byte_rate
        self._tick()

    def append(
        self,
        tracks: Mapping[str, Floats],
        speaking: Flags | None,
        method: str,
        why: str = "",
        health: Sequence[str] = (),
        captured_at: float | None = None,
    ) -> None:
        """Float tracks of one length, which are kept for a moment, not copied. `captured_at` is in boot seconds."""
        count = len(tracks[self._config.tracks[0]])
        if method != "guided" and self._config.one_sided:
            self.gap(count, "privacy", captured_at)
            return
        flags = np.zeros(count, bool) if speaking is None else speaking
        self._clock.observe(self._position, count, captured_at)
        done = 0
        while done < count:
            if self._fault:
                done += self._add_gap(count - done, self._fault)
            elif not (isinstance(segment := self._segment, AudioSegment) and segment.room):
                self._begin_audio(tracks)
            else:
                size = min(count - done, segment.room, self._until_tick)
                segment.add(tracks, flags, slice(done, done + size), (method, why, list(health)))
                done, self._stored, self._last_cause = done + size, self._stored + size, ""
                self._advance(size)

    def gap(self, samples: int, cause: str, captured_at: float | None = None) -> None:
        """So many samples were not stored. Calls with one cause merge, and all earlier audio is on disk afterwards."""
        self._clock.observe(self._position, samples, captured_at)
        while samples > 0:
            samples -= self._add_gap(samples, cause)

    @property
    def status(self) -> StoreStatus:
        why = self._advice or (CURES["privacy"] if self._last_cause == "privacy" else "")
        free, stored = max(self._free, 0), self._stored
        hours = free / self._byte_rate / 3600
        segment = self._sequence - 1 if self._segment else self._sequence
        return StoreStatus(
            not why, why, free, hours, self._clock.now.sure, segment, stored, self._position - stored, self._gaps
        )

    def load_state(self) -> bytes | None:
        with contextlib.suppress(OSError):
            return None if self._config.age_recipients else (self._config.store / STATE_FILE).read_bytes()
        return None

    def save_state(self, data: bytes) -> None:
        """What the separator has learned describes the wearer's voice, so with a key it stays off the card."""
        if not self._config.age_recipients and not self._fault:
            path = self._config.store / STATE_FILE
            try:
                disk.make_folder(path.parent)
                disk.replace_file(path, data)
            except OSError as error:
                log.warning("could not save the adaptation state: %s", error)

    def close(self, why: str = "stopped") -> None:
        if not self._lock.held:
            return
        self._end_segment(why)
        self._note_clock()
        with self._guarded():
            if self._needs_repair:
                self._lock.renew()
            self._file()
        if self._unfiled:
            log.error("%d segments could not be closed; the next start recovers their audio", len(self._unfiled))
        self._lock.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.close("error" if kind and issubclass(kind, Exception) else "stopped")

    def _begin_audio(self, tracks: Mapping[str, Floats]) -> None:
        self._end_segment("full-length" if isinstance(self._segment, AudioSegment) else "resumed")
        self._tick()
        if self._fault:
            return
        channels = {track: math.prod(tracks[track].shape[1:]) for track in self._config.tracks}
        with self._guarded():
            record = self._new_record()
            journal = self._catalog.journal_path(record.sequence)
            self._begin(AudioSegment(record, journal, self._config, channels))

    def _add_gap(self, samples: int, cause: str) -> int:
        if not (isinstance(segment := self._segment, GapSegment) and segment.room):
            self._end_segment("full-length" if isinstance(segment, GapSegment) else cause)
            self._tick()
            record = self._new_record()
            self._begin(segment := GapSegment(record, self._catalog.journal_path(record.sequence)))
        size = min(samples, segment.room, self._until_tick if cause == self._fault else samples)
        segment.add(size, cause)
        self._gaps += cause != self._last_cause
        self._last_cause = cause
        self._advance(size)
        return size

    def _new_record(self) -> Record:
        boot_seconds, step = self._clock.begin_segment(self._position)
        clock = self._clock.now
        return Record(
            *(self._sequence, self._run, self._clock.boot_id, boot_seconds, clock.boot_utc + boot_seconds, clock.sure),
            *(self._rate, self._bits, self._position),
            clock_step=step,
            removed_through=self._retention.removed_through,
        )

    def _begin(self, segment: OpenSegment) -> None:
        self._segment = segment
        self._sequence += 1

    def _advance(self, samples: int) -> None:
        self._position += samples
        self._until_tick -= samples
        if self._until_tick <= 0:
            self._tick()

    def _end_segment(self, why: str) -> None:
        if segment := self._segment:
            self._segment, segment.record.ended = None, why
            self._unfiled.append((segment.record, segment.finish()))

    def _tick(self) -> None:
        self._until_tick = round(TICK_SECONDS * self._rate)
        self._note_clock()
        with self._guarded():
            if self._needs_repair:
                self._lock.renew()
            if asked := close_request(self._config.store).exists():
                self._end_segment("asked")
            self._free = space.free_bytes(self._config)
            if self._needs_retention or self._free < self._room_to_resume:
                self._needs_retention = self._retention.apply(self._room_to_resume, self._clock.trusted_utc())
                self._free = space.free_bytes(self._config)
            self._file()
            if asked:
                close_request(self._config.store).unlink(missing_ok=True)
            if self._segment:
                self._segment.checkpoint()
            if self._free < (self._room_to_resume if self._fault == "disk-full" else 0):
                self._stop_storing("disk-full", CURES["disk-full"])
                self._file()
            elif self._fault:
                log.warning("storing again")
                self._fault = self._advice = ""

    def _note_clock(self) -> None:
        if self._clock.has_changed():
            self._end_segment("clock")
            self._needs_correction = True

    def _file(self) -> None:
        """Brings the disk up to date, in the order of recording."""
        if self._needs_repair:
            filing.recover(self._catalog, before=self._run if self._position else math.inf)
            if self._config.age_recipients:
                for state in (self._config.store / STATE_FILE).parent.glob("*adaptation*"):
                    state.unlink()
            self._lock.check_writable()
        while self._unfiled:
            segment = filing.file_segment(self._catalog, *self._unfiled[0])
            del self._unfiled[0]
            self._needs_retention = True
            if (seconds := segment.record.samples / self._rate) and segment.size:  # follows the last hour or so
                self._byte_rate += (segment.size - self._byte_rate * seconds) / 3600
        if self._needs_correction:
            filing.correct_times(self._catalog, self._clock.boot_id, self._clock.now)
        self._needs_repair = self._needs_correction = False

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = CAUSES.get(error.errno or 0, "disk-error")
            advice = f"cannot write to {self._config.store}: {error.strerror or error}. Check the disk and the folder"
            self._stop_storing(cause, CURES.get(cause, advice))
            if self._segment:
                self._segment.forget_journal()
            self._needs_repair = True

    def _stop_storing(self, cause: str, advice: str) -> None:
        if cause != self._fault:
            log.error("NOT STORING: %s", advice)
        self._fault, self._advice = cause, advice
        if isinstance(self._segment, AudioSegment):
            self._end_segment(cause)
