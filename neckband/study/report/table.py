"""Rows as a table for a terminal 80 columns wide, each with a small timeline."""

from collections.abc import Iterable, Iterator

import numpy as np

from neckband.core.terminal import printable
from neckband.study.report.bands import Bands
from neckband.study.stretch import Sums
from neckband.study.summaries import Charted
from neckband.study.types import Conversation, Measures, Period

CELLS = {"day": 24, "hour": 20, "conversation": 20}
WEARER_BARS = "▂▄▆█"
WEARER_SHARES = (0.01, 0.1, 0.25, 0.5)  # of a cell's known time, from which each bar is drawn
OTHERS_SHARE = 0.05
LEGEND = f"{WEARER_BARS} the wearer talks  ░ only others  · quiet  ? not known  blank: not recorded"
NOTHING = {by: f"no {by} was found. `--by hour` shows what was recorded and known." for by in ("conversation", "turn")}
NOTHING_STORED = "nothing is stored for that range. `neckband list` shows what was moved or deleted."
UNKNOWN = "-"
FIGURES = f"{'Wearer':>8}{'Others':>8}{'Hz':>5}{'Voice':>6}{'Amb.':>5}"
HEADINGS = {
    "day": f"{'Day':<11}{'Recorded':>8}{FIGURES}{'Conv':>5} 0     6     12    18",
    "hour": f"{'  Hour':<11}{'Recorded':>8}{FIGURES}{'Conv':>5} :00  :15  :30  :45",
    "conversation": f"{'  # From':<13}{'Length':>8}{FIGURES}{'Exch':>5} Start to end",
    "turn": f"{'  From':<13}{'Length':>8}{'Talk':>8}{'Voiced':>8}{'Hz':>5}{'Voice':>6}{'Amb.':>5}",
}


def table_lines(bands: Bands, by: str) -> Iterator[str]:
    table = Table(by)
    for index, (catalog, _, rows) in enumerate(bands.rows(by, CELLS.get(by, 1))):
        yield from [""] * bool(index)
        yield from table.lines(catalog.name, rows)
    yield from table.notes()


class Table:
    """Makes the lines of each band in turn, and remembers what the notes below them must explain."""

    def __init__(self, by: str) -> None:
        self._by = by
        self._units: set[str] = set()
        self._is_unsure = False

    def lines(self, band: str, rows: Iterable[Charted[Measures]]) -> Iterator[str]:
        day, context, recorded, known = None, None, 0.0, 0.0
        for row, cells in rows:
            if context != (row.start.tzinfo, row.level_unit):
                context = row.start.tzinfo, row.level_unit
                yield f"{printable(band)}: times in {row.start:%Z}, levels in {row.level_unit}"
                yield HEADINGS[self._by]
            if self._by != "day" and day != row.start.date():
                day = row.start.date()
                yield f"{day:%a %Y-%m-%d}"
            yield self._line(row, cells).rstrip()
            recorded, known = recorded + row.recorded_s, known + row.known_s
            self._units.add(row.level_unit)
            self._is_unsure |= not row.clock_sure
        if context is None:
            yield f"{printable(band)}: {NOTHING.get(self._by, NOTHING_STORED)}"
        elif recorded - known >= 1:
            yield f"For {duration(recorded - known)} of this, who spoke is not known. That is not counted as silence."

    def notes(self) -> Iterator[str]:
        if self._units and self._by != "turn":
            yield LEGEND
        if self._is_unsure:
            yield "A time with ? is from a clock that had not been set, and may be wrong."

    def _line(self, row: Measures, cells: Sums) -> str:
        mark = " " if row.clock_sure else "?"
        levels = f"{_whole(row.f0_hz):>5}{_whole(row.voice_db):>6}{_whole(row.ambient_db):>5}"
        figures = f"{duration(row.wearer_s):>8}{duration(row.others_s):>8}{levels}"
        if isinstance(row, Period):
            when = f"{row.start:%Y-%m-%d}{mark}" if self._by == "day" else f"  {row.start:%H:%M}{mark}"
            return f"{when:<11}{duration(row.recorded_s):>8}{figures}{_whole(row.conversations):>5} {timeline(cells)}"
        if isinstance(row, Conversation):
            when = f"{row.number:>3} {row.start:%H:%M:%S}{mark}"
            return f"{when}{duration(row.length_s):>8}{figures}{row.exchanges:>5} {timeline(cells)}"
        when = f"  {row.start:%H:%M:%S}.{row.start.microsecond // 100000}{mark}"
        return f"{when}{row.length_s:>6.2f} s{row.wearer_s or 0:>6.2f} s{row.voiced_s or 0:>6.2f} s{levels}"


def timeline(cells: Sums) -> str:
    known = np.maximum(cells["wearer_known"], 1e-9)
    bars = np.searchsorted(WEARER_SHARES, cells["wearer"] / known, "right")
    marks = np.array(["·", *WEARER_BARS])[bars]
    marks[(bars == 0) & (cells["others"] >= OTHERS_SHARE * known)] = "░"
    marks[(marks == "·") & (np.minimum(known, cells["others_known"]) < cells["recorded"] / 2)] = "?"
    marks[cells["recorded"] < 1e-3] = " "
    return "".join(marks)


def duration(seconds: float | None) -> str:
    """As 45s, 12m05s or 3h20m."""
    if seconds is None:
        return UNKNOWN
    if round(seconds) >= 3600:
        return "{}h{:02}m".format(*divmod(round(seconds / 60), 60))
    minutes, whole = divmod(round(seconds), 60)
    return f"{minutes}m{whole:02}s" if minutes else f"{whole}s"


def _whole(figure: float | None) -> str:
    return UNKNOWN if figure is None else str(round(figure))
