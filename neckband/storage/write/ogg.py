"""The Ogg container (RFC 3533), as far as writing one stream needs it."""

import os
import struct
import zlib
from collections.abc import Sequence

HEADER = struct.Struct("<4sBBq4sIIB")  # mark, version, flags, position, serial, page number, CRC, count of sizes
CRC_FIELD = slice(22, 26)
FIRST_PAGE, LAST_PAGE = 2, 4
PACKETS_A_PAGE = 15  # a page lists up to 255 sizes of up to 255 bytes, so each of these may have 4,334
MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))


class OggStream:
    """Puts packets on numbered pages."""

    def __init__(self) -> None:
        self._serial = os.urandom(4)  # files joined with `cat` must differ in it
        self._number = 0

    def pages(self, packets: Sequence[tuple[bytes, int]], last: bool = False) -> bytes:
        """Each packet comes with the stream's position at its end. `last` ends the stream."""
        starts = range(0, len(packets), PACKETS_A_PAGE)
        return b"".join(self._page(packets[at : at + PACKETS_A_PAGE], last and at == starts[-1]) for at in starts)

    def _page(self, packets: Sequence[tuple[bytes, int]], last: bool) -> bytearray:
        sizes = b"".join(b"\xff" * (len(packet) // 255) + bytes([len(packet) % 255]) for packet, _ in packets)
        flags = FIRST_PAGE * (self._number == 0) | LAST_PAGE * last
        page = bytearray(HEADER.pack(b"OggS", 0, flags, packets[-1][1], self._serial, self._number, 0, len(sizes)))
        page += sizes + b"".join(packet for packet, _ in packets)
        page[CRC_FIELD] = _crc(page)
        self._number += 1
        return page


def _crc(page: bytearray) -> bytes:
    """Ogg's CRC is zlib's with the bits in mirror order, and without the inversions at its start and end."""
    mirrored = zlib.crc32(page.translate(MIRRORED), 0xFFFFFFFF) ^ 0xFFFFFFFF
    return mirrored.to_bytes(4, "big").translate(MIRRORED)
