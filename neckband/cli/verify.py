from pathlib import Path
from typing import Any

import click

from neckband.cli.progress import Bar
from neckband.cli.store_options import TIMES, counted, is_one_store, open_ranges, print_json, store_options
from neckband.core.errors import NeckbandError
from neckband.core.terminal import printable
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.verify import Problem, store_problems, verify


@click.command(epilog=TIMES)
@store_options
def command(store: Path | None, start: str | None, stop: str | None, as_json: bool) -> None:
    """Check a store or a folder of stores for damage and for missing segments. It needs no key, and changes nothing."""
    ranges = open_ranges(store, start, stop)
    is_alone = is_one_store(store, ranges)
    with Bar() as bar:
        reports = [check(each, wanted, "" if is_alone else f"{each.name}: ", bar, as_json) for each, wanted in ranges]
    totals = {key: sum(report[key] for report in reports) for key in ("segments", "open", "bytes")}
    problems = [problem for report in reports for problem in report["problems"]]
    if not (totals["segments"] or problems) and (start, stop) != (None, None):
        raise NeckbandError("nothing was recorded in that range. 'neckband list' shows what the store holds.")
    if as_json:
        print_json(reports[0] if is_alone else {"ok": not problems, **totals, "problems": problems, "stores": reports})
    if problems:
        raise NeckbandError(
            f"{counted(len(problems), 'problem')} in {counted(totals['segments'], 'segment')}.\n"
            "'neckband pull --check' mends an archive from its band, as 'rsync -a --checksum' does a copy. "
            "Where the band has no better, export saves the rest, and delete clears a damaged segment."
        )


def check(catalog: Catalog, wanted: Range, prefix: str, bar: Bar, quietly: bool) -> dict[str, Any]:
    segments = size = still_open = 0
    problems: list[dict[str, Any]] = []

    def note(problem: Problem) -> None:
        problems.append({"band": catalog.name, **problem._asdict()})
        if not quietly:
            bar.clear()
            place = f"segment {problem.segment}: " * bool(problem.segment)
            click.echo(printable(f"{prefix}{place}{problem.problem} ({problem.path})"))

    for problem in store_problems(catalog, wanted):
        note(problem)
    for segment, found in verify(catalog, wanted):
        segments, size, still_open = segments + 1, size + segment.size, still_open + segment.is_open
        for problem in found:
            note(problem)
        bar.show(None, printable(f"{prefix}{counted(segments, 'segment')} checked, up to {segment.record.day}"))
    if not (quietly or problems) and (segments or wanted == Range()):
        bar.clear()
        remark = f" {still_open} is open, and sound as far as it goes." if still_open else ""
        click.echo(printable(f"{prefix}OK: {counted(segments, 'segment')}, {size / 1e6:,.1f} MB.{remark}"))
    totals = {"segments": segments, "open": still_open, "bytes": size}
    return {"ok": not problems, "store": str(catalog.path), "name": catalog.name, **totals, "problems": problems}
