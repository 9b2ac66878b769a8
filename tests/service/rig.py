"""A real recorder, in a process of its own, on a test card."""

import json
import os
import subprocess
import sys
import time
from unittest import mock

import soundfile

from neckband.core.errors import NeckbandError
from neckband.service import client
from tests.alsa_rig import LiveCard

PATIENCE_SECONDS = 60


def eventually(check):
    """The first true result."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := check()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return result


class Service:
    """`card` goes to LiveCard. `prelude` is Python that runs in the recorder's process first, to plant a fault."""

    def __init__(self, folder, samples, config="", *, args=(), prelude="", **card):
        self.folder, self.store = folder, folder / "store"
        self.card = LiveCard(folder, samples, **card)
        self.env = os.environ | self.card.env
        self.args, self.prelude = args, prelude
        self.configure(config)

    def configure(self, config):
        (self.folder / "config.toml").write_text(f'device = "mic"\nstore = "{self.store}"\nreserve_mb = 1\n{config}')

    def start(self):
        program = f"{self.prelude}\nfrom neckband.cli import main\nmain()"
        with (self.folder / "log").open("a") as log:
            command = [sys.executable, "-c", program, "record", *map(str, self.args)]
            self.process = subprocess.Popen(command, env=self.env, stderr=log)

    def stop(self):
        self.process.terminate()
        return self.wait()

    def wait(self):
        return self.process.wait(PATIENCE_SECONDS)

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        print(self.log)

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def ask(self, command, **arguments):
        with mock.patch.dict(os.environ, self.card.env):
            return client.ask(command, **arguments)

    def wait_for(self, condition=lambda status: status["channels"][0]["level_db"] is not None):
        """The first status that meets the condition: by default, that sound is arriving."""

        def check():
            assert self.process.poll() is None, self.log
            try:
                status = self.ask("status")
            except NeckbandError:
                return None
            return condition(status) and status

        return eventually(check)

    def run(self, *args, text=True):
        command = [sys.executable, "-m", "neckband", *map(str, args)]
        return subprocess.run(command, env=self.env, capture_output=True, text=text, timeout=PATIENCE_SECONDS)

    def gaps(self):
        return json.loads(self.run("list", "--json").stdout)["gaps"]

    def export(self, *args):
        """The whole store's tracks, by name."""
        result = self.run("export", "-o", self.folder / "out", *args)
        assert result.returncode == 0, result.stderr
        return {file.stem: soundfile.read(file, dtype="float32")[0] for file in (self.folder / "out").glob("*.flac")}
