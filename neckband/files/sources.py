"""Where sound to be separated comes from."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from neckband.capture.files import PIPE, Name, Recording
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.core.options import Layout


class Input(NamedTuple):
    """Sound that is ready to be read."""

    blocks: Iterator[Floats]
    rate: int
    channels: int
    length: int | None  # samples, if that is known before reading
    bits: int
    notes: list[str]  # complete once the blocks end, as is the metadata
    metadata: dict[str, Any]
    piped: bool = False
    layout: Layout | None = None  # if the source knows it
    mode: int | None = None  # for the output files, as are the tags
    tags: dict[str, str] | None = None


class Source(Protocol):
    """Names a recording. It may be sent to another machine, and so holds no sound."""

    @property
    def label(self) -> str: ...  # for messages
    @property
    def inputs(self) -> Sequence[Name]: ...  # the files that no output may replace
    def absolute(self) -> "Source": ...
    def open(self, stack: contextlib.ExitStack) -> Input: ...


class Files(NamedTuple):
    """One file, or the files of one take."""

    inputs: Sequence[Name]

    @property
    def label(self) -> str:
        """Empty for a take, whose messages name the file at fault."""
        return "" if len(self.inputs) > 1 else "the pipe" if self.inputs[0] == PIPE else os.fspath(self.inputs[0])

    def absolute(self) -> "Files":
        return Files([Path(name).absolute() for name in self.inputs])

    def open(self, stack: contextlib.ExitStack) -> Input:
        if any(Path(name).is_dir() for name in self.inputs):
            raise NeckbandError("it is a folder. Name the files in it, as in FOLDER/*.wav.")
        take = stack.enter_context(Recording(self.inputs))
        metadata = {"sources": [Path(name).name for name in self.inputs]}
        return Input(
            take.blocks(), take.rate, take.channels, take.length, take.depth(), take.notes, metadata, take.piped
        )
