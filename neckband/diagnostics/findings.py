"""The result of one check."""

from typing import Literal, NamedTuple


class Finding(NamedTuple):
    """One line of `doctor`'s report."""

    check: str
    level: Literal["ok", "note", "fault"]  # a note is something that could not be checked, or that deserves a look
    detail: str
    fault: str = ""  # the fault's stable name, as in docs/troubleshooting.md
    cure: str = ""


def ok(check: str, detail: str) -> Finding:
    return Finding(check, "ok", detail)


def note(check: str, detail: str, cure: str = "") -> Finding:
    return Finding(check, "note", detail, cure=cure)


def fault(check: str, name: str, detail: str, cure: str) -> Finding:
    return Finding(check, "fault", detail, name, cure)


def from_message(check: str, name: str, message: object, cure: str = "") -> Finding:
    """A message's second line, if it has one, is its cure."""
    detail, _, own_cure = str(message).partition("\n")
    return fault(check, name, detail, own_cure or cure)
