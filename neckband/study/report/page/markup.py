"""The page's HTML. Every name and word is escaped here, and the page's policy lets it load nothing but its audio."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from datetime import datetime
from html import escape
from importlib import resources
from typing import NamedTuple
from urllib.parse import quote

from neckband.core.terminal import printable
from neckband.study.report.page.chart import conversation_chart
from neckband.study.report.table import duration
from neckband.study.stretch import Sums
from neckband.study.types import Conversation, Measures, Period

GENERATOR = '<meta name="generator" content="neckband report">'
SPEAKERS = {"wearer": "Wearer", "other": "Other", "unknown": "Unknown"}
KEY = {
    "wearer": "Wearer",
    "others": "Others",
    "audio": "Audio kept",
    "recorded": "Measures only",
    "unknown": "Speaker not known",
    "gap": "Gap",
}


class Said(NamedTuple):
    """One line of a transcript."""

    time: datetime
    who: str
    text: str
    player_seconds: float | None = None


def text(content: object) -> str:
    return escape(printable(content))


def document(title: str, body: Iterable[str]) -> Iterable[str]:
    style, script = (resources.files(__package__).joinpath(name).read_text("utf-8") for name in ("page.css", "page.js"))
    policy = f"default-src 'none'; media-src 'self' file:; style-src {_digest(style)}; script-src {_digest(script)}"
    yield (
        f'<!doctype html>\n<html lang="en"><head><meta charset="utf-8">{GENERATOR}\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        f"<title>{text(title)} · neckband</title><style>{style}</style></head>\n<body>\n"
    )
    yield from body
    yield f"<script>{script}</script></body></html>\n"


def band_header(band: str, days: Sequence[Period], has_words: bool, has_audio: bool) -> str:
    links = "".join(
        f'<a href="#day-{day:%F}">{_short_date(day)}</a>' for day in dict.fromkeys(day.start.date() for day in days)
    )
    key = "".join(f'<li><i class="{kind}"></i>{name}</li>' for kind, name in KEY.items())
    search = (
        '<div class="search"><input type="search" id="search" placeholder="Search what was said" '
        'aria-label="Search what was said"><output id="found" for="search"></output></div>'
    )
    copies = (
        "words and audio" if has_words and has_audio else "words" if has_words else "audio" if has_audio else "figures"
    )
    return (
        f'<header><p class="eyebrow">neckband report</p><h1>{text(band)}</h1>'
        "<p>Review each day, and remove what you do not want to hand over. This page is a copy: after you delete, "
        f"make it again, or it will keep the {copies} that it has now.</p>"
        f'<ul class="key">{key}</ul>{f"<nav>{links}</nav>" * (len(days) > 1)}</header>\n{search * has_words}'
    )


def day_section(
    day: Period, chart: str, cards: Sequence[str], gaps: Sequence[str], said: Sequence[Said], commands: dict[str, str]
) -> str:
    figures = {
        "Recorded": duration(day.recorded_s),
        "Wearer": _known(day.wearer_s),
        "Others": _known(day.others_s),
        "Conversations": "not known" if day.conversations is None else str(day.conversations),
        **_sound(day),
    }
    notes = ["The clock had not been set, so times may be wrong."] * (not day.clock_sure)
    if (unknown := day.recorded_s - day.known_s) >= 1:
        notes.append(f"For {duration(unknown)} it is not known who spoke. That time is not counted as silence.")
    more = [_details(f"Said outside conversations ({len(said)})", _lines(said), "rest")] * bool(said)
    more += [_details(f"Gaps ({len(gaps)})", f"<ul>{''.join(f'<li>{text(gap)}</li>' for gap in gaps)}</ul>")] * bool(
        gaps
    )
    more += [_details(purpose, _command(command)) for purpose, command in commands.items()]
    return (
        f'<section class="day" id="day-{day.start:%F}"><div class="card"><h2>{day.start:%A} {day.start.day} '
        f"{day.start:%B %Y} <small>{day.start:%Z}</small></h2>{_figures(figures)}{chart}"
        f"""{"".join(f'<p class="note">{note}</p>' for note in notes)}{"".join(more)}</div>\n"""
        f"{''.join(cards)}</section>\n"
    )


def anchor(conversation: Conversation) -> str:
    return f"conversation-{conversation.day}-{conversation.number}"


def conversation_card(row: Conversation, cells: Sums, player: str, said: Sequence[Said], command: str) -> str:
    figures = {"Wearer": _known(row.wearer_s), "Others": _known(row.others_s), "Exchanges": str(row.exchanges)}
    when = f"{row.start:%H:%M:%S}{'' if row.clock_sure else '?'} <small>{duration(row.length_s)}</small>"
    return (
        f'<article class="card conversation" id="{anchor(row)}"><h3><b>{row.number}</b> {when}</h3>'
        f'{_figures(figures | _sound(row))}<div class="listen">{conversation_chart(cells, row.length_s)}{player}'
        f"{_lines(said)}</div>{_command(command)}</article>\n"
    )


def player(path: str) -> str:
    return f'<audio controls preload="none" src="{quote(path)}"></audio>'


def no_player(why: str) -> str:
    return f'<p class="quiet">{text(why)}</p>'


def study_page(bands: Sequence[tuple[str, str, Sequence[Period]]]) -> Iterable[str]:
    """Each band's name, the path of its page, and its days."""
    yield f'<header><p class="eyebrow">neckband report</p><h1>{len(bands)} bands</h1></header>'
    for band, path, days in bands:
        totals = {
            "Days": str(len({day.start.date() for day in days})),
            "Recorded": duration(sum(day.recorded_s for day in days)),
            "Wearer": _known(_total(day.wearer_s for day in days)),
            "Others": _known(_total(day.others_s for day in days)),
            "Conversations": str(_total(day.conversations for day in days)).replace("None", "not known"),
        }
        yield f'<section class="card"><h2><a href="{quote(path)}">{text(band)}</a></h2>{_figures(totals)}</section>\n'


