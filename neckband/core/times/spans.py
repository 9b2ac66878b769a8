"""Two times of day in one text, as in 'yesterday 09:00-10:00', told apart from a time with a UTC offset."""

import re
from datetime import date, datetime, timedelta

from neckband.core.times.moments import ZONE, parse_moment
from neckband.core.times.spelling import Unclear

HALF_DAY_SECONDS = 12 * 3600
WESTERNMOST_OFFSET = "12:00"
DIGITS = r"\d\d?(?:[:.]\d\d(?::\d\d(?:[.,]\d+)?)?)?"
SPAN = re.compile(
    rf"(?P<before>|.*[ t])(?P<start>{DIGITS}) ?(?P<start_half>[ap]m)? ?(?:-|to|until|till) ?"
    rf"(?P<stop>{DIGITS}) ?(?P<stop_half>[ap]m)?(?P<after> ?(?:{ZONE})?(?:[ ,].*)?)"
)


def find_span(text: str, alone: bool) -> re.Match[str] | None:
    """`alone` says that the command was given no other time, so that a span could be meant."""
    span = SPAN.fullmatch(text)
    if not span or not (re.search(r"[:.]", span["start"]) or span["start_half"] or span["stop_half"]):
        return None
    dated = re.fullmatch(r"\d{4}-\d\d-\d\d[ t]", span["before"])
    offset = re.fullmatch(r".*\d-(\d\d(?::\d\d)?)", text)
    if not (dated and offset and offset[1] <= WESTERNMOST_OFFSET and ":" in span["start"]):
        return span
    if span["start"].count(":") == 2:
        return None
    as_offset = datetime.fromisoformat(text.upper())
    is_local_offset = as_offset.utcoffset() == as_offset.astimezone().utcoffset()
    is_iso = span["before"].endswith("t")
    if is_iso and (is_local_offset or not alone or span["stop"] <= span["start"]):
        return None
    if is_iso or is_local_offset:
        raise Unclear(f"may be a span or have a UTC offset. Use --from and --to, or write {as_offset.isoformat()}.")
    return span


def parse_span(span: re.Match[str], today: date) -> tuple[float, float]:
    """Its start and stop in UTC. It may cross midnight."""

    def at(digits: str, half: str | None) -> float:
        return parse_moment(f"{span['before']}{digits}{half or ''}{span['after']}", today, today)[0]

    stop = at(span["stop"], span["stop_half"])
    if span["stop_half"] and not span["start_half"] and re.match(r"([1-9]|1[0-2])\b", span["start"]):
        # 2-3pm and 11-1pm: the start is the reading that comes shortly before the stop.
        start = min((at(span["start"], half) for half in ("am", "pm")), key=lambda start: (stop - start) % 86400)
    else:
        start = at(span["start"], span["start_half"])
    if stop <= start:
        stop = (datetime.fromtimestamp(stop) + timedelta(1)).timestamp()
        is_midnight = datetime.fromtimestamp(stop).strftime("%T") == "00:00:00"
        if stop - start >= HALF_DAY_SECONDS and not is_midnight:  # more likely 12:15-1:30, or an offset
            raise Unclear("ends before it begins. Use the 24-hour clock, or give --from and --to with their days.")
    return start, stop
