"""What `list`, `verify`, `export` and `delete` share: the store, the range, and how segments are shown."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from neckband import config
from neckband.cli.progress import clock
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.timeline import Audio, Hole
from neckband.storage.times import parse_range

TIMES = """\b
TIME is local: 14:30, 'yesterday 9am', -10m, 2027-01-02T14:30, a day, or a
segment number. In --to, +10m and a bare time count from --from."""
UNSURE = "? The clock had not been set, so this time may be wrong. Segment numbers are always in order."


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


def open_range(store: Path | None, start: str | None, stop: str | None) -> tuple[Catalog, Range]:
    wanted = parse_range(start, stop, time.time())
    return Catalog.existing(store or config.load().store), wanted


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


@dataclass
class Row:
    first: int | None
    last: int | None
    utc: float
    sure: bool
    seconds: float | None
    what: str
    clock_step: float
    size: int | None = None


def print_timeline(items: Iterable[Audio | Hole]) -> None:
    """One line for each gap, and for each run of like segments."""
    click.echo(f"{'Segments':<15} {'From':<20} {'Length':>8} {'MB':>7}  Holds")
    unsure = False
    for row in _rows(items):
        if step := row.clock_step:
            click.echo(f"{'':<15} The clock was set {'forward' if step > 0 else 'back'} by {length(abs(step))}.")
        numbers = "" if row.first is None else str(row.first) if row.first == row.last else f"{row.first}-{row.last}"
        size = "" if row.size is None else f"{row.size / 1e6:.1f}"
        click.echo(f"{numbers:<15} {local(row.utc, row.sure):<20} {length(row.seconds):>8} {size:>7}  {row.what}")
        unsure |= not row.sure
    if unsure:
        click.echo(UNSURE)


def _rows(items: Iterable[Audio | Hole]) -> Iterator[Row]:
    """With each run of like segments as one."""
    row: Row | None = None
    for new in map(_row, items):
        alike = row and (row.what, row.sure, row.last) == (new.what, new.sure, (new.first or 0) - 1)
        if row and alike and row.size and new.size and not new.clock_step:
            row.last, row.seconds, row.size = new.last, (row.seconds or 0) + (new.seconds or 0), row.size + new.size
            continue
        if row:
            yield row
        row = new
    if row:
        yield row


def _row(item: Audio | Hole) -> Row:
    if isinstance(item, Hole):
        return Row(
            item.first, item.last, item.utc, item.clock_sure, item.seconds, f"gap: {item.cause}", item.clock_step
        )
    segment, record = item.segment, item.segment.record
    notes = [*dict.fromkeys(method["method"] for method in record.methods)]
    notes += ["encrypted"] * (record.encryption != "none") + ["open"] * segment.is_open
    what = f"{'+'.join(record.channels)}, {', '.join(notes)}"
    place = record.sequence, record.sequence, record.utc, record.clock_sure
    return Row(*place, record.samples / record.rate, what, record.clock_step, segment.size)
