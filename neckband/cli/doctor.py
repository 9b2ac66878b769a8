import json
import time
from pathlib import Path

import click

from neckband.core.errors import NeckbandError
from neckband.diagnostics.findings import Finding

COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}
WIDTH, MARGIN = 79, 15


@click.command()
@click.option("--config", "config_file", type=Path, metavar="FILE", help="[default: /etc/neckband/config.toml]")
@click.option("--device", metavar="PCM", help="Check this ALSA device, not the config's.")
@click.option("--store", type=Path, metavar="DIR", help="Check this store, not the config's.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.option(
    "--bundle",
    "bundle_name",
    is_flag=False,
    flag_value=time.strftime("neckband-report-%Y%m%d-%H%M%S.json"),
    metavar="[FILE]",
    help="Also write one file for a bug report: no audio, turn times or keys.",
)
def command(
    config_file: Path | None, device: str | None, store: Path | None, as_json: bool, bundle_name: str | None
) -> int:
    """Find faults and name their cures. Wear the band, and speak when it asks.

    It works while the service records. Exits with 0 when it finds no fault, and with 1 when it does.
    """
    from neckband.diagnostics import bundle
    from neckband.diagnostics.doctor import Doctor

    if bundle_name and Path(bundle_name).exists():
        raise NeckbandError(f"{bundle_name} exists. Give --bundle another name.")
    overrides = {name: value for name, value in (("device", device), ("store", store and store.absolute())) if value}
    doctor = Doctor(config_file, overrides, lambda: click.echo(f"{'':{MARGIN}}Listening: please talk...", err=True))
    for finding in doctor.examine():
        if not as_json:
            click.echo(row(finding))
    count = len(doctor.faults)
    if as_json:
        click.echo(
            json.dumps({"healthy": not count, "findings": [each._asdict() for each in doctor.findings]}, indent=2)
        )
    else:
        click.echo(f"\n{count} fault{'s' * (count > 1)} found." if count else "\nNo faults found.")
    if bundle_name:
        try:
            Path(bundle_name).write_text(bundle.text(doctor))
        except OSError as error:
            raise NeckbandError(f"cannot write {bundle_name}: {error.strerror}. Give --bundle another name.") from None
        click.echo(f"Wrote {bundle_name}: no audio, turn times or keys.", err=True)
    return 1 if count else 0


def row(finding: Finding) -> str:
    import textwrap

    paragraphs = [f"{finding.fault}: {finding.detail}" if finding.fault else finding.detail]
    if finding.cure:
        paragraphs.append(f"{'Cure: ' if finding.fault else ''}{finding.cure}")
    lines = (
        line
        for paragraph in paragraphs
        for line in textwrap.wrap(paragraph, WIDTH - MARGIN, break_long_words=False, break_on_hyphens=False)
    )
    level = click.style(f"{finding.level.replace('fault', 'FAULT'):6}", fg=COLOURS[finding.level])
    return f"{level}{finding.check:{MARGIN - 6}}" + f"\n{'':{MARGIN}}".join(lines)
