"""What the commands that work on a store share: the store, the range, the key, and how times are shown."""

import json
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from neckband import config
from neckband.cli.progress import clock
from neckband.core.errors import NeckbandError
from neckband.core.times.ranges import parse_range
from neckband.storage.format.clock import read_clock
from neckband.storage.read.ages import Now
from neckband.storage.read.catalog import Catalog, Range, is_store
from neckband.storage.read.lookup import look_up
from neckband.storage.read.stores import open_stores

TIMES = """\b
TIME is local: 14:30, 'yesterday 9am', -10m, 2027-01-02T14:30, a day, or a
segment such as seg1207. In --to, +10m and a bare time count from --from.
--from alone may give both ends: 09:00-10:00."""
UNSURE = "? The clock had not been set, so this time may be wrong. Segment numbers are always in order."
KEY_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def store_options(function: Callable[..., Any]) -> Callable[..., Any]:
    options = (
        click.option("--store", type=Path, metavar="DIR", help="The store, or a copy.  [default: the config's]"),
        click.option("--from", "start", metavar="TIME", help="Where the range begins."),
        click.option("--to", "stop", metavar="TIME", help="Where it ends."),
        click.option("--json", "as_json", is_flag=True, help="Report as JSON."),
    )
    for option in reversed(options):
        function = option(function)
    return function


def identity_option(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives the command `identities`: the secret keys in the files named."""
    return click.option(
        "-i",
        "--identity",
        "identities",
        help="The age secret key, for an encrypted store.",
        multiple=True,
        type=KEY_FILE,
        callback=lambda _context, _option, paths: read_keys(paths),
    )(function)


def read_keys(paths: tuple[Path, ...]) -> list[Any]:
    if not paths:
        return []
    from neckband.storage.format.encryption import read_identities

    return [key for path in paths for key in read_identities(path)]


def open_ranges(store: Path | None, start: str | None, stop: str | None) -> list[tuple[Catalog, Range]]:
    """The store, or each in a folder of stores, with the range looked up in it."""
    now = Now.by(read_clock())
    asked = parse_range(start, stop, now.utc)
    return [(catalog, look_up(catalog, asked, now)) for catalog in open_stores(store or config.load().store)]


def open_range(store: Path | None, start: str | None, stop: str | None) -> tuple[Catalog, Range]:
    now = Now.by(read_clock())
    asked = parse_range(start, stop, now.utc)
    return (catalog := one_store(store)), look_up(catalog, asked, now)


def one_store(store: Path | None) -> Catalog:
    path = store or config.load().store
    first, *others = [Catalog.existing(path)] if is_store(path) else open_stores(path)
    if others:
        raise NeckbandError(f"{path} holds {len(others) + 1} stores. Name one, as in --store {first.path}")
    return first


def is_one_store(store: Path | None, ranges: list[tuple[Catalog, Range]]) -> bool:
    """Whether --store named a store itself, and not a folder of them."""
    return ranges[0][0].path == (store or config.load().store)


def print_json(content: object) -> None:
    click.echo(json.dumps(content))


def local(utc: float, sure: bool) -> str:
    return f"{datetime.fromtimestamp(utc):%Y-%m-%d %H:%M:%S}{'' if sure else '?'}"


def length(seconds: float | None) -> str:
    if seconds is None:
        return "unknown"
    return f"{seconds:.2f} s" if seconds < 10 else clock(seconds) if seconds < 360_000 else f"{seconds / 86400:.1f} d"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
