import click

from neckband.service.switch import switch

YEAR = 365 * 86400


def duration(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    from neckband.core.times.lengths import parse_length  # a plain `pause` should not wait for this

    seconds = parse_length(text)
    if not seconds or seconds > YEAR:
        raise click.BadParameter(f"give a length such as 20m or 1h30m, up to 365d, not {text!r}.")
    return seconds


@click.command()
@click.option("--for", "seconds", metavar="TIME", callback=duration, help="Resume after this long: 20m, 1h30m.")
def command(seconds: float | None) -> None:
    """Stop storing. Once this returns, no later sample is stored, even after a restart or a reboot."""
    click.echo(switch("pause", seconds))
