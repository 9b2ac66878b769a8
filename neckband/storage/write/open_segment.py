"""The segment being recorded: whole in memory, and safe in its journal."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from neckband.config import Config
from neckband.core.arrays import Flags, Floats
from neckband.core.pcm import FLAC_MAX_CHANNELS
from neckband.storage.format.journal import Journal, mended, pack
from neckband.storage.format.record import LONGEST_SECONDS, TURNS_STREAM, MethodEntry, Record, turn_lines
from neckband.storage.write.encoder import Encoder, FlacEncoder, OpusEncoder
from neckband.turns import Turns, merged

SYNC_SECONDS = 3.0  # with the codec's frame and the separator's delay, a power cut costs under 5 s
GAP_SYNC_SECONDS = 15.0
MOST_VALUES = 8_000_000  # samples of all channels in one segment: this bounds the memory of writer and readers
MOST_GAPS = 100
ARCHIVE_BYTES = 1024  # what tar may add to one member
TURNS_BYTES = 2048  # more than the turns of one piece need


class Notes(Protocol):
    """Makes one file of one segment, which is journalled and encrypted with its audio."""

    name: str

    def add(self, facts: Any, part: slice) -> None:
        """The segment goes on with this part of the block that `facts` describe."""

    def take(self, last: bool) -> bytes:
        """What the file has gained since the last call."""

    def most_bytes(self, samples: int) -> int:
        """A size that the gain for so many samples stays under, whatever they hold."""


class OpenSegment:
    """What the two kinds of segment share: a record, and the journal that keeps it safe."""

    def __init__(self, record: Record, journal_path: Path) -> None:
        self.record = record
        self.length = 0  # samples taken, of which the record counts those that are safe in the journal
        self._journal_path = journal_path
        self._journal: Journal | None = None

    @property
    def room(self) -> int:
        raise NotImplementedError

    def checkpoint(self) -> None:
        raise NotImplementedError

    def finish(self) -> dict[str, bytes]:
        """Completes the record, and gives the segment's other files. It needs nothing of the disk."""
        self.forget_journal()
        return {}

    def forget_journal(self) -> None:
        """After a failed write nothing may follow in that file. A gap's next entry begins it afresh."""
        journal, self._journal = self._journal, None
        if journal:
            with contextlib.suppress(OSError):
                journal.close()

    def _log(self, piece: bytes, sync: bool) -> None:
        self._journal = self._journal or Journal(self._journal_path)
        self._journal.append(self.record, piece, sync)


class GapSegment(OpenSegment):
    """A segment of gaps alone."""

    _next_entry = 0

    @property
    def room(self) -> int:
        return LONGEST_SECONDS * self.record.rate - self.length if len(self.record.gaps) < MOST_GAPS else 0

    def add(self, samples: int, cause: str) -> None:
        gaps = self.record.gaps
        if not gaps or gaps[-1]["cause"] != cause:
            gaps.append({"at": self.length, "samples": 0, "cause": cause})
            self._next_entry = 0
        gaps[-1]["samples"] += samples
        self.record.samples = self.length = self.length + samples

    def checkpoint(self) -> None:
        if self.length >= self._next_entry:
            self._log(b"", sync=True)
            self._next_entry = self.length + round(GAP_SYNC_SECONDS * self.record.rate)


