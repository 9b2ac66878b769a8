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
            wanted = wanted._replace(first=sequence, start_sample=_sample_at(catalog, sequence, seconds))
        case Ago(seconds):
            place = place_ago(catalog, seconds, now)
            wanted = wanted._replace(first=place.sequence, start_sample=place.sample)
    match asked.stop:
        case Wall(utc):
            wanted = wanted._replace(stop=utc)
        case Number(sequence, None):
            wanted = wanted._replace(last=sequence)
        case Number(sequence, float(seconds)):
            wanted = wanted._replace(last=sequence, stop_sample=_sample_at(catalog, sequence, seconds))
        case Ago(seconds):
            place = place_ago(catalog, seconds, now)
            wanted = wanted._replace(last=place.sequence, stop_sample=place.sample)
    return wanted


def _sample_at(catalog: Catalog, sequence: int, seconds: float) -> int:
    segment = catalog.segment(sequence)
    return round(seconds * segment.record.rate) if segment else 0
