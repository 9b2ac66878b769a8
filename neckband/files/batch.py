"""Separates many recordings side by side. One that fails does not stop the rest."""

import contextlib
import functools
import os
import shutil
from collections import Counter
from collections.abc import Callable, Generator, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from neckband.core import outputs
from neckband.core.errors import NeckbandError
from neckband.core.pieces import Tell, run_pieces
from neckband.files.separate import Report, separate_into
from neckband.files.settings import Settings, Writing
from neckband.files.sources import Files, Source

Outcome = Report | NeckbandError


class Task(NamedTuple):
    """One recording, and the folder for its tracks."""

    source: Source
    folder: Path


def tasks_for(names: Sequence[str], folder: Path) -> list[Task]:
    """Each file gets FOLDER/<name>. Files of one name keep as much of their paths as tells them apart."""
    if len(names) == 1:
        return [Task(Files(names), folder)]
    given = {Path(os.path.abspath(name)): name for name in names}  # noqa: PTH100 (a link keeps its own name)
    root = os.path.commonpath([path.parent for path in given])
    places = {path: Path(path.stem.strip(".") or path.name) for path in given}
    with_folders = {path: path.parent.relative_to(root) / place for path, place in places.items()}
    for longer in with_folders, {path: path.relative_to(root) for path in given}:
        uses = Counter(str(place).casefold() for place in places.values())
        places |= {path: longer[path] for path, place in places.items() if uses[str(place).casefold()] > 1}
    return [Task(Files([name]), folder / places[path]) for path, name in given.items()]


def run(
    tasks: Sequence[Task],
    settings: Settings,
    writing: Writing,
    jobs: int,
    cluster: str | None,
    progress: Callable[[Task, float, float | None], None],
) -> Generator[tuple[Task, Outcome], None, None]:
    """The outcomes, as they come."""
    inputs = outputs.identities(name for task in tasks for name in task.source.inputs)
    accepted = []
    for task in tasks:
        try:
            outputs.refuse_to_replace(task.folder, writing.files, writing.force, inputs)
            accepted.append(task)
        except NeckbandError as error:
            yield task, error
    if not accepted:
        return
    # A cluster may run a piece again after its files were published, and what was there before is checked above.
    writing = writing._replace(force=writing.force or cluster is not None, run=os.urandom(4).hex())
    with contextlib.ExitStack() as stack:
        marker = None if cluster is None else stack.enter_context(_marker(accepted, writing.run))
        work = functools.partial(_separate, settings, writing, marker)
        sent = [Task(task.source.absolute(), task.folder.absolute()) if marker else task for task in accepted]
        given = {piece.folder: task for piece, task in zip(sent, accepted, strict=True)}
        outcomes = run_pieces(work, sent, jobs, cluster, lambda piece, *state: progress(given[piece.folder], *state))
        for piece, outcome in stack.enter_context(contextlib.closing(outcomes)):
            for leftover in piece.folder.glob(f"{outputs.STAGING}{writing.run}?*"):  # of a worker that was killed
                shutil.rmtree(leftover, ignore_errors=True)
            yield given[piece.folder], outcome


@contextlib.contextmanager
def _marker(tasks: Sequence[Task], run: str) -> Iterator[Path]:
    """A folder among the outputs. A worker that cannot see it would write to a disk of its own."""
    top = Path(os.path.commonpath([task.folder.absolute() for task in tasks]))
    with contextlib.ExitStack() as cleanup:
        outputs.make_folders(marker := top / f"{outputs.STAGING}{run}", cleanup)
        yield marker


def _separate(settings: Settings, writing: Writing, marker: Path | None, task: Task, tell: Tell) -> Report:
    if marker and not marker.is_dir():
        raise NeckbandError(f"a worker cannot see {marker.parent}. Choose an -o that every worker has at that path.")
    try:
        return separate_into(task.source, task.folder, settings, writing, tell)
    except MemoryError:
        raise NeckbandError("memory ran out. Lower --jobs, or use a method that streams.") from None
