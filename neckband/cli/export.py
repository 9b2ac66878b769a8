import re
import sys
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, datetime
from pathlib import Path
from typing import Any

import click

from neckband.cli.progress import Bar, clock
from neckband.cli.store_options import (
    TIMES,
    UNSURE,
    counted,
    identity_option,
    length,
    local,
    open_range,
    print_json,
    store_options,
)
from neckband.config.values import TRACKS
from neckband.core.errors import NeckbandError
from neckband.core.terminal import printable
from neckband.core.times.lengths import parse_length
from neckband.study.export.labels import FORMATS
from neckband.study.export.plan import MIX, ExportOptions

AUDIO_FORMATS = ("flac", "wav")
OTHER_MEDIA = (".mp3", ".ogg", ".opus", ".m4a", ".aac", ".aif", ".aiff", ".w64", ".mp4", ".webm", ".csv", ".json")


def gap_length(text: str) -> float:
    seconds = parse_length(text + "s" * text[-1:].isdecimal())
    if seconds is None:
        raise ValueError(f"{text!r} is not a length of time such as 5s or 10m.")
    return seconds


def conversation_name(text: str) -> tuple[date | None, int]:
    if not (found := re.fullmatch(r"(?:(\d{4}-\d\d-\d\d)/)?#?(\d{1,9})", text.strip())):
        raise ValueError(f"{text!r} is not a number from 'report --by conversation', such as 3 or 2027-01-02/3.")
    return date.fromisoformat(found[1]) if found[1] else None, int(found[2])


@click.command(epilog=TIMES)
@click.option(
    "-o", "--output", required=True, metavar="PATH", help="A folder, one file such as x.wav, or - for stdout."
)
@store_options
@click.option("--conversation", type=conversation_name, metavar="N", help="Only this one, as `report` numbers them.")
@click.option(
    "--track",
    "tracks",
    multiple=True,
    type=click.Choice([*TRACKS, MIX]),
    help="Only this track; may be repeated. mix is self + ambient.",
)
@click.option(
    "--format", "form", type=click.Choice(AUDIO_FORMATS, False), help="Of a folder's tracks.  [default: flac]"
)
@click.option(
    "--labels", multiple=True, type=click.Choice(list(FORMATS), False), help="Who said what when; may be repeated."
)
@click.option("--turns", "turns_only", is_flag=True, help="Only the wearer's turns, end to end, for a transcriber.")
@click.option("--max-gap", type=gap_length, metavar="LENGTH", help="Fill no gap with more silence than this.")
@identity_option
@click.option("-f", "--force", is_flag=True, help="Replace earlier output.")
def command(
    output: str,
    store: Path | None,
    start: str | None,
    stop: str | None,
    as_json: bool,
    conversation: tuple[date | None, int] | None,
    form: str | None,
    labels: tuple[str, ...],
    **choices: Any,
) -> None:
    """Join stored segments into audio and label files.

    A folder gets self.flac, ambient.flac, speech.txt and others.txt. A file or stdout gets one track: the mix, unless
    --track names another. Gaps become silence, and are listed. With no range, it takes the whole store.

    \b
    neckband export -o lunch --from 12:15 --to 13:30
    neckband export -o lunch.wav --from today --conversation 3
    """
    options, is_file = options_for(output, form, ExportOptions(labels=list(dict.fromkeys(labels)), **choices))
    if output == "-" and (as_json or labels):
        raise NeckbandError("with -o -, stdout holds the audio alone. Leave out --json and --labels, or name a file.")
    if output == "-" and sys.stdout.isatty():
        raise NeckbandError("WAV does not belong on a terminal.\nName a file with -o, or pipe it to `aplay`.")
    catalog, wanted = open_range(store, start, stop)
    from neckband.study.export.conversation import find_conversation
    from neckband.study.export.targets import Export

    with Bar() as bar:
        if conversation:
            wanted = find_conversation(catalog, wanted, options.identities, *conversation).place
        export = Export(catalog, wanted, options, lambda share: bar.show(share, "exporting"))
        if output == "-":
            parts = export.to_pipe(sys.stdout.buffer)
        else:
            parts = (export.to_file if is_file else export.to_folder)(Path(output))
    if as_json:
        print_json({"parts": parts})
    for part in [] if as_json else parts:
        for line in describe(part):
            click.echo(line, err=output == "-")
    if any(gap["cause"] in ("damaged", "missing") for part in parts for gap in part["gaps"]):
        raise NeckbandError(
            "the export is written, with silence for damaged or missing segments. Run 'neckband verify'."
        )


def options_for(output: str, form: str | None, options: ExportOptions) -> tuple[ExportOptions, bool]:
    """The options as the output's name completes them, and whether that is one file."""
    is_folder = output.endswith("/") or (output != "-" and Path(output).is_dir())
    suffix = ".wav" if output == "-" else "" if is_folder else Path(output).suffix.lower()
    if not output:
        raise NeckbandError("-o is empty. Name a folder, or a file such as lunch.wav.")
    if suffix in OTHER_MEDIA:
        raise NeckbandError(f"export does not write {suffix} files. Name a .wav or .flac file, or a folder.")
    if named := [name for name, labels in FORMATS.items() if Path(labels.name).suffix.lower() == suffix]:
        first = next((name for name in options.labels if name in named), named[0])
        return replace(options, labels=list(dict.fromkeys([first, *options.labels])), with_audio=False), True
    if suffix[1:] not in AUDIO_FORMATS:
        return replace(options, suffix=f".{form or 'flac'}"), False
    if form and form != suffix[1:]:
        raise NeckbandError(f"-o {output} is {suffix[1:].upper()}, not {form.upper()}. Leave out --format.")
    if len(set(options.tracks)) > 1:
        raise NeckbandError("a file holds one track. Name one --track, or a folder with -o.")
    return replace(options, suffix=suffix, tracks=options.tracks[:1] or ["self" if options.turns_only else MIX]), True


def describe(part: dict[str, Any]) -> Iterator[str]:
    def place(entry: dict[str, Any]) -> str:
        return clock(entry["at"] / part["rate"])

    def when(entry: dict[str, Any]) -> str:
        return local(datetime.fromisoformat(entry["utc"]).timestamp(), entry["clock_sure"])

    since = f" from {when(part['stretches'][0])}" if part["stretches"] else ""
    size = f"{clock(part['samples'] / part['rate'])} at {part['rate']} Hz{since}"
    where, what = printable(part.get("folder") or part["file"]), ", ".join(part["tracks"]) or "labels"
    yield f"{where}: {what}; {size}; {counted(part['turns'], 'turn')}"
    for gap in part["gaps"]:
        yield f"  gap at {place(gap)} ({when(gap)}), length {length(gap['seconds'])}: {gap['cause']}"
    before: list[str] = []
    for stretch in part["stretches"]:
        absent = [track for track in part["tracks"] if track not in stretch["tracks"]]
        if absent and absent != before:
            yield f"  from {place(stretch)}, not stored and so silent: {', '.join(absent)}"
        before = absent
    for erasure in part["erased"]:
        yield f"  at {place(erasure)}, {length(erasure['samples'] / part['rate'])} of {erasure['track']} was deleted"
    for method in part["methods"]:
        if method["why"] or len(part["methods"]) > 1:
            yield f"  from {place(method)}, {method['method']}{': ' * bool(method['why'])}{method['why']}"
    if not part["knows_wearer"]:
        yield "  Where the wearer could not be told from others, self may hold anyone, and others are not marked."
    if not all(stretch["clock_sure"] for stretch in part["stretches"]):
        yield UNSURE
