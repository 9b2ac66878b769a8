"""A store, or a folder of stores such as `pull` fills."""

from collections import Counter
from pathlib import Path

from neckband.core.errors import NeckbandError
from neckband.storage.format.layout import DAY_NAME
from neckband.storage.read.catalog import Catalog, is_store


def open_stores(path: Path) -> list[Catalog]:
    """In the order of their names. Stores that share a name go by their folders' names."""
    inner = stores_in(path)
    if inner and is_store(path):
        raise NeckbandError(
            f"{path} is a store, and holds the store {inner[0].name} too, which would be passed over.\n"
            "Move its own files and day folders into a folder beside that one."
        )
    catalogs = [Catalog.existing(folder) for folder in inner or [path]]
    uses = Counter(catalog.name for catalog in catalogs)
    named = (Catalog(each.path, each.path.name) if uses[each.name] > 1 else each for each in catalogs)
    return sorted(named, key=lambda catalog: catalog.name)


def stores_in(path: Path) -> list[Path]:
    if not (is_store(path) or path.is_dir()):
        return []
    folders = (each for each in path.iterdir() if each.name != "lost+found" and not each.name.startswith("."))
    return sorted(folder for folder in folders if not DAY_NAME.fullmatch(folder.name) and is_store(folder))