class AudioSegment(OpenSegment):
    """A segment with tracks, notes or both."""

    def __init__(
        self, record: Record, journal_path: Path, config: Config, channels: dict[str, int], notes: Notes | None
    ) -> None:
        super().__init__(record, journal_path)
        self.channels = channels
        self._notes, self._noted = notes, bytearray()
        self._recipients = config.age_recipients
        self._limit = min(config.segment_seconds * record.rate, MOST_VALUES // max(sum(channels.values()), 1))
        self._speaking: list[Flags] = []
        self._turns: list[tuple[int, int]] = []
        self._encoded = self._synced = 0
        self._broken = False
        self._encoders: dict[str, tuple[Encoder, slice]] = {}
        record.encryption = "age" if self._recipients else "none"
        record.recipients = list(self._recipients)
        record.notes = [notes.name] if notes else []
        for track, count in channels.items():
            for first in range(0, count, FLAC_MAX_CHANNELS):
                width = min(count - first, FLAC_MAX_CHANNELS)
                stem = f"{track}-{first}" if first else track
                encoder: Encoder
                if config.format == "opus" and track != "raw":  # Opus loses the phases that separation needs
                    name, encoder = f"{stem}.opus", OpusEncoder(record.rate, config.opus_kbps, track == "self")
                else:
                    name, encoder = f"{stem}.flac", FlacEncoder(record.rate, width, record.bits)
                self._encoders[name] = encoder, slice(first, first + width)
                record.streams[name] = {"track": track, "channels": width, "samples": 0}

    @property
    def room(self) -> int:
        return self._limit - self.length

    def add(self, tracks: Mapping[str, Floats], speaking: Flags, part: slice, method: MethodEntry, facts: Any) -> None:
        methods = self.record.methods
        if not methods or {**methods[-1], "at": 0} != method:
            methods.append({**method, "at": self.length})
        for name, (encoder, channels) in self._encoders.items():
            samples = tracks[self.record.streams[name]["track"]][part]
            encoder.add(samples.reshape(len(samples), -1)[:, channels])
        self._speaking.append(speaking[part])
        if self._notes:
            self._notes.add(facts, part)
        self.length += part.stop - part.start

    def checkpoint(self) -> None:
        if self.length == self._encoded:
            return
        members, most_bytes = self._encode()
        piece = pack(members)
        if self._recipients:
            # Padded, since the size of each piece would tell when the wearer spoke.
            piece = self._encrypt(piece.ljust(most_bytes + TURNS_BYTES + 2 * ARCHIVE_BYTES, b"\0"))
        sync = self.length - self._synced >= SYNC_SECONDS * self.record.rate or not self._synced
        self._log(piece, sync)
        if sync:
            self._synced = self.length

    def finish(self) -> dict[str, bytes]:
        super().finish()
        with contextlib.suppress(OSError):
            if self.length > self._encoded and not self._broken:
                self._encode()
        files = {}
        for name in list(self._encoders):
            encoder, _ = self._encoders.pop(name)  # one at a time, to keep the copies few
            if not self._broken:
                encoder.finish()
                self.record.streams[name]["samples"] = self.record.samples = encoder.samples
            encoder.release()
            data = encoder.stream.getvalue()
            files[name] = mended(self.record, name, bytearray(data)) if self._broken else data
        if self._notes:
            files[self._notes.name] = bytes(self._noted) + self._notes.take(last=True)
        if not self._recipients:
            return files
        files[TURNS_STREAM] = turn_lines(self._turns)
        return {f"{name}.age": self._encrypt(files.pop(name)) for name in list(files)}

    def _encode(self) -> tuple[dict[str, bytes], int]:
        """What each stream has gained, and a bound on its size that does not depend on the sound."""
        self._broken = True  # until every stream has taken the samples
        members, most_bytes = {}, 0
        for name, (encoder, _) in self._encoders.items():
            stream = self.record.streams[name]
            members[name] = encoder.take()
            most_bytes += encoder.most_bytes(encoder.samples - stream["samples"]) + ARCHIVE_BYTES
            stream["samples"] = encoder.samples
        self.record.samples = min((stream["samples"] for stream in self.record.streams.values()), default=self.length)
        if self._notes:
            members[self._notes.name] = gained = self._notes.take(last=False)
            self._noted += gained
            most_bytes += self._notes.most_bytes(self.length - self._encoded) + ARCHIVE_BYTES
        turns = self._take_turns()
        if self._recipients:
            members[TURNS_STREAM] = turn_lines(turns)
        else:
            self.record.turns = self._turns
        self._encoded, self._broken = self.length, False
        return members, most_bytes

    def _take_turns(self) -> list[tuple[int, int]]:
        finder = Turns(self._encoded)
        turns = finder.add(np.concatenate(self._speaking)) + finder.finish()
        self._speaking.clear()
        self._turns = merged(self._turns + turns)
        return turns

    def _encrypt(self, plain: bytes) -> bytes:
        from neckband.storage.format.encryption import encrypt

        return encrypt(plain, self._recipients)
