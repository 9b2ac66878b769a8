"""Pieces on a Dask cluster. Only the pieces and their results cross the network; the files are on a shared disk."""

import functools
import logging
import queue
import time
import uuid
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import CancelledError
from importlib.metadata import version
from typing import Any

from neckband.core.errors import NeckbandError
from neckband.core.pieces import Piece, Result, Tell
from neckband.core.terminal import printable

try:
    import distributed
except ImportError:
    raise NeckbandError('--cluster needs Dask. Install it with `pip install ".[cluster]"` in the checkout.') from None

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
PROGRESS_SECONDS = 0.5  # between a piece's reports
QUIET_SECONDS = 5  # with no news for this long, see whether there are workers


def run_on_cluster(
    work: Callable[[Piece, Tell], Result],
    pieces: Sequence[Piece],
    address: str,
    progress: Callable[[int, float, float | None], None],
) -> Generator[tuple[int, Result | NeckbandError], None, None]:
    """Each piece's index and outcome. Dask gives the pieces of a lost worker to the others."""
    news: queue.SimpleQueue[tuple[int, Any]] = queue.SimpleQueue()  # an index, and its progress or its ended future
    run = f"neckband-{uuid.uuid4().hex}"
    with _connect(address) as client:
        client.subscribe_topic(run, lambda event: news.put(event[1]))
        task = functools.partial(_run_piece, work, run, version("neckband"))
        numbered = [_Opaque(index, piece) for index, piece in enumerate(pieces)]
        futures = dict(enumerate(client.map(task, numbered, key=[f"{run}-{index}" for index in range(len(pieces))])))
        for index, future in futures.items():
            future.add_done_callback(lambda ended, index=index: news.put((index, ended)))
        warned = False
        while futures:
            try:
                index, item = news.get(timeout=QUIET_SECONDS)
            except queue.Empty:
                if not warned and client.status == "running" and not client.nthreads():
                    log.warning("Waiting: the cluster has no workers. Start some with `dask worker %s`.", address)
                    warned = True
                continue
            if isinstance(item, distributed.Future):
                yield index, _outcome(futures.pop(index), address)
            elif index in futures:
                progress(index, *item)


class _Opaque:
    """Hides a piece from Dask, which takes tuples and dataclasses apart to look for its own objects."""

    def __init__(self, index: int, piece: Any) -> None:
        self.index, self.piece = index, piece


def _connect(address: str) -> Any:
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs tracebacks for what we report
    try:
        return distributed.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
    except (OSError, ValueError, TypeError) as error:
        raise NeckbandError(
            f"no Dask scheduler answers at {address!r}: {printable(error)}.\n"
            "Give the address that `dask scheduler` prints, such as tcp://HOST:8786."
        ) from None


def _outcome(future: Any, address: str) -> Any:
    try:
        return future.result()
    except distributed.KilledWorker:
        return NeckbandError("each worker that tried it died, perhaps out of memory. Give the workers more.")
    except (CancelledError, OSError):
        raise NeckbandError(f"the scheduler at {address} was lost. What is finished is kept; run it again.") from None
    except Exception as error:
        return NeckbandError(
            f"the cluster failed on it: {printable(repr(error))[:300]}.\n"
            "Install this version of neckband, with its extras, for the scheduler and each worker."
        )


def _run_piece(work: Callable[[Any, Tell], Result], run: str, wanted: str, item: _Opaque) -> Result | NeckbandError:
    if (found := version("neckband")) != wanted:
        return NeckbandError(f"a worker has neckband {found}, not {wanted}. Install one version everywhere.")
    worker, told = distributed.get_worker(), 0.0
    state = worker.state.tasks[worker.get_current_task()]

    def tell(done: float, total: float | None) -> None:
        nonlocal told
        if state.state == "cancelled" or worker.status.name in ("closing", "closed"):  # Dask cannot stop a thread
            raise CancelledError
        if (now := time.monotonic()) - told >= PROGRESS_SECONDS:
            told = now
            worker.log_event(run, (item.index, (float(done), total and float(total))))

    return work(item.piece, tell)
