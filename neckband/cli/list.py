from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from neckband.cli.store_options import TIMES, counted, is_one_store, open_ranges, print_json, store_options
from neckband.cli.timeline_table import print_timeline
from neckband.core.terminal import printable
from neckband.storage.read.catalog import EVERYTHING, Catalog, Range
from neckband.storage.read.segment import Segment
from neckband.storage.read.timeline import Gap, timeline

NEWEST_SEGMENTS = 1500  # a day and an hour, at the default length


@click.command(epilog=TIMES)
@store_options
@click.option("--all", "everything", is_flag=True, help=f"Not just the newest {NEWEST_SEGMENTS} segments.")
def command(store: Path | None, start: str | None, stop: str | None, as_json: bool, everything: bool) -> None:
    """Show what a store or a folder of stores holds, and every gap with its cause. It needs no key."""
    reports = []
    for index, (catalog, wanted) in enumerate(ranges := open_ranges(store, start, stop)):
        oldest, newest = catalog.extent() or (0, 0)
        earlier = 0
        if wanted == EVERYTHING and not everything:
            wanted = wanted._replace(first=newest - NEWEST_SEGMENTS + 1)
            earlier = max(wanted.first - max(oldest, 1), 0)
        if as_json:
            reports.append(report(catalog, wanted) | {"oldest": oldest, "newest": newest, "not_shown": earlier})
        else:
            click.echo("\n" * bool(index), nl=False)
            show(catalog, wanted, f"segments {oldest} to {newest}" if newest else "", earlier)
    if as_json:
        print_json(reports[0] if is_one_store(store, ranges) else {"stores": reports})


def report(catalog: Catalog, wanted: Range) -> dict[str, Any]:
    segments = list(catalog.segments(wanted))
    return {
        "store": str(catalog.path),
        "name": catalog.name,
        "id": catalog.id,
        "turns": count_turns(segments),
        "segments": [each.record.as_json() | {"path": each.location, "damage": each.damage} for each in segments],
        "gaps": [item.as_json() for item in timeline(catalog, segments, EVERYTHING) if isinstance(item, Gap)],
    }


def show(catalog: Catalog, wanted: Range, extent: str, earlier: int) -> None:
    dates = sorted({day.date for day in catalog.days()})
    days = f", on {counted(len(dates), 'day')} from {dates[0]} to {dates[-1]} (UTC)" if len(dates) > 1 else ""
    click.echo(printable(f"{catalog.path} ({catalog.name}) holds {extent or 'nothing yet'}{days}."))
    if earlier:
        click.echo(f"These are the newest {NEWEST_SEGMENTS}. For the {earlier:,} before them, use --from or --all.")
    if next(catalog.segments(wanted), None):
        print_timeline(timeline(catalog, catalog.segments(wanted), EVERYTHING))
    elif extent:
        click.echo("Nothing was recorded in that range.")


def count_turns(segments: Iterable[Segment]) -> int | None:
    """A turn that crosses segments is one. None if any are encrypted."""
    count, end = 0, None
    for record in (segment.record for segment in segments if segment.record.has_content):
        if record.encryption != "none":
            return None
        for start, stop in record.turns:
            count += end != (record.run, record.first_sample + start)
            end = record.run, record.first_sample + stop
    return count
