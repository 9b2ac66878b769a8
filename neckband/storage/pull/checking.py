"""Finds what an archive has lost, and what is damaged in it."""

import itertools
import math
import time
from collections.abc import Iterator
from typing import NamedTuple

from neckband.storage.pull.outcome import Progress
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.removals import why_absent
from neckband.storage.verify import faults

CHECKING_SECONDS = 0.7  # that each pull spends on a search for damage, going on where the last stopped
LEAST_CHECKED = 50  # segments, however slow the disk


class Checked(NamedTuple):
    """The faults found, by segment, and the segment after which the next search should go on."""

    faults: dict[int, str]
    through: int


def lost(archive: Catalog, through: int) -> Iterator[int]:
    present = (sequence for day in archive.days() for sequence in day.sequences() if sequence <= through)
    for before, after in itertools.pairwise([0, *present, through + 1]):
        if before + 1 < after and why_absent(archive.path, before + 1, after - 1) == "missing":
            yield from range(before + 1, after)


def check(archive: Catalog, spans: list[range], after: int, to_the_end: bool, show: Progress) -> Checked:
    """Checks these segments from `after` on, wrapping round. A year takes an hour, so by default it stops early."""
    later = [Range(first=max(span.start, after + 1), last=span[-1]) for span in spans if span and span[-1] > after]
    earlier = [Range(first=span.start, last=min(span[-1], after)) for span in spans if span and span.start <= after]
    segments = (segment for wanted in later + earlier for segment in archive.segments(wanted))
    deadline = math.inf if to_the_end else time.monotonic() + CHECKING_SECONDS
    total, found = sum(map(len, spans)), {}
    for count, segment in enumerate(segments, 1):
        if fault := next(faults(segment), ""):
            found[segment.record.sequence] = fault
        show(count / total if to_the_end else None, "checking the archive")
        if count >= LEAST_CHECKED and time.monotonic() > deadline:
            return Checked(found, segment.record.sequence)
    return Checked(found, after)
