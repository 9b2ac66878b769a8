"""A real sshd on the loopback address, with keys and a port of its own."""

import contextlib
import getpass
import os
import shlex
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

SSHD = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")


class Sshd(NamedTuple):
    ssh: str  # the command that reaches it as the host `band`
    pid: int


@contextlib.contextmanager
def sshd(folder, environment=None):
    """Its `neckband` is this checkout's."""
    folder.mkdir()
    for key in ("host", "user"):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / key], check=True)
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    (folder / "neckband").write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} -m neckband "$@"\n')
    (folder / "neckband").chmod(0o755)
    variables = {"HOME": folder}  # so that the shell reads no start-up file of the user's
    variables |= {"PATH": f"{folder}:/usr/bin:/bin", "PYTHONPATH": Path(__file__).parents[2], **(environment or {})}
    server = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": folder / "host",
        "AuthorizedKeysFile": folder / "user.pub",
        "PidFile": "none",
        "StrictModes": "no",
        "PasswordAuthentication": "no",
        "SetEnv": " ".join(f'"{name}={value}"' for name, value in variables.items()),
    }
    client = {
        "HostName": "127.0.0.1",
        "Port": port,
        "User": getpass.getuser(),
        "IdentityFile": folder / "user",
        "IdentityAgent": "none",
        "UserKnownHostsFile": folder / "known_hosts",
        "BatchMode": "yes",
    }
    for name, settings in (("sshd_config", server), ("ssh_config", client)):
        (folder / name).write_text("".join(f"{key} {value}\n" for key, value in settings.items()))
    (folder / "known_hosts").write_text(f"[127.0.0.1]:{port} {(folder / 'host.pub').read_text()}")
    if not os.geteuid():
        Path("/run/sshd").mkdir(exist_ok=True)  # which root's sshd demands, and its service would have made
    with subprocess.Popen([SSHD, "-D", "-E", folder / "log", "-f", folder / "sshd_config"]) as daemon:
        try:
            while not _is_listening(folder / "log"):
                assert daemon.poll() is None, (folder / "log").read_text()
                time.sleep(0.02)
            yield Sshd(shlex.join(["ssh", "-F", str(folder / "ssh_config")]), daemon.pid)
        finally:
            daemon.terminate()


def _is_listening(log):
    return log.exists() and "Server listening" in log.read_text()
