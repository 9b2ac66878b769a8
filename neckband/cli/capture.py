import contextlib
import functools
import os
import sys
import wave
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import click

from neckband.core.errors import NeckbandError
from neckband.service.client import replies


@click.command()
@click.option("--seconds", type=float, default=10, show_default=True, help="How long, up to 600.")
@click.option(
    "--track",
    type=click.Choice(["raw", "self", "ambient", "body"]),
    help="One of the config's `tracks`. [default: ambient, or else the first of them]",
)
@click.option("-o", "--output", type=click.Path(dir_okay=False, allow_dash=True), default="-", help="[default: stdout]")
@click.option("--force", is_flag=True, help="Overwrite the output.")
def command(seconds: float, track: str | None, output: str, force: bool) -> None:
    """Write the next few seconds as WAV. It gives nothing that the recorder would not store.

    \b
    ssh band neckband capture --track self | aplay
    """
    if output == "-" and sys.stdout.isatty():
        raise NeckbandError("WAV does not belong on a terminal.\nAdd `-o FILE.wav`, or pipe it to `aplay`.")
    if output != "-" and Path(output).exists() and not force:
        raise NeckbandError(f"{output} exists. Add --force to overwrite it.")
    stream = replies("capture", seconds=seconds, track=track)
    form = next(stream)
    if output == "-":
        write_wav(sys.stdout.buffer, form, stream)
    else:
        with open(output, "wb", opener=functools.partial(os.open, mode=0o600)) as file:  # as private as an export
            write_wav(file, form, stream)


def write_wav(file: BinaryIO, form: dict[str, Any], stream: Iterator[dict[str, Any]]) -> None:
    wav = wave.open(file, "wb")  # noqa: SIM115 - closing may fail, and must not hide the cause of an early end
    wav.setparams((form["channels"], form["bits"] // 8, form["rate"], form["frames"], "NONE", ""))
    try:
        for reply in stream:
            wav.writeframesraw(reply["data"])
            file.flush()
    finally:
        with contextlib.suppress(OSError):  # after an early end the header is mended, which a pipe does not allow
            wav.close()