def _total(figures: Iterable[float | None]) -> float | None:
    known = [figure for figure in figures if figure is not None]
    return sum(known) if known else None


def _sound(row: Measures) -> dict[str, str]:
    def level(decibels: float) -> str:
        return f"{round(decibels)} <small>{row.level_unit}</small>".replace("-", "−")

    figures = {} if row.f0_hz is None else {"Pitch": f"{row.f0_hz:.0f} <small>Hz</small>"}
    levels = {"Voice": row.voice_db, "Ambient (A)": row.ambient_db}
    return figures | {name: level(decibels) for name, decibels in levels.items() if decibels is not None}


def _known(seconds: float | None) -> str:
    return "not known" if seconds is None else duration(seconds)


def _figures(figures: dict[str, str]) -> str:
    items = (
        f'<div class="is-{name.lower()[:6]}"><dt>{name}</dt><dd>{figure}</dd></div>' for name, figure in figures.items()
    )
    return f"<dl>{''.join(items)}</dl>"


def _lines(said: Sequence[Said]) -> str:
    def item(line: Said) -> str:
        time = f"{line.time:%H:%M:%S}"
        if line.player_seconds is not None:
            time = f'<button data-at="{line.player_seconds:.2f}" title="Play from here">{time}</button>'
        who = f'<b class="by-{line.who}">{SPEAKERS[line.who]}</b>'
        return f'<li><time>{time}</time>{who}<span dir="auto">{text(line.text)}</span></li>'

    return f'<ol class="lines">{"".join(map(item, said))}</ol>' if said else ""


def _details(summary: str, content: str, kind: str = "") -> str:
    return f'<details class="{kind}"><summary>{summary}</summary>{content}</details>'


def _command(command: str) -> str:
    return f'<div class="command"><code>{text(command)}</code><button class="copy">Copy</button></div>'


def _short_date(day: object) -> str:
    return f"{day:%a %-d %b}"


def _digest(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"
