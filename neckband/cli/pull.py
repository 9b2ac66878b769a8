from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from neckband.cli.progress import Bar
from neckband.cli.store_options import counted, identity_option, print_json
from neckband.core.errors import NeckbandError
from neckband.core.terminal import printable
from neckband.storage.pull.outcome import PullOutcome
from neckband.storage.pull.run import PullOptions, pull
from neckband.storage.pull.source import connect


@click.command()
@click.argument("source")
@click.argument("archive", type=Path)
@click.option("--free", is_flag=True, help="Then remove from the band what the archive has verified and synced.")
@click.option("--check", is_flag=True, help="Search the whole archive of this band for damage, not only a part.")
@click.option("--rename", is_flag=True, help="Give the band's new name to its earlier recordings too.")
@click.option("--ssh", default="ssh", envvar="RSYNC_RSH", metavar="COMMAND", help="Such as 'ssh -p 2222'.")
@identity_option
@click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
def command(source: str, archive: Path, ssh: str, as_json: bool, **options: Any) -> None:
    """Copy a band's recordings into ARCHIVE/<name>/. SOURCE is HOST:, HOST:PATH or a path.

    It resumes, mends damaged copies, and needs no key. What the wearer deleted on the band is deleted in the archive
    too; what expired or was freed there stays.
    """
    with Bar() as bar, connect(source, ssh) as connection:
        outcome = pull(connection, archive, PullOptions(**options), bar.show)
    if as_json:
        problems = [{"segment": number, "problem": text} for number, text in sorted(outcome.problems.items())]
        print_json({"ok": not problems, **vars(outcome), "problems": problems})
    else:
        for line in describe(outcome, options["free"]):
            click.echo(printable(line))
    if outcome.problems:
        raise NeckbandError(
            f"{counted(len(outcome.problems), 'problem')}; all else was pulled.\n"
            "Where a segment is damaged, export saves what is left, and delete clears it."
        )


def describe(outcome: PullOutcome, was_freed: bool) -> Iterator[str]:
    copied = f"copied {counted(outcome.copied, 'segment')}, {outcome.bytes / 1e6:,.1f} MB"
    yield f"{outcome.store}: {copied if outcome.copied else 'nothing new'}."
    if outcome.renamed_from:
        yield f"The band has a new name, so all that was in {outcome.renamed_from} now counts as {outcome.name}'s."
    if outcome.mended:
        yield f"Mended {counted(len(outcome.mended), 'damaged or missing segment')}."
    if outcome.deletions:
        yield f"Passed on {counted(outcome.deletions, 'deletion')} from the band."
    for number in outcome.whole:
        yield f"Segment {number} went whole, since it could not be cut without its key (--identity)."
    if count := outcome.deletions_not_applied:
        yield (
            f"This folder was not filled by pull, so {counted(count, 'earlier deletion')} on the band "
            "may have been to make room, and took nothing from it. Later ones will."
        )
    if was_freed:
        yield f"Freed {counted(outcome.freed, 'segment')}, {outcome.freed_bytes / 1e6:,.1f} MB, on the band."
    for number, problem in sorted(outcome.problems.items()):
        yield f"segment {number}: {problem}"
