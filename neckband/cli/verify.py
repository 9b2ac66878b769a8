from pathlib import Path

import click

from neckband.cli.progress import Bar
from neckband.cli.store_options import TIMES, counted, open_range, print_json, store_options
from neckband.errors import NeckbandError
from neckband.storage.read.catalog import EVERYTHING
from neckband.storage.verify import verify


@click.command(epilog=TIMES)
@store_options
def command(store: Path | None, start: str | None, stop: str | None, as_json: bool) -> None:
    """Check a store against its checksums, and for missing segments. It needs no key, and changes nothing."""
    catalog, wanted = open_range(store, start, stop)
    segments = size = still_open = 0
    problems = []
    with Bar() as bar:
        for segment, found in verify(catalog, wanted):
            segments, size, still_open = segments + 1, size + segment.size, still_open + segment.is_open
            problems += found
            for problem in [] if as_json else found:
                bar.clear()
                click.echo(f"segment {problem.segment}: {problem.problem} ({problem.path})")
            bar.show(None, f"{counted(segments, 'segment')} checked, up to {segment.record.day}")
    if not segments and wanted != EVERYTHING:
        raise NeckbandError("nothing was recorded in that range. 'neckband list' shows what the store holds.")
    if as_json:
        totals = {"ok": not problems, "segments": segments, "open": still_open, "bytes": size}
        print_json(totals | {"problems": [problem._asdict() for problem in problems]})
    elif not problems:
        note = f" {still_open} is open, and sound as far as it goes." if still_open else ""
        click.echo(f"OK: {counted(segments, 'segment')}, {size / 1e6:,.1f} MB.{note}")
    if problems:
        raise NeckbandError(
            f"{counted(len(problems), 'problem')} in {counted(segments, 'segment')}.\n"
            "If this is a copy, copy it again. Otherwise export saves the rest, and delete clears a damaged segment."
        )
