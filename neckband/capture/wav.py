"""Reads uncompressed WAV, RF64 and W64 to the end. Libraries trust the header, which a power cut leaves short."""

import itertools
import os
import re
import struct
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from neckband.capture.sound import Sound
from neckband.core import pcm
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
WIDTHS = {PCM: (1, 2, 3, 4), FLOAT: (4, 8)}  # bytes a sample
UNKNOWN_SIZE, PADDING_BYTES, MAX_CHUNK_BYTES = 0x7F000000, 4096, 1 << 28  # writers to a pipe claim 2 or 4 GiB
TRAILER = re.compile(rb"ID3|[A-Za-z_][\w ]{3}(...[\x00-\x0f]|\xf3\xac\xd3\x11)", re.DOTALL)  # a tag, or a chunk's head
PIPE_LOOK_BLOCKS = 40


class _Header(NamedTuple):
    """What comes before the samples. Sizes and places are in bytes."""

    kind: int
    channels: int
    rate: int
    frame_size: int  # one sample of every channel
    bits: int
    start: int  # of the samples
    data_size: int
    file_size: int

    @property
    def width(self) -> int:
        return self.frame_size // self.channels

    @property
    def is_readable(self) -> bool:
        if not (self.channels and self.rate) or self.frame_size % self.channels:
            return False
        return self.width in WIDTHS.get(self.kind, ())


def open_wav(stream: BinaryIO, note: Callable[[str], None]) -> Sound | None:
    """None if the stream is not uncompressed WAV. `note` is told of any guess about the samples."""
    try:
        header = _read_header(stream)
    except (struct.error, KeyError):
        return None
    if not (header and header.is_readable):
        return None
    seekable, frame_size, width = stream.seekable(), header.frame_size, header.width
    size = _size_in_file(stream, header) if seekable else _size_in_pipe(header)

    def read(length: int) -> Iterator[Any]:
        left = 1 << 63 if size is None else size
        if seekable:
            stream.seek(header.start)
        while len(data := stream.read(min(length * frame_size, left))) >= frame_size:
            left -= len(data)
            data = data[: len(data) - len(data) % frame_size]
            values = np.frombuffer(data, f"<f{width}") if header.kind == FLOAT else pcm.unpack(data, width)
            yield values.reshape(-1, header.channels)

    def blocks(length: int) -> Iterator[Floats]:
        values = read(length)
        if (header.kind, width) == (PCM, 4):
            values = _left_aligned(values, read(length) if seekable else None, header.bits, note)
        return map(pcm.floats, values)

    length = None if size is None else size // frame_size
    claimed = header.data_size // frame_size if seekable and header.data_size < 1 << 62 else None
    return Sound(header.rate, header.channels, width <= 2, length, claimed, blocks)


def _read_header(stream: BinaryIO) -> _Header | None:
    riff = stream.read(12)
    if riff.startswith(b"riff"):  # W64 has long names, and its sizes count the chunk's head
        head, head_in_size, alignment = struct.Struct("<4s12xQ"), 24, 8
        start, file_size = len(riff + stream.read(28)), 0
    elif riff.startswith((b"RIFF", b"RF64", b"BW64")):
        head, head_in_size, alignment = struct.Struct("<4sI"), 0, 2
        start, file_size = len(riff), int.from_bytes(riff[4:8], "little")
    else:
        return None
    chunks = {}
    while True:
        name, size = head.unpack(stream.read(head.size))
        start += head.size
        if name == b"data":
            break
        if not head_in_size <= size <= MAX_CHUNK_BYTES or not name.strip(b"\0"):
            return None
        padded = size - head_in_size + -size % alignment
        chunks[name] = stream.read(padded)[:40]
        start += padded
    data_size = max(size - head_in_size, 0)
    if b"ds64" in chunks:
        file_size, data_size = struct.unpack_from("<QQ", chunks[b"ds64"])
    kind, channels, rate, _, frame_size, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
    if kind == EXTENSIBLE:
        (kind,) = struct.unpack_from("<H", chunks[b"fmt "], 24)
    return _Header(kind, channels, rate, frame_size, bits, start, data_size, file_size)


def _size_in_pipe(header: _Header) -> int | None:
    """The header is believed only if it says that other chunks follow the samples."""
    chunks_follow = header.file_size >= header.start + header.data_size
    return header.data_size if 0 < header.data_size < UNKNOWN_SIZE and chunks_follow else None


def _size_in_file(stream: BinaryIO, header: _Header) -> int:
    """The header is believed only if what follows the samples is a chunk, a tag or a little padding."""
    claimed, present = header.data_size, stream.seek(0, os.SEEK_END) - header.start
    after = os.pread(stream.fileno(), 9, header.start + min(claimed, present))
    if claimed and re.match(rb"\0?RIFF", after):
        raise NeckbandError("it is several WAV files end to end. Join them with sox instead.")
    has_trailer = TRAILER.match(after) or TRAILER.match(after, claimed % 2)
    is_padded = claimed > 0 and present - claimed < PADDING_BYTES
    return min(claimed, present) if has_trailer or is_padded else present


def _left_aligned(source: Iterator[Any], ahead: Iterator[Any] | None, bits: int, note: Callable[[str], None]) -> Any:
    """WAV puts 24 bits at the top of 32, and arecord's S24_LE at the bottom. Only the samples tell them apart."""
    if ahead is None:
        source, ahead = itertools.tee(source)
        ahead = itertools.islice(ahead, PIPE_LOOK_BLOCKS)
    low, fits = bits == 24, True  # whether the samples lie at the bottom, and whether they could
    while fits and (words := next(ahead, None)) is not None:
        low = low or (words & 255).any() or words.max() >> 23 == 1
        fits = _fits_24_bits(words)
    del ahead  # or `tee` would keep the whole pipe for it
    for words in source:
        if fits and not _fits_24_bits(words):
            fits = False
            if low:
                note("its quiet start passed for arecord's S24_LE, and is 48 dB too loud. Give a file, not a pipe.")
        yield words << 8 if low and fits else words
    if fits and bits == 32:
        cure = "so it was raised by 48 dB" if low else "so add --gain 48 if arecord made it"
        note(f"it uses only the low 24 of its 32 bits, as arecord's S24_LE does, {cure}.")


def _fits_24_bits(words: pcm.Integers) -> bool:
    return bool((words.max(initial=0) >> 23) - (words.min(initial=0) >> 23) <= 1)  # under the sign, or under zeros
