from pathlib import Path

import click

from neckband.cli.store_options import TIMES, counted, open_range, print_json, print_timeline, store_options
from neckband.storage.read.catalog import EVERYTHING
from neckband.storage.read.timeline import Hole, timeline

NEWEST_SEGMENTS = 1500  # a day and an hour, at the default length


@click.command(epilog=TIMES)
@store_options
@click.option("--all", "everything", is_flag=True, help=f"Not just the newest {NEWEST_SEGMENTS} segments.")
def command(store: Path | None, start: str | None, stop: str | None, as_json: bool, everything: bool) -> None:
    """Show what a store holds, and every gap with its cause. It needs no key."""
    catalog, wanted = open_range(store, start, stop)
    oldest, newest = catalog.extent() or (0, 0)
    if wanted == EVERYTHING and not everything:
        wanted = wanted._replace(first=newest - NEWEST_SEGMENTS + 1)
    earlier = max(wanted.first - max(oldest, 1), 0) if start is None else 0
    if as_json:
        segments = list(catalog.segments(wanted))
        holes = (item for item in timeline(catalog, segments, EVERYTHING) if isinstance(item, Hole))
        records = [each.record.as_json() | {"path": str(each.path), "damage": each.damage} for each in segments]
        facts = {"store": str(catalog.path), "oldest": oldest, "newest": newest, "not_shown": earlier}
        print_json(facts | {"segments": records, "gaps": [hole.as_json() for hole in holes]})
        return
    dates = sorted({day.date for day in catalog.days()})
    days = f", on {counted(len(dates), 'day')} from {dates[0]} to {dates[-1]} (UTC)" if len(dates) > 1 else ""
    click.echo(f"{catalog.path} holds " + (f"segments {oldest} to {newest}{days}." if newest else "nothing yet."))
    if earlier:
        click.echo(f"These are the newest {NEWEST_SEGMENTS}. For the {earlier:,} before them, use --from or --all.")
    if next(catalog.segments(wanted), None):
        print_timeline(timeline(catalog, catalog.segments(wanted), EVERYTHING))
    elif newest:
        click.echo("Nothing was recorded in that range.")
