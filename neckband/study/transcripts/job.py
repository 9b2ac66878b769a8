"""A run of `transcribe`: plans the pieces of stores and folders, has workers do them, and sums up."""

import functools
import os
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

from neckband.core.errors import NeckbandError
from neckband.core.pieces import Tell, cores, run_pieces
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.keys import Keys
from neckband.study.transcripts.folders import Folder, clear_folder, plan_folder
from neckband.study.transcripts.index import IndexPiece, plan_index
from neckband.study.transcripts.options import ModelError, ModelOptions, Piece, PieceOutcome, TranscriptionPlan
from neckband.study.transcripts.stored import plan_store

MOST_JOBS = 4  # by default, since each holds a model; further cores become its threads


@dataclass
class Summary:
    """What a run did in one store or folder."""

    band: str
    seconds: float = 0.0  # transcribed by this run
    lines: int = 0
    earlier_seconds: float = 0.0  # skipped, because an earlier run had done them
    problems: list[str] = field(default_factory=list)


class TranscriptionJob:
    """One run of `transcribe`. Making it plans the pieces and raises any early error; `run` does the work."""

    def __init__(
        self, stores: Sequence[tuple[Catalog, Range]], folders: Sequence[Folder], keys: Keys, force: bool
    ) -> None:
        self._stores, self._folders, self._keys, self._force = stores, folders, keys, force
        self.pieces: list[Piece] = []
        self.summaries: dict[Path, Summary] = {}
        for catalog, wanted in stores:
            self._add(catalog.path.absolute(), catalog.name, plan_store(catalog, wanted, force, any(keys)))
        for folder in folders:
            self._add(folder.path, folder.name, plan_folder(folder, force))
        if not self.pieces and not any(summary.earlier_seconds for summary in self.summaries.values()):
            raise NeckbandError(
                "that range has no closed segment with a self or ambient track. 'neckband list' shows what is stored."
            )

    def _add(self, path: Path, name: str, plan: TranscriptionPlan) -> None:
        if plan.pieces and not os.access(path, os.W_OK):
            raise NeckbandError(f"{path} is read-only, and its words are kept in it. Transcribe a copy.")
        self.summaries[path] = Summary(name, earlier_seconds=plan.done_seconds)
        self.pieces += plan.pieces

    def run(
        self, options: ModelOptions, jobs: int | None, cluster: str | None, progress: Callable[[float], None]
    ) -> None:
        """`progress` is told the seconds of audio that are done."""
        jobs = jobs or min(cores(), MOST_JOBS)
        busy = {piece.path for piece in self.pieces}
        for folder in self._folders:
            if folder.path in busy:
                clear_folder(folder, self._force)
        if self.pieces:
            threads = 0 if cluster else max(cores() // min(jobs, len(self.pieces)), 1)
            self._transcribe(options, threads, jobs, cluster, progress)
        for folder in self._folders:
            if not folder.untranscribed():
                folder.write_transcripts()
        if days := [day for catalog, wanted in self._stores for day in plan_index(catalog, wanted)]:
            with closing(run_pieces(functools.partial(_index, self._keys), days, jobs, cluster)) as outcomes:
                for day, error in outcomes:
                    if error:
                        self._note(day.path, str(error))

    def _transcribe(
        self, options: ModelOptions, threads: int, jobs: int, cluster: str | None, progress: Callable[[float], None]
    ) -> None:
        running: dict[Piece, float] = {}
        finished = 0.0

        def advance(piece: Piece, done: float, total: float | None) -> None:
            running[piece] = piece.seconds * done / total if total else 0.0
            progress(finished + sum(running.values()))

        work = functools.partial(_transcribe, options, threads, self._keys)
        with closing(run_pieces(work, self.pieces, jobs, cluster, advance)) as outcomes:
            for piece, outcome in outcomes:
                if isinstance(outcome, ModelError):
                    raise outcome
                if isinstance(outcome, NeckbandError):
                    outcome = PieceOutcome(0.0, 0, (str(outcome),))
                self.summaries[piece.path].seconds += outcome.seconds
                self.summaries[piece.path].lines += outcome.lines
                for problem in outcome.problems:
                    self._note(piece.path, problem)
                running.pop(piece, None)
                finished += piece.seconds
                progress(finished + sum(running.values()))

    def _note(self, path: Path, problem: str) -> None:
        if problem not in (problems := self.summaries[path].problems):
            problems.append(problem)


def _transcribe(options: ModelOptions, threads: int, keys: Keys, piece: Piece, tell: Tell) -> PieceOutcome:
    """With no `threads` it is on a cluster, where each of a worker's threads brings a piece to one shared model."""
    from neckband.study.transcripts.whisper import load

    model = load(options, threads, 1) if threads else load(options, 1, cores())
    return piece.run(model, keys, tell)


def _index(keys: Keys, day: IndexPiece, _tell: Tell) -> None:
    day.run(keys)
