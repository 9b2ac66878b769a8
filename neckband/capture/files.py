"""Audio files and pipes as one stream of blocks."""

import contextlib
import itertools
import os
import sys
from collections.abc import Iterator, Sequence
from typing import BinaryIO

import numpy as np

from neckband.capture import samples
from neckband.capture.libsndfile import open_libsndfile
from neckband.capture.sound import Sound
from neckband.capture.wav import open_wav
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.core.terminal import printable

Name = str | os.PathLike[str]

PIPE = "-"
BLOCK, PIPE_BLOCK = 1 << 15, 1 << 12  # samples; a live writer overruns if it is kept waiting for long


class Recording(contextlib.ExitStack):
    """One file, or the files of one take side by side. Errors do not repeat the name of a lone file."""

    def __init__(self, names: Sequence[Name]) -> None:
        super().__init__()
        self._names = names
        self.notes: list[str] = []  # complete once the blocks end
        with contextlib.ExitStack() as stack:
            self._files = files = [_File(name, len(names) > 1, self.notes, stack) for name in names]
            self.rate, self.length = files[0].sound.rate, files[0].sound.length
            self.channels = sum(file.sound.channels for file in files)
            self.piped = any(file.piped for file in files)
            for file in files:
                self._check_same_take(file, file.sound.length - self.length if file.sound.length and self.length else 0)
            self.push(stack.pop_all())

    def depth(self) -> int:
        """The bits that the tracks need, 16 or 24. A wider file is read through, since it may use only 16."""
        if all(file.sound.fits_16_bits for file in self._files):
            return 16
        if self.piped or PIPE in self._names:
            return 24
        with Recording(self._names) as again:
            return samples.depth(again.blocks())

    def blocks(self) -> Iterator[Floats]:
        """(sample, channel), at full scale ±1."""
        streams = [file.blocks(PIPE_BLOCK if self.piped else BLOCK) for file in self._files]
        return streams[0] if len(streams) == 1 else self._joined(streams)

    def _joined(self, streams: list[Iterator[Floats]]) -> Iterator[Floats]:
        padding = dict.fromkeys(self._files, 0)
        for parts in itertools.zip_longest(*streams, fillvalue=np.zeros((0, 1), np.float32)):
            block, column = np.zeros((max(map(len, parts)), self.channels), np.float32), 0
            for file, part in zip(self._files, parts, strict=True):
                block[: len(part), column : column + file.sound.channels] = part
                column += file.sound.channels
                padding[file] += len(block) - len(part)
                self._check_same_take(file, padding[file])
            yield block
        self.notes += [f"{file.name} ends {n} samples early; silence fills in." for file, n in padding.items() if n]

    def _check_same_take(self, file: "_File", extra: int) -> None:
        if (rate := file.sound.rate) != self.rate or abs(extra) > rate:  # a power cut leaves the ends a little ragged
            cause = "its length differs by over a second" if rate == self.rate else f"{rate} Hz, not {self.rate} Hz"
            raise NeckbandError(f"{file.prefix}{cause}. Join the files of one take.")


class _File:
    """One of a recording's files. With `named`, its errors and notes begin with its name."""

    def __init__(self, name: Name, named: bool, notes: list[str], stack: contextlib.ExitStack) -> None:
        self.name, self._notes = printable(name), notes
        self.prefix = f"{self.name}: " if named else ""
        try:
            stream = sys.stdin.buffer if name == PIPE else stack.enter_context(open(name, "rb"))  # noqa: PTH123, SIM115
            self.piped = not stream.seekable()
            self.sound = self._open(stream, stack)
        except OSError as error:
            raise NeckbandError(f"{self.prefix}cannot open it: {error.strerror}. Check the name.") from None
        except NeckbandError as error:
            raise NeckbandError(f"{self.prefix}{error}") from None

    def blocks(self, size: int) -> Iterator[Floats]:
        count, cut, rate, claimed = 0, False, self.sound.rate, self.sound.claimed
        try:
            for block in filter(len, self.sound.blocks(size)):
                count += len(block)
                yield block
        except EOFError:
            cut = count != claimed
        except Exception as error:  # FFmpeg's errors share no other base with the system's
            late = f"it is damaged soon after {count // rate} s, or a different file is joined on there"
            cause = "its header was never finished" if claimed == 0 else late
            raise NeckbandError(f"{self.prefix}{cause}. Copy it again, or salvage it in an editor.") from error
        if cut or self._header_is_wrong(count):
            said = f"its header says {claimed / rate:.2f} s, but " if claimed else ""
            self._note(
                f"{said}it holds {count / rate:.2f} s: it was cut, damaged or never closed. All of that was read."
            )

    def _open(self, stream: BinaryIO, stack: contextlib.ExitStack) -> Sound:
        if stream.isatty() or not stream.peek(1):  # type: ignore[attr-defined]
            raise NeckbandError("it is empty, or nothing is piped in. Check the program that should write it.")
        if sound := open_wav(stream, self._note):
            return sound
        if self.piped:
            raise NeckbandError("a pipe must carry uncompressed WAV. Use arecord -t wav, or save it to a file.")
        return open_libsndfile(stream.fileno(), stack) or _open_ffmpeg(stream.fileno(), stack)

    def _header_is_wrong(self, count: int) -> bool:
        claimed = self.sound.claimed
        return claimed is not None and (count < claimed - self.sound.slack or claimed < (self.sound.length or 0))

    def _note(self, text: str) -> None:
        self._notes.append(self.prefix + text)


def _open_ffmpeg(file: int, stack: contextlib.ExitStack) -> Sound:
    try:
        from neckband.capture.ffmpeg import open_ffmpeg
    except ImportError:
        raise NeckbandError("it is not audio that can be read without PyAV. Give WAV, FLAC or AIFF.") from None
    return open_ffmpeg(file, stack)
