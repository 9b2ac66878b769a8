"""A stored segment, as readers see it."""

import zlib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from neckband.errors import NeckbandError
from neckband.storage.format.journal import join_pieces, pack, read_journal, unpack
from neckband.storage.format.record import PIECES_FILE, TURNS_STREAM, Checksum, Damaged, Record


@dataclass
class Segment:
    path: Path  # its folder, or its journal while it is open
    record: Record
    damage: str = ""  # why its record cannot be read; `record` is then a stand-in with no samples
    open_files: dict[str, bytes] | None = None  # while it is open, the files that recovery would give it

    @property
    def is_open(self) -> bool:
        return self.open_files is not None

    @property
    def size(self) -> int:
        return sum(file["bytes"] for file in self.record.files.values())

    def file(self, name: str) -> bytes:
        try:
            data = self.open_files[name] if self.open_files else (self.path / Path(name).name).read_bytes()
        except PermissionError:
            raise
        except OSError as error:
            raise Damaged(f"{name} cannot be read: {error.strerror}") from None
        if len(data) != (expected := self.record.files[name]["bytes"]):
            raise Damaged(f"{name} has {len(data)} bytes, not {expected}")
        if checksum(data) != self.record.files[name]:
            raise Damaged(f"{name} does not match its checksum")
        return data

    def streams(self, names: Collection[str], identities: list[Any]) -> dict[str, bytes]:
        """These streams, checked and decrypted."""
        if self.record.encryption == "none":
            return {name: self.file(name) for name in names}
        if not identities:
            raise NeckbandError(f"segment {self.record.sequence} is encrypted. Give the secret key: --identity FILE.")
        from neckband.storage.format.encryption import decrypt

        if self.record.encryption == "age":
            return {name: decrypt(self.file(f"{name}.age"), identities) for name in names}
        joined = join_pieces(self.record, (decrypt(piece, identities) for _, piece in unpack(self.file(PIECES_FILE))))
        return {name: joined[name] for name in names}

    def turns(self, identities: list[Any]) -> list[tuple[int, int]]:
        if self.record.encryption == "none":
            return self.record.turns
        edges = list(map(int, self.streams([TURNS_STREAM], identities)[TURNS_STREAM].split()))
        return list(zip(edges[::2], edges[1::2], strict=True))


def checksum(data: bytes) -> Checksum:
    """CRC-32 finds damage as well as is needed. SHA-256 would cost five times as much on a Pi, all at the close."""
    return {"bytes": len(data), "crc32": f"{zlib.crc32(data):08x}"}


def from_journal(path: Path) -> Segment | None:
    """As much of an open segment as is whole, which needs no key. None if that is nothing."""
    try:
        record, pieces = read_journal(path)
    except FileNotFoundError:  # it has just been closed
        return None
    if not record or not record.samples:
        return None
    if not record.streams:
        files = {}
    elif record.encryption == "none":
        files = join_pieces(record, pieces)
    else:
        record.encryption = "age-pieces"
        files = {PIECES_FILE: pack({f"{index:04d}.age": piece for index, piece in enumerate(pieces)})}
    record.files = {name: checksum(data) for name, data in files.items()}
    record.methods = [method for method in record.methods if method["at"] < record.samples]
    record.turns = [(start, min(stop, record.samples)) for start, stop in record.turns if start < record.samples]
    return Segment(path, record, open_files=files)
