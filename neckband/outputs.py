"""The folder that `separate` and `export` write. Its files appear complete, or not at all."""

import contextlib
import json
import os
import shutil
import signal
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import soundfile
from numpy.typing import NDArray

from neckband import pcm
from neckband.errors import NeckbandError
from neckband.turns import merged

LABELS, OTHERS, METADATA = "speech.txt", "others.txt", "metadata.json"
METADATA_FORMAT = 1
WAV_MOST_BYTES = 2**32 - 2**16
STOP_SIGNALS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


class Outputs:
    """Stages the files in a hidden folder, and moves them into place when the `with` block ends cleanly."""

    def __init__(
        self,
        folder: str | os.PathLike[str],
        rate: int,
        bits: int = 16,
        force: bool = False,
        tracks: Sequence[str] = ("self", "ambient"),
        mode: int | None = None,
        suffix: str = ".flac",
    ) -> None:
        self.folder = Path(folder)
        self.turns: list[tuple[int, int]] = []  # start and stop, in samples
        self.others: list[tuple[int, int]] | None = None  # other people's speech, if it was looked for
        self.most_samples = 0  # of a track, where that is known: a long WAV file needs another header
        self.metadata: dict[str, Any] = {}
        self.tags: dict[str, str] = {}  # title, artist or date, for each track; set them before the first write
        self._rate, self._bits, self._force, self._names, self._mode = rate, bits, force, tracks, mode
        self._suffix = suffix
        self._tracks: dict[str, TrackFile] = {}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup, self._explained():
            self._refuse_overwrite([*(name + self._suffix for name in self._names), LABELS, OTHERS, METADATA])
            for parent in reversed([self.folder, *self.folder.parents]):
                if not parent.exists():
                    cleanup.callback(_remove_if_empty, parent)
            self.folder.mkdir(parents=True, exist_ok=True)
            self._staging = Path(tempfile.mkdtemp(prefix=".unfinished-", dir=self.folder))
            cleanup.callback(shutil.rmtree, self._staging, ignore_errors=True)
            self._cleanup = cleanup.pop_all()
        return self

    def write(self, track: str, samples: NDArray[Any]) -> None:
        """Append floats at full scale ±1, or int16 or int32 at theirs, as (sample,) or (sample, channel)."""
        if not len(samples):
            return
        with self._explained():
            if track not in self._tracks:
                channels = samples.size // len(samples)
                path = self._staging / (track + self._suffix)
                self._tracks[track] = TrackFile(path, self._rate, channels, self._bits, self.tags, self.most_samples)
                self._cleanup.callback(self._tracks[track].file.close)
            self._tracks[track].write(samples)

    def path(self, name: str) -> Path:
        """Where to write one more file, to be published with the rest."""
        self._refuse_overwrite([name])
        return self._staging / name

    def protect(self, inputs: Iterable[str | os.PathLike[str]]) -> None:
        """Refuse, even with `force`, to replace what is being read."""
        targets = {(self.folder / (name + self._suffix)).resolve() for name in self._names}
        if any(Path(name).resolve() in targets for name in inputs):
            raise NeckbandError("a track would replace this input. Choose another folder with -o.")

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with self._cleanup, self._explained():
            if kind is None:
                self._finish()
                self._publish()

    def _finish(self) -> None:
        for track in self._tracks.values():
            track.finish()
        for name, spans in ((LABELS, self.turns), (OTHERS, self.others)):
            if spans is not None:
                lines = (
                    f"{start / self._rate:.6f}\t{stop / self._rate:.6f}\tspeech\n" for start, stop in merged(spans)
                )
                (self._staging / name).write_text("".join(lines))
        length = max((track.length for track in self._tracks.values()), default=0)
        facts = {"format": METADATA_FORMAT, "rate": self._rate, "bits": self._bits, "samples": length}
        (self._staging / METADATA).write_text(json.dumps(facts | self.metadata, indent=2) + "\n")

    def _publish(self) -> None:
        files = list(self._staging.iterdir())
        for file in files:
            if self._mode is not None:
                file.chmod(self._mode)
            with file.open("rb") as stream:
                os.fsync(stream)
        self._refuse_overwrite(file.name for file in files)
        # A signal between two moves would leave a new track beside an old one.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            for file in files:
                file.replace(self.folder / file.name)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _refuse_overwrite(self, names: Iterable[str]) -> None:
        for path in (self.folder / name for name in names):
            if path.is_dir():
                raise NeckbandError(f"{path} is a folder. Move it, or choose another folder with -o.")
            if os.path.lexists(path) and not self._force:
                raise NeckbandError(f"{path} exists. Add --force to replace it, or choose another folder with -o.")

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror or error
            raise NeckbandError(
                f"cannot write to {self.folder}: {cause}.\nNothing was written. Mend that, or choose another -o."
            ) from error


class TrackFile:
    """One FLAC or WAV file, by its suffix. More channels than FLAC holds go to a .w64 file."""

    def __init__(
        self, path: Path, rate: int, channels: int, bits: int, tags: dict[str, str], most_samples: int = 0
    ) -> None:
        if path.suffix == ".wav":
            form = "WAV" if most_samples * channels * bits // 8 <= WAV_MOST_BYTES else "RF64"
        else:
            form = "FLAC" if channels <= pcm.FLAC_MAX_CHANNELS else "W64"
        self._path, self._bits = path.with_suffix(".w64") if form == "W64" else path, bits
        self.length = 0
        with self._checked():
            self.file = soundfile.SoundFile(os.fsencode(self._path), "w", rate, channels, f"PCM_{bits}", format=form)
            for name, text in tags.items() if form != "W64" else ():
                setattr(self.file, name, text)

    def write(self, samples: NDArray[Any]) -> None:
        with self._checked():
            self.file.write(pcm.integers(samples, self._bits) if samples.dtype.kind == "f" else samples)
        self.length += len(samples)

    def finish(self) -> None:
        # libsndfile says nothing when the last write fails, so read the end back.
        with self._checked():
            self.file.close()
            if not len(soundfile.read(os.fsencode(self._path), start=self.length - 1)[0]):
                raise EOFError

    @contextlib.contextmanager
    def _checked(self) -> Iterator[None]:
        try:
            yield
        except (soundfile.SoundFileError, AssertionError, EOFError) as error:  # soundfile asserts on a short write
            with self._path.open("ab") as file:  # libsndfile drops the system's reason: ask for it again
                file.write(bytes(1 << 16))
            raise OSError(f"the encoder failed on {self._path.name}") from error


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
