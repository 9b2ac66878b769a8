"""A store for Python programs: typed turns, measures and audio by time range."""

import os
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, NamedTuple

from neckband.config.values import TRACKS
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.core.times.ranges import parse_range
from neckband.storage.format.clock import read_clock
from neckband.storage.format.record import Damaged, inside
from neckband.storage.read.ages import Now
from neckband.storage.read.catalog import Catalog
from neckband.storage.read.lookup import look_up
from neckband.storage.read.ranges import Range
from neckband.storage.read.stores import open_stores
from neckband.study import summaries
from neckband.study.export.joiner import mixed
from neckband.study.export.plan import MIX, sources
from neckband.study.reading import StretchReader, utc_offset
from neckband.study.stretch import Stretch, zone
from neckband.study.types import Conversation, Period, Speech, Turn

PathLike = str | os.PathLike[str]
Time = datetime | str | None  # text is read as --from and --to are; a datetime with no zone is local


class AudioBlock(NamedTuple):
    """Unbroken audio of one track: at most one segment of it."""

    start: datetime
    rate: int
    samples: Floats  # (sample,), or (sample, channel) for raw; full scale is ±1


class Store:
    """One band's recordings. Each method yields in the order of recording, and holds only a few hours in memory."""

    def __init__(self, catalog: Catalog, identities: list[Any]) -> None:
        self.catalog, self._identities = catalog, identities

    def __repr__(self) -> str:
        return f"<Store {self.name!r} at {self.catalog.path}>"

    @property
    def name(self) -> str:
        return self.catalog.name

    def turns(self, start: Time = None, stop: Time = None) -> Iterator[Turn]:
        """The wearer's turns, cut where the range cuts them."""
        return (turn for stretch in self._stretches(start, stop) for turn in summaries.turns(stretch))

    def others(self, start: Time = None, stop: Time = None) -> Iterator[Speech]:
        """When other people speak."""
        return (speech for stretch in self._stretches(start, stop) for speech in summaries.others(stretch))

    def conversations(self, start: Time = None, stop: Time = None) -> Iterator[Conversation]:
        """Those that the range touches, each whole."""
        return (charted.row for charted in summaries.conversations(self._stretches(start, stop, whole=True)))

    def measures(self, start: Time = None, stop: Time = None, by: Literal["day", "hour"] = "hour") -> Iterator[Period]:
        """Of each day or hour in which anything was recorded."""
        if by not in summaries.PERIOD_SECONDS:
            raise NeckbandError(f'by is "day" or "hour", not {by!r}. For the others, use conversations() or turns().')
        return (charted.row for charted in summaries.periods(self._stretches(start, stop), by))

    def audio(
        self, start: Time | Conversation | Turn = None, stop: Time = None, track: str = MIX
    ) -> Iterator[AudioBlock]:
        """What is stored of a track in a range, a conversation or a turn. Gaps are left out, not filled."""
        if track not in (*TRACKS, MIX):
            raise NeckbandError(f"there is no track {track!r}. Use one of: {', '.join((*TRACKS, MIX))}.")
        return self._audio(self._range(start.place if isinstance(start, Conversation | Turn) else start, stop), track)

    def _audio(self, wanted: Range, track: str) -> Iterator[AudioBlock]:
        for segment in self.catalog.segments(wanted):
            record = segment.record
            needed = sources(record, track)
            try:
                if segment.damage:
                    raise Damaged(segment.damage)
                decoded = list(segment.audio(needed, self._identities).values()) if needed else []
            except Damaged:
                raise _damage_error([record.sequence]) from None
            if decoded:
                samples = decoded[0] if track == "raw" else mixed([side[:, 0] for side in decoded])
                for begin, end in inside(record.kept(None if track == MIX else track), *wanted.cut(record)):
                    moment = datetime.fromtimestamp(record.time_at(begin), zone(utc_offset(record)))
                    yield AudioBlock(moment, record.rate, samples[begin:end])

    def _stretches(self, start: Time, stop: Time, whole: bool = False) -> Iterator[Stretch]:
        reader = StretchReader(self.catalog, self._range(start, stop), self._identities, whole)
        yield from reader
        if reader.damaged:
            raise _damage_error(reader.damaged)

    def _range(self, start: Time | Range, stop: Time) -> Range:
        if isinstance(start, Range):
            return start
        typed = (edge.astimezone().isoformat() if isinstance(edge, datetime) else edge for edge in (start, stop))
        now = Now.by(read_clock())
        return look_up(self.catalog, parse_range(next(typed), next(typed), now.utc), now)


def open_store(path: PathLike, identities: PathLike | Iterable[PathLike] = ()) -> Store:
    """`identities` are age key files, which an encrypted store needs."""
    first, *more = open_study(path, identities)
    if more:
        raise NeckbandError(f"{path} holds {1 + len(more)} stores. Name one of them, or use neckband.open_study().")
    return first


def open_study(path: PathLike, identities: PathLike | Iterable[PathLike] = ()) -> list[Store]:
    """Every store in a folder, such as `pull` fills, in the order of their names."""
    keys: list[Any] = []
    for file in [identities] if isinstance(identities, str | os.PathLike) else identities:
        from neckband.storage.format.encryption import read_identities

        keys += read_identities(Path(file))
    return [Store(catalog, keys) for catalog in open_stores(Path(path))]


def _damage_error(sequences: list[int]) -> NeckbandError:
    return NeckbandError(f"segment {sequences[0]} is damaged. Run 'neckband verify', or ask for a range without it.")
