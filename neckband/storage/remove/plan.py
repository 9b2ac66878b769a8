"""Works out what a removal takes, before anything is changed."""

import math
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from neckband.storage.format.pulled import read_pulled
from neckband.storage.format.record import Span
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.removals import Cause, Removal
from neckband.storage.read.segment import Segment
from neckband.storage.remove.cut import Cut
from neckband.storage.verify import leftovers


class Step(NamedTuple):
    """What goes from one segment, which is more than was asked for where there is an obstacle."""

    cut: Cut
    asked: Cut
    obstacle: str

    @property
    def matters(self) -> bool:
        return bool(self.cut.spans or self.cut.segment.damage or leftovers(self.cut.segment))


class Moment(NamedTuple):
    """A time, and whether the clock that gave it was sure."""

    utc: float
    sure: bool


@dataclass
class DeletionPlan:
    """The totals of a deletion, and the removals that carry it out. It keeps no segments, since it may span a year."""

    removals: list[Removal] = field(default_factory=list)
    numbers: list[int] = field(default_factory=list)
    first: Moment | None = None
    last: Moment | None = None
    seconds: float = 0.0
    moved_seconds: float = 0.0  # of those, how many are only in archives
    size: int = 0
    widened: list[Step] = field(default_factory=list)
    other_tracks: set[str] = field(default_factory=set)  # that stay in the range
    is_encrypted: bool = False  # in any segment
    reaches_expired: bool = False

    def count(self, step: Step) -> None:
        cut, record = step.cut, step.cut.segment.record
        spans = cut.spans or [(0, 0)]
        self.numbers.append(record.sequence)
        self.first = self.first or Moment(record.time_at(spans[0][0]), record.clock_sure)
        self.last = Moment(record.time_at(spans[-1][1]), record.clock_sure)
        self.seconds += samples_in(spans) / record.rate
        self.moved_seconds += samples_in(cut.moved) / record.rate
        names = tuple(cut.stream_names) if cut.tracks and record.encryption != "age-pieces" else ("",)
        size = sum(file["bytes"] for name, file in record.files.items() if name.startswith(names))
        self.size += size * (cut.stop - cut.start) // max(record.samples, 1)
        self.other_tracks |= set(record.channels) - set(cut.tracks or record.channels)
        self.is_encrypted |= record.encryption != "none"
        if step.obstacle:
            self.widened.append(step)


def steps(catalog: Catalog, wanted: Range, tracks: tuple[str, ...], identities: list[Any]) -> Iterator[Step]:
    """One for each closed segment in the range. After `settle`, an open segment began later than the request."""
    for segment in catalog.segments(wanted):
        if not segment.is_open:
            asked = Cut(segment, *wanted.cut(segment.record), tracks)
            obstacle = asked.obstacle(identities)
            if asked.moved and segment.record.encryption != "none":  # `pull` has no key
                is_wider = (asked.widened().spans, asked.widened().tracks) != (asked.spans, tracks)
                obstacle = "encrypted in an archive" if is_wider else ""
            yield Step(asked.widened() if obstacle else asked, asked, obstacle)


def plan_deletion(catalog: Catalog, wanted: Range, tracks: tuple[str, ...], identities: list[Any]) -> DeletionPlan:
    plan = DeletionPlan()
    ranges: dict[tuple[str, ...], list[Range]] = {tracks: []}
    partly_copied = read_pulled(catalog.path).open
    if expired := _expired_part(catalog, wanted):
        ranges[tracks].append(expired)
        plan.reaches_expired = True
    for step in steps(catalog, wanted, tracks, identities):
        _extend(ranges.setdefault(step.cut.tracks, []), step.cut, catalog)
        if step.cut.segment.record.sequence == partly_copied:  # more of it may yet come, which was not asked for
            ranges[step.cut.tracks][-1] = ranges[step.cut.tracks][-1]._replace(stop_sample=step.cut.stop)
        if step.matters:
            plan.count(step)
    plan.removals = [_removal("deleted", each, names) for names, each in ranges.items() if each]
    return plan


def plan_move(segments: Iterable[Segment]) -> Removal:
    ranges: list[Range] = []
    for segment in segments:
        _extend(ranges, Cut(segment, 0, segment.record.samples, ()), None)
    return _removal("moved", ranges, ())


def samples_in(spans: Iterable[Span]) -> int:
    return sum(stop - start for start, stop in spans)


def _removal(cause: Cause, ranges: list[Range], tracks: tuple[str, ...]) -> Removal:
    return Removal(os.urandom(8).hex(), cause, ranges, tracks)


def _extend(ranges: list[Range], cut: Cut, catalog: Catalog | None) -> None:
    """Adds the cut to `ranges` by segment and sample, which no later change of the clock can move.

    With a catalog, a range also spans segments that the store has lost, since an archive may have them.
    """
    record = cut.segment.record
    stop_sample = cut.stop if cut.stop < record.samples else math.inf
    last = ranges[-1] if ranges else None
    if last and not cut.start and (last.start, last.stop, last.stop_sample) == (-math.inf, math.inf, math.inf):
        following = int(last.last) + 1
        if following == record.sequence or (catalog and _holds_none(catalog, following, record.sequence - 1)):
            ranges[-1] = last._replace(last=record.sequence, stop_sample=stop_sample)
            return
    edges = {"start_sample": cut.start or -math.inf, "stop_sample": stop_sample}
    ranges.append(Range(first=record.sequence, last=record.sequence, **edges))


def _holds_none(catalog: Catalog, first: int, last: int) -> bool:
    return next(catalog.segments(Range(first=first, last=last)), None) is None


def _expired_part(catalog: Catalog, wanted: Range) -> Range | None:
    """What lies before the store's oldest segment. Only an archive has those records, so its ends stay as times."""
    oldest = next((segment.record for segment in catalog.segments()), None)
    if not oldest or oldest.sequence == 1:
        return None
    start, stop, first = wanted.start, wanted.stop, wanted.first
    if first == oldest.sequence and -math.inf < wanted.start_sample < 0:
        start, first = oldest.utc + wanted.start_sample / oldest.rate, 0
    if wanted.last == oldest.sequence and wanted.stop_sample < 0:
        stop = oldest.utc + wanted.stop_sample / oldest.rate
    if first >= oldest.sequence or start >= oldest.utc:
        return None
    if (start, stop) != (-math.inf, math.inf):
        if not oldest.clock_sure:
            return None
        stop = min(stop, oldest.utc)
    return Range(start, stop, first, min(wanted.last, oldest.sequence - 1))
