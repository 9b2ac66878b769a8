import sys
from pathlib import Path

import click

from neckband.cli.store_options import print_json
from neckband.storage.read.catalog import Catalog
from neckband.storage.remove.free import free


@click.command()
@click.option("--store", type=Path, required=True, metavar="DIR")
def command(store: Path) -> None:
    """What `pull --free` runs on the band. It reads which segments the archive has verified, and drops their audio."""
    print_json(free(Catalog.existing(store), sys.stdin)._asdict())
