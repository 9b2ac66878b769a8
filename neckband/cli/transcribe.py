from dataclasses import asdict
from pathlib import Path

import click

from neckband.cli.progress import Bar, clock
from neckband.cli.store_options import TIMES, counted, print_json, store_options
from neckband.cli.transcript_sources import open_sources
from neckband.cli.workers import worker_options
from neckband.core.errors import NeckbandError
from neckband.core.output_names import TRANSCRIPT_TEXT
from neckband.core.terminal import printable, printable_lines
from neckband.storage.read.keys import Keys
from neckband.study.transcripts.job import Summary, TranscriptionJob
from neckband.study.transcripts.options import DEFAULT_MODEL, ModelOptions, model_name


@click.command(epilog=TIMES)
@click.argument("folder", required=False, type=Path)
@store_options
@click.option(
    "--model",
    default=DEFAULT_MODEL,
    show_default=True,
    metavar="NAME|DIR",
    help="A faster-whisper model: a size, a name on the Hugging Face hub, or a folder.",
)
@click.option("--language", metavar="CODE", help="Such as en or ja.  [default: found for every 30 s of speech]")
@click.option(
    "-i", "--identity", multiple=True, type=Path, metavar="FILE", help="The age secret key, for an encrypted store."
)
@worker_options
@click.option("-f", "--force", is_flag=True, help="Do again what is already transcribed.")
def command(
    folder: Path | None,
    store: Path | None,
    start: str | None,
    stop: str | None,
    as_json: bool,
    model: str,
    language: str | None,
    identity: tuple[Path, ...],
    jobs: int | None,
    cluster: str | None,
    force: bool,
) -> None:
    """Write down who said what, and keep it with the audio. No audio or text leaves your machines.

    FOLDER, or --store, is a store, a folder of stores, or a folder that 'separate' wrote. What is done is skipped, so
    a run that was stopped goes on when it is run again. 'neckband search' shows the words.
    """
    if folder and store:
        raise click.UsageError("Give FOLDER or --store, not both.")
    stores, folders = open_sources(folder or store, start, stop)
    job = TranscriptionJob(stores, folders, Keys.for_cluster(identity) if cluster else Keys.for_here(identity), force)
    options = ModelOptions(model_name(model), language and language_code(language))
    if job.pieces and not cluster:  # here, so that several processes do not each download it
        from neckband.study.transcripts.whisper import find_model

        find_model(options.model, lambda: click.echo(f"Downloading the model {printable(model)}, once.", err=True))
    total = sum(piece.seconds for piece in job.pieces)
    with Bar() as bar:
        job.run(options, jobs, cluster, lambda done: bar.show(done / total, f"transcribing {clock(total)}"))
    summaries = list(job.summaries.values())
    if as_json:
        print_json([asdict(summary) for summary in summaries])
    for path, summary in {} if as_json else job.summaries.items():
        transcript = path / TRANSCRIPT_TEXT
        click.echo(printable(describe(summary) + f"; see {transcript}" * (bool(folders) and transcript.exists())))
    if problems := [f"{summary.band}: {problem}" for summary in summaries for problem in summary.problems]:
        for problem in problems[:-1]:
            click.echo(f"neckband: {printable_lines(problem)}", err=True)
        raise NeckbandError(problems[-1])


def language_code(typed: str) -> str | None:
    """Whisper knows no regions: en-GB and pt_BR are en and pt."""
    code = typed.strip().lower().replace("_", "-").partition("-")[0]
    return None if code == "auto" else code


def describe(summary: Summary) -> str:
    now = f"{counted(summary.lines, 'line')} from {clock(summary.seconds)}" if summary.seconds else "nothing new"
    earlier = f"; {clock(summary.earlier_seconds)} was done before" if summary.earlier_seconds else ""
    return f"{summary.band}: {now}{earlier}"
