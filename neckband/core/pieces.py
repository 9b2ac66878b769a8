"""Runs the independent pieces of a job: in this process, in several, or on a Dask cluster."""

import functools
import os
from collections.abc import Callable, Generator, Sequence
from typing import TypeVar

from neckband.core.errors import NeckbandError

Piece = TypeVar("Piece")
Result = TypeVar("Result")
Tell = Callable[[float, float | None], None]  # how much of a piece is done, and how much there is if that is known


def cores() -> int:
    """How many cores this process may use. Under a batch system that is fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_pieces(
    work: Callable[[Piece, Tell], Result],
    pieces: Sequence[Piece],
    jobs: int = 1,
    cluster: str | None = None,
    progress: Callable[[Piece, float, float | None], None] | None = None,
) -> Generator[tuple[Piece, Result | NeckbandError], None, None]:
    """Each piece with its result or its error, as they finish. One that fails does not stop the rest.

    `work`, the pieces and the results must pickle. A worker lives for the whole run, so `work` may cache what is slow
    to load. On a cluster a piece runs again if its worker is lost, so a second run must do no harm.
    Closing the generator stops the work.
    """
    attempt = functools.partial(_attempt, work)

    def tell(index: int, done: float, total: float | None) -> None:
        if progress:
            progress(pieces[index], done, total)

    if cluster is not None:
        from neckband.core.cluster import run_on_cluster

        outcomes = run_on_cluster(attempt, pieces, cluster, tell)
    elif min(jobs, len(pieces)) > 1:
        from neckband.core.processes import run_in_processes

        outcomes = run_in_processes(attempt, pieces, jobs, tell)
    else:
        outcomes = ((index, attempt(piece, functools.partial(tell, index))) for index, piece in enumerate(pieces))
    try:
        for index, outcome in outcomes:
            yield pieces[index], outcome
    finally:
        outcomes.close()


def _attempt(work: Callable[[Piece, Tell], Result], piece: Piece, tell: Tell) -> Result | NeckbandError:
    try:
        return work(piece, tell)
    except NeckbandError as error:
        return error
    except OSError as error:
        return NeckbandError(f"{error}. Check the disk and the permissions, and try again.")
    except MemoryError:
        return NeckbandError("memory ran out. Lower --jobs, or close other programs.")
