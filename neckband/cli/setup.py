import contextlib
import dataclasses
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Literal, TypeVar

import click
import numpy as np

from neckband.capture import cards
from neckband.capture.slot_profile import SlotProfile, plain_body, profile_slots
from neckband.cli import channels
from neckband.cli.doctor import row
from neckband.config import Config, config_path, load, save
from neckband.config.values import HIGHEST_RATE, LOWEST_RATE, MOST_SLOTS
from neckband.core.errors import NeckbandError
from neckband.diagnostics import microphones, setup, unit

QUIET_SECONDS, SPEECH_SECONDS = 3, 8
KINDS = {"constant": "idle", "hiss": "only hiss", "air": "air microphone", "odd": "unlike the others"}
Answer = TypeVar("Answer")


@click.command()
@click.option("--config", "config_file", type=Path, metavar="FILE", help="[default: /etc/neckband/config.toml]")
@click.option("--device", metavar="PCM", help="The ALSA device, such as hw:CARD=USB.")
@click.option(
    "--channels", "count", type=click.IntRange(1, MOST_SLOTS), metavar="N", help="Slots to open. [default: all]"
)
@click.option(
    "--rate", type=click.IntRange(LOWEST_RATE, HIGHEST_RATE), metavar="HZ", help="The tracks' rate, such as 16000."
)
@click.option("--file", metavar="RECORDING", help="Listen to this recording of all the card's slots, not to the card.")
@click.option("--air", type=channels.air, metavar="0,1,2,3,4", help="The air slots, if you know them.")
@click.option("--body", type=channels.body, metavar="5|none", help="The body slot, if you know it.")
@click.option("-y", "--yes", is_flag=True, help="Ask nothing; stop where a question is needed.")
@click.option("--no-service", is_flag=True, help="Only write the config.")
def command(
    config_file: Path | None,
    device: str | None,
    count: int | None,
    rate: int | None,
    file: str | None,
    air: tuple[int, ...] | None,
    body: int | Literal["none"] | None,
    yes: bool,
    no_service: bool,
) -> None:
    """Find the microphones, write the config and start the service. Run it with sudo, wearing the band.

    An existing config keeps every setting but the card's and the channel map.
    """
    path = config_file or config_path()
    setup.check_writable(path)
    config = load(path) if path.exists() else Config()
    config = setup.for_device(config, device or choose_card(config, yes, needed=file is None))
    config = dataclasses.replace(config, rate=rate or config.rate)
    manages = not no_service and path.absolute() == unit.CONFIG and unit.is_installed()
    if file:
        survey = setup.hear_file(file)
    else:
        with unit.stopped() if manages else contextlib.nullcontext():
            survey = hear_card(config, count, yes)
    found = plain_body(survey.profile)
    show_slots(survey.profile, found)
    if body is None:
        body = ask_for_body(survey.profile, yes) if found is None else found
    config = setup.mapped(config, survey, air, body)
    config = dataclasses.replace(config, rate=config.rate or choose_rate(setup.own_rate(config, survey), yes))
    for finding in microphones.judge(survey.profile, config):
        click.echo(row(finding))
    save(config, path)
    click.echo(f"\nWrote {path}.")
    if manages:
        if user := unit.add_caller_to_group():
            click.echo(f"Added {user} to the group {unit.NAME}. Log in again for that to count.")
        unit.enable()
        click.echo("The service is running, and starts at every boot. `neckband status` shows how it does.")
    else:
        click.echo(f"No service was started. To record:\n  neckband record --config {shlex.quote(str(path))}")


def choose_card(config: Config, yes: bool, needed: bool) -> str:
    present = cards.cards()
    devices = [card.device for card in present]
    for number, card in enumerate(present, 1):
        click.echo(f"{number}. {card.name} ({card.device})")
    is_set = config.device != Config.device
    if is_set and (yes or not needed or not devices):
        return config.device
    if len(devices) == 1:
        return devices[0]
    if not devices:
        if needed:
            raise NeckbandError(
                "no sound card can record.\nPlug it in and look in `dmesg`, or name a PCM with --device."
            )
        click.echo("No sound card is here: set `device` in the config before you record.")
        return config.device
    usual = str(devices.index(config.device) + 1) if config.device in devices else None
    choice = click.Choice([str(number) for number in range(1, len(devices) + 1)])
    problem = "there are several sound cards. Name the band's with --device."
    return devices[int(ask(lambda: click.prompt("Which card is the band", usual, type=choice), yes, problem)) - 1]


def choose_rate(own: int | None, yes: bool) -> int | None:
    """With nobody to ask it keeps the higher rate, since what is not recorded cannot be had later."""
    if own in (None, LOWEST_RATE):
        return own
    offer = f"Tracks at {LOWEST_RATE} Hz hold speech well, in {LOWEST_RATE / own:.0%} of the space of {own} Hz."
    try:
        return LOWEST_RATE if ask(lambda: click.confirm(f"{offer} Use them", True), yes, offer) else own
    except NeckbandError:
        click.echo(f"{offer} For those, add --rate {LOWEST_RATE}.")
        return own


def hear_card(config: Config, count: int | None, yes: bool) -> setup.Survey:
    if not yes:  # before the card opens, or the wait would fill its buffer
        click.pause("Put the band on, with the body sensor on the skin, then press any key.")
    parts = []
    with setup.open_all_slots(config, count) as source:
        click.echo(f"Using {config.device}: {source.channels} slots, {source.card_rate} Hz, {source.sample_format}.")
        for request, seconds in ("Please be quiet", QUIET_SECONDS), ("Now talk as you usually do", SPEECH_SECONDS):
            click.echo(f"{request}, for {seconds} seconds...")
            parts.append(source.record(seconds))
    return setup.Survey(profile_slots(np.concatenate(parts), source.rate), source.rate)


def show_slots(profile: SlotProfile, body: int | None) -> None:
    click.echo("\nslot   peak  sounds like")
    for number, slot in enumerate(profile["slots"]):
        peak = "" if slot["kind"] == "constant" else f"{slot['peak_db']:.0f} dB"
        click.echo(f"{number:4}{peak:>7}  {'body microphone' if number == body else KINDS[slot['kind']]}")
    click.echo()


def ask_for_body(profile: SlotProfile, yes: bool) -> int | Literal["none"]:
    guess = setup.likeliest_body(profile)
    choice = click.Choice([*map(str, range(len(profile["slots"]))), "none"], case_sensitive=False)
    question, usual = "No slot is plainly the body microphone. Which is it", None if guess is None else str(guess)
    problem = (
        f"cannot tell which slot is the body microphone{'' if guess is None else f'; perhaps {guess}'}.\n"
        "Name it with --body N or --body none, or try again with the sensor on the skin and the wearer speaking."
    )
    return channels.body(ask(lambda: click.prompt(question, usual, type=choice), yes, problem))


def ask(prompt: Callable[[], Answer], yes: bool, problem: str) -> Answer:
    """Prompts. With --yes or with no terminal, it raises `problem`, which names the option to give instead."""
    try:
        if not yes:
            return prompt()
    except click.Abort:
        if sys.stdin.isatty():
            raise
        click.echo()
    raise NeckbandError(problem)
