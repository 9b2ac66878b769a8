import signal
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest

from neckband import demo
from neckband.cli import main


class Result(NamedTuple):
    code: int
    out: str
    err: str


@pytest.fixture(autouse=True)
def no_real_device(monkeypatch):
    """Keep every test away from this machine's own config and service."""
    with tempfile.TemporaryDirectory(prefix="nb") as folder:  # a socket's path must be short
        monkeypatch.setenv("NECKBAND_RUNTIME_DIR", folder)
        monkeypatch.setenv("XDG_STATE_HOME", f"{folder}/state")
        monkeypatch.setenv("NECKBAND_CONFIG", f"{folder}/config.toml")
        Path(folder, "config.toml").touch()
        yield


@pytest.fixture(scope="session")
def scene():
    loaded = demo.load()
    for samples in loaded.mix, loaded.voice, loaded.ambient:
        samples.flags.writeable = False
    return loaded


@pytest.fixture
def cli(capfd, monkeypatch):
    """Run the command line in this process. `stdin` is the text that the user types, or the bytes piped in."""

    def run(*args, stdin=None):
        handlers = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
        capfd.readouterr()
        with monkeypatch.context() as patch, tempfile.TemporaryFile("w+") as typed, pytest.raises(SystemExit) as exit:
            typed.buffer.write(stdin.encode() if isinstance(stdin, str) else stdin or b"")
            typed.seek(0)
            patch.setattr(sys, "stdin", typed)
            patch.setattr(sys, "argv", ["neckband", *map(str, args)])
            main()
        for number, handler in handlers.items():
            signal.signal(number, handler)
        return Result(exit.value.code or 0, *capfd.readouterr())

    return run
