"""Rows as CSV and JSON, which have the same columns."""

import csv
import json
from collections.abc import Iterator
from datetime import UTC
from itertools import chain, islice
from types import SimpleNamespace
from typing import Any

from neckband.core.terminal import printable
from neckband.storage.format.words import WORDS_FILE
from neckband.storage.read.catalog import Catalog, Range
from neckband.study.report.bands import Bands, Rows
from neckband.study.transcripts.reading import Line, lines
from neckband.study.types import Conversation, Measures, Period, Turn

COMMON = (
    *("band", "start_utc", "start_local", "length_s", "recorded_s", "known_s", "worn_s", "wearer_s", "others_s"),
    *("voiced_s", "turns", "f0_hz", "voice_db", "ambient_db", "level_unit", "clock_sure"),
)
COLUMNS = {
    "day": (*COMMON, "conversations"),
    "hour": (*COMMON, "conversations"),
    "conversation": (*COMMON, "day", "conversation", "exchanges"),
    "turn": (*COMMON, "text"),
}
CLOCK_SURE = COMMON.index("clock_sure")
FORMULA_STARTS = ("=", "+", "-", "@")
BYTE_ORDER_MARK = "\ufeff"


def values(band: str, row: Measures) -> list[Any]:
    """In the order of COLUMNS, less a turn's text."""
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


def csv_lines(bands: Bands, by: str) -> Iterator[str]:
    """What is not known is an empty cell, which pandas reads as NaN and R as NA."""
    # `writerow` gives back what `write` does, which here is the line.
    writer = csv.writer(SimpleNamespace(write=str), lineterminator="")
    rows = _rows(bands, by)
    first = list(islice(rows, 1))  # so that a missing key leaves no header, which would look like an empty result
    has_words = by == "turn" and any(_is_transcribed(*store, bands) for store in bands.stores)
    is_ascii = not has_words and all(catalog.name.isascii() for catalog, _ in bands.stores)
    yield BYTE_ORDER_MARK * (not is_ascii) + writer.writerow(COLUMNS[by])  # without it, Excel misreads UTF-8
    for row in chain(first, rows):
        row[0] = as_text(row[0])
        if has_words and row[-1]:
            row[-1] = as_text(row[-1])
        row[CLOCK_SURE] = str(row[CLOCK_SURE]).upper()  # the spelling that pandas, R and Excel all read as a boolean
        yield writer.writerow(row)


def json_lines(bands: Bands, by: str) -> Iterator[str]:
    """A list, written as it is made."""
    opening = "["
    for row in _rows(bands, by):
        yield opening + json.dumps(dict(zip(COLUMNS[by], row, strict=True)))
        opening = ","
    yield "[]" if opening == "[" else "]"


def _rows(bands: Bands, by: str) -> Iterator[list[Any]]:
    for catalog, wanted, rows in bands.rows(by):
        if by == "turn":
            said = lines(catalog, wanted, bands.identities) if _is_transcribed(catalog, wanted, bands) else iter(())
            yield from ([*values(catalog.name, turn), text] for turn, text in _with_words(rows, said))
        else:
            yield from (values(catalog.name, row) for row, _ in rows)


def _with_words(turns: Rows, said: Iterator[Line]) -> Iterator[tuple[Turn, str | None]]:
    """Each of the wearer's lines goes with the first turn that ends after it begins."""
    own = (line for line in said if line.who == "wearer")
    line = next(own, None)
    for turn, _ in turns:
        texts = []
        while line and (line.segment, line.start) < (turn.place.last, turn.place.stop_sample):
            texts.append(line.text)
            line = next(own, None)
        yield turn, " ".join(texts) or None


def _is_transcribed(catalog: Catalog, wanted: Range, bands: Bands) -> bool:
    return any(next(day.added(WORDS_FILE, bands.identities), None) for day in catalog.days(wanted))


def as_text(text: str) -> str:
    """So that a spreadsheet does not run it as a formula."""
    text = printable(text)
    return f"'{text}" if text.lstrip().startswith(FORMULA_STARTS) else text
