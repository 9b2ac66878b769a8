"""A stored segment, as readers see it."""

import contextlib
import io
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neckband.core.errors import NeckbandError
from neckband.storage.format.journal import join_pieces, pack, read_journal, unpack
from neckband.storage.format.layout import added_name
from neckband.storage.format.record import PIECES_FILE, TURNS_STREAM, Damaged, Record, Span, checksum, inside

if TYPE_CHECKING:
    import numpy as np

SMALL_FILE_BYTES = 1 << 16


@dataclass
class Segment:
    """A record, and the files that go with it."""

    location: str  # its folder, or its journal while it is open; text, since a Path costs as much as reading a file
    record: Record
    damage: str = ""  # why its record cannot be read; `record` is then a stand-in with no samples
    open_files: dict[str, bytes] | None = None  # while it is open, the files that recovery would give it

    @property
    def path(self) -> Path:
        return Path(self.location)

    @property
    def is_open(self) -> bool:
        return self.open_files is not None

    @property
    def size(self) -> int:
        return sum(file["bytes"] for file in self.record.files.values())

    def file(self, name: str) -> bytes:
        """A file's stored bytes, checked against the record."""
        try:
            return self._checked(name, name)
        except Damaged:
            with contextlib.suppress(Damaged):  # a deletion commits the new record first, and then renames its files
                return self._checked(name, f".{name}.new")
            raise

    def streams(self, names: Collection[str], identities: list[Any]) -> dict[str, bytes]:
        """These streams or notes, checked and decrypted."""
        if self.record.encryption == "none" or not names:
            return {name: self.file(name) for name in names}
        if self.record.encryption == "age":
            return {name: decrypted(self.file(f"{name}.age"), identities, self.record.sequence) for name in names}
        pieces = (decrypted(piece, identities, self.record.sequence) for _, piece in unpack(self.file(PIECES_FILE)))
        joined = join_pieces(self.record, pieces)
        return {name: joined[name] for name in names}

    def decoded(self, name: str, stream: bytes, dtype: str) -> "np.ndarray":
        """One of `streams` as (sample, channel)."""
        import soundfile

        try:
            file = io.BytesIO(stream)
            samples: np.ndarray = soundfile.read(file, self.record.samples, dtype=dtype, always_2d=True)[0]
        except soundfile.SoundFileError:
            raise Damaged(f"{name} cannot be decoded") from None
        if len(samples) < self.record.samples:
            raise Damaged(f"{name} ends early")
        return samples

    def audio(self, tracks: Collection[str], identities: list[Any], dtype: str = "float32") -> dict[str, "np.ndarray"]:
        """Those of these tracks that it holds, as (sample, channel). Opus is float32 whatever is asked for."""
        import numpy as np

        names = [name for name, stream in self.record.streams.items() if stream["track"] in tracks]
        streams = self.streams(names, identities)
        audio: dict[str, np.ndarray] = {}
        for name in names:
            samples = self.decoded(name, streams.pop(name), "float32" if name.endswith(".opus") else dtype)
            track = self.record.streams[name]["track"]
            audio[track] = np.hstack([audio[track], samples]) if track in audio else samples
        return audio

    def turns(self, identities: list[Any]) -> list[Span]:
        record = self.record
        if record.encryption == "none" or not (PIECES_FILE in record.files or f"{TURNS_STREAM}.age" in record.files):
            return record.turns
        edges = list(map(int, self.streams([TURNS_STREAM], identities)[TURNS_STREAM].split()))
        return inside(zip(edges[::2], edges[1::2], strict=True), 0, record.samples)

    def note(self, name: str, identities: list[Any]) -> bytes | None:
        """What the recorder wrote beside the audio under this name. After a crash it may run past the samples."""
        return self.streams([name], identities)[name] if name in self.record.notes else None

    def added(self, name: str, identities: list[Any]) -> bytes | None:
        """What was added under this name after the recording."""
        return None if self.is_open else read_added(self.location, name, identities, self.record.sequence)

    def has_added(self, name: str) -> bool:
        return any(os.access(f"{self.location}/{added_name(name, sealed)}", os.F_OK) for sealed in (False, True))

    def sealed_sample(self) -> bytes:
        """Its smallest age file, on which to try a key."""
        name = min(self.record.files, key=lambda name: self.record.files[name]["bytes"])
        return next(unpack(self.file(name)))[1] if name == PIECES_FILE else self.file(name)

    def _checked(self, name: str, stored_as: str) -> bytes:
        expected = self.record.files[name]
        try:
            if self.open_files:
                data = self.open_files[name]
            else:
                data = read_file(f"{self.location}/{stored_as.rpartition('/')[2]}")
        except PermissionError:
            raise
        except OSError as error:
            raise Damaged(f"{name} cannot be read: {error.strerror}") from None
        if len(data) != expected["bytes"]:
            raise Damaged(f"{name} has {len(data)} bytes, not {expected['bytes']}")
        if checksum(data) != expected:
            raise Damaged(f"{name} does not match its checksum")
        return data


def read_file(path: str) -> bytes:
    """Three system calls for a small file, where `open` makes seven: a month has 43,200 records."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        if len(data := os.read(descriptor, SMALL_FILE_BYTES)) < SMALL_FILE_BYTES:
            return data
        os.lseek(descriptor, 0, os.SEEK_SET)
        return io.FileIO(descriptor, closefd=False).readall()
    finally:
        os.close(descriptor)


def read_added(folder: str, name: str, identities: list[Any], sequence: int) -> bytes | None:
    for encrypted in (True, False) if identities else (False, True):  # the likelier first
        try:
            data = read_file(f"{folder}/{added_name(name, encrypted)}")
        except FileNotFoundError:
            continue
        return decrypted(data, identities, sequence) if encrypted and data else data
    return None


def decrypted(sealed: bytes, identities: list[Any], sequence: int) -> bytes:
    if not identities:
        raise NeckbandError(f"segment {sequence} is encrypted. Give the secret key: --identity FILE.")
    from neckband.storage.format.encryption import decrypt

    return decrypt(sealed, identities)


def from_journal(path: Path) -> Segment | None:
    """As much of an open segment as is whole, which needs no key. None if that is nothing."""
    try:
        record, pieces = read_journal(path)
    except FileNotFoundError:  # it has just been closed
        return None
    if not record or not record.samples:
        return None
    if not record.has_content:
        files = {}
    elif record.encryption == "none":
        files = join_pieces(record, pieces)
    else:
        record.encryption = "age-pieces"
        files = {PIECES_FILE: pack({f"{index:04d}.age": piece for index, piece in enumerate(pieces)})}
    record.files = {name: checksum(data) for name, data in files.items()}
    record.methods = [method for method in record.methods if method["at"] < record.samples]
    record.turns = inside(record.turns, 0, record.samples)
    return Segment(str(path), record, open_files=files)
