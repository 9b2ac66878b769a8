import dataclasses
import logging
import math
import os
from pathlib import Path

import click

from neckband.cli import fail
from neckband.config import ConfigError, load
from neckband.core.options import ARITHMETICS, METHODS
from neckband.service.control import Control

JOURNAL_PRIORITIES = {logging.INFO: 6, logging.WARNING: 4}


class JournalFormat(logging.Formatter):
    """Prefixes each line with its priority, as systemd's journal reads it."""

    def format(self, record: logging.LogRecord) -> str:
        return f"<{JOURNAL_PRIORITIES.get(record.levelno, 3)}>{super().format(record)}"


@click.command()
@click.option("--config", "config_file", type=Path, metavar="FILE", help="[default: /etc/neckband/config.toml]")
@click.option("--device", metavar="PCM", help="The ALSA device, such as hw:CARD=USB.")
@click.option("--store", type=Path, metavar="DIR", help="Where the segments go.")
@click.option("--seconds", type=float, metavar="N", help="Stop after this long. [default: at Ctrl-C]")
@click.option("--method", type=click.Choice(METHODS))
@click.option("--arithmetic", type=click.Choice(ARITHMETICS))
def command(config_file: Path | None, seconds: float | None, store: Path | None, **settings: str | None) -> None:
    """Record from a sound card into a store. The options override the config."""
    if seconds is not None and not 0 < seconds < math.inf:
        raise click.BadParameter("it must be a number above 0.", param_hint="--seconds")
    handler = logging.StreamHandler()
    handler.setFormatter(JournalFormat() if "JOURNAL_STREAM" in os.environ and "NOTIFY_SOCKET" in os.environ else None)
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[handler], force=True)
    given = settings | {"store": store and store.absolute()}
    try:
        with Control() as control:
            config = dataclasses.replace(load(config_file), **{k: v for k, v in given.items() if v is not None})  # type: ignore[arg-type]
            from neckband.service.recorder import Recorder

            Recorder(config, seconds).run(control)
    except ConfigError as error:
        fail(str(error), os.EX_CONFIG)
