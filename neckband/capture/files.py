"""Audio files and pipes as one stream of blocks. FFmpeg decodes what is not WAV, FLAC or AIFF."""

import contextlib
import itertools
import os
import re
import sys
from collections.abc import Iterator, Sequence

import numpy as np
import soundfile

from neckband.capture import samples
from neckband.capture.wav import Sound, open_wav
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.core.terminal import printable

Name = str | os.PathLike[str]

PIPE = "-"
BLOCK, PIPE_BLOCK = 1 << 15, 1 << 12  # samples; a live writer overruns if it is kept waiting for long
# FFmpeg reorders an Ogg file's channels as surround sound. libsndfile and SoX write them unsorted, so we undo that.
UNSORTED_OGG = re.compile(rb"OggS(?!.*(Lav[cf]|opusenc)).*(libsndfile|by SoX|OpusTags....libopus )", re.DOTALL)
OGG_ORDER = {3: "021", 5: "02134", 6: "021453", 7: "0215643", 8: "02167453"}


class Recording(contextlib.ExitStack):
    """One file, or the files of one take side by side. Errors do not repeat the name of a lone file."""

    def __init__(self, names: Sequence[Name]) -> None:
        super().__init__()
        self._names, self.notes = names, list[str]()  # the notes are complete once the blocks end
        with contextlib.ExitStack() as stack:
            self._files = files = [_File(name, len(names) > 1, self.notes, stack) for name in names]
            self.rate, self.length = files[0].sound.rate, files[0].sound.length
            self.channels, self.piped = sum(file.sound.channels for file in files), any(file.piped for file in files)
            for file in files:
                self._check_same_take(file, file.sound.length - self.length if file.sound.length and self.length else 0)
            self.push(stack.pop_all())

    def depth(self) -> int:
        """The bits that the tracks need, 16 or 24. A wider file is read through, since it may use only 16."""
        if (narrow := all(file.sound.fits_16_bits for file in self._files)) or self.piped or PIPE in self._names:
            return 16 if narrow else 24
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
                block[: len(part), column : (column := column + file.sound.channels)] = part
                padding[file] += len(block) - len(part)
                self._check_same_take(file, padding[file])
            yield block
        self.notes += [f"{file.name} ends {n} samples early; silence fills in." for file, n in padding.items() if n]

    def _check_same_take(self, file: "_File", extra: int) -> None:
        if (rate := file.sound.rate) != self.rate or abs(extra) > rate:  # a power cut leaves the ends a little ragged
            cause = "its length differs by over a second" if rate == self.rate else f"{rate} Hz, not {self.rate} Hz"
            raise NeckbandError(f"{file.prefix}{cause}. Join the files of one take.")


class _File:
    def __init__(self, name: Name, named: bool, notes: list[str], stack: contextlib.ExitStack) -> None:
        self.name, self.prefix, self._notes = printable(name), f"{printable(name)}: " if named else "", notes
        try:
            stream = sys.stdin.buffer if name == PIPE else stack.enter_context(open(name, "rb"))  # noqa: PTH123, SIM115
            if stream.isatty() or not stream.peek(1):  # type: ignore[union-attr]
                raise NeckbandError("it is empty, or nothing is piped in. Check the program that should write it.")
            self.piped, sound = not stream.seekable(), open_wav(stream, lambda text: notes.append(self.prefix + text))
            if self.piped and not sound:
                raise NeckbandError("a pipe must carry uncompressed WAV. Use arecord -t wav, or save it to a file.")
            self.sound = sound or _open_libsndfile(stream.fileno(), stack) or _open_ffmpeg(stream.fileno(), stack)
        except (OSError, NeckbandError) as error:
            cause = f"cannot open it: {error.strerror}. Check the name." if isinstance(error, OSError) else error
            raise NeckbandError(f"{self.prefix}{cause}") from None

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
        if cut or (claimed is not None and (count < claimed - self.sound.slack or claimed < (self.sound.length or 0))):
            holds = f"{f'its header says {claimed / rate:.2f} s, but ' if claimed else ''}it holds {count / rate:.2f} s"
            self._notes.append(f"{self.prefix}{holds}: it was cut, damaged or never closed. All of that was read.")


