"""FLAC and Opus, encoded once and in memory, so that the bytes can be journalled, encrypted and filed."""

import ctypes
import io
import os
import struct
from typing import Protocol

import numpy as np
import soundfile

from neckband.core import pcm
from neckband.core.arrays import Floats
from neckband.storage.format.journal import FLAC_HEADER_BYTES
from neckband.storage.write.libopus import PacketEncoder
from neckband.storage.write.ogg import OggStream

FLAC_LEVEL = 3  # of 0 to 8. Level 8 saves 1% of the space, for half as much CPU again
OPUS_CLOCK = 48000  # Ogg Opus counts samples at this rate, whatever the audio's
OPUS_HEAD = struct.Struct("<8sBBHIhB")  # RFC 7845: mark, version, channels, pre-skip, rate, gain, channel mapping
OPUS_TAGS = struct.pack("<8sI8sI", b"OpusTags", 8, b"neckband", 0)  # the maker's name, and no comments
OGG_BYTES = 18  # the most that Ogg adds to a packet: its sizes, and its share of a page's header
FRAMING_BYTES = 512  # headers that one piece of a stream may hold
MFD_CLOEXEC = 1

_libc = ctypes.CDLL(None, use_errno=True)


class Encoder(Protocol):
    """One audio file in the making. `samples` is how much of the audio can be decoded from `stream`."""

    stream: io.BytesIO  # unlike a bytearray, it becomes bytes with no copy
    samples: int

    def add(self, samples: Floats) -> None:
        """Takes (sample, channel)."""

    def take(self) -> bytes:
        """Brings `stream` up to date, and gives what it has gained since the last call."""

    def finish(self) -> None:
        """After a last `take`: completes `stream`, so that it holds every sample."""

    def release(self) -> None:
        """Frees what the encoder holds, whether or not it has finished."""

    def most_bytes(self, samples: int) -> int:
        """A size that a piece with so many samples stays under, whatever they hold."""


class FlacEncoder:
    """A FLAC stream, by libsndfile. It encodes only at `take`, since a call costs more than its samples."""

    def __init__(self, rate: int, channels: int, bits: int) -> None:
        self.stream = io.BytesIO()
        self.samples = 0
        self._blocks: list[Floats] = []
        self._channels, self._bits, self._taken = channels, bits, 0
        # Not a Python file object: its callbacks cost time, and need memory that the service's sandbox forbids.
        self._spool = os.fdopen(_file_in_memory(), "r+b", buffering=0)
        form = {"format": "FLAC", "subtype": f"PCM_{bits}", "compression_level": FLAC_LEVEL / 8}
        self._file = soundfile.SoundFile(self._spool.fileno(), "w", rate, channels, closefd=False, **form)

    def add(self, samples: Floats) -> None:
        self._blocks.append(samples)

    def take(self) -> bytes:
        samples, self._blocks = np.concatenate(self._blocks), []
        try:
            self._file.write(pcm.integers(samples, self._bits))
        except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts on a short write
            raise OSError("the encoder could not write") from error
        self._taken += len(samples)
        piece = self._drain()
        frame = int.from_bytes(self._header()[8:10])
        self.samples = (self._taken - 1) // frame * frame  # libFLAC writes a frame once it has seen one sample more
        return piece

    def finish(self) -> None:
        self._file.close()
        self._drain()
        self.stream.seek(0)
        self.stream.write(self._header())  # rewritten on closing
        self.samples = self._taken

    def release(self) -> None:
        self._file.close()
        self._spool.close()

    def most_bytes(self, samples: int) -> int:
        return samples * self._channels * (self._bits + 1) // 8 + FRAMING_BYTES

    def _header(self) -> bytes:
        return os.pread(self._spool.fileno(), FLAC_HEADER_BYTES, 0)

    def _drain(self) -> bytes:
        spool, done = self._spool.fileno(), self.stream.tell()
        piece = os.pread(spool, max(os.fstat(spool).st_size - done, 0), done)
        self.stream.write(piece)
        self._spool.truncate(min(done + len(piece), FLAC_HEADER_BYTES))  # mlockall does not keep the spool from swap
        return piece


class OpusEncoder:
    """A mono Ogg Opus stream. It encodes as samples come, to spread the work, and every `take` ends on a page."""

    def __init__(self, rate: int, kbps: int, is_speech: bool) -> None:
        self.stream = io.BytesIO()
        self.samples = 0
        self._codec = PacketEncoder(rate, kbps, is_speech)
        self._ogg = OggStream()
        self._ticks = OPUS_CLOCK // rate  # in each sample
        self._waiting: Floats = np.empty(0, np.float32)  # less than a packet
        self._encoded = 0  # samples
        self._packets: list[tuple[bytes, int]] = []  # not yet on a page, each with the stream's position at its end
        head = OPUS_HEAD.pack(b"OpusHead", 1, 1, self._codec.delay * self._ticks, rate, 0, 0)
        self._headers = self._ogg.pages([(head, 0)]) + self._ogg.pages([(OPUS_TAGS, 0)])

    def add(self, samples: Floats) -> None:
        frames = self._codec.frames
        self._waiting = np.concatenate([self._waiting, samples[:, 0]])
        while len(self._waiting) >= frames:
            self._encoded += frames
            self._packets.append((self._codec.encode(self._waiting[:frames]), self._encoded * self._ticks))
            self._waiting = self._waiting[frames:]

    def take(self) -> bytes:
        piece = self._headers + self._ogg.pages(self._packets)
        self._headers, self._packets = b"", []
        self.stream.write(piece)
        self.samples = max(self._encoded - self._codec.delay, 0)
        return piece

    def finish(self) -> None:
        self.samples = self._encoded + len(self._waiting)
        end = self.samples + self._codec.delay
        self.add(np.zeros((self._codec.delay + -end % self._codec.frames, 1), np.float32))
        self._packets[-1] = self._packets[-1][0], end * self._ticks  # which tells a decoder to drop the padding
        self.stream.write(self._headers + self._ogg.pages(self._packets, last=True))

    def release(self) -> None:
        pass

    def most_bytes(self, samples: int) -> int:
        packets = -(-samples // self._codec.frames)
        return packets * (self._codec.most_bytes + OGG_BYTES) + FRAMING_BYTES


def _file_in_memory() -> int:
    """From the C library: a Python built for old systems, as conda's is, has no `os.memfd_create`."""
    descriptor: int = _libc.memfd_create(b"encoder", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return descriptor
