"""Moments on the wall clock: a day, a time of day, or both. They are local unless they name an offset."""

import math
import re
from datetime import date, datetime, time, timedelta, tzinfo

from neckband.core.times.days import parse_days
from neckband.core.times.spelling import Unclear

ZONE = r"z|(?:utc|gmt)?[+-]\d\d(?::?\d\d)?|utc|gmt"
TIME_OF_DAY = re.compile(
    r"(?:^|(?<=[ t]))(?P<hour>\d\d?)(?=[:.]\d\d| ?[ap]m)(?:[:.](?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?)?"
    rf" ?(?P<half>[ap]m)? ?(?P<zone>{ZONE})?(?=[ ,]|$)"
)


def in_digits(text: str) -> str:
    """Rewrites noon, midnight and ISO 8601 without punctuation in the form that TIME_OF_DAY reads."""
    if re.fullmatch(r"\d{8}t\d{4,6}.*", text):
        return datetime.fromisoformat(text.upper()).isoformat().lower()
    text = re.sub(r"(\b12(:00)? ?)?(noon|midday)\b", "12:00pm", text)
    return re.sub(r"(\b12(:00)? ?)?midnight\b", "0:00", text)


def parse_moment(text: str, today: date, usual_day: date) -> tuple[float, float]:
    """The UTC at which it begins and ends, which differ only for whole days. A bare time falls on `usual_day`."""
    clock = TIME_OF_DAY.search(text)
    if not clock:
        first, last = parse_days(text, today)
        return start_of(first), start_of(last + timedelta(1))
    rest = re.sub(r"(?<=\d)t$|\bat $", "", text[: clock.start()]) + text[clock.end() :]
    first, last = parse_days(rest, today) if rest.strip() else (usual_day, usual_day)
    if first != last:
        raise ValueError(text)
    instant = _instant(first, clock)
    return instant, instant


def start_of(day: date) -> float:
    return datetime.combine(day, time()).timestamp()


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
        raise Unclear(f"came twice, as the clocks went back. Write {' or '.join(choices)}.")
    if first > again:
        raise Unclear("never came, as the clocks went forward. Give a time before or after the change.")
    return first + fraction


def _zone(text: str | None) -> tzinfo | None:
    return time.fromisoformat(f"00:00{re.sub('[a-z]', '', text) or 'Z'}").tzinfo if text else None
