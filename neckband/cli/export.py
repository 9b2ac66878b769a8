from datetime import datetime
from pathlib import Path
from typing import Any

import click

from neckband.cli.progress import Bar, clock
from neckband.cli.store_options import TIMES, UNSURE, counted, length, local, open_range, print_json, store_options
from neckband.config import TRACKS
from neckband.core.times.lengths import parse_length
from neckband.errors import NeckbandError

KEY_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def gap_length(text: str) -> float:
    seconds = parse_length(text + "s" * text[-1:].isdecimal())
    if seconds is None:
        raise ValueError(f"{text!r} is not a length of time such as 5s or 10m.")
    return seconds


@click.command(epilog=TIMES)
@click.option("-o", "--output", required=True, type=Path, metavar="DIR", help="Where the tracks go.")
@store_options
@click.option("--track", "tracks", multiple=True, type=click.Choice(TRACKS), help="Only this track; may be repeated.")
@click.option("--turns", "turns_only", is_flag=True, help="Only the wearer's turns, end to end, for a transcriber.")
@click.option("--max-gap", type=gap_length, metavar="LENGTH", help="Fill no gap with more silence than this.")
@click.option("-i", "--identity", multiple=True, type=KEY_FILE, help="The age secret key, for an encrypted store.")
@click.option("-f", "--force", is_flag=True, help="Replace earlier output.")
def command(
    output: Path,
    store: Path | None,
    start: str | None,
    stop: str | None,
    as_json: bool,
    identity: tuple[Path, ...],
    **options: Any,
) -> None:
    """Join stored segments into DIR/self.flac, DIR/ambient.flac and DIR/speech.txt.

    Gaps become silence, and are listed here and in DIR/metadata.json. With no range, it takes the whole store.
    """
    catalog, wanted = open_range(store, start, stop)
    from neckband.storage.export import ExportOptions, export

    if identity:
        from neckband.storage.format.encryption import read_identities

        options["identities"] = [key for path in identity for key in read_identities(path)]
    with Bar() as bar:
        parts = export(catalog, wanted, output, ExportOptions(**options), lambda share: bar.show(share, "exporting"))
    if as_json:
        print_json({"parts": parts})
    for part in [] if as_json else parts:
        describe(part)
    if any(gap["cause"] in ("damaged", "missing") for part in parts for gap in part["gaps"]):
        raise NeckbandError(
            "the export is written, with silence for damaged or missing segments. Run 'neckband verify'."
        )


def describe(part: dict[str, Any]) -> None:
    def place(entry: dict[str, Any]) -> str:
        return clock(entry["at"] / part["rate"])

    def when(entry: dict[str, Any]) -> str:
        return local(datetime.fromisoformat(entry["utc"]).timestamp(), entry["clock_sure"])

    since = f" from {when(part['stretches'][0])}" if part["stretches"] else ""
    size = f"{clock(part['samples'] / part['rate'])} at {part['rate']} Hz{since}"
    click.echo(f"{part['folder']}: {', '.join(part['tracks'])}; {size}; {counted(part['turns'], 'turn')}")
    for gap in part["gaps"]:
        click.echo(f"  gap at {place(gap)} ({when(gap)}), length {length(gap['seconds'])}: {gap['cause']}")
    before: list[str] = []
    for stretch in part["stretches"]:
        absent = [track for track in part["tracks"] if track not in stretch["tracks"]]
        if absent and absent != before:
            click.echo(f"  from {place(stretch)}, not stored and so silent: {', '.join(absent)}")
        before = absent
    for method in part["methods"]:
        if method["why"] or len(part["methods"]) > 1:
            click.echo(f"  from {place(method)}, {method['method']}{': ' * bool(method['why'])}{method['why']}")
    if not all(stretch["clock_sure"] for stretch in part["stretches"]):
        click.echo(UNSURE)
