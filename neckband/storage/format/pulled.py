"""What an archive remembers of its pulls, so that the next need not look at every segment again."""

from pathlib import Path
from typing import NamedTuple

from neckband.core import disk
from neckband.storage.format.record import VERSION, Damaged, checked_json, read_checked_json

PULLED_FILE = "pulled.json"


class Pulled(NamedTuple):
    """How far the pulls into one store have come."""

    through: int = 0  # all up to this segment have been copied and synced, or had left the band
    checked_through: int = 0  # the next pull's search for damage goes on from here
    open: int = 0  # the segment that was still open on the band, and so was copied only in part
    uncut: tuple[int, ...] = ()  # segments that the band had not yet cut, which the archive may have deleted whole

    def save(self, store: Path) -> None:
        disk.replace_file(store / PULLED_FILE, checked_json({"version": VERSION, **self._asdict()}))


def read_pulled(store: Path) -> Pulled:
    try:
        content = read_checked_json((store / PULLED_FILE).read_bytes())
    except (FileNotFoundError, Damaged):
        return Pulled()
    return Pulled(content["through"], content["checked_through"], content["open"], tuple(content["uncut"]))
