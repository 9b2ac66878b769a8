"""Finds a band's folder in an archive, or makes it. A store is known by its id and its records, never by its name."""

import contextlib
import fcntl
import itertools
import os
from collections.abc import Iterator
from pathlib import Path

from neckband.core import disk
from neckband.core.errors import NeckbandError
from neckband.storage.format.identity import Identity, read_identity
from neckband.storage.format.layout import DAY_NAME, OPEN_FOLDER
from neckband.storage.format.pulled import PULLED_FILE, read_pulled
from neckband.storage.pull.band import BandSnapshot
from neckband.storage.pull.outcome import PullOutcome
from neckband.storage.read.catalog import Catalog, is_store
from neckband.storage.read.stores import stores_in
from neckband.storage.write.lock import changing
from neckband.storage.write.mounts import NoDisk, check_mounted


@contextlib.contextmanager
def locked_folder(archive: Path, band: BandSnapshot, outcome: PullOutcome, may_rename: bool) -> Iterator[Catalog]:
    """The band's store in this archive, with the band's identity, locked against every other change."""
    _prepare(archive, band)
    with contextlib.ExitStack() as locks:
        with _choosing(archive):
            folder = next((each for each in stores_in(archive) if _is_copy(Catalog(each), band)), None)
            is_new = not folder
            if not folder:
                disk.make_folder(folder := _unused_folder(archive, band))
                Identity(band.identity.id, band.name).save(folder)
                disk.sync_folder(archive)
            if (descriptor := disk.try_lock(folder)) is None:
                raise NeckbandError(f"another pull or a recorder is using {folder}. Wait for it, or stop it.")
            locks.callback(os.close, descriptor)
            if not is_new and band.is_archive == (folder / PULLED_FILE).exists():
                _refuse_the_source_itself(folder, band)
            before, folder = folder, _take_identity(folder, band, may_rename)
            if folder != before:
                outcome.renamed_from = str(before)
        with changing(folder):
            yield Catalog(folder)


def to_compare(archive: Path, store_id: str) -> list[int]:
    """The segments by which `locked_folder` will most likely tell whether a folder is this store's."""
    copies = (Catalog(folder) for folder in stores_in(archive) if (folder / Identity(store_id, "").file_name).exists())
    return list(map(_newest_whole, copies))


def _newest_whole(catalog: Catalog) -> int:
    newest = next((found[-1] for day in reversed(catalog.days()) if (found := day.sequences())), 0)
    return newest - (newest == read_pulled(catalog.path).open)


def _prepare(archive: Path, band: BandSnapshot) -> None:
    if is_store(archive):
        raise NeckbandError(
            f"{archive} is itself a store, and an archive holds one folder for each band.\n"
            f"Name the folder above it, or move its contents into {archive / band.name}."
        )
    try:
        check_mounted(archive)
        archive.parent.mkdir(parents=True, exist_ok=True)
        disk.make_folder(archive)
        disk.sync_folder(archive.parent)
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        advice = "" if isinstance(error, NoDisk) else " Choose another."
        raise NeckbandError(f"cannot use {archive} as the archive: {cause}.{advice}") from None


@contextlib.contextmanager
def _choosing(archive: Path) -> Iterator[None]:
    """Locks the archive while a folder is chosen, since two bands of one name may be pulled at once."""
    descriptor = os.open(archive, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def _is_copy(catalog: Catalog, band: BandSnapshot) -> bool:
    """Whether this folder is the band's. The id alone cannot tell: cloned cards share one, and format 1's changes."""
    try:
        has_same_id, newest = catalog.id == band.identity.id, catalog.last_closed()
    except NeckbandError:  # a mixture, or a newer format
        return False
    if not newest or not (has_same_id or not newest.record.store):
        return has_same_id
    sequence = min(_newest_whole(catalog), band.newest())
    ours, theirs = catalog.segment(sequence), band.record(sequence)
    return ours.record.origin == theirs.origin if ours and ours.record.samples and theirs else has_same_id


def _unused_folder(archive: Path, band: BandSnapshot) -> Path:
    marked = f"{band.name}-{band.identity.id[:4]}"
    for name in itertools.chain([band.name, marked], (f"{marked}-{number}" for number in itertools.count(2))):
        folder = archive / name
        is_empty = folder.is_dir() and not any(folder.glob("[!.]*"))
        if name != OPEN_FOLDER and not DAY_NAME.fullmatch(name) and (is_empty or not os.path.lexists(folder)):
            break
    return folder


def _refuse_the_source_itself(folder: Path, band: BandSnapshot) -> None:
    """The source may be this very folder, through ssh or a network mount. A probe file then shows on both sides."""
    disk.make_folder(folder / OPEN_FOLDER)
    probe = folder / OPEN_FOLDER / f"probe-{os.urandom(8).hex()}"
    os.close(disk.create(probe))
    try:
        if f"{OPEN_FOLDER}/{probe.name}" in band.source.listing([OPEN_FOLDER]):
            raise NeckbandError(f"{band.source.text} and {folder} are the same store. Choose another archive.")
    finally:
        for path in probe.parent.glob("probe-*"):
            path.unlink()


def _was_recorded_under_a_name(folder: Path) -> bool:
    """Format 1 has no name, so the folder of such a store has only a stand-in."""
    newest = Catalog(folder).last_closed()
    return bool(newest and newest.record.store)


def _take_identity(folder: Path, band: BandSnapshot, may_rename: bool) -> Path:
    """Gives the folder the band's identity, and renames the folder if the band was renamed."""
    before = read_identity(folder)
    name = band.name if band.identity.name or not (before and before.name) else before.name
    identity = Identity(band.identity.id, name)
    old_name = before.name if before and before.name != name else ""
    if old_name and not may_rename and _was_recorded_under_a_name(folder):
        raise NeckbandError(
            f"this band is now named {name}, and {folder} holds what it recorded as {old_name}. Nothing was pulled.\n"
            "For the same wearer, add --rename. For a new one, pull into another archive."
        )
    if before and before.id != identity.id:
        (folder / before.file_name).rename(folder / identity.file_name)
    if old_name:
        folder = folder.rename(_unused_folder(folder.parent, band))
        disk.sync_folder(folder.parent)
    if before != identity:
        identity.save(folder)
    return folder
