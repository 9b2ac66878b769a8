"""Talks to the running recorder: a line of JSON there, lines of JSON back. Imports little, to answer quickly."""

import json
import socket
from collections.abc import Iterator
from typing import Any

from neckband.core.errors import NeckbandError
from neckband.service.runtime import SOCKET, peer_is_trusted, runtime_folders, spare_addresses, why_down

PATIENCE_SECONDS = 30
START = "Run `sudo systemctl start neckband`, or `neckband doctor`."


class Down(NeckbandError):
    """No recorder is running."""

    def __init__(self, why: str) -> None:
        super().__init__(f"the recorder is not running: {why.splitlines()[0].rstrip('.')}.\n{START}")
        self.why = why


class NoAccess(NeckbandError):
    """A recorder may be running, but this user may not talk to it."""


class Refused(NeckbandError):
    """The recorder did not do what was asked."""


def replies(command: str, **arguments: object) -> Iterator[dict[str, Any]]:
    """From the first recorder that is found. A reply with a `size` is followed by its `data`."""
    yield from _exchange(next(_links()), command, arguments)


def ask(command: str, **arguments: object) -> dict[str, Any]:
    (reply,) = replies(command, **arguments)
    return reply


def ask_all(command: str, **arguments: object) -> list[dict[str, Any]]:
    """Asks at every socket. A recorder has two, so the command must be safe to repeat."""
    answers: list[dict[str, Any]] = []
    refusals = []
    for link in _links():
        try:
            answers += _exchange(link, command, arguments)
        except Refused as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
    return answers


def _links() -> Iterator[socket.socket]:
    """A connection to each socket that listens. Raises if there is none."""
    found = denied = False
    spares = spare_addresses()
    for address in [str(folder / SOCKET) for folder in runtime_folders()] + spares:
        link = socket.socket(socket.AF_UNIX)
        link.settimeout(PATIENCE_SECONDS)
        try:
            link.connect(address)
        except OSError as error:
            denied |= isinstance(error, PermissionError)
        else:
            if address not in spares or peer_is_trusted(link):
                found = True
                yield link
        link.close()
    if found:
        return
    if denied:
        raise NoAccess("no permission to talk to the recorder.\nRun `sudo adduser $USER neckband` and log in again.")
    raise Down(why_down())


def _exchange(link: socket.socket, command: str, arguments: dict[str, object]) -> Iterator[dict[str, Any]]:
    with link, link.makefile("rb") as stream:
        try:
            link.sendall(json.dumps({"command": command, **arguments}).encode() + b"\n")
            while (line := stream.readline()).endswith(b"\n"):
                reply = json.loads(line)
                if "error" in reply:
                    raise Refused(reply["error"])
                if "end" in reply:
                    return
                if "size" in reply:
                    reply["data"] = stream.read(reply["size"])
                    if len(reply["data"]) < reply["size"]:
                        break
                yield reply
        except TimeoutError:
            raise Refused("the recorder does not answer.\nRun `sudo systemctl restart neckband`.") from None
        except ConnectionError:
            pass
    raise Refused("the recorder closed the connection: it stopped, or this side was too slow.\nSee `neckband status`.")
