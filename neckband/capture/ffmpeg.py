"""Reads every other form of audio, through PyAV."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from typing import Any

import av
import numpy as np

from neckband.capture.sound import Sound
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError

# FFmpeg reorders an Ogg file's channels as surround sound. libsndfile and SoX write them unsorted, so we undo that.
UNSORTED_OGG = re.compile(rb"OggS(?!.*(Lav[cf]|opusenc)).*(libsndfile|by SoX|OpusTags....libopus )", re.DOTALL)
OGG_ORDER = {3: "021", 5: "02134", 6: "021453", 7: "0215643", 8: "02167453"}
OPUS_RATE, OPUS_MAPPING = slice(12, 16), slice(18, 19)  # in the identification header (RFC 7845)
SURROUND = b"\1"  # that mapping
LOW_OPUS_RATES = 8000, 12000, 16000, 24000
GUESSED_LENGTHS = "mp3", "aac", "amr"  # FFmpeg takes these from the bit rate, unless a header gives a start too


def open_ffmpeg(file: int, stack: contextlib.ExitStack) -> Sound:
    os.lseek(file, 0, os.SEEK_SET)
    try:  # by descriptor: the name must not matter, and a playlist must not reach other files or the network
        options = {"fd": str(file), "protocol_whitelist": "fd"}
        container = stack.enter_context(av.open("fd:", container_options=options))
        stream = container.streams.audio[0]
        decoder = stream.cctx
        rate, channels, header = decoder.rate, decoder.channels, decoder.extradata or b""
        fits_16_bits = decoder.format.bytes <= 2  # type: ignore[union-attr]  # None raises, as it should
    except (av.FFmpegError, IndexError, AttributeError):
        raise NeckbandError("it is not audio, or its header is damaged. Check the program that made it.") from None

    unsorted = bool(UNSORTED_OGG.match(os.pread(file, 1024, 0)))
    if decoder.name == "opus":
        decoder = _libopus(header, decoder.layout)
        unsorted = unsorted or header[OPUS_MAPPING] != SURROUND
        recorded_rate = int.from_bytes(header[OPUS_RATE], "little")
        rate = recorded_rate if recorded_rate in LOW_OPUS_RATES else rate
    order = list(map(int, OGG_ORDER[channels])) if unsorted and channels in OGG_ORDER else slice(None)

    def blocks(size: int) -> Iterator[Floats]:
        convert = av.AudioResampler("flt", rate=rate, frame_size=size).resample
        for frame in itertools.chain.from_iterable(map(convert, _decoded(container.demux(stream), decoder))):
            block = np.asarray(frame.to_ndarray(), np.float32).reshape(-1, channels)[:, order]
            yield block if decoder.codec.lossless else block.clip(-1, 1)  # lossy codecs overshoot

    guessed = container.format.name in GUESSED_LENGTHS and not stream.start_time
    length = round(stream.duration * (stream.time_base or 0) * rate) if stream.duration and not guessed else None
    claimed = stream.frames if container.format.name == "caf" and decoder.name.startswith("pcm") else length
    return Sound(rate, channels, fits_16_bits, length, claimed or None, blocks, slack=rate // 10)


def _libopus(header: bytes, layout: av.AudioLayout) -> av.AudioCodecContext:
    """FFmpeg's own decoder delays channels that are coded as speech against the others."""
    known_mapping = bytearray(header)
    known_mapping[OPUS_MAPPING] = min(header[OPUS_MAPPING], SURROUND)
    decoder = av.CodecContext.create("libopus", "r")
    decoder.extradata, decoder.layout = bytes(known_mapping), layout
    return decoder


def _decoded(packets: Iterator[Any], decoder: av.AudioCodecContext) -> Iterator[av.AudioFrame | None]:
    """The frames, and then None, which flushes the resampler. Raises EOFError at the end if a packet was unreadable."""
    cut = False
    for packet in packets:
        try:
            yield from decoder.decode(packet)
        except av.InvalidDataError:
            cut = cut or not bytes(packet).startswith((b"ID3", b"TAG"))
    yield None
    if cut:
        raise EOFError
