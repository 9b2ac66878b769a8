"""The band's side of `pull --free`: drops the audio of segments that are safe in an archive."""

from collections.abc import Iterable
from typing import NamedTuple

from neckband.storage.format.record import RECORD_FILE, checksum
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.segment import Segment, read_file
from neckband.storage.remove.plan import plan_move
from neckband.storage.remove.removal import begin, finish
from neckband.storage.remove.settle import check_writable
from neckband.storage.write.lock import changing


class Freed(NamedTuple):
    """How many segments lost their audio, and its size."""

    segments: int
    bytes: int


def claim(segment: Segment) -> str:
    """Names a segment exactly as it is now: a claim that is cut short, or stale, matches nothing."""
    record = read_file(f"{segment.location}/{RECORD_FILE}")
    return f"{segment.record.sequence} {segment.record.origin} {checksum(record)['crc32']}"


def free(catalog: Catalog, claims: Iterable[str]) -> Freed:
    check_writable(catalog)
    claimed = {each.strip() for each in claims}
    numbers = [int(number) for each in claimed if (number := each.partition(" ")[0]).isdecimal()]
    with changing(catalog.path):
        found = catalog.segments(Range(first=min(numbers, default=1), last=max(numbers, default=0)))
        segments = [each for each in found if not (each.is_open or each.damage) and claim(each) in claimed]
        if segments:
            begin(catalog, plan_move(segments))
        for _ in finish(catalog, []):
            pass
    return Freed(sum(each.record.has_content for each in segments), sum(each.size for each in segments))
