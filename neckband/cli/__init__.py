"""The command line. Each command is `command` in the module of its name, imported only when it runs."""

import atexit
import gc
import importlib
import os
import signal
import sys

import click

from neckband.core.errors import NeckbandError
from neckband.core.terminal import printable_lines

COMMANDS = {
    "demo": "Separate a built-in scene. Needs no hardware.",
    "separate": "Split recordings into the self and ambient tracks.",
    "record": "Record from a sound card into a store.",
    "list": "Show what a store holds.",
    "report": "Show who spoke when, by day, hour or conversation.",
    "transcribe": "Write down who said what.",
    "search": "Find words in the transcripts.",
    "export": "Join stored segments into audio and label files.",
    "verify": "Check a store against its checksums.",
    "delete": "Remove a range of time from a store.",
    "pull": "Collect a band's recordings into an archive.",
    "setup": "Find the microphones, write the config and start the service.",
    "status": "Show whether the recorder works.",
    "meters": "Show live levels.",
    "doctor": "Find faults and name their cures.",
    "pause": "Stop storing.",
    "resume": "Start storing again.",
    "capture": "Write a few live seconds as WAV.",
}
UNLISTED = ("free",)  # run by other commands, not by people


class Commands(click.Group):
    """The commands of `COMMANDS`, each imported only when it runs."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        is_known = cmd_name in (*COMMANDS, *UNLISTED)
        return importlib.import_module(f"neckband.cli.{cmd_name}").command if is_known else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="neckband")
def group() -> None:
    """Split a neckband's microphones into the wearer's own speech and the ambient sound."""


def main() -> None:
    # Our matrices are too small for BLAS threads, which cost start-up time and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    atexit.register(gc.freeze)  # a last search for garbage would take longer than a short command's work
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) == signal.SIG_DFL:  # leave through `finally`, so that no half-written file stays
            signal.signal(number, lambda number, _: sys.exit(128 + number))
    try:
        sys.exit(group.main(sys.argv[1:] or ["--help"], prog_name="neckband", standalone_mode=False))
    except click.UsageError as error:
        fail(f"{error.format_message()}\nSee '{error.ctx.command_path if error.ctx else 'neckband'} --help'.", 2)
    except (NeckbandError, click.ClickException, OSError) as error:
        fail(str(error), 1)
    except click.Abort:
        fail("interrupted", 130)


def fail(message: str, code: int) -> None:
    click.echo(f"neckband: {printable_lines(message)}", err=True)
    sys.exit(code)
