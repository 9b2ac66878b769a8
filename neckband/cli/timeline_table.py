"""The table in which `list` and `delete` show segments and gaps."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import click

from neckband.cli.store_options import UNSURE, length, local
from neckband.storage.format.record import inside, span_of
from neckband.storage.read.timeline import Audio, Gap


@dataclass
class TableRow:
    """One line of the table."""

    first: int | None
    last: int | None
    utc: float
    sure: bool
    seconds: float | None
    what: str
    clock_step: float
    size: int | None = None
    from_start: bool = True
    reaches_end: bool = True


def print_timeline(items: Iterable[Audio | Gap]) -> None:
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


def _rows(items: Iterable[Audio | Gap]) -> Iterator[TableRow]:
    """The rows, with each run of like segments joined into one."""
    row: TableRow | None = None
    for new in map(_row, items):
        alike = row and (row.what, row.sure, row.last) == (new.what, new.sure, (new.first or 0) - 1)
        if (
            row
            and alike
            and row.size is not None
            and new.size is not None
            and row.reaches_end
            and new.from_start
            and not new.clock_step
        ):
            row.last, row.seconds, row.size = new.last, (row.seconds or 0) + (new.seconds or 0), row.size + new.size
            row.reaches_end = new.reaches_end
            continue
        if row:
            yield row
        row = new
    if row:
        yield row


def _row(item: Audio | Gap) -> TableRow:
    if isinstance(item, Gap):
        return TableRow(
            item.first, item.last, item.utc, item.clock_sure, item.seconds, f"gap: {item.cause}", item.clock_step
        )
    segment, start, stop = item
    record = segment.record
    notes = [*dict.fromkeys(method["method"] for method in record.methods)]
    notes += ["encrypted"] * (record.encryption != "none") + ["open"] * segment.is_open
    erased = [each["track"] for each in record.erased if inside([span_of(each)], start, stop)]
    notes += [f"{track} {'partly ' * bool(record.kept_or_measured(track))}deleted" for track in dict.fromkeys(erased)]
    what = f"{'+'.join(record.channels) or 'measures only'}, {', '.join(notes)}"
    place = record.sequence, record.sequence, record.time_at(start), record.clock_sure
    size = segment.size * (stop - start) // sum(end - begin for begin, end in record.kept())
    step = record.clock_step * (not start)
    return TableRow(*place, (stop - start) / record.rate, what, step, size, not start, stop == record.samples)
