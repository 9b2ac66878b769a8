"""--from and --to, as the two edges of a range."""

import contextlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

from neckband.core.errors import NeckbandError
from neckband.core.times.lengths import may_mean_months, parse_length
from neckband.core.times.moments import in_digits, parse_moment, start_of
from neckband.core.times.spans import find_span, parse_span
from neckband.core.times.spelling import Unclear, tidy

EXAMPLES = "14:30, 'yesterday 9am', 09:00-10:00, -10m, 2027-01-02T14:30 or seg1207"


@dataclass(frozen=True)
class Wall:
    """A moment named by the wall clock."""

    utc: float


@dataclass(frozen=True)
class Ago:
    """A moment named by its distance from now, which holds even where the wall clock is wrong."""

    seconds: float


@dataclass(frozen=True)
class Number:
    """A whole segment or, with `seconds`, a moment in it. No correction of the clock moves it."""

    sequence: int
    seconds: float | None = None


Edge = Wall | Ago | Number


class Asked(NamedTuple):
    """A range as it was typed, before it is looked up in a store. None is an open end."""

    start: Edge | None = None
    stop: Edge | None = None


def parse_range(start: str | None, stop: str | None, now: float, *, bare_numbers: bool = True) -> Asked:
    """A bare time or a +10m in `stop` counts from `start`. A day or a segment there is included whole.

    Without `bare_numbers`, 1207 is refused: it may be a segment or a time of day.
    """
    first = last = None
    if start is not None:
        with _explained(start):
            if span := find_span(_prepared(start), alone=stop is None):
                if stop is not None:
                    raise Unclear("already says where the range ends. Leave out --to.")
                return Asked(*map(Wall, parse_span(span, date.fromtimestamp(now))))
            first = _edges(start, now, None, bare_numbers)[0]
    if stop is not None:
        with _explained(stop):
            if find_span(_prepared(stop), alone=start is None):
                raise Unclear("is a span of time. Give it as --from, and leave out --to.")
            may_be_an_hour = isinstance(first, Number) and str(start).strip().isdecimal()  # --from 9 --to +10m
            last = _edges(stop, now, None if may_be_an_hour else first, bare_numbers)[1]
    if first and last and _is_backwards(first, last, now):
        raise NeckbandError(f"--to {stop!r} is not after --from {start!r}. If they are on different days, name both.")
    return Asked(first, last)


def wall_time(edge: Wall | Ago, now: float) -> float:
    return edge.utc if isinstance(edge, Wall) else now - edge.seconds


@contextlib.contextmanager
def _explained(typed: str) -> Iterator[None]:
    try:
        yield
    except Unclear as doubt:
        raise NeckbandError(f"{typed!r} {doubt}") from None
    except (ValueError, OverflowError, OSError):
        raise NeckbandError(f"{typed!r} is not a time. Write it as {EXAMPLES}.") from None


def _prepared(typed: str) -> str:
    return in_digits(tidy(typed))


def _edges(typed: str, now: float, origin: Edge | None, bare_numbers: bool) -> tuple[Edge, Edge]:
    """What the text means as a start, and as a stop."""
    text = _prepared(typed)
    if edge := _number(text, bare_numbers) or _relative(typed, origin):
        if not isinstance(edge, Number):
            date.fromtimestamp(wall_time(edge, now))  # refuses a year outside the calendar
        return edge, edge
    today = date.fromtimestamp(now)
    begun = wall_time(origin, now) if isinstance(origin, Wall | Ago) else None
    day = today if begun is None else date.fromtimestamp(begun)
    start, stop = parse_moment(text, today, day)
    if begun is not None and start == stop == start_of(day) and (begun > stop or "midnight" in typed.lower()):
        stop = start_of(day + timedelta(1))  # --from 22:00 --to midnight
    return Wall(start), Wall(stop)


def _number(text: str, bare_numbers: bool) -> Number | None:
    if within := re.fullmatch(r"seg(\d{1,18}) ?\+ ?(\d{1,4}(?:\.\d+)?)s", text):
        return Number(int(within[1]), float(within[2]))
    found = re.fullmatch(r"(#|seg(?:ment)?[ :]?)?(\d{1,18})", text)
    if not found or re.fullmatch(r"(19|20)\d{6}", text):  # that is a date
        return None
    number = int(found[2])
    is_folder_name = len(text) == 8 and text.startswith("0")
    if found[1] or is_folder_name or (bare_numbers and not re.fullmatch(r"0\d{3}", text)):
        return Number(number)
    raise Unclear(f"could be a segment or a time. Write seg{number} for the segment, or a time such as 09:30.")


def _relative(typed: str, origin: Edge | None) -> Edge | None:
    text = tidy(typed)
    if text == "now":
        return Ago(0)
    bare = re.sub(r"^[+-]| ago$", "", text)
    if may_mean_months(typed) and parse_length(re.sub(r"months?", "m", bare)) is not None:
        raise Unclear("counts in months, or could. Write minutes as -6min, and months as days, such as -180d.")
    if (length := parse_length(bare)) is None:
        return None
    if text.startswith("-") or text.endswith("ago"):
        return Ago(length)
    if text.startswith("+") and isinstance(origin, Wall | Ago):
        return Wall(origin.utc + length) if isinstance(origin, Wall) else Ago(origin.seconds - length)
    if text.startswith("+") and isinstance(origin, Number):
        return Number(origin.sequence, (origin.seconds or 0.0) + length)
    raise Unclear(f"needs a direction: '-{bare}' is before now, and --to '+{bare}' is after a --from time.")


def _is_backwards(start: Edge, stop: Edge, now: float) -> bool:
    if isinstance(start, Number) or isinstance(stop, Number):
        if not (isinstance(start, Number) and isinstance(stop, Number)):
            return False
        return (start.sequence, start.seconds or 0) >= (
            stop.sequence,
            math.inf if stop.seconds is None else stop.seconds,
        )
    return wall_time(start, now) >= wall_time(stop, now)
