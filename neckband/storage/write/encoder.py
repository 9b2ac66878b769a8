"""FLAC and Opus, encoded once and in memory, so that the bytes can be journalled, encrypted and filed."""

import ctypes
import os
import struct
from typing import Protocol

import numpy as np
import soundfile

from neckband import pcm
from neckband.arrays import Floats
from neckband.storage.format.journal import FLAC_HEADER_BYTES
from neckband.storage.write.libopus import PacketEncoder
from neckband.storage.write.ogg import OggStream

FLAC_LEVEL = 3  # of 0 to 8; docs/benchmarks.md compares them
OPUS_CLOCK = 48000  # Ogg Opus counts samples at this rate, whatever the audio's
OPUS_HEAD = struct.Struct("<8sBBHIhB")  # RFC 7845: mark, version, channels, pre-skip, rate, gain, channel mapping
OPUS_TAGS = struct.pack("<8sI8sI", b"OpusTags", 8, b"neckband", 0)  # the maker's name, and no comments
FRAMING_BYTES = 512  # headers that one piece of a stream may hold
MFD_CLOEXEC = 1

_libc = ctypes.CDLL(None, use_errno=True)


class Encoder(Protocol):
    """One audio file in the making. `data` is the stream so far, and `samples` is how much can be decoded from it."""

    data: bytearray
    samples: int

    def write(self, samples: Floats) -> bytes:
        """The bytes that these samples, as (sample, channel), add to the stream."""

    def finish(self) -> None:
        """Completes `data`, so that it holds every sample written."""

    def release(self) -> None:
        """Frees what the encoder holds, whether or not it has finished."""

    def most_bytes(self, samples: int) -> int:
        """A size that a piece with so many samples stays under, whatever they hold."""


class FlacEncoder:
    """A FLAC stream, by libsndfile."""

    def __init__(self, rate: int, channels: int, bits: int) -> None:
        self.data = bytearray()
        self.samples = 0
        self._channels, self._bits, self._taken = channels, bits, 0
        # Not a Python file object: its callbacks cost time, and need memory that the service's sandbox forbids.
        self._spool = os.fdopen(_file_in_memory(), "r+b", buffering=0)
        form = {"format": "FLAC", "subtype": f"PCM_{bits}", "compression_level": FLAC_LEVEL / 8}
        self._file = soundfile.SoundFile(self._spool.fileno(), "w", rate, channels, closefd=False, **form)

    def write(self, samples: Floats) -> bytes:
        try:
            self._file.write(pcm.integers(samples, self._bits))
        except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts on a short write
            raise OSError("the encoder could not write") from error
        self._taken += len(samples)
        piece = self._drain()
        frame = int.from_bytes(self.data[8:10])
        self.samples = (self._taken - 1) // frame * frame  # libFLAC writes a frame once it has seen one sample more
        return piece

    def finish(self) -> None:
        self._file.close()
        self._drain()
        self.data[:FLAC_HEADER_BYTES] = os.pread(self._spool.fileno(), FLAC_HEADER_BYTES, 0)  # rewritten on closing
        self.samples = self._taken

    def release(self) -> None:
        self._file.close()
        self._spool.close()

    def most_bytes(self, samples: int) -> int:
        return samples * self._channels * (self._bits + 1) // 8 + FRAMING_BYTES

    def _drain(self) -> bytes:
        spool, done = self._spool.fileno(), len(self.data)
        piece = os.pread(spool, max(os.fstat(spool).st_size - done, 0), done)
        self.data += piece
        self._spool.truncate(min(len(self.data), FLAC_HEADER_BYTES))  # mlockall does not keep the spool from swap
        return piece


class OpusEncoder:
    """A mono Ogg Opus stream. Every write ends on a whole page, so a power cut leaves a file that plays."""

    def __init__(self, rate: int, kbps: int, is_speech: bool) -> None:
        self._packets = PacketEncoder(rate, kbps, is_speech)
        self._ogg = OggStream()
        self._ticks = OPUS_CLOCK // rate  # in each sample
        self._waiting: Floats = np.empty(0, np.float32)  # less than a packet
        self._encoded = self._given = 0  # samples in packets; bytes that `write` has returned
        head = OPUS_HEAD.pack(b"OpusHead", 1, 1, self._packets.delay * self._ticks, rate, 0, 0)
        self.data = bytearray(self._ogg.pages([(head, 0)]) + self._ogg.pages([(OPUS_TAGS, 0)]))
        self.samples = 0

    def write(self, samples: Floats) -> bytes:
        self.data += self._ogg.pages(self._encode(samples[:, 0]))
        self.samples = max(self._encoded - self._packets.delay, 0)
        piece, self._given = bytes(self.data[self._given :]), len(self.data)
        return piece

    def finish(self) -> None:
        self.samples = self._encoded + len(self._waiting)
        end = self.samples + self._packets.delay
        packets = self._encode(np.zeros(self._packets.delay + -end % self._packets.frames, np.float32))
        packets[-1] = packets[-1][0], end * self._ticks  # which tells a decoder to drop the padding
        self.data += self._ogg.pages(packets, last=True)

    def release(self) -> None:
        pass

    def most_bytes(self, samples: int) -> int:
        return -(-samples // self._packets.frames) * self._packets.most_bytes * 33 // 32 + FRAMING_BYTES  # with Ogg's

    def _encode(self, samples: Floats) -> list[tuple[bytes, int]]:
        """Each whole packet, with the stream's position at its end."""
        frames, packets = self._packets.frames, []
        self._waiting = np.concatenate([self._waiting, samples])
        while len(self._waiting) >= frames:
            self._encoded += frames
            packets.append((self._packets.encode(self._waiting[:frames]), self._encoded * self._ticks))
            self._waiting = self._waiting[frames:]
        return packets


def _file_in_memory() -> int:
    """From the C library: a Python built for old systems, as conda's is, has no `os.memfd_create`."""
    descriptor: int = _libc.memfd_create(b"encoder", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return descriptor
