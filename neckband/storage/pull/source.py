"""A store on this machine or another, as rsync and ssh reach it."""

import contextlib
import ctypes
import json
import re
import shlex
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from neckband.core.errors import NeckbandError
from neckband.storage.read.catalog import Catalog
from neckband.storage.remove.free import Freed, free

# As in rsync, a colon before any slash names a host.
REMOTE = re.compile(r"((?:[^/:@]+@)?(?:\[[^\]/]+\]|[^/:]+)):(.*)", re.DOTALL)
SOME_FILES_FAILED = (23, 24)  # rsync's exit codes. What arrived is checked anyway
COMMAND_NOT_FOUND, SSH_FAILED = 127, 255
PR_SET_PDEATHSIG = 1
PRIVATE = "--chmod=Du=rwx,Dg=rwx,Do=,Fu=rw,Fg=r,Fo="

_libc = ctypes.CDLL(None)


class StoreConnection:
    """Lists and fetches a store's files, by their paths within it."""

    def __init__(self, text: str, host: str, path: str, ssh: list[str]) -> None:
        self.text, self._host, self._ssh = text, host, ssh
        self._path = path or self._ask_for_store()

    @property
    def default_name(self) -> str:
        """For a store that has none on record."""
        return self._host.rpartition("@")[2] if self._host else Path(self._path).name

    def listing(self, folders: Iterable[str]) -> list[str]:
        """These folders, as far as they exist, and what is directly in them."""
        with tempfile.TemporaryFile() as lines:
            paths = [f"{folder}/" for folder in folders]
            with self._rsync(["--list-only", "--dirs"], paths, tempfile.gettempdir(), lines):  # it insists on a target
                pass
            lines.seek(0)
            rows = (line.split(None, 4) for line in lines.read().decode(errors="replace").splitlines())
            return [row[4] for row in rows if len(row) == 5 and row[0][0] in "d-"]

    def fetch(self, paths: Sequence[str], into: Path, options: Sequence[str] = ()) -> None:
        if paths:
            with self.fetching(paths, into, options):
                pass

    def fetching(
        self, paths: Sequence[str], into: Path, options: Sequence[str] = ()
    ) -> contextlib.AbstractContextManager["subprocess.Popen[bytes]"]:
        """Copies these files and folders, in the order of their names, while the block runs."""
        copying = ["--recursive", "--whole-file", "--inplace", "--ignore-times", PRIVATE, *options]
        return self._rsync(copying, paths, f"{into.absolute()}/", may_be_partial=True)

    def free(self, claims: list[str]) -> Freed:
        if not self._host:
            return free(Catalog.existing(Path(self._path)), claims)
        return Freed(**self._neckband(["free", "--store", self._path], "".join(f"{claim}\n" for claim in claims)))

    def _ask_for_store(self) -> str:
        path: str = self._neckband(["list", "--json", "--from", f"#{10**12}"])["store"]
        return path

    def _neckband(self, arguments: list[str], stdin: str = "") -> Any:
        command = [*self._ssh, "--", re.sub(r"[\[\]]", "", self._host), shlex.join(["neckband", *arguments])]
        with tempfile.TemporaryFile("w+", errors="replace") as errors:  # ssh's shared connection outlasts a pipe
            result = subprocess.run(command, input=stdin, stdout=subprocess.PIPE, stderr=errors, text=True)
            errors.seek(0)
            stderr = errors.read()
        if result.returncode == COMMAND_NOT_FOUND:
            raise NeckbandError(
                f"ssh finds no neckband command on {self._host}, so nothing there was changed.\n"
                "Put it on the PATH there. HOST:PATH without --free needs only rsync."
            )
        if result.returncode == SSH_FAILED:
            raise NeckbandError(
                f"ssh to {self._host} failed: {_gist(stderr)}\nRun this again: it goes on where it stopped."
            )
        if result.returncode:
            is_old = "No such command" in stderr
            raise NeckbandError(
                f"on {self._host}: {'--free needs a later neckband. Upgrade it.' if is_old else stderr.strip()}"
            )
        return json.loads(result.stdout.splitlines()[-1])

    @contextlib.contextmanager
    def _rsync(
        self, options: list[str], paths: Sequence[str], target: str, stdout: Any = None, may_be_partial: bool = False
    ) -> Iterator["subprocess.Popen[bytes]"]:
        remote = ["--rsh", shlex.join(self._ssh), "--protect-args"] if self._host else []
        origin = f"{self._host}:{self._path}/" if self._host else f"{self._path}/"
        command = ["rsync", *options, *remote, "--files-from=-", "--ignore-missing-args", "--", origin, target]
        with tempfile.TemporaryFile("w+") as names, tempfile.TemporaryFile("w+", errors="replace") as errors:
            names.writelines(f"{path}\n" for path in paths)
            names.seek(0)
            output = stdout or subprocess.DEVNULL
            with subprocess.Popen(command, stdin=names, stdout=output, stderr=errors, preexec_fn=_die_with_us) as rsync:
                try:
                    yield rsync
                except BaseException:
                    rsync.terminate()
                    raise
            errors.seek(0)
            stderr = errors.read()
        is_partial = rsync.returncode in SOME_FILES_FAILED[not may_be_partial :] and "Permission denied" not in stderr
        if rsync.returncode and not is_partial:
            raise NeckbandError(f"cannot copy from {self.text}: {_gist(stderr)}\n{_advice(stderr)}")


@contextlib.contextmanager
def connect(text: str, ssh: str) -> Iterator[StoreConnection]:
    """`text` is HOST:, HOST:PATH or a path. All commands share one connection, and so ask for one password."""
    remote = REMOTE.fullmatch(text)
    command = shlex.split(ssh)
    for program in ["rsync", *command[:1] * bool(remote)]:
        if not shutil.which(program):
            raise NeckbandError(f"pull needs {program}. Install it, as with 'sudo apt install rsync openssh-client'.")
    if not remote:
        yield StoreConnection(text, "", str(Path(text).resolve()), [])
        return
    host, path = remote.groups()
    if host.startswith("-") or path.startswith((":", "//")):
        raise NeckbandError(f"{text!r} is not HOST:, HOST:PATH or a path. For a port, add --ssh 'ssh -p 2222'.")
    with tempfile.TemporaryDirectory(prefix="neckband-") as folder:
        socket = Path(folder, "ssh")
        for option in ("ControlMaster=auto", f"ControlPath={socket}", "ControlPersist=10", "ServerAliveInterval=15"):
            command += ["-o", option]
        try:
            yield StoreConnection(text, host, re.sub("^~(/|$)", "./", path), command)
        finally:
            if socket.exists():
                subprocess.run([*command, "-O", "exit", "--", host], stderr=subprocess.DEVNULL)


def _die_with_us() -> None:
    """An rsync that outlived a killed pull would write into the next one's folders."""
    _libc.prctl(PR_SET_PDEATHSIG, signal.SIGTERM)


def _gist(stderr: str) -> str:
    lines = (line.strip() for line in stderr.splitlines() if not line.startswith("Warning:"))
    return next(filter(None, lines), "it was interrupted")


def _advice(stderr: str) -> str:
    if "rsync: not found" in stderr or "rsync: command not found" in stderr:
        return "Install rsync on the band: 'sudo apt install rsync'."
    if "Permission denied (13)" in stderr:
        return "On the band, join the store's group ('sudo adduser $USER neckband')."
    if "change_dir" in stderr:
        return "Name the folder that holds the day folders."
    return "Mend that, and run this again: it goes on where it stopped."
