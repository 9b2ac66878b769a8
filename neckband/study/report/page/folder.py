"""The report's folder. Only its owner can read it, and a new report replaces all of the last one."""

import functools
import os
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

from neckband.core.errors import NeckbandError
from neckband.core.outputs import STAGING
from neckband.storage.read.catalog import Catalog, is_store
from neckband.study.report.bands import Bands
from neckband.study.report.page import markup
from neckband.study.report.page.band import BandPage, PageOptions

INDEX = "index.html"
FILES = "report-files"  # the audio, and each band's page
PRIVATE_FOLDER, PRIVATE_FILE = 0o700, 0o600


def write_report(folder: Path, bands: Bands, options: PageOptions) -> Path:
    """Gives the file to open."""
    _check_place(folder, [catalog for catalog, _ in bands.stores])
    try:
        folder.mkdir(PRIVATE_FOLDER, parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=STAGING, dir=folder) as name:
            staging = Path(name)
            (staging / FILES).mkdir(PRIVATE_FOLDER)
            _write_pages(staging, bands, options)
            if os.path.lexists(folder / FILES):  # it may hold audio that has since been deleted
                (folder / FILES).replace(staging / "old")
            (staging / INDEX).replace(folder / INDEX)
            if any((staging / FILES).iterdir()):
                (staging / FILES).replace(folder / FILES)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror or error
        raise NeckbandError(f"cannot write the report to {folder}: {cause}. Mend that, or choose another.") from error
    return folder / INDEX


def _write_pages(root: Path, bands: Bands, options: PageOptions) -> None:
    def save_audio(band: int, name: str) -> tuple[Path, str]:
        name = name if is_alone else f"band-{band}-{name}"
        return root / FILES / name, f"{FILES}/{name}" if is_alone else name

    is_alone, listed = len(bands.stores) == 1, []
    for number, (catalog, wanted) in enumerate(bands.stores, 1):
        page = BandPage(catalog, wanted, options, functools.partial(save_audio, number))
        page.read(bands.reader(catalog, wanted, whole_conversations=True))
        _write(root / (path := INDEX if is_alone else f"{FILES}/band-{number}.html"), page.html())
        listed.append((catalog.name, path, page.days))
    if not is_alone:
        _write(root / INDEX, markup.document(f"{len(listed)} bands", markup.study_page(listed)))


def _write(path: Path, parts: Iterable[str]) -> None:
    with open(path, "w", encoding="utf-8", opener=functools.partial(os.open, mode=PRIVATE_FILE)) as file:
        file.writelines(parts)


def _check_place(folder: Path, catalogs: Sequence[Catalog]) -> None:
    if is_store(folder) or any(folder.resolve().is_relative_to(catalog.path.resolve()) for catalog in catalogs):
        raise NeckbandError(f"{folder} is in a store, and would be handed over with it. Choose another folder.")
    taken = [folder / name for name in (INDEX, FILES) if os.path.lexists(folder / name)]
    if taken and not ((folder / INDEX).is_file() and _is_report(folder / INDEX)):
        raise NeckbandError(f"{taken[0]} is not from an earlier report. Move it, or choose another folder.")


def _is_report(path: Path) -> bool:
    with path.open("rb") as file:
        return markup.GENERATOR.encode() in file.read(1024)
