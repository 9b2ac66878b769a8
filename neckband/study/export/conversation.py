"""Finds the conversation that `export --conversation` names."""

from datetime import UTC, date, datetime, time
from itertools import islice
from typing import Any

from neckband.core.errors import NeckbandError
from neckband.storage.format.layout import DAY_SECONDS
from neckband.storage.read.catalog import Catalog
from neckband.storage.read.ranges import Range
from neckband.study.reading import StretchReader, utc_offset
from neckband.study.summaries import conversations
from neckband.study.types import Conversation

MOST_OFFSET_SECONDS = 14 * 3600


def find_conversation(
    catalog: Catalog, wanted: Range, identities: list[Any], day: date | None, number: int
) -> Conversation:
    """With no day, the range must hold just one conversation of that number."""
    rows = conversations(StretchReader(catalog, _on_day(catalog, wanted, day) if day else wanted, identities, True))
    matches = (row for row, _ in rows if row.number == number and day in (None, row.day))
    match list(islice(matches, 2)):
        case [only]:
            return only
        case [first, second]:
            raise NeckbandError(
                f"numbers start at 1 on each day, and both {first.day} and {second.day} have a {number}.\n"
                f"Name the day, as in --conversation {first.name}, or with --from."
            )
    raise NeckbandError(
        f"there is no conversation {number} {f'on {day}' if day else 'in that range'}.\n"
        "'neckband report --by conversation' lists them."
    )


def _on_day(catalog: Catalog, wanted: Range, day: date) -> Range:
    """The part of the range that lies on this day of the band's, with an hour to spare for summer time."""
    midnight = datetime.combine(day, time(), UTC).timestamp()
    anywhere = Range(midnight - MOST_OFFSET_SECONDS, midnight + DAY_SECONDS + MOST_OFFSET_SECONDS)
    if near := next(catalog.segments(anywhere), None):
        midnight -= utc_offset(near.record)
    return wanted._replace(
        start=max(wanted.start, midnight - 3600), stop=min(wanted.stop, midnight + DAY_SECONDS + 3600)
    )
