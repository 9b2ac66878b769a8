"""Reads FLAC, AIFF and compressed WAV. Tried before FFmpeg: it loads far sooner, and the board has it."""

import contextlib
import os
from collections.abc import Iterator

import numpy as np
import soundfile

from neckband.capture.sound import Sound
from neckband.core.arrays import Floats

SIGNATURES = b"fLaC", b"FORM", b"RIFF"
UNKNOWN_LENGTH = 1 << 62


def open_libsndfile(file: int, stack: contextlib.ExitStack) -> Sound | None:
    """None if it cannot read the file."""
    os.lseek(file, 0, os.SEEK_SET)
    head = os.pread(file, 12, 0)
    if not head.startswith(SIGNATURES):
        return None
    try:
        sound = stack.enter_context(soundfile.SoundFile(os.dup(file)))
    except soundfile.LibsndfileError:
        return None
    sound.seekable = lambda: False  # or soundfile seeks after every read, which is slow in FLAC and fails near a cut
    claimed = length = sound.frames if sound.frames < UNKNOWN_LENGTH else None
    if length and sound.format == "AIFF":  # libsndfile gives what is present, and the header gives the file's size
        claimed = max(length, length * int.from_bytes(head[4:8]) // (os.fstat(file).st_size - 8))

    def blocks(size: int) -> Iterator[Floats]:
        cut = False
        while not cut:
            block = np.full((size, sound.channels), np.nan, np.float32)
            try:
                block = sound.read(out=block)
            except soundfile.LibsndfileError:  # what it decoded before the error is in the block
                cut, block = True, block[~np.isnan(block[:, -1])]
            if not len(block):
                break
            yield block
        unread = _bytes_left(file)
        flac_frame_bytes = int.from_bytes(head[10:12]) * sound.channels * 3  # the most that a cut leaves unread
        if (sound.format == "FLAC" and unread > flac_frame_bytes) or (unread and length == 0):
            raise ValueError("audio follows the place where decoding stopped")
        if cut:
            raise EOFError

    return Sound(sound.samplerate, sound.channels, sound.subtype == "PCM_16", length, claimed, blocks)


def _bytes_left(file: int) -> int:
    """Not counting the zeros that a power cut leaves."""
    return sum(len(piece.strip(b"\0")) for piece in iter(lambda: os.read(file, 1 << 16), b""))
