"""Rows as CSV and JSON, which have the same columns."""

import csv
import json
from collections.abc import Iterable
from datetime import UTC
from typing import Any, TextIO

from neckband.core.terminal import printable
from neckband.study.types import Conversation, Measures, Period

COMMON = (
    *("band", "start_utc", "start_local", "length_s", "recorded_s", "known_s", "worn_s", "wearer_s", "others_s"),
    *("voiced_s", "turns", "f0_hz", "voice_db", "ambient_db", "level_unit", "clock_sure"),
)
COLUMNS = {
    "day": (*COMMON, "conversations"),
    "hour": (*COMMON, "conversations"),
    "conversation": (*COMMON, "day", "conversation", "exchanges"),
    "turn": COMMON,
}
FORMULA_STARTS = ("=", "+", "-", "@")
BYTE_ORDER_MARK = "\ufeff"


def values(band: str, row: Measures) -> list[Any]:
    """In the order of COLUMNS."""
    utc = row.start.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    seconds = row.length_s, row.recorded_s, row.known_s, row.worn_s, row.wearer_s, row.others_s, row.voiced_s
    found = [band, utc, row.start.isoformat(" ", "seconds")[:19], *(each and round(each, 3) for each in seconds)]
    found += [row.turns, row.f0_hz, *(level and round(level, 2) for level in (row.voice_db, row.ambient_db))]
    found += [row.level_unit, row.clock_sure]
    if isinstance(row, Period):
        found.append(row.conversations)
    elif isinstance(row, Conversation):
        found += [row.day.isoformat(), row.number, row.exchanges]
    return found


def write_csv(out: TextIO, by: str, rows: Iterable[tuple[str, Measures]], is_ascii: bool) -> None:
    """What is not known is an empty cell, which pandas reads as NaN and R as NA."""
    if not is_ascii:
        out.write(BYTE_ORDER_MARK)  # without it, Excel misreads UTF-8
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(COLUMNS[by])
    sure = COMMON.index("clock_sure")
    for band, row in rows:
        cells = values(as_text(band), row)
        cells[sure] = str(cells[sure]).upper()  # the one spelling that all three take for a truth value
        writer.writerow(cells)


def write_json(out: TextIO, by: str, rows: Iterable[tuple[str, Measures]]) -> None:
    """A list, written as it is made."""
    out.write("[")
    for index, (band, row) in enumerate(rows):
        out.write((",\n" if index else "") + json.dumps(dict(zip(COLUMNS[by], values(band, row), strict=True))))
    out.write("]\n")


def as_text(text: str) -> str:
    """So that a spreadsheet does not run it as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
