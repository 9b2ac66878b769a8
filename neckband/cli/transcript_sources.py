"""What `transcribe` and `search` work on: stores, or folders that `separate` wrote."""

from pathlib import Path
from typing import TYPE_CHECKING

from neckband.cli.store_options import open_ranges
from neckband.core.errors import NeckbandError
from neckband.storage.read.catalog import Catalog, Range, is_store
from neckband.storage.read.stores import stores_in

if TYPE_CHECKING:
    from neckband.study.transcripts.folders import Folder


def open_sources(
    path: Path | None, start: str | None, stop: str | None
) -> tuple[list[tuple[Catalog, Range]], list["Folder"]]:
    """One of the two lists is empty. Beside stores, a folder of tracks is an export of them, and is left out."""
    if path is None or is_store(path) or stores_in(path):
        return open_ranges(path, start, stop), []
    from neckband.study.transcripts.folders import find_folders  # it loads NumPy, which a store's search does without

    if not (folders := find_folders(path)):
        raise NeckbandError(
            f"{path} is not a store, a folder of stores, or a folder that 'separate' wrote.\n"
            "For an audio file, run 'neckband separate FILE -o DIR' first, and name DIR."
        )
    if start or stop:
        raise NeckbandError(f"{path} is not a store, so it is taken whole. Leave out --from and --to.")
    return [], folders
