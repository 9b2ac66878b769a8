"""The folder that `separate` and `export` write. Its files appear complete, or not at all."""

import contextlib
import json
import os
import shutil
import signal
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import soundfile
from numpy.typing import NDArray

from neckband.core import pcm
from neckband.core.errors import NeckbandError
from neckband.core.output_names import LABELS, METADATA, OTHERS, PLOT, TRANSCRIPT_SRT, TRANSCRIPT_TEXT, WORDS_FILES
from neckband.core.terminal import printable
from neckband.turns import merged

DERIVED = (OTHERS, PLOT, TRANSCRIPT_TEXT, TRANSCRIPT_SRT)  # an old one would pass for a description of the new tracks
STAGING = ".unfinished-"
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
        run: str = "",  # marks the hidden folder, so that it can be found if this process is killed
    ) -> None:
        self.folder = Path(folder)
        self.turns: list[tuple[int, int]] = []  # start and stop, in samples
        self.others: list[tuple[int, int]] | None = None  # other people's speech, if it was looked for
        self.most_samples = 0  # of a track, where that is known: a long WAV file needs another header
        self.metadata: dict[str, Any] = {}
        self.tags: dict[str, str] = {}  # title, artist or date, for each track; set them before the first write
        self._rate, self._bits, self._force, self._names, self._mode = rate, bits, force, tracks, mode
        self._suffix, self._run = suffix, run
        self._tracks: dict[str, TrackFile] = {}

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as cleanup, self._explained():
            self._refuse_overwrite([*(name + self._suffix for name in self._names), LABELS, OTHERS, METADATA])
            make_folders(self.folder, cleanup)
            self._staging = self.folder / f"{STAGING}{self._run}{os.urandom(4).hex()}"
            self._staging.mkdir(0o700)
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
                with contextlib.suppress(PermissionError):  # on exFAT, the mount sets every mode
                    file.chmod(self._mode)
            with file.open("rb") as stream:
                os.fsync(stream)
        self._refuse_overwrite(file.name for file in files)
        # A signal between two moves would leave a new track beside an old one.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
        try:
            if self._force and (self.folder / METADATA).exists():  # otherwise they are not ours
                for path in (*(self.folder / name for name in DERIVED), *self.folder.glob(WORDS_FILES)):
                    path.unlink(missing_ok=True)
            for file in files:
                file.replace(self.folder / file.name)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    def _refuse_overwrite(self, names: Iterable[str]) -> None:
        refuse_to_replace(self.folder, names, self._force)

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror or error
            raise NeckbandError(
                f"cannot write to {printable(self.folder)}: {cause}.\n"
                "Nothing was written. Mend that, or choose another -o."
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


def identities(paths: Iterable[str | os.PathLike[str]]) -> set[tuple[int, int]]:
    """Of the files that exist: the same through any link or spelling."""
    found = set()
    for path in paths:
        with contextlib.suppress(OSError):
            found.add(((facts := Path(path).stat()).st_dev, facts.st_ino))
    return found


def refuse_to_replace(folder: Path, names: Iterable[str], force: bool, inputs: Collection[object] = ()) -> None:
    """`inputs` are the `identities` of what is being read, which even `force` does not replace."""
    names = list(names)
    for path in (folder / name for name in [*names, *DERIVED]):
        if not os.path.lexists(path):
            continue
        if any(identity in inputs for identity in identities([path])):
            raise NeckbandError(f"its output would replace this input: {printable(path)}. Choose another -o.")
        if path.is_dir():
            raise NeckbandError(f"{printable(path)} is a folder. Move it, or choose another folder with -o.")
        if path.name in names and not force:
            raise NeckbandError(f"{printable(path)} exists. Add --force to replace it, or choose another -o.")


def make_folders(folder: Path, cleanup: contextlib.ExitStack) -> None:
    """`cleanup` removes the new ones again if they stay empty."""
    for parent in reversed([folder, *folder.parents]):
        if not parent.exists():
            cleanup.callback(_remove_if_empty, parent)
    folder.mkdir(parents=True, exist_ok=True)


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()
