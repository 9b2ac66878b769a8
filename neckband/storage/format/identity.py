"""Which store this is. The id is in the file's name, so two stores copied into one folder leave two files."""

import hashlib
import os
import re
from pathlib import Path
from typing import NamedTuple

from neckband.core import disk
from neckband.core.errors import NeckbandError
from neckband.storage.format.record import VERSION, Damaged, Record, checked_json, read_checked_json

IDENTITY_NAME = re.compile(r"store-([0-9a-f]{16})\.json")


class Identity(NamedTuple):
    """A store's random id, which never changes, and its name, which its owner may change."""

    id: str
    name: str  # empty where none is on record

    @property
    def file_name(self) -> str:
        return f"store-{self.id}.json"

    def save(self, store: Path) -> None:
        disk.replace_file(store / self.file_name, checked_json({"version": VERSION, **self._asdict()}))


class TwoStores(NeckbandError):
    """One folder holds copies of two stores, whose segments hide one another."""

    def __init__(self, path: Path) -> None:
        super().__init__(
            f"{path} mixes two different stores, so one may hide segments of the other.\n"
            "Delete nothing on either band. Copy each into a folder of its own, as 'neckband pull' does."
        )


def new_id() -> str:
    return os.urandom(8).hex()


def id_of(record: Record) -> str:
    """A store of format 1 has no id. It takes one from its oldest record, so that all its copies agree."""
    return record.store or hashlib.sha256(record.origin.encode()).hexdigest()[:16]


def read_identity(store: Path) -> Identity | None:
    found = list(filter(None, map(IDENTITY_NAME.fullmatch, os.listdir(store))))  # noqa: PTH208
    if len(found) > 1:
        raise TwoStores(store)
    if not found:
        return None
    try:
        return Identity(found[0][1], read_checked_json((store / found[0][0]).read_bytes())["name"])
    except Damaged:
        return Identity(found[0][1], "")
