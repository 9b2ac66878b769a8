import io
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neckband.cli.progress import Bar
from neckband.cli.store_options import KEY_FILE, TIMES, counted, open_ranges, read_keys, store_options
from neckband.core.terminal import printable
from neckband.errors import NeckbandError
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.segment import Segment

if TYPE_CHECKING:
    from neckband.study.reading import Reader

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
    stores, identities, by = open_ranges(store, start, stop), read_keys(key_files), by or "day"
    with Bar() as bar:
        readers = Readers(identities, bar, whole_conversations=bool(html) or by == "conversation")
        if html:
            from neckband.study.report.page.band import PageOptions
            from neckband.study.report.page.folder import write_report

            page = write_report(html, stores, PageOptions(identities, key_files, audio), readers.open)
            bar.clear()
            click.echo(f"Open {printable(page)} in a browser." + " For players, add --audio." * (not audio))
        elif as_csv or as_json:
            print_data(stores, readers, by, as_csv)
        else:
            print_table(stores, readers, by)
    readers.check()


class Readers:
    """Opens each store's reader, shows its progress, and reports what could not be read."""

    def __init__(self, identities: list[Any], bar: Bar, whole_conversations: bool) -> None:
        self.bar = bar
        self._identities, self._whole_conversations = identities, whole_conversations
        self._opened: list[tuple[Catalog, Reader]] = []

    def open(self, catalog: Catalog, wanted: Range) -> "Reader":
        from neckband.study.reading import Reader

        def show(segment: Segment) -> None:
            doing = "measuring the tracks of" if segment.record.streams and not segment.record.notes else "reading"
            self.bar.show(None, f"{name}: {doing} segment {segment.record.sequence}")

        name = printable(catalog.name)
        reader = Reader(
            catalog, wanted, self._identities, self._whole_conversations, show if sys.stderr.isatty() else None
        )
        self._opened.append((catalog, reader))
        return reader

    def check(self) -> None:
        if hit := [(catalog, reader.damaged) for catalog, reader in self._opened if reader.damaged]:
            count = counted(sum(len(damaged) for _, damaged in hit), "damaged segment")
            catalog, (first, *_) = hit[0]
            raise NeckbandError(
                f"the report leaves out {count}, from {first} of {catalog.name}, as not recorded.\n"
                "Run 'neckband verify'."
            )


def print_table(stores: list[tuple[Catalog, Range]], readers: Readers, by: str) -> None:
    from neckband.study.report.table import CELLS, Table
    from neckband.study.summaries import rows_by

    def lines() -> Iterator[str]:
        table = Table(by)
        for index, (catalog, wanted) in enumerate(stores):
            yield from [""] * bool(index)
            yield from table.lines(catalog.name, rows_by(by, readers.open(catalog, wanted), CELLS.get(by, 1)))
        yield from table.notes()

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # a terminal that is not UTF-8 has no bars
    for line in lines():
        readers.bar.clear()
        print(line)


def print_data(stores: list[tuple[Catalog, Range]], readers: Readers, by: str, as_csv: bool) -> None:
    from neckband.study.report.columns import write_csv, write_json
    from neckband.study.summaries import rows_by

    def rows() -> Iterator[tuple[str, Any]]:
        for catalog, wanted in stores:
            for row, _ in rows_by(by, readers.open(catalog, wanted)):
                if is_terminal:
                    readers.bar.clear()
                yield catalog.name, row

    is_terminal = sys.stdout.isatty()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    made = rows()
    first = list(islice(made, 1))  # so that a missing key leaves no header that looks like an empty result
    if as_csv:
        write_csv(sys.stdout, by, chain(first, made), all(catalog.name.isascii() for catalog, _ in stores))
    else:
        write_json(sys.stdout, by, chain(first, made))
