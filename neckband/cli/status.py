import json
import sys
from collections.abc import Iterator
from typing import Any

import click

from neckband.service.client import START, Down, ask
from neckband.service.wording import spoken

EXIT_CODES = {"healthy": 0, "degraded": 1, "down": 3}
COLOURS = {"healthy": "green", "degraded": "yellow", "down": "red"}
WIDTH, MARGIN = 79, 10


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
def command(as_json: bool) -> None:
    """Show whether the recorder works.

    Exits with 0 when it is healthy or paused, 1 when it is degraded, and 3 when it is down.
    """
    try:
        status = ask("status")
    except Down as down:
        status = {"health": "down", "state": "stopped", "why": down.why}
    click.echo(json.dumps(status, indent=2) if as_json else "\n".join(screen(status)))
    sys.exit(EXIT_CODES[status["health"]])


def screen(status: dict[str, Any]) -> Iterator[str]:
    health = click.style(status["health"], fg=COLOURS[status["health"]], bold=True)
    if status["health"] == "down":
        yield f"neckband  {health}"
        yield from (row("Why", status["why"]), row("Next", START))
        return
    yield f"neckband  {health}: {status['state']}, up {spoken(status['uptime_seconds'])}"
    yield from (row("Problem", problem) for problem in status["problems"])
    if status["paused"]:
        yield row("Paused", status["paused"])
    yield from sound_rows(status)
    yield from device_rows(status)


def sound_rows(status: dict[str, Any]) -> Iterator[str]:
    card, method = status["card"], status["method"]
    form = f"{card['channels']} slots, {card['rate']} Hz, {card['sample_format']}" if card["rate"] else "not open"
    rotation = f", rotated by {card['rotation']} and realigned" if card["rotation"] else ""
    resampled = f", resampled to {card['track_rate']} Hz" if card["track_rate"] != card["rate"] else ""
    yield row("Card", f"{card['device']}, {form}{resampled}{rotation}")
    used = method["used"] or method["wanted"]
    yield row("Method", f"{used}, as configured" if used == method["wanted"] else f"{used}, not {method['wanted']}")
    for index, channel in enumerate(status["channels"]):
        level = "" if channel["level_db"] is None else f"{channel['level_db']:4.0f} dB"
        line = f"{channel['slot']:<2} {channel['role']:<9} {level:>7}  {channel['health']}"
        yield row("" if index else "Channels", line)
    if status["speaking"] is not None:
        yield row("Wearer", "speaking" if status["speaking"] else "silent")


def device_rows(status: dict[str, Any]) -> Iterator[str]:
    store, board, last = status["store"], status["board"], status["last_gap"]
    worst = f"worst block {status['worst_block_ms']:.0f} ms of {status['block_deadline_ms']:.0f} ms"
    yield row("CPU", f"{status['load']:.1%} load, {worst}" if status["block_deadline_ms"] else "idle")
    gaps = f"{status['gaps']} ({spoken(status['gap_seconds'])} in all; the last: {last})" if last else "none"
    yield row("Gaps", f"{gaps}, {status['overruns']} overrun{'s' * (status['overruns'] != 1)}")
    room = "" if store["free_bytes"] is None else f", {store['free_bytes'] / 1e9:.1f} GB free"
    hours = "" if store["hours_left"] is None else f", about {store['hours_left']:,.0f} h left"
    yield row("Store", f"{store['path']}{room}{hours}")
    audio = f"{', '.join(store['tracks'])}; {store['format']}" if store["tracks"] else "none: measures only"
    snippets = f", {store['sampling']}" if store.get("sampling") else ""
    yield row("Tracks", f"{audio}{snippets}{', encrypted' * store['encrypted']}")
    yield row("Clock", "sure" if status["clock_sure"] else "unsure: times are corrected once it is set")
    facts = [
        board["temperature_c"] is not None and f"{board['temperature_c']:.0f} °C",
        board["throttled"] is not None and ("throttled" if board["throttled"] else "not throttled"),
        board["battery_percent"] is not None and f"battery {board['battery_percent']}%",
    ]
    if any(facts):
        yield row("Board", ", ".join(fact for fact in facts if fact))


def row(label: str, text: str) -> str:
    if len(text) > WIDTH - MARGIN or "\n" in text:
        text = click.wrap_text(text, WIDTH - MARGIN).replace("\n", "\n" + " " * MARGIN)
    return f"{label:<{MARGIN}}{text}"
