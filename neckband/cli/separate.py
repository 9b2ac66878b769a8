import contextlib
import dataclasses
import gc
import os
import signal
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from neckband.cli import channels
from neckband.cli.progress import Bar, clock
from neckband.cli.workers import worker_options
from neckband.core.errors import NeckbandError
from neckband.core.options import ARITHMETICS, METHODS
from neckband.core.pieces import cores
from neckband.core.terminal import printable, printable_lines
from neckband.separation.ilrma.options import IlrmaOptions

if TYPE_CHECKING:
    from neckband.files.batch import Task
    from neckband.files.separate import Report

GARBAGE_OBJECTS = 50_000  # between collections; at the default of 700, the imports alone cause dozens
COUNT = click.IntRange(min=1)
ILRMA_OPTIONS = [field.name for field in dataclasses.fields(IlrmaOptions)]
METHOD_OF_OPTION = dict.fromkeys(ILRMA_OPTIONS, "ilrma") | {"full_chain": "mono"}


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("-o", "--output", required=True, type=Path, metavar="DIR", help="Where the tracks go.")
@click.option("--method", type=click.Choice(METHODS), default="guided", show_default=True)
@click.option("--air", type=channels.air, metavar="0,1,2,3,4", help="The air channels. The tracks sum to the first.")
@click.option("--body", type=channels.body, metavar="5|none", help="The body channel.")
@click.option("--join", is_flag=True, help="The files are the channels of one take, in order.")
@click.option("--from", "start", metavar="TIME", help="For a store: where the range begins.")
@click.option("--to", "stop", metavar="TIME", help="For a store: where it ends.")
@click.option("-i", "--identity", multiple=True, type=Path, metavar="FILE", help="For a store: the age secret key.")
@click.option("--gain", "gain_db", type=float, default=0, metavar="DB", help="Scale the input first.")
@click.option("--plot", is_flag=True, help="Also draw the spectrograms in plot.png.")
@worker_options
@click.option("-f", "--force", is_flag=True, help="Replace earlier output.")
@click.option("--arithmetic", type=click.Choice(ARITHMETICS), default="float", help="For ilrma and mono.")
@click.option("--full-chain", is_flag=True, help="mono: LogMMSE, FastICA, then LogMMSE again.")
@click.option("--live", is_flag=True, help="Give what the recorder would: no warm start, and ilrma streams.")
@click.option("--frame", type=COUNT, metavar="N", help="ilrma: samples in a frame.")
@click.option("--hop", type=COUNT, metavar="N", help="ilrma: samples between frames.")
@click.option("--iterations", type=COUNT, metavar="N", help="ilrma: in all; with --live, for each update.")
@click.option("--bases", type=COUNT, metavar="K", help="ilrma: for each source; in all when shared.")
@click.option("--source-model", type=click.Choice(["shared", "per-source"]), help="ilrma: who owns the bases.")
@click.option("--wearer-sources", type=click.IntRange(1, 2), metavar="1|2", help="ilrma: sources taken as the wearer.")
@click.option("--wiener/--no-wiener", default=None, help="ilrma: finish with a Wiener filter.")
def command(
    files: tuple[str, ...], output: Path, join: bool, jobs: int | None, cluster: str | None, **options: Any
) -> int:
    """Split recordings into self.flac and ambient.flac in DIR, with who spoke when in speech.txt and others.txt.

    Several files go to DIR/<name>/. A FILE of - reads WAV from a pipe. One channel, and six with the body microphone
    last, need neither --air nor --body. A FILE may also be a store with a raw track, or a folder of stores.
    """
    for name, method in METHOD_OF_OPTION.items():
        given = click.get_current_context().get_parameter_source(name) == click.core.ParameterSource.COMMANDLINE
        if given and options["method"] != method:
            raise click.UsageError(f"--{name.replace('_', '-')} needs --method {method}.")
    if "-" in files and len(files) > 1:
        raise click.UsageError("- must be the only FILE.")
    if cluster is not None and (jobs or any(name == "-" or Path(name).is_fifo() for name in files)):
        raise click.UsageError(f"--cluster cannot go with {'--jobs: its workers set that' if jobs else 'a pipe'}.")
    ilrma = IlrmaOptions(**{name: value for name in ILRMA_OPTIONS if (value := options.pop(name)) is not None})

    gc.set_threshold(GARBAGE_OBJECTS)
    from neckband.files import batch
    from neckband.files.settings import Settings, Writing
    from neckband.files.sources import Files

    writing = Writing(options.pop("force"), options.pop("plot"))
    of_store = {name: options.pop(name) for name in ("start", "stop", "identity")}
    settings = Settings(ilrma=ilrma, **options)
    jobs = jobs or (1 if settings.whole_file else cores())  # one whole file may need all of the memory
    if len(files) == 1 and Path(files[0]).is_dir():
        tasks = store_tasks(Path(files[0]), output, cluster, **of_store)
    elif any(of_store.values()):
        raise click.UsageError("--from, --to and --identity need one store as the FILE.")
    else:
        tasks = [batch.Task(Files(files), output)] if join else batch.tasks_for(files, output)
    shares: dict[Path, float] = {}
    finished = failed = 0

    def show(task: batch.Task, done: float, total: float | None) -> None:
        if len(tasks) > 1:
            shares[task.folder] = done / total if total else 0
            bar.show((finished + sum(shares.values())) / len(tasks), f"{finished} of {len(tasks)} files")
        else:
            bar.show(done / total if total else None, f"{clock(done)} of sound")
        if files == ("-",) and total is None and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, keep_what_came)

    with Bar() as bar, contextlib.closing(batch.run(tasks, settings, writing, jobs, cluster, show)) as outcomes:
        for task, outcome in outcomes:
            bar.clear()
            shares.pop(task.folder, None)
            finished += 1
            name = task.source.label and f"{printable(task.source.label)}: "
            if isinstance(outcome, NeckbandError):
                failed += 1
                click.echo(f"neckband: {name}{printable_lines(outcome)}", err=True)
            else:
                for note in outcome.notes:
                    click.echo(f"note: {name}{printable(note)}", err=True)
                click.echo(summary(task.folder, outcome))
    if failed and len(tasks) > 1:
        raise NeckbandError(f"{failed} of {len(tasks)} files failed; the reasons are above.")
    return 1 if failed else 0


