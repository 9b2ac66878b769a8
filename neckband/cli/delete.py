import sys
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from neckband.cli.progress import Bar
from neckband.cli.store_options import TIMES, counted, identity_option, length, one_store, print_json, store_options
from neckband.cli.timeline_table import print_timeline
from neckband.config.values import TRACKS
from neckband.core.errors import NeckbandError
from neckband.core.times.ranges import parse_range
from neckband.storage.format.clock import read_clock
from neckband.storage.format.pulled import PULLED_FILE
from neckband.storage.format.record import iso
from neckband.storage.read.ages import Now
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.lookup import look_up
from neckband.storage.read.removals import unfinished_removals
from neckband.storage.read.timeline import Audio, Gap
from neckband.storage.remove.plan import DeletionPlan, Moment, plan_deletion, samples_in, steps
from neckband.storage.remove.removal import carry_out
from neckband.storage.remove.settle import check_writable, is_closed, settle

OBSTACLES = {
    "encrypted": "is encrypted, and only its key (--identity) can cut it",
    "encrypted in an archive": "is encrypted and in an archive, where it can be cut with --identity",
    "damaged": "is damaged, and cannot be cut",
}


@click.command(epilog=TIMES)
@store_options
@click.option("--track", "tracks", multiple=True, type=click.Choice(TRACKS), help="Only this track; may be repeated.")
@identity_option
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def command(
    store: Path | None,
    start: str | None,
    stop: str | None,
    as_json: bool,
    tracks: tuple[str, ...],
    identities: list[Any],
    yes: bool,
) -> None:
    """Remove exactly this range, with its turns, measures and words, and leave a recorded gap.

    The next `pull` removes it from the archive too. To make room on a band, use `pull --free` instead.
    """
    if start is None and stop is None:
        raise click.UsageError("delete needs a range: give --from, --to or both.")
    if as_json and not yes:
        raise click.UsageError("--json cannot ask: add --yes, or look first with 'neckband list --json'.")
    now = Now.by(read_clock())
    asked = parse_range(start, stop, now.utc, bare_numbers=False)
    catalog = one_store(store)
    check_writable(catalog)
    if not is_closed(catalog, asked, now):
        settle(catalog)
    wanted = look_up(catalog, asked, now)
    if resumed := bool(unfinished_removals(catalog.path)):
        click.echo("Finishing an earlier removal, which was cut short.", err=True)
        carry_out(catalog, [], identities)
    plan = plan_deletion(catalog, wanted, tracks, identities)
    if not (plan.numbers or plan.reaches_expired or resumed):
        what = f"no {' or '.join(tracks)} track" if tracks else "no audio"
        raise NeckbandError(f"{what} is stored in that range, so nothing was deleted. See 'neckband list'.")
    if plan.numbers and not as_json:
        print_timeline(shown(catalog, wanted, tracks, identities, plan.numbers[-1]))
    for remark in remarks(plan, tracks, bool(identities)):
        click.echo(remark, err=as_json)
    if (catalog.path / PULLED_FILE).exists():
        click.echo("This is an archive. The band keeps any copy of its own until `pull --free`.", err=as_json)
    if plan.numbers or plan.reaches_expired:
        if not yes:
            click.echo(f"Delete {summary(plan, tracks)} for good? [y/N] ", nl=False)
            if sys.stdin.readline().strip().lower() not in ("y", "yes"):
                raise NeckbandError("nothing was deleted. Answer y, or add --yes.")
        with Bar() as bar:
            total = max(len(plan.numbers), 1)
            carry_out(catalog, plan.removals, identities, lambda done: bar.show(min(done / total, 1), "deleting"))
        if not as_json:
            click.echo(f"Deleted {summary(plan, tracks)}.")
    if as_json:
        print_json(report(plan, tracks))
    if unfinished_removals(catalog.path):
        raise NeckbandError("a deletion is unfinished, since it cuts an encrypted segment. Repeat it with --identity.")


def shown(
    catalog: Catalog, wanted: Range, tracks: tuple[str, ...], identities: list[Any], last: int
) -> Iterator[Audio | Gap]:
    """The timeline of what is about to be deleted, up to segment `last`."""
    for step in steps(catalog, wanted, tracks, identities):
        segment, record = step.cut.segment, step.cut.segment.record
        if record.sequence > last:  # it has closed since the plan was made
            return
        numbers = record.sequence, record.sequence
        for start, stop in step.cut.spans:
            extent = record.time_at(start), record.clock_sure, (stop - start) / record.rate, record.rate
            yield Audio(segment, start, stop) if record.has_content else Gap(*extent, "moved", *numbers)
        if step.matters and not step.cut.spans:
            cause = "damaged" if segment.damage else "deleted, but with files left"
            yield Gap(record.utc, record.clock_sure, None, record.rate, cause, *numbers)


def remarks(plan: DeletionPlan, tracks: tuple[str, ...], has_key: bool) -> Iterator[str]:
    for cut, asked, obstacle in plan.widened:
        record = cut.segment.record
        more = samples_in(cut.spans) - samples_in(asked.spans)
        extent = f"{length(more / record.rate)} more than you asked for" if more else "all of it"
        others = ", with every track" * (cut.tracks != asked.tracks)
        yield f"Segment {record.sequence} {OBSTACLES[obstacle]}. So it goes whole: {extent}{others}."
    if tracks and plan.is_encrypted and not has_key:
        yield "Without --identity, these segments also lose the measures and words of their other tracks."
    if holding := sorted(plan.other_tracks & {"raw", "body" if "self" in tracks else "raw"}):
        yield f"The same sound stays in: {', '.join(holding)}."
    if plan.moved_seconds:
        yield f"{length(plan.moved_seconds)} of this was moved to an archive. The next pull deletes it there."
    if plan.reaches_expired:
        yield (
            "The range begins before this store's oldest segment. The next pull deletes that part from the archive, "
            "by whole segments if it is encrypted."
        )


def summary(plan: DeletionPlan, tracks: tuple[str, ...]) -> str:
    if not (plan.first and plan.last):
        return "the range from archives"
    what = f"{length(plan.seconds)}{' of ' * bool(tracks)}{' and '.join(tracks)}"
    size = f"{counted(len(plan.numbers), 'segment')}, {plan.size / 1e6:,.1f} MB"
    return f"{what} from {moment(plan.first)} to {moment(plan.last)} ({size})"


def moment(when: Moment) -> str:
    text = datetime.fromtimestamp(round(when.utc, 3)).isoformat(" ", "milliseconds").removesuffix(".000")
    return text + "?" * (not when.sure)


def report(plan: DeletionPlan, tracks: tuple[str, ...]) -> dict[str, Any]:
    return {
        "deleted": plan.numbers,
        "seconds": round(plan.seconds, 6),
        "bytes": plan.size,
        "from": plan.first and iso(plan.first.utc),
        "to": plan.last and iso(plan.last.utc),
        "tracks": tracks,
        "whole": [step.cut.segment.record.sequence for step in plan.widened],
    }
