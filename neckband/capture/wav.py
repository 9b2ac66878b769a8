"""Reads uncompressed WAV, RF64 and W64 to the end. Libraries trust the header, which a power cut leaves short."""

import itertools
import os
import re
import struct
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from neckband.core import pcm
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError

PCM, FLOAT, EXTENSIBLE = 1, 3, 0xFFFE
WIDTHS = {PCM: (1, 2, 3, 4), FLOAT: (4, 8)}  # bytes a sample
UNKNOWN_SIZE, PADDING_BYTES, MAX_CHUNK_BYTES = 0x7F000000, 4096, 1 << 28  # writers to a pipe claim 2 or 4 GiB
TRAILER = re.compile(rb"ID3|[A-Za-z_][\w ]{3}(...[\x00-\x0f]|\xf3\xac\xd3\x11)", re.DOTALL)  # a tag, or a chunk's head
PIPE_LOOK_BLOCKS = 40


class Sound(NamedTuple):
    """An open audio file. Its `blocks` end with EOFError at a cut, and with any other error at damage."""

    rate: int
    channels: int
    fits_16_bits: bool
    length: int | None  # samples, if that is known before reading
    claimed: int | None  # samples, by the header
    blocks: Callable[[int], Iterator[Floats]]
    slack: int = 0  # samples by which an undamaged file may fall short of `claimed`


def open_wav(stream: BinaryIO, note: Callable[[str], None]) -> Sound | None:
    """None if the stream is not uncompressed WAV. `note` is told of any guess about the samples."""
    if (riff := stream.read(12))[:4] not in (b"RIFF", b"RF64", b"BW64", b"riff"):
        return None
    head, counted, step = ("<4s12xQ", 24, 8) if riff[:4] == b"riff" else ("<4sI", 0, 2)  # W64's sizes count the head
    chunks, start = {}, 12 + len(stream.read(28 if counted else 0)) + struct.calcsize(head)
    try:
        while (chunk := struct.unpack(head, stream.read(struct.calcsize(head))))[0] != b"data":
            if not counted <= chunk[1] <= MAX_CHUNK_BYTES or not chunk[0].strip(b"\0"):
                return None
            chunks[chunk[0]] = stream.read(padded := chunk[1] - counted + -chunk[1] % step)[:40]
            start += padded + struct.calcsize(head)
        sizes = (0 if counted else int.from_bytes(riff[4:8], "little"), max(chunk[1] - counted, 0))
        whole, claimed = struct.unpack_from("<QQ", chunks[b"ds64"]) if b"ds64" in chunks else sizes
        kind, channels, rate, _, align, bits = struct.unpack_from("<HHIIHH", chunks[b"fmt "])
        kind = struct.unpack_from("<H", chunks[b"fmt "], 24)[0] if kind == EXTENSIBLE else kind
    except (struct.error, KeyError):
        return None
    if not (channels and rate) or align % channels or (width := align // channels) not in WIDTHS.get(kind, ()):
        return None
    size = claimed if 0 < claimed < UNKNOWN_SIZE and whole >= start + claimed else None  # on a pipe, if chunks follow
    if seekable := stream.seekable():
        present = stream.seek(0, os.SEEK_END) - start
        after = os.pread(stream.fileno(), 9, start + min(claimed, present))
        if claimed and re.match(rb"\0?RIFF", after):
            raise NeckbandError("it is several WAV files end to end. Join them with sox instead.")
        ends = TRAILER.match(after) or TRAILER.match(after, claimed % 2) or 0 < claimed > present - PADDING_BYTES
        size = min(claimed, present) if ends else present

    def read(length: int) -> Iterator[Any]:
        left = 1 << 63 if size is None else size
        if seekable:
            stream.seek(start)
        while len(data := stream.read(min(length * align, left))) >= align:
            left, data = left - len(data), data[: len(data) - len(data) % align]
            values = np.frombuffer(data, f"<f{width}") if kind == FLOAT else pcm.unpack(data, width)
            yield values.reshape(-1, channels)

    def blocks(length: int) -> Iterator[Floats]:
        if (kind, width) == (PCM, 4):
            return map(pcm.floats, _left_aligned(read(length), read(length) if seekable else None, bits, note))
        return map(pcm.floats, read(length))

    claimed = claimed // align if seekable and claimed < 1 << 62 else None
    return Sound(rate, channels, width <= 2, None if size is None else size // align, claimed, blocks)


def _left_aligned(source: Iterator[Any], ahead: Iterator[Any] | None, bits: int, note: Callable[[str], None]) -> Any:
    """WAV puts 24 bits at the top of 32, and arecord's S24_LE at the bottom. Only the samples tell them apart."""
    if ahead is None:
        source, ahead = itertools.tee(source)
        ahead = itertools.islice(ahead, PIPE_LOOK_BLOCKS)
    low, fits = bits == 24, True
    while fits and (words := next(ahead, None)) is not None:
        low, fits = low or (words & 255).any() or words.max() >> 23 == 1, _fits_24_bits(words)
    del ahead  # or `tee` would keep the whole pipe for it
    for words in source:
        if fits and not (fits := _fits_24_bits(words)) and low:
            note("its quiet start passed for arecord's S24_LE, and is 48 dB too loud. Give a file, not a pipe.")
        yield words << 8 if low and fits else words
    if fits and bits == 32:
        cure = "so it was raised by 48 dB" if low else "so add --gain 48 if arecord made it"
        note(f"it uses only the low 24 of its 32 bits, as arecord's S24_LE does, {cure}.")


def _fits_24_bits(words: pcm.Integers) -> bool:
    return bool((words.max(initial=0) >> 23) - (words.min(initial=0) >> 23) <= 1)  # under the sign, or under zeros
