"""Times as people type them. They are local unless they name an offset, and nothing ambiguous is guessed."""

import math
import re
import unicodedata
from datetime import date, datetime, time, timedelta, tzinfo
from typing import NamedTuple

from neckband.errors import NeckbandError
from neckband.storage.read.catalog import Range

EXAMPLES = "14:30, 'yesterday 9am', -10m, 2027-01-02T14:30 or a segment number"
UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
LENGTH = r"(\d+(?:[.,]\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) ?"
WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
DATES = ("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d-%b-%Y")
CLOCK = re.compile(
    r"(?:^|(?<=[ t]))(?P<hour>\d\d?)(?=[:.]\d\d| ?[ap]m)(?:[:.](?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r" ?(?P<half>[ap]m)? ?(?P<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?)?(?= |$)"
)


class Moment(NamedTuple):
    start: float
    stop: float  # later than the start only for a whole day
    day: date


def parse_range(start: str | None, stop: str | None, now: float) -> Range:
    """A bare time or a +10m in `stop` counts from `start`. A day or a segment number there is included whole."""
    wanted, origin = Range(), None
    if start is not None:
        if (number := _segment_number(start)) is not None:
            wanted = wanted._replace(first=number)
        else:
            origin = _moment(start, now, None)
            wanted = wanted._replace(start=origin.start)
    if stop is not None:
        if (number := _segment_number(stop)) is not None:
            wanted = wanted._replace(last=number)
        else:
            wanted = wanted._replace(stop=_moment(stop, now, origin).stop)
    if wanted.start >= wanted.stop or wanted.first > wanted.last:
        raise NeckbandError(f"--to {stop!r} is not after --from {start!r}. If they are on different days, name both.")
    return wanted


def parse_length(text: str) -> float | None:
    """The seconds in 90s, 20 min or 1h30m."""
    text = _tidy(text)
    if not re.fullmatch(f"(?:{LENGTH})+", text) or re.search(r",\d{3}", text):  # 1,000 may be a thousand or one
        return None
    return sum(float(number.replace(",", ".")) * UNITS[unit[0]] for number, unit in re.findall(LENGTH, text))


def _tidy(text: str) -> str:
    text = re.sub("[‐-―−]", "-", unicodedata.normalize("NFKC", text).lower())
    return " ".join(re.sub(r"([ap])\.m\.?", r"\1m", text).split()).rstrip("?")  # `list` marks unsure times with ?


def _segment_number(text: str) -> int | None:
    match = re.fullmatch(r"#?(\d{1,18})", _tidy(text))
    return int(match[1]) if match else None


def _moment(typed: str, now: float, origin: Moment | None) -> Moment:
    try:
        start, stop = _bounds(_tidy(typed), now, origin)
        return Moment(start, stop, date.fromtimestamp(start))
    except _Unclear as doubt:
        raise NeckbandError(f"{typed!r} {doubt}") from None
    except (ValueError, OverflowError, OSError):
        raise NeckbandError(f"{typed!r} is not a time. Write it as {EXAMPLES}.") from None


class _Unclear(Exception):
    pass


def _bounds(text: str, now: float, origin: Moment | None) -> tuple[float, float]:
    if text == "now":
        return now, now
    if (length := parse_length(re.sub(r"^[+-]| ago$", "", text))) is not None:
        if text.startswith("-") or text.endswith("ago"):
            return now - length, now - length
        if text.startswith("+") and origin:
            return origin.start + length, origin.start + length
        bare = text.lstrip("+")
        raise _Unclear(f"needs a direction: '-{bare}' is before now, and --to '+{bare}' is after a --from time.")
    if re.fullmatch(r"\d{8}t\d{4,6}.*", text):  # ISO with no punctuation
        text = datetime.fromisoformat(text.upper()).isoformat().lower()
    text = text.replace("noon", "12:00").replace("midnight", "0:00")
    today = date.fromtimestamp(now)
    clock = CLOCK.search(text)
    if not clock:
        day = _day(text, today)
        midnights = (datetime.combine(day + timedelta(days), time()).timestamp() for days in (0, 1))
        return next(midnights), next(midnights)
    rest = re.sub(r"(?<=\d)t$|\bat $", "", text[: clock.start()]) + text[clock.end() :]
    day = _day(rest, today) if rest.strip() else origin.day if origin else today
    instant = _instant(day, clock)
    return instant, instant


def _day(text: str, today: date) -> date:
    text = " ".join(re.sub(r"(?<=\d)(st|nd|rd|th)\b|,", " ", text).split())
    if text in ("today", "yesterday"):
        return today - timedelta(text == "yesterday")
    for number, name in enumerate(WEEKDAYS):
        if text.removeprefix("last ") in (name, name[:3]):
            back = (today.weekday() - number) % 7
            return today - timedelta(back or (7 if text.startswith("last") else 0))
        text = re.sub(f"^({name}|{name[:3]}) ", "", text)
    if re.fullmatch(r"\d\d?[/.-]\d\d?([/.-]\d+)?", text):
        raise _Unclear("could have the day or the month first. Write the date as 2027-01-02 or '2 Jan 2027'.")
    for dated, latest in ((text, date.max), (f"{text} {today.year}", today), (f"{text} {today.year - 1}", today)):
        for form in DATES:
            try:
                if (day := datetime.strptime(dated, form).date()) <= latest:
                    return day
            except ValueError:
                continue
    raise ValueError(text)


def _instant(day: date, clock: re.Match[str]) -> float:
    hour, minute = int(clock["hour"]), int(clock["minute"] or 0)
    fraction, second = math.modf(float((clock["second"] or "0").replace(",", ".")))
    if clock["half"]:
        if not 1 <= hour <= 12:
            raise ValueError(hour)
        hour = hour % 12 + 12 * (clock["half"] == "pm")
    if (hour, minute, second) == (24, 0, 0):
        day, hour = day + timedelta(1), 0
    moment = datetime.combine(day, time(hour, minute, int(second)), _zone(clock["zone"]))
    first, again = moment.timestamp(), moment.replace(fold=1).timestamp()
    if first < again:
        choices = (datetime.fromtimestamp(instant).astimezone().isoformat() for instant in (first, again))
        raise _Unclear(f"came twice, as the clocks went back. Write {' or '.join(choices)}.")
    if first > again:
        raise _Unclear("never came, as the clocks went forward. Give a time before or after the change.")
    return first + fraction


def _zone(text: str | None) -> tzinfo | None:
    return time.fromisoformat(f"00:00{text if text[0] in '+-' else 'Z'}").tzinfo if text else None
