"""Some hours of a store's measures, as arrays on one axis.

The axis is seconds along the recording, so that turns stay whole and lengths true whatever the wall clock did.
"""

import functools
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neckband.storage.format.measures import WHOLE_SHARE, Kind, rows_of, runs
from neckband.storage.read.ranges import Range
from neckband.study.conversations import ConversationSpans, find_conversations
from neckband.study.spans import Integral, Spans, Times
from neckband.study.types import LevelUnit

SOUNDING_POWER_RATIO = 10 ** (-30 / 10)  # of a turn's loudest row; speech spans this, from vowels to fricatives


class Totals(NamedTuple):
    """The figures that add up over time. All are seconds, but for the energies and the two counts."""

    recorded: float
    wearer_known: float
    others_known: float
    worn: float
    wearer: float
    others: float
    voiced: float
    voice_energy: float  # Leq is energy over time
    voice_time: float
    ambient_energy: float
    ambient_time: float
    turns: float
    conversations: float


SUMS = np.dtype([(name, np.float64) for name in Totals._fields])
Sums = NDArray[np.void]  # many Totals


def added_up(sums: Sums, groups: int = 1) -> Sums:
    """Splits `sums` into `groups` equal runs, and adds up each."""
    return np.asarray(sums.view(np.float64).reshape(groups, -1, len(Totals._fields)).sum(1).view(SUMS)[:, 0])


class Placed(NamedTuple):
    """Where a segment lies. Places are in samples along the recording."""

    at: int
    wanted_start: int  # the part within the range that was asked for
    wanted_stop: int
    utc: float
    utc_offset: int
    clock_sure: bool
    sequence: int


class Pitches(NamedTuple):
    """The voiced pieces of the wearer's turns."""

    middles: Times
    steps: NDArray[np.uint16]  # of PITCH_STEP_HZ
    seconds: Times


class Stretch:
    """Consecutive segments of one rate and calibration. No turn or conversation crosses its ends."""

    def __init__(self, placed: list[Placed], measures: list[bytes], rate: int, calibration_db: float | None) -> None:
        columns = np.array(placed, np.float64).T
        self._at, self.wanted = columns[0] / rate, Spans(columns[1] / rate, columns[2] / rate)
        self._utc, self.utc_offsets, self.clock_sure, self._sequences = columns[3:]
        self.level_unit: LevelUnit = "dBFS" if calibration_db is None else "dB SPL"
        self._rate, self._gain = rate, 10 ** ((calibration_db or 0) / 10)

        rows = rows_of(b"".join(measures))
        origins = np.repeat(columns[0], [len(data) // rows.itemsize for data in measures])
        kinds = np.ascontiguousarray(rows["kind"])

        def of(which: NDArray[np.bool_]) -> tuple[Spans, NDArray[np.void]]:
            index = np.flatnonzero(which)
            chosen, origin = rows.take(index), origins[index]
            return Spans((chosen["start"] + origin) / rate, (chosen["stop"] + origin) / rate), chosen

        self._tiles, self._tile_rows = of(kinds <= Kind.BOTH_KNOWN.value)
        self._voice, self._voice_rows = of(kinds == Kind.WEARER.value)
        self.turns = self._voice.joined()
        self._talk = _without_margins(self._voice, self._voice_rows["power"])
        self.others = of(kinds == Kind.OTHERS.value)[0].joined()

    @functools.cached_property
    def conversations(self) -> ConversationSpans:
        return find_conversations(self._talk, self.others)

    @functools.cached_property
    def pitches(self) -> Pitches:
        voiced = np.flatnonzero((self._voice_rows["pitch"] > 0) & (self._voice_rows["share"] > 0))
        spans, rows = self._voice.chosen(voiced), self._voice_rows.take(voiced)
        return Pitches((spans.starts + spans.stops) / 2, rows["pitch"], spans.lengths * rows["share"] / WHOLE_SHARE)

    def sums(self, windows: Spans) -> Sums:
        sums = np.zeros(len(windows.starts), SUMS)
        for name, integral in self._integrals.items():
            sums[name] = integral.over(windows)
        for name in ("worn", "voiced"):
            sums[name] /= WHOLE_SHARE
        for name in ("voice_energy", "ambient_energy"):
            sums[name] *= self._gain
        sums["turns"] = self.turns.count_starts(windows)
        sums["conversations"] = self.conversations.spans.count_starts(windows)
        return sums

    def segment_of(self, times: Times, is_stop: bool = False) -> NDArray[np.intp]:
        """The index of the segment that holds each time."""
        return np.asarray(self._at.searchsorted(times, "left" if is_stop else "right") - 1)

    def places(self, spans: Spans, margin: float = 0) -> list[Range]:
        """The samples of the store in each span, and so many seconds around it."""
        starts, stops = np.maximum(spans.starts - margin, 0), spans.stops + margin
        columns = []
        for times, segments in ((starts, self.segment_of(starts)), (stops, self.segment_of(stops, is_stop=True))):
            columns += [self._sequences[segments], np.rint((times - self._at[segments]) * self._rate)]
        return [
            Range(first=first, last=last, start_sample=start, stop_sample=stop)
            for first, start, last, stop in np.array(columns, np.int64).T.tolist()
        ]

    def utc(self, times: Times, segments: NDArray[np.intp]) -> Times:
        return np.asarray(self._utc[segments] + (times - self._at[segments]))

    def moments(self, times: Times, is_stop: bool = False) -> list[datetime]:
        segments = self.segment_of(times, is_stop)
        zones = map(zone, self.utc_offsets[segments].tolist())
        return list(map(datetime.fromtimestamp, self.utc(times, segments).tolist(), zones))

    @functools.cached_property
    def _integrals(self) -> dict[str, Integral]:
        kinds = self._tile_rows["kind"]
        integrals = {
            "recorded": Integral(self._tiles.joined()),
            "wearer_known": Integral(self._tiles, kinds & Kind.WEARER_KNOWN.value > 0),
            "others_known": Integral(self._tiles, kinds & Kind.OTHERS_KNOWN.value > 0),
            "worn": Integral(self._tiles, self._tile_rows["share"]),
            "wearer": Integral(self._talk),
            "others": Integral(self.others),
            "voiced": Integral(self._voice, self._voice_rows["share"]),
        }
        for name, spans, rows in (("voice", self._voice, self._voice_rows), ("ambient", self._tiles, self._tile_rows)):
            known = ~np.isnan(rows["power"])
            if name == "voice":
                known &= self._talk.holds(spans.starts)
            integrals[f"{name}_energy"] = Integral(spans, np.where(known, rows["power"], 0))
            integrals[f"{name}_time"] = Integral(spans, known)
        return integrals


def _without_margins(voice: Spans, powers: NDArray[np.float32]) -> Spans:
    """Each turn from its first sound to its last. Separation opens a turn early and closes it late, to lose nothing."""
    first, last = runs(*voice)
    if not len(first):
        return voice
    floors = np.repeat(np.fmax.reduceat(powers, first) * SOUNDING_POWER_RATIO, last - first + 1)
    sounding = np.flatnonzero(~(powers < floors))  # a row whose power is not known counts
    first, last = sounding[sounding.searchsorted(first)], sounding[sounding.searchsorted(last, "right") - 1]
    return Spans(voice.starts[first], voice.stops[last])


@functools.cache
def zone(utc_offset: float) -> timezone:
    return timezone(timedelta(seconds=utc_offset))
