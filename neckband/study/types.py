"""What a store tells of a span of time. Importing this does not load NumPy."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Literal, NamedTuple

from neckband.storage.read.ranges import Range

LevelUnit = Literal["dBFS", "dB SPL"]


@dataclass(slots=True)
class Measures:
    """What was measured in a span of time. A figure that is not known is None, never zero."""

    start: datetime  # in the band's own zone
    stop: datetime
    clock_sure: bool
    length_s: float  # true even if the clock was set meanwhile
    recorded_s: float
    known_s: float  # the part of that in which the wearer could be told from others: what follows covers only this
    worn_s: float  # known to be worn; the rest may have been worn too
    wearer_s: float | None  # the turns, less their silent margins
    others_s: float | None
    voiced_s: float | None
    turns: int | None  # of the wearer, counted where each begins
    f0_hz: float | None  # the median over voiced time
    voice_db: float | None  # Leq of the self track over wearer_s, unweighted
    ambient_db: float | None  # Leq of the ambient track, A-weighted
    level_unit: LevelUnit


@dataclass(slots=True)
class Period(Measures):
    """The measures of a day or an hour."""

    conversations: int | None  # that begin in it


@dataclass(slots=True)
class Conversation(Measures):
    """A stretch in which the wearer and others take turns."""

    number: int  # from 1 on each day
    exchanges: int
    place: Range = field(repr=False)  # in the store, with a margin at each end; holds even if the clock was wrong

    @property
    def day(self) -> date:
        return self.start.date()

    @property
    def name(self) -> str:
        """As `export --conversation` takes it."""
        return f"{self.day}/{self.number}"


@dataclass(slots=True)
class Turn(Measures):
    """One unbroken stretch of the wearer's voice, whole even where it crosses segments."""

    place: Range = field(repr=False)  # in the store


class Speech(NamedTuple):
    """A span in which other people speak."""

    start: datetime
    stop: datetime
