"""The control socket. Each client has a thread of its own, and nothing on the audio path ever waits for one."""

import contextlib
import fcntl
import json
import logging
import os
import socket
import threading
import time
from collections.abc import Callable, Generator, Mapping
from pathlib import Path
from typing import Any, Self

from neckband.core.errors import NeckbandError
from neckband.service.runtime import (
    LOCK,
    SOCKET,
    STOP_REASON,
    SUDDEN_END,
    SYSTEMD_RESULT,
    peer_is_trusted,
    runtime_folders,
    spare_addresses,
)

log = logging.getLogger(__name__)

Message = dict[str, Any]
Replies = Generator[Message, None, None]
Handler = Callable[[Message], Replies]

MOST_CLIENTS = 48
LONGEST_REQUEST = 1024  # bytes
REQUEST_SECONDS = 2
SEND_SECONDS = 15
ACCEPT_PAUSE_SECONDS = 0.01  # bounds the CPU that a flood of clients can take


class Control:
    """Holds the runtime folder, and on leaving notes there why the recorder stopped.

    Clients queue from the moment of entry, so a `pause` during start-up is not missed.
    """

    def __init__(self) -> None:
        self.why_stopped = "it was asked to stop"
        self._folder: Path | None = None
        self._obstacle = ""
        self._listeners: list[socket.socket] = []
        self._client_slots = threading.Semaphore(MOST_CLIENTS)
        self._held = contextlib.ExitStack()

    def __enter__(self) -> Self:
        for folder in runtime_folders():
            try:
                folder.mkdir(0o750, parents=True, exist_ok=True)
                fcntl.flock(self._held.enter_context((folder / LOCK).open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                (folder / SYSTEMD_RESULT).unlink(missing_ok=True)
                (folder / STOP_REASON).write_text(SUDDEN_END)
                (folder / SOCKET).unlink(missing_ok=True)
                self._listen(str(folder / SOCKET))
                (folder / SOCKET).chmod(0o660)
            except BlockingIOError:
                self._obstacle = f"another recorder holds {folder}"
                break
            except OSError as error:
                self._obstacle = f"{folder}: {error.strerror or error}"
            else:
                self._folder = folder
                break
        for address in spare_addresses():
            with contextlib.suppress(OSError):  # another recorder has it
                self._listen(address)
                break
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, Exception):
            self.why_stopped = str(error) if isinstance(error, NeckbandError) else f"it crashed: {error!r}"
        with self._held, contextlib.suppress(OSError):
            if self._folder:
                (self._folder / SOCKET).unlink(missing_ok=True)
                (self._folder / STOP_REASON).write_text(self.why_stopped, encoding="utf-8")

    def serve(self, handlers: Mapping[str, Handler]) -> None:
        if not self._folder:
            # Other users reach the service only through its folder.
            if "NOTIFY_SOCKET" in os.environ or not self._listeners:
                raise NeckbandError(f"`status` and `pause` cannot reach this recorder: {self._obstacle}.")
            log.warning("%s. Set NECKBAND_RUNTIME_DIR to give this recorder a folder of its own.", self._obstacle)
        for listener in self._listeners:
            threading.Thread(target=self._accept, args=(listener, handlers), name="control", daemon=True).start()

    def _listen(self, address: str) -> None:
        listener = self._held.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(address)
        listener.listen(128)
        self._held.callback(listener.shutdown, socket.SHUT_RDWR)  # wakes the thread that accepts
        self._listeners.append(listener)

    def _accept(self, listener: socket.socket, handlers: Mapping[str, Handler]) -> None:
        while listener.fileno() >= 0:
            self._client_slots.acquire()
            try:
                link, _ = listener.accept()
                threading.Thread(target=self._attend, args=(link, handlers), name="client", daemon=True).start()
            except (OSError, RuntimeError):  # closed, or out of files or threads for now
                self._client_slots.release()
            time.sleep(ACCEPT_PAUSE_SECONDS)

    def _attend(self, link: socket.socket, handlers: Mapping[str, Handler]) -> None:
        try:
            with link:
                try:
                    if isinstance(link.getsockname(), bytes) and not peer_is_trusted(link):  # a spare address
                        raise NeckbandError("this recorder belongs to another user.")
                    request = receive(link)
                    link.settimeout(SEND_SECONDS)
                    handler = handlers.get(str(request.get("command")))
                    if not handler:
                        raise NeckbandError(f"the recorder knows only these commands: {', '.join(handlers)}.")
                    with contextlib.closing(handler(request)) as replies:
                        for reply in replies:
                            send(link, reply)
                    send(link, {"end": True})
                except NeckbandError as error:
                    send(link, {"error": str(error)})
        except OSError:
            pass  # the client left or stalled
        except Exception:
            log.exception("a control request failed")
        finally:
            self._client_slots.release()


def receive(link: socket.socket) -> Message:
    line, deadline = b"", time.monotonic() + REQUEST_SECONDS
    while b"\n" not in line and len(line) < LONGEST_REQUEST:
        link.settimeout(max(deadline - time.monotonic(), 0))
        if not (more := link.recv(LONGEST_REQUEST - len(line))):
            break
        line += more
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(request := json.loads(line), dict):
            return request
    raise NeckbandError(f"a request is one JSON object on a line of at most {LONGEST_REQUEST} bytes.")


def send(link: socket.socket, reply: Message) -> None:
    data = reply.pop("data", b"")
    link.sendall(json.dumps(reply | {"size": len(data)} if data else reply).encode() + b"\n" + data)
