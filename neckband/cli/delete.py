import sys
from pathlib import Path

import click

from neckband.cli.progress import Bar
from neckband.cli.store_options import (
    TIMES,
    counted,
    length,
    local,
    open_range,
    print_json,
    print_timeline,
    store_options,
)
from neckband.errors import NeckbandError
from neckband.storage.delete import deletable, delete, settle
from neckband.storage.read.segment import Segment
from neckband.storage.read.timeline import Audio, Hole


@click.command(epilog=TIMES)
@store_options
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def command(store: Path | None, start: str | None, stop: str | None, as_json: bool, yes: bool) -> None:
    """Remove every track and turn of the segments that a range touches, and leave a recorded gap."""
    if start is None and stop is None:
        raise click.UsageError("delete needs a range: give --from, --to or both.")
    if as_json and not yes:
        raise click.UsageError("--json cannot ask: add --yes, or look first with 'neckband list --json'.")
    catalog, wanted = open_range(store, start, stop)
    settle(catalog, wanted)
    # Only the totals and the numbers are kept, since the range may be a year.
    numbers, seconds, size, end = [], 0.0, 0, ""
    for segment in deletable(catalog, wanted):
        record = segment.record
        numbers.append(record.sequence)
        seconds, size = seconds + record.samples / record.rate, size + segment.size
        end = local(record.end_utc, record.clock_sure)
    if not numbers:
        raise NeckbandError("no audio is stored in that range, so nothing was deleted. See 'neckband list'.")
    wanted = wanted._replace(first=numbers[0], last=numbers[-1])
    total = f"{counted(len(numbers), 'segment')} ({length(seconds)}, {size / 1e6:,.1f} MB, up to {end})"
    if not as_json:
        print_timeline(map(shown, deletable(catalog, wanted)))
    if not yes:
        click.echo(f"Delete {total} for good? [y/N] ", nl=False)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise NeckbandError("nothing was deleted. Answer y, or add --yes.")
    with Bar() as bar:
        for done, segment in enumerate(deletable(catalog, wanted)):
            delete(catalog, segment)
            bar.show(done / len(numbers), "deleting")
    if as_json:
        print_json({"deleted": numbers, "seconds": seconds, "bytes": size})
    else:
        click.echo(f"Deleted {total}.")


def shown(segment: Segment) -> Audio | Hole:
    record = segment.record
    if record.streams:
        return Audio(segment, 0, record.samples)
    cause = "damaged" if segment.damage else "deleted, but with files left"
    return Hole(record.utc, record.clock_sure, None, record.rate, cause, record.sequence, record.sequence)
