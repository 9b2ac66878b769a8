"""The options of commands whose pieces run side by side."""

from collections.abc import Callable
from typing import Any

import click


def worker_options(function: Callable[..., Any]) -> Callable[..., Any]:
    jobs = click.option(
        "-j", "--jobs", type=click.IntRange(min=1), metavar="N", help="Pieces at a time.  [default: by the cores]"
    )
    cluster = click.option("--cluster", metavar="ADDRESS", help="Run on a Dask cluster that shares the files.")
    return jobs(cluster(function))
