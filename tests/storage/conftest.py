import time

import pytest

from tests.storage.rig import Board, new_key


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def board(monkeypatch):
    return Board(monkeypatch)


@pytest.fixture(params=["plain", "encrypted"])
def key(request, tmp_path):
    return new_key(tmp_path) if request.param == "encrypted" else ({}, ())


@pytest.fixture(autouse=True)
def zone():
    """Local time is UTC, until the test calls this with another zone."""
    with pytest.MonkeyPatch.context() as patch:

        def move_to(name):
            patch.setenv("TZ", name)
            time.tzset()

        move_to("UTC0")
        yield move_to
    time.tzset()
