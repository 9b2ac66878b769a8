"""Timelines, as SVG that stretches to any width. The labels around them are HTML, so that they do not stretch."""

import math
from collections.abc import Iterable, Iterator
from html import escape
from typing import NamedTuple

import numpy as np

from neckband.storage.format.layout import DAY_SECONDS
from neckband.study.stretch import Sums, added_up
from neckband.study.summaries import decibels

DAY_CELLS = 4320
CELL_SECONDS = DAY_SECONDS // DAY_CELLS
CONVERSATION_CELLS = 80
# The seconds between ticks and in each bar: the first pair is used that gives few enough ticks.
SCALES = ((120, 20), (300, 20), (600, 20), (1800, 60), (3600, 120), (7200, 240), (10800, 300), (14400, 400))
MOST_TICKS = 6
LEAST_LEVEL_RANGE_DB = 30
HEIGHT = 100
LEAST_BAR = 8  # so that a single word shows


class Mark(NamedTuple):
    """A span of the day to draw, in seconds since midnight."""

    start: float
    stop: float
    title: str
    link: str = ""


class DayChart:
    """Draws the part of a day in which anything was recorded."""

    def __init__(self, cells: Sums) -> None:
        used = np.flatnonzero(cells["recorded"] > 0)
        first, last = int(used[0]) * CELL_SECONDS, (int(used[-1]) + 1) * CELL_SECONDS
        for self._tick, self._bar in SCALES:
            self._start, self._stop = first // self._tick * self._tick, math.ceil(last / self._tick) * self._tick
            if self._stop - self._start <= MOST_TICKS * self._tick:
                break
        shown = cells[self._start // CELL_SECONDS : self._stop // CELL_SECONDS]
        self._bars = added_up(shown, (self._stop - self._start) // self._bar)

    def html(self, conversations: Iterable[Mark], gaps: Iterable[Mark], kept: dict[str, list[Mark]], unit: str) -> str:
        bars = self._bars
        gaps = list(gaps)
        # Only recorded time gets a background, so that an empty lane on it means silence.
        ground = _bars("ground", 1.0 * (bars["recorded"] > 1e-3), 1) + self._marks("gap faint", gaps)
        unknown = ground + _bars(
            "unknown", 1.0 * (bars["recorded"] - bars["wearer_known"] > bars["recorded"] / 2 + 1e-6), 1
        )
        unheard = ground + _bars(
            "unknown", 1.0 * (bars["recorded"] - bars["others_known"] > bars["recorded"] / 2 + 1e-6), 1
        )
        level, level_range = self._level()
        recorded = "".join(self._marks(kind, marks) for kind, marks in kept.items())
        lanes = (
            ("Conversations", "thin", self._marks("conversation", conversations)),
            ("Wearer", "", unknown + _bars("wearer", bars["wearer"] / self._bar)),
            ("Others", "", unheard + _bars("others", bars["others"] / self._bar)),
            (f"Ambient <small>{level_range and f'{level_range} {unit}'}</small>", "", unheard + level),
            ("Recorded", "thin", recorded + self._marks("gap", gaps)),
        )
        rows = (
            f'<span class="lane">{name}</span>{_svg(len(bars), kind, art + self._grid())}' for name, kind, art in lanes
        )
        ticks = "".join(f"<span>{tick // 3600:02}:{tick // 60 % 60:02}</span>" for tick in self._ticks())
        return f'<div class="timeline">{"".join(rows)}<div class="ticks">{ticks}</div></div>'

    def _ticks(self) -> range:
        return range(self._start, self._stop + 1, self._tick)

    def _grid(self) -> str:
        lines = "".join(f"M{(tick - self._start) / self._bar:g} 0V{HEIGHT}" for tick in self._ticks()[1:-1])
        return f'<path class="grid" d="{lines}"/>'

    def _level(self) -> tuple[str, str]:
        """The bars, and the range that they span."""
        levels = np.array([*map(decibels, self._bars["ambient_energy"], self._bars["ambient_time"])], float)
        if np.isnan(levels).all():
            return "", ""
        top = math.ceil(np.nanmax(levels) / 10) * 10
        bottom = min(math.floor(np.nanmin(levels) / 10) * 10, top - LEAST_LEVEL_RANGE_DB)
        heights = np.nan_to_num(np.maximum((levels - bottom) / (top - bottom), 0.02))
        return _bars("ambient", heights, 1), f"{bottom} to {top}".replace("-", "−")

    def _marks(self, kind: str, marks: Iterable[Mark]) -> str:
        return "".join(self._rectangles(kind, marks))

    def _rectangles(self, kind: str, marks: Iterable[Mark]) -> Iterator[str]:
        for start, stop, title, link in marks:
            if start < self._stop and stop > self._start:
                left, right = (
                    (min(max(time, self._start), self._stop) - self._start) / self._bar for time in (start, stop)
                )
                place = f'x="{left:.2f}" width="{max(right - left, len(self._bars) / 300):.2f}" height="{HEIGHT}"'
                shape = f'<rect class="{kind}" {place}><title>{escape(title)}</title></rect>'
                yield f'<a href="#{link}">{shape}</a>' if link else shape


def conversation_chart(cells: Sums, seconds: float) -> str:
    """The wearer above the line, and others below."""
    own, theirs = (_bars(side, cells[side] * len(cells) / seconds) for side in ("wearer", "others"))
    halves = f'<g transform="scale(1 .48)">{own}</g><g transform="matrix(1 0 0 -.48 0 {HEIGHT})">{theirs}</g>'
    return _svg(len(cells), "exchange", halves)


def _svg(width: int, kind: str, content: str) -> str:
    return f'<svg class="{kind}" viewBox="0 0 {width} {HEIGHT}" preserveAspectRatio="none">{content}</svg>'


def _bars(kind: str, shares: np.ndarray, width: float = 0.8) -> str:
    heights = np.clip(np.rint(shares * HEIGHT), LEAST_BAR, HEIGHT).astype(int).tolist()
    shown = np.flatnonzero(shares > 1e-4).tolist()
    steps = "".join(f"M{index} {HEIGHT}v-{heights[index]}h{width:g}V{HEIGHT}z" for index in shown)
    return f'<path class="{kind}" d="{steps}"/>' if steps else ""
