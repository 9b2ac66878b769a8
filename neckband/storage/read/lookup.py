"""From a range as it was typed to the samples of one store."""

from neckband.core.times.ranges import Ago, Asked, Number, Wall
from neckband.storage.read.ages import Now, place_ago
from neckband.storage.read.catalog import Catalog
from neckband.storage.read.ranges import Range


def look_up(catalog: Catalog, asked: Asked, now: Now) -> Range:
    now = now._replace(clock_sure=True)  # an unset clock is behind, if anything, so no gap comes out too long
    wanted = Range()
    match asked.start:
        case Wall(utc):
            wanted = wanted._replace(start=utc)
        case Number(sequence, None):
            wanted = wanted._replace(first=sequence)
        case Number(sequence, float(seconds)):
            first, sample = _place_after(catalog, sequence, seconds)
            wanted = wanted._replace(first=first, start_sample=sample)
        case Ago(seconds):
            place = place_ago(catalog, seconds, now)
            wanted = wanted._replace(first=place.sequence, start_sample=place.sample)
    match asked.stop:
        case Wall(utc):
            wanted = wanted._replace(stop=utc)
        case Number(sequence, None):
            wanted = wanted._replace(last=sequence)
        case Number(sequence, float(seconds)):
            last, sample = _place_after(catalog, sequence, seconds)
            wanted = wanted._replace(last=last, stop_sample=sample)
        case Ago(seconds):
            place = place_ago(catalog, seconds, now)
            wanted = wanted._replace(last=place.sequence, stop_sample=place.sample)
    return wanted


def _place_after(catalog: Catalog, sequence: int, seconds: float) -> tuple[int, int]:
    """The segment and sample that lie this long after a segment's start, counting no further than its run."""
    if not (segment := catalog.segment(sequence)):
        return sequence, 0
    record = segment.record
    sample = round(seconds * record.rate)
    for following in catalog.segments(Range(first=sequence + 1)):
        later = following.record
        if sample <= record.samples or (later.run, later.sequence) != (record.run, record.sequence + 1):
            break
        sample, record = sample - record.samples, later
    return record.sequence, sample
