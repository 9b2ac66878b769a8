"""What a run of `transcribe` tells its workers. Importing this loads no model and no NumPy."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from neckband.core.errors import NeckbandError
from neckband.core.pieces import Tell
from neckband.storage.read.keys import Keys

if TYPE_CHECKING:
    from neckband.study.transcripts.whisper import Whisper

DEFAULT_MODEL = "small"
PIECE_SECONDS = 1800  # a shorter piece wastes more of its last windows, and a longer one loses more when it is stopped


class ModelError(NeckbandError):
    """The model cannot be used, so no piece can succeed."""


class ModelOptions(NamedTuple):
    """Which model to load, and what language it is to expect."""

    model: str = DEFAULT_MODEL  # an absolute path, or a name on the Hugging Face hub
    language: str | None = None


class PieceOutcome(NamedTuple):
    """What one piece did. It crosses the network, so it holds no words."""

    seconds: float
    lines: int
    problems: tuple[str, ...] = ()


class Piece(Protocol):
    """Audio that one worker transcribes, and whose words it stores."""

    @property
    def path(self) -> Path: ...

    @property
    def seconds(self) -> float: ...

    def run(self, model: "Whisper", keys: Keys, tell: Tell, /) -> PieceOutcome: ...


class TranscriptionPlan(NamedTuple):
    """What is left to do in one store or folder."""

    pieces: Sequence[Piece]
    done_seconds: float  # transcribed by earlier runs


def model_name(typed: str) -> str:
    """A folder becomes an absolute path, which means the same to every worker."""
    path = Path(typed).expanduser()
    return str(path.absolute()) if path.is_dir() or typed.startswith((".", "~", "/")) else typed
