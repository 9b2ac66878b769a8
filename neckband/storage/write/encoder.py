"""FLAC and Opus, encoded once and in memory, so that the bytes can be journalled, encrypted and filed."""

import ctypes
import os
import struct

import numpy as np
import soundfile

from neckband import pcm
from neckband.arrays import Floats
from neckband.storage.format.journal import FLAC_HEADER_BYTES

FLAC_LEVEL = 3  # of 0 to 8; docs/benchmarks.md compares them
OPUS_KBPS_RANGE = (6, 256)  # libsndfile spreads its compression level over these
OPUS_CLOCK = 48000  # Ogg Opus counts samples at this rate, whatever the audio's
OGG_PAGE_MS = 250.0  # the default of a second would be lost at a power cut
SFC_SET_OGG_PAGE_LATENCY_MS = 0x1302
OGG_PAGE = struct.Struct("<6xq12xB")  # granule position, and the length of the table of sizes that follows
OPUS_PRE_SKIP = slice(38, 40)
FRAMING_BYTES = 512  # headers that one piece of a stream may hold
MFD_CLOEXEC = 1

_libc = ctypes.CDLL(None, use_errno=True)


def _file_in_memory() -> int:
    """From the C library: a Python built for old systems, as conda's is, has no `os.memfd_create`."""
    descriptor: int = _libc.memfd_create(b"encoder", MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return descriptor


class Encoder:
    """`data` is the stream so far, and `samples` is how much of the audio can be decoded from it."""

    def __init__(self, rate: int, channels: int, **form: str | float) -> None:
        self.data = bytearray()
        self.samples = 0
        self._rate, self._channels, self._taken = rate, channels, 0
        # Not a Python file object: its callbacks cost time, and need memory that the service's sandbox forbids.
        self._spool = os.fdopen(_file_in_memory(), "r+b", buffering=0)
        self._file = soundfile.SoundFile(self._spool.fileno(), "w", rate, channels, closefd=False, **form)

    def write(self, samples: Floats) -> bytes:
        """The bytes that these samples add to the stream."""
        try:
            self._file.write(self._prepared(samples))
        except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts on a short write
            raise OSError("the encoder could not write") from error
        self._taken += len(samples)
        piece = self._drain()
        self.samples = self._decodable(piece)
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
        """A size that a piece with so many samples stays under, whatever they hold."""
        raise NotImplementedError

    def _prepared(self, samples: Floats) -> np.ndarray:
        return samples

    def _decodable(self, piece: bytes) -> int:
        raise NotImplementedError

    def _drain(self) -> bytes:
        spool, done = self._spool.fileno(), len(self.data)
        piece = os.pread(spool, max(os.fstat(spool).st_size - done, 0), done)
        self.data += piece
        self._spool.truncate(min(len(self.data), FLAC_HEADER_BYTES))  # mlockall does not keep the spool from swap
        return piece


class FlacEncoder(Encoder):
    def __init__(self, rate: int, channels: int, bits: int) -> None:
        super().__init__(rate, channels, format="FLAC", subtype=f"PCM_{bits}", compression_level=FLAC_LEVEL / 8)
        self._bits = bits

    def most_bytes(self, samples: int) -> int:
        return samples * self._channels * (self._bits + 1) // 8 + FRAMING_BYTES

    def _prepared(self, samples: Floats) -> np.ndarray:
        return pcm.integers(samples, self._bits)

    def _decodable(self, piece: bytes) -> int:
        frame = int.from_bytes(self.data[8:10])
        return (self._taken - 1) // frame * frame  # libFLAC writes a frame once it has seen one sample more


class OpusEncoder(Encoder):
    def __init__(self, rate: int, channels: int, kbps: int) -> None:
        least, most = OPUS_KBPS_RANGE
        super().__init__(rate, channels, format="OGG", subtype="OPUS", compression_level=(most - kbps) / (most - least))
        self._kbps = kbps
        latency = soundfile._ffi.new("double*", OGG_PAGE_MS)  # soundfile has no name for this command
        soundfile._snd.sf_command(self._file._file, SFC_SET_OGG_PAGE_LATENCY_MS, latency, 8)

    def most_bytes(self, samples: int) -> int:
        return 2 * samples * self._channels * self._kbps * 125 // self._rate + FRAMING_BYTES

    def _decodable(self, piece: bytes) -> int:
        place, granule = 0, 0
        while place < len(piece):
            granule, sizes = OGG_PAGE.unpack_from(piece, place)
            place += OGG_PAGE.size + sizes
            place += sum(piece[place - sizes : place])
        skipped = int.from_bytes(self.data[OPUS_PRE_SKIP], "little")
        return max(self.samples, (granule - skipped) * self._rate // OPUS_CLOCK)
