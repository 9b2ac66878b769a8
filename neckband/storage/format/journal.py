"""The open segment on disk: one file that only grows, so that one sync covers every track.

Each entry holds the record so far, and a tar archive of what each stream has gained, encrypted if there is a key.
"""

import io
import os
import struct
import tarfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from neckband.core import disk
from neckband.storage.format.record import VERSION, Damaged, NewerFormat, Record

ENTRY = struct.Struct("<4sIII")  # the mark, the sizes of the record and the piece, and the piece's CRC-32
MARK = b"NBJ1"
PAGE_BYTES = 4096  # entries begin on a page, so that a torn write cannot reach back into a synced one
FLAC_HEADER_BYTES = 42
FLAC_LENGTH = slice(21, 26)  # the low 36 bits of these


class Journal:
    """The journal of the segment being recorded, open for appending."""

    def __init__(self, path: Path) -> None:
        self._folder: Path | None = path.parent  # until its new entry is synced
        self._descriptor = disk.create(path)

    def append(self, record: Record, piece: bytes, sync: bool) -> None:
        text = record.to_bytes()
        head = ENTRY.pack(MARK, len(text), len(piece), zlib.crc32(piece))
        padding = bytes(-(len(head) + len(text) + len(piece)) % PAGE_BYTES)
        disk.write_all(self._descriptor, b"".join((head, text, piece, padding)))
        if sync:
            os.fdatasync(self._descriptor)
            if self._folder:
                disk.sync_folder(self._folder)
                self._folder = None

    def close(self) -> None:
        os.close(self._descriptor)


def read_journal(path: Path) -> tuple[Record | None, list[bytes]]:
    """The last record and all the pieces, as far as the entries are whole."""
    data = path.read_bytes()
    record, pieces, place = None, [], 0
    while place + ENTRY.size <= len(data):
        mark, text_size, piece_size, crc = ENTRY.unpack_from(data, place)
        middle = place + ENTRY.size + text_size
        piece = data[middle : middle + piece_size]
        if not place and mark[:3] == MARK[:3] and MARK[3:] < mark[3:] <= b"9":
            raise NewerFormat(max(int(mark[3:]), VERSION + 1))
        if mark != MARK or len(piece) != piece_size or zlib.crc32(piece) != crc:
            break
        try:
            record = Record.from_bytes(data[middle - text_size : middle])
        except Damaged:
            break
        pieces.append(piece)
        place = middle + piece_size + -(middle + piece_size) % PAGE_BYTES
    return record, pieces


def pack(members: Mapping[str, bytes]) -> bytes:
    parts = []
    for name, data in members.items():
        member = tarfile.TarInfo(name)
        member.size, member.mode = len(data), disk.FILE_MODE
        parts += [member.tobuf(tarfile.USTAR_FORMAT), data, bytes(-len(data) % tarfile.BLOCKSIZE)]
    return b"".join([*parts, bytes(2 * tarfile.BLOCKSIZE)])


def unpack(archive: bytes) -> Iterator[tuple[str, bytes]]:
    with tarfile.open(fileobj=io.BytesIO(archive), mode="r:") as members:
        for member in members:
            yield member.name, archive[member.offset_data : member.offset_data + member.size]


def join_pieces(record: Record, pieces: Iterable[bytes]) -> dict[str, bytes]:
    """The streams in these plain pieces, as files that any player opens."""
    streams: dict[str, bytearray] = {}
    for piece in pieces:
        for name, data in unpack(piece):
            streams.setdefault(name, bytearray()).extend(data)
    return {name: mended(record, name, data) for name, data in streams.items()}


def mended(record: Record, name: str, stream: bytearray) -> bytes:
    """An unfinished FLAC stream says that its length is unknown, which hangs some readers. This puts the length in."""
    if name.endswith(".flac") and stream:
        field = int.from_bytes(stream[FLAC_LENGTH]) >> 36 << 36 | record.streams[name]["samples"]
        stream[FLAC_LENGTH] = field.to_bytes(5)
    return bytes(stream)