def _open_libsndfile(file: int, stack: contextlib.ExitStack) -> Sound | None:
    """Tried before FFmpeg: it loads far sooner, and the board has it. None if it cannot read the file."""
    if (head := os.pread(file, 12, os.lseek(file, 0, os.SEEK_SET)))[:4] not in (b"fLaC", b"FORM", b"RIFF"):
        return None
    try:
        sound = stack.enter_context(soundfile.SoundFile(os.dup(file)))
    except soundfile.LibsndfileError:
        return None
    sound.seekable = lambda: False  # or soundfile seeks after every read, which is slow in FLAC and fails near a cut
    claimed = length = sound.frames if sound.frames < 1 << 62 else None
    if length and sound.format == "AIFF":  # libsndfile gives what is present, and the header gives the file's size
        claimed = max(length, length * int.from_bytes(head[4:8]) // (os.fstat(file).st_size - 8))

    def blocks(size: int) -> Iterator[Floats]:
        cut = False
        try:
            while len(read := sound.read(out=(block := np.full((size, sound.channels), np.nan, np.float32)))):
                yield read
        except soundfile.LibsndfileError:
            cut = True
            yield block[~np.isnan(block[:, -1])]
        unread = sum(len(piece.strip(b"\0")) for piece in iter(lambda: os.read(file, 1 << 16), b""))
        frame_bytes = int.from_bytes(head[10:12]) * sound.channels * 3  # the most that a cut leaves unread
        if (sound.format == "FLAC" and unread > frame_bytes) or (unread and length == 0):
            raise ValueError
        if cut:
            raise EOFError

    return Sound(sound.samplerate, sound.channels, sound.subtype == "PCM_16", length, claimed, blocks)


def _open_ffmpeg(file: int, stack: contextlib.ExitStack) -> Sound:
    try:
        import av
    except ImportError:
        raise NeckbandError("it is not audio that can be read without PyAV. Give WAV, FLAC or AIFF.") from None
    unsorted = bool(UNSORTED_OGG.match(os.pread(file, 1024, os.lseek(file, 0, os.SEEK_SET))))
    try:  # by descriptor: the name must not matter, and a playlist must not reach other files or the network
        options = {"fd": str(file), "protocol_whitelist": "fd"}
        container = stack.enter_context(av.open("fd:", container_options=options, metadata_errors="ignore"))
        decoder = (stream := container.streams.audio[0]).codec_context
        rate, channels, setup = decoder.rate, decoder.channels, decoder.extradata or b""
        fits_16_bits = stream.format.bytes <= 2
    except (av.FFmpegError, IndexError, AttributeError):
        raise NeckbandError("it is not audio, or its header is damaged. Check the program that made it.") from None
    if decoder.name == "opus":  # FFmpeg's own decoder delays channels that are coded as speech against the others
        decoder, unsorted = av.CodecContext.create("libopus", "r"), unsorted or setup[18:19] != b"\1"
        decoder.extradata, decoder.layout = setup[:18] + min(setup[18:19], b"\1") + setup[19:], stream.layout
        rate = coded if (coded := int.from_bytes(setup[12:16], "little")) in (8000, 12000, 16000, 24000) else rate
    guessed = container.format.name in ("mp3", "aac", "amr") and not stream.start_time  # from the bit rate
    length = round(stream.duration * (stream.time_base or 0) * rate) if stream.duration and not guessed else None
    order = list(map(int, OGG_ORDER[channels])) if unsorted and channels in OGG_ORDER else slice(None)

    def blocks(size: int) -> Iterator[Floats]:
        convert, cut = av.AudioResampler("flt", rate=rate, frame_size=size).resample, False
        for packet in container.demux(stream):
            try:
                frames = [*decoder.decode(packet), *([] if packet.size else [None])]  # None flushes
            except av.InvalidDataError:
                frames, cut = [], cut or not bytes(packet).startswith((b"ID3", b"TAG"))
            for frame in itertools.chain.from_iterable(map(convert, frames)):
                block = np.asarray(frame.to_ndarray(), np.float32).reshape(-1, channels)[:, order]
                yield block if decoder.codec.lossless else block.clip(-1, 1)  # lossy codecs overshoot
        if cut:
            raise EOFError

    claimed = stream.frames if container.format.name == "caf" and decoder.name.startswith("pcm") else length
    return Sound(rate, channels, fits_16_bits, length, claimed or None, blocks, slack=rate // 10)