def store_tasks(
    store: Path, output: Path, cluster: str | None, start: str | None, stop: str | None, identity: tuple[Path, ...]
) -> list["Task"]:
    """One task for each take in the range. A single take is written to `output` itself, as a single file is."""
    from neckband.cli.store_options import open_ranges
    from neckband.files.batch import Task
    from neckband.files.stored import takes_in
    from neckband.storage.read.catalog import is_store
    from neckband.storage.read.keys import Keys
    from neckband.storage.read.stores import stores_in

    if not is_store(store) and not stores_in(store):
        raise NeckbandError(f"{printable(store)}: it is a folder, but no store. Name the files in it, as in DIR/*.wav.")
    keys, tasks = Keys.for_here(identity) if cluster is None else Keys.for_cluster(identity), []
    for catalog, wanted in open_ranges(store, start, stop):
        if output.resolve().is_relative_to(catalog.path.resolve()):
            raise NeckbandError("-o is inside the store, where 'delete' would not find the tracks. Choose another.")
        takes = takes_in(catalog, wanted, keys)
        tasks += [Task(take, output / catalog.path.relative_to(store) / take.name) for take in takes]
        if not takes and catalog.path != store:
            click.echo(f"note: {printable(catalog.path)} has no raw track in that range.", err=True)
    if not tasks:
        raise NeckbandError(
            f"{printable(store)} has no raw track in that range. 'neckband list' shows what it holds.\n"
            'To separate again later, record with "raw" in the config\'s tracks.'
        )
    return [Task(tasks[0].source, output)] if len(tasks) == 1 and is_store(store) else tasks


def keep_what_came(*_: object) -> None:
    """Ctrl-C is how a piped recording ends: it stops the writer, and the input then runs out."""
    signal.signal(signal.SIGINT, lambda *state: signal.default_int_handler(*state))
    os.write(2, b"\nFinishing at the end of the input. Ctrl-C again throws it away.\n")


def summary(folder: Path, report: "Report") -> str:
    count, speech = len(report.turns), sum(stop - start for start, stop in report.turns)
    turns = f"{count} turn{'' if count == 1 else 's'} ({clock(speech)})"
    doubt = "" if report.knows_wearer else "; other talkers may be in the self track"
    return f"{printable(folder)}: {clock(report.seconds)} by {' and '.join(report.methods)}, {turns}{doubt}"
