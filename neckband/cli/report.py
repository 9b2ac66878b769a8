import io
import sys
from collections.abc import Iterable
from pathlib import Path

import click

from neckband.cli.progress import Bar
from neckband.cli.store_options import KEY_FILE, TIMES, open_ranges, read_keys, store_options
from neckband.core.terminal import printable

ROWS = ("day", "hour", "conversation", "turn")


@click.command(epilog=TIMES)
@store_options
@click.option("--by", type=click.Choice(ROWS, False), help="What a row is.  [default: day]")
@click.option("--csv", "as_csv", is_flag=True, help="Report as CSV.")
@click.option("--html", type=Path, metavar="DIR", help="Write a page that opens from disk, to review each day.")
@click.option("--audio", is_flag=True, help="With --html: give each conversation a player.")
@click.option("-i", "--identity", "key_files", multiple=True, type=KEY_FILE, help="The age secret key, if needed.")
def command(
    store: Path | None,
    start: str | None,
    stop: str | None,
    as_json: bool,
    by: str | None,
    as_csv: bool,
    html: Path | None,
    audio: bool,
    key_files: tuple[Path, ...],
) -> None:
    """Show who spoke when, for how long, and in what noise.

    --store may name a folder of stores. Time that is not known is never counted as silence.
    """
    if as_json + as_csv + bool(html) > 1:
        raise click.UsageError("Choose one of --csv, --json and --html.")
    if audio and not html:
        raise click.UsageError("--audio is for --html. To get a file of audio, use 'neckband export'.")
    if html and by not in (None, "day", "conversation"):
        raise click.UsageError(f"The page shows days and their conversations. Leave out --by {by}.")
    stores, identities = open_ranges(store, start, stop), read_keys(key_files)
    from neckband.study.report.bands import Bands

    with Bar() as bar:
        bands = Bands(
            stores, identities, (lambda text: bar.show(None, printable(text))) if sys.stderr.isatty() else None
        )
        if html:
            from neckband.study.report.page.band import PageOptions
            from neckband.study.report.page.folder import write_report

            page = write_report(html, bands, PageOptions(identities, key_files, audio))
            lines: Iterable[str] = [
                f"Open {printable(page)} in a browser." + " For players, add --audio." * (not audio)
            ]
        elif as_csv or as_json:
            from neckband.study.report.columns import csv_lines, json_lines

            lines = (csv_lines if as_csv else json_lines)(bands, by or "day")
        else:
            from neckband.study.report.table import table_lines

            lines = table_lines(bands, by or "day")
        if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that is not UTF-8 has no bars
            sys.stdout.reconfigure(encoding="utf-8" if as_csv else None, errors="replace")
        for line in lines:
            bar.clear()
            print(line)
    bands.check()
