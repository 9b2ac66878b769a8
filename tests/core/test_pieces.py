import contextlib
import os
import signal
import socket
import time
from pathlib import Path

import pytest

from neckband.core.errors import NeckbandError
from neckband.core.pieces import run_pieces
from tests.cluster_rig import cluster  # noqa: F401
from tests.service.rig import eventually


def work(piece, tell):
    tell(1, 2)
    if piece == "bad":
        raise NeckbandError("it is bad")
    if piece == "fatal":
        os.kill(os.getpid(), signal.SIGKILL)
    if isinstance(piece, Path):
        try:
            while True:
                piece.touch()
                tell(1, None)
                time.sleep(0.01)
        finally:
            piece.unlink()
    return os.getpid()


@pytest.mark.parametrize("jobs", [1, 2])
def test_each_piece_reports_and_a_failure_stops_no_other(jobs):
    pieces, told = [1, "bad", 2, 3, 4], []
    outcomes = dict(run_pieces(work, pieces, jobs, progress=lambda *state: told.append(state)))
    assert set(told) == {(piece, 1, 2) for piece in pieces}
    assert str(outcomes.pop("bad")) == "it is bad"
    assert len(outcomes) == 4
    assert len(set(outcomes.values())) <= jobs  # workers are used again


def test_a_worker_that_dies_fails_only_its_own_piece():
    outcomes = list(run_pieces(work, ["fatal", "fatal", 1, 2], jobs=2))
    assert sorted(piece for piece, outcome in outcomes if isinstance(outcome, int)) == [1, 2]
    assert ["died" in str(outcome) for piece, outcome in outcomes if piece == "fatal"] == [True, True]


@pytest.mark.parametrize("on_cluster", [False, True])
def test_closing_the_run_stops_its_pieces_and_lets_them_clean_up(tmp_path, request, on_cluster):
    address = request.getfixturevalue("cluster").address if on_cluster else None
    endless = tmp_path / "running"
    with contextlib.closing(run_pieces(work, [endless, "bad"], 2, address)) as outcomes:
        assert str(next(outcomes)[1]) == "it is bad"
        eventually(endless.exists)
    eventually(lambda: not endless.exists())


def test_a_lost_scheduler_ends_the_run_and_its_pieces(tmp_path, cluster, monkeypatch):  # noqa: F811
    monkeypatch.setattr("neckband.core.cluster.CONNECT_SECONDS", 3)
    with pytest.raises(NeckbandError, match="was lost"):
        list(run_pieces(work, [tmp_path / "a"], cluster=cluster.address, progress=lambda *_: cluster.scheduler.kill()))
    eventually(lambda: not (tmp_path / "a").exists())


def test_an_address_with_no_scheduler_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("neckband.core.cluster.CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved, pytest.raises(NeckbandError, match="no Dask scheduler answers"):
        reserved.bind(("127.0.0.1", 0))
        list(run_pieces(work, [1], cluster=f"127.0.0.1:{reserved.getsockname()[1]}"))
