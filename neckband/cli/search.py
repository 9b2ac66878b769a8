import json
import sys
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from neckband.cli.progress import clock
from neckband.cli.store_options import TIMES, UNSURE, identity_option, local, store_options
from neckband.cli.transcript_sources import open_sources
from neckband.core.terminal import printable
from neckband.storage.format.record import iso
from neckband.study.transcripts.index import Search
from neckband.study.transcripts.matching import folded, search_terms

if TYPE_CHECKING:
    from neckband.study.transcripts.folders import Folder


class FoundLine(NamedTuple):
    """A line as it is reported."""

    band: str
    utc: float | None
    clock_sure: bool | None
    at: float | None  # in a folder: seconds into its tracks
    seconds: float
    who: str
    conversation: str | None
    text: str


@click.command(epilog=TIMES)
@click.argument("words", nargs=-1)
@store_options
@identity_option
@click.option("--who", type=click.Choice(["wearer", "other", "unknown"]), help="Only this speaker's lines.")
def command(
    words: tuple[str, ...],
    store: Path | None,
    start: str | None,
    stop: str | None,
    as_json: bool,
    identities: list[Any],
    who: str | None,
) -> None:
    """Print the transcribed lines that hold all of WORDS, or with no WORDS every line.

    Case, accents and punctuation do not count, and 'meet' finds 'meeting'. Put a phrase in quotes. --store is a store,
    a folder of stores, or a folder that 'separate' wrote.
    """
    terms = search_terms(words)
    stores, folders = open_sources(store, start, stop)
    searches = {catalog.name: Search(catalog, wanted, terms, identities) for catalog, wanted in stores}
    found = (each for each in chain(in_stores(searches), in_folders(folders, terms)) if who in (None, each.who))
    names = [*searches, *(folder.name for folder in folders)]
    count = print_json(found) if as_json else print_lines(found, max(map(len, names)) if names[1:] else 0)
    left = sum(search.untranscribed_seconds for search in searches.values())
    left += sum(folder.seconds(piece) for folder in folders for piece in folder.untranscribed())
    if left:
        click.echo(f"{clock(left)} of this audio is not transcribed yet. Run 'neckband transcribe'.", err=True)
    elif not count and not as_json:
        click.echo("No line holds that." if terms else "No words are on record in that range.", err=True)


def in_stores(searches: dict[str, Search]) -> Iterator[FoundLine]:
    for band, search in searches.items():
        for line, conversation in search:
            yield FoundLine(band, line.utc, line.clock_sure, None, line.seconds, line.who, conversation, line.text)


def in_folders(folders: Sequence["Folder"], terms: Sequence[str]) -> Iterator[FoundLine]:
    for folder in folders:
        for line in folder.lines():
            if all(term in folded(line.text) for term in terms):
                utc, sure = folder.time_at(line.utc) or (None, None)
                yield FoundLine(folder.name, utc, sure, round(line.utc, 3), line.seconds, line.who, None, line.text)


def print_lines(lines: Iterator[FoundLine], band_width: int) -> int:
    count, unsure = 0, False
    for line in lines:
        band = f"{line.band:<{band_width}}  " if band_width else ""
        when = clock(line.at or 0) if line.utc is None else local(line.utc, bool(line.clock_sure))
        place = f"{when:<20} {line.conversation or '-':<13}" if line.at is None else f"{when:>7}"
        sys.stdout.write(printable(f"{band}{place}  {line.who:<7}  {line.text}") + "\n")
        count, unsure = count + 1, unsure or line.clock_sure is False
    sys.stdout.flush()
    if unsure:
        click.echo(UNSURE, err=True)
    return count


def print_json(lines: Iterator[FoundLine]) -> int:
    """Prints lines as they are found, since a study's lines may not fit in memory. Returns their count."""
    count = 0
    for line in lines:
        utc = None if line.utc is None else iso(line.utc)
        sys.stdout.write(",\n" if count else "[")
        sys.stdout.write(json.dumps(line._asdict() | {"utc": utc, "seconds": round(line.seconds, 3)}))
        count += 1
    click.echo("]" if count else "[]")
    return count
