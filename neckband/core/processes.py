"""Pieces in worker processes. The standard pools hang, or fail every piece, when the kernel kills one worker."""

import contextlib
import multiprocessing
import signal
import sys
from collections.abc import Callable, Generator, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, cast

from neckband.core.errors import NeckbandError
from neckband.core.pieces import Piece, Result, Tell


def run_in_processes(
    work: Callable[[Piece, Tell], Result],
    pieces: Sequence[Piece],
    jobs: int,
    progress: Callable[[int, float, float | None], None],
) -> Generator[tuple[int, Result | NeckbandError], None, None]:
    """Each piece's index and outcome. A worker that dies fails its own piece, and is replaced."""
    waiting = list(reversed(range(len(pieces))))
    workers: dict[Connection, multiprocessing.Process] = {}
    busy: dict[Connection, int] = {}
    try:
        while waiting or busy:
            while waiting and len(busy) < jobs:
                link = next((link for link in workers if link not in busy), None) or _start(work, workers)
                busy[link] = waiting.pop()
                with contextlib.suppress(ConnectionError):  # a dead worker shows when it is read
                    link.send(pieces[busy[link]])
            for link in cast(list[Connection], wait(busy)):
                try:
                    finished, content = link.recv()
                except (EOFError, OSError):
                    workers.pop(link).join()
                    finished, content = True, NeckbandError("its process died, perhaps out of memory. Lower --jobs.")
                if finished:
                    yield busy.pop(link), content
                else:
                    progress(busy[link], *content)
    finally:
        for worker in workers.values():
            worker.terminate()
        for worker in workers.values():
            worker.join()


def _start(work: Callable[[Any, Tell], Any], workers: dict[Connection, multiprocessing.Process]) -> Connection:
    ours, theirs = multiprocessing.Pipe()
    worker = multiprocessing.Process(target=_serve, args=(work, theirs, [ours, *workers]), daemon=True)
    worker.start()
    workers[ours] = worker
    theirs.close()
    return ours


def _serve(work: Callable[[Any, Tell], Any], parent: Connection, inherited: list[Connection]) -> None:
    def leave(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one must not cut the clean-up short
        sys.exit(1)

    signal.signal(signal.SIGTERM, leave)
    for number in signal.SIGINT, signal.SIGHUP:  # the parent hears these too, and ends its workers
        signal.signal(number, signal.SIG_IGN)
    for link in inherited:  # or a killed parent would go unnoticed
        link.close()
    with contextlib.suppress(EOFError, ConnectionError):
        while True:
            parent.send((True, work(parent.recv(), lambda *state: parent.send((False, state)))))
