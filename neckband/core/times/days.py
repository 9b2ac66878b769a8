"""Days of the calendar: yesterday, tues, 25.12.2026, 3 Sept, or a whole month."""

import calendar
import contextlib
import re
from datetime import date, timedelta

from neckband.core.times.spelling import Unclear

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
MONTHS = (
    *("january", "february", "march", "april", "may", "june"),
    *("july", "august", "september", "october", "november", "december"),
)
SHORTEST_NAME = 3  # letters
LEAP_YEAR_CYCLE = 4
YEAR_FIRST = r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|((?:19|20)\d\d)(\d\d)(\d\d)"
YEAR_LAST = r"(\d\d?)[-/.](\d\d?)(?:[-/.](\d{4})?)?"


def parse_days(text: str, today: date) -> tuple[date, date]:
    """The first and last day that tidied text names. Without a year it is the latest that is not in the future."""
    words = re.sub(r"(?<=\d)(st|nd|rd|th)\b|\b(on|the|of)\b|,", " ", text).split()
    if len(words) == 2 and words[0] == "last" and (weekday := _name_index(words[1], WEEKDAYS)) is not None:
        day = today - timedelta((today.weekday() - weekday) % 7 or 7)
        return day, day
    weekday = _name_index(words[0], WEEKDAYS) if words else None
    if weekday is None:
        return _days(" ".join(words), today)
    if len(words) == 1:
        day = today - timedelta((today.weekday() - weekday) % 7)
        return day, day
    day, last = _days(" ".join(words[1:]), today)
    if day != last:
        raise ValueError(text)
    if day.weekday() != weekday:
        raise Unclear(f"names the wrong weekday: {day} is a {WEEKDAYS[day.weekday()].title()}. Correct one of them.")
    return day, day


def _days(text: str, today: date) -> tuple[date, date]:
    if text in ("today", "yesterday"):
        day = today - timedelta(text == "yesterday")
    elif found := re.fullmatch(YEAR_FIRST, text):
        day = date(*(int(number) for number in found.groups() if number))
    elif found := re.fullmatch(YEAR_LAST, text):
        day = _in_either_order(int(found[1]), int(found[2]), found[3], today)
    elif re.fullmatch(r"\d\d?[-/.]\d\d?[-/.]\d\d", text):
        raise Unclear("could have the year, the day or the month first. Write the date as 2027-01-02 or '2 Jan 2027'.")
    else:
        return _with_month_name(text, today)
    return day, day


def _in_either_order(first: int, second: int, year: str | None, today: date) -> date:
    readings = set()
    for month, day in (first, second), (second, first):
        with contextlib.suppress(ValueError):
            readings.add(_latest(year, month, day, today))
    if len(readings) > 1:
        raise Unclear("could have the day or the month first. Write the date as 2027-01-02 or '2 Jan 2027'.")
    (only,) = readings
    return only


def _with_month_name(text: str, today: date) -> tuple[date, date]:
    found = re.fullmatch(r"(?:(\d\d?)[-. ]*)?([a-z]+)[-. ]*(?:(\d\d?)\b[-. ]*)?(\d{4})?", text)
    if not found or (month := _name_index(found[2], MONTHS)) is None or (found[1] and found[3]):
        raise ValueError(text)
    day = found[1] or found[3]
    first = _latest(found[4], month + 1, int(day or 1), today)
    return first, first if day else first.replace(day=calendar.monthrange(first.year, first.month)[1])


def _latest(year: str | None, month: int, day: int, today: date) -> date:
    if year:
        return date(int(year), month, day)
    for back in range(LEAP_YEAR_CYCLE + 1):
        with contextlib.suppress(ValueError):
            if (candidate := date(today.year - back, month, day)) <= today:
                return candidate
    raise ValueError(month, day)


def _name_index(word: str, names: tuple[str, ...]) -> int | None:
    """The index of the name that this word spells or shortens."""
    word = word.rstrip(".").replace("weds", "wed")
    matches = (place for place, name in enumerate(names) if len(word) >= SHORTEST_NAME and name.startswith(word))
    return next(matches, None)
