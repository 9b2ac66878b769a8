"""A store's raw track as takes to separate again, each with the times at which it was recorded."""

import contextlib
import itertools
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from neckband.capture.files import BLOCK
from neckband.capture.samples import SHORTEST_SECONDS
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.core.methods import ABILITIES
from neckband.core.options import Layout
from neckband.files.sources import Input
from neckband.storage.format.record import Damaged, Record, inside, iso
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.keys import Keys

TRACK = "raw"
LONGEST_GAP_SECONDS = 60  # a longer gap ends the take, and a shorter one is filled with silence
TAKE_SECONDS = 3600  # after which a new take begins, so that a day spreads over many workers


class TakePart(NamedTuple):
    """Samples of one segment."""

    at: int  # samples from the start of the take
    sequence: int
    start: int
    stop: int

    @property
    def end(self) -> int:
        return self.at + self.stop - self.start


class Take(NamedTuple):
    """Raw audio from one run of the recorder, with at most short gaps."""

    store: Path
    band: str
    first: Record
    parts: list[TakePart]
    keys: Keys

    @property
    def name(self) -> str:
        """The take's start in the band's local time, and its segment, in case the clock was wrong."""
        offset, begun = self.first.utc_offset, datetime.fromtimestamp(self.first.time_at(self.parts[0].start), UTC)
        local = begun.astimezone(None if offset is None else timezone(timedelta(seconds=offset)))
        return f"{local:%Y-%m-%d_%H%M%S}_seg{self.first.sequence}"

    @property
    def label(self) -> str:
        return f"{self.store} from segment {self.first.sequence}"

    @property
    def inputs(self) -> list[Path]:
        return []

    def absolute(self) -> "Take":
        return self._replace(store=self.store.absolute())

    def open(self, stack: contextlib.ExitStack) -> Input:
        first, notes, stretches = self.first, list[str](), list[dict[str, Any]]()
        metadata = {"sources": [], "band": self.band, "stretches": stretches}
        blocks = self._blocks(Catalog.existing(self.store), self.keys.identities(), stretches, notes)
        sound = Input(blocks, first.rate, first.channels[TRACK], self.parts[-1].end, first.bits, notes, metadata)
        tags = {"artist": self.band, "date": iso(first.time_at(self.parts[0].start))}
        return sound._replace(layout=_layout(first), mode=0o600, tags=tags)

    def _blocks(
        self, catalog: Catalog, identities: list[Any], stretches: list[dict[str, Any]], notes: list[str]
    ) -> Iterator[Floats]:
        """Fills in `stretches` as export writes them: where there is unbroken sound, and its time."""
        done, channels = 0, self.first.channels[TRACK]
        for sequence, parts in itertools.groupby(self.parts, lambda part: part.sequence):
            if not (segment := catalog.segment(sequence)) or TRACK not in segment.record.channels:
                raise NeckbandError(f"segment {sequence} has just been removed. Run this again.")
            try:
                samples, record = segment.audio([TRACK], identities)[TRACK], segment.record
            except Damaged as damage:
                notes.append(f"segment {sequence} is damaged ({damage}). Run 'neckband verify'.")
                continue
            for part in parts:
                if part.at > done or not stretches or record.clock_step:
                    time = {"utc": iso(record.time_at(part.start)), "clock_sure": record.clock_sure}
                    stretches.append({"at": part.at, "samples": 0, **time})
                stretches[-1]["samples"] += part.stop - part.start
                yield from _silence(part.at - done, channels)
                yield from np.split(samples[part.start : part.stop], range(BLOCK, part.stop - part.start, BLOCK))
                done = part.end
        if not stretches:
            raise NeckbandError(notes[0])
        yield from _silence(self.parts[-1].end - done, channels)
        if missing := self.parts[-1].end - sum(stretch["samples"] for stretch in stretches):
            notes.append(f"silence fills {missing / self.first.rate:.2f} s of gaps. metadata.json says where.")


def takes_in(catalog: Catalog, wanted: Range, keys: Keys) -> list[Take]:
    """Reads only the records."""
    takes: list[Take] = []
    for segment in catalog.segments(wanted):
        record = segment.record
        for start, stop in inside(record.kept(TRACK), *wanted.cut(record)):
            if not takes or (at := _place_in(takes[-1], record, start)) is None:
                takes.append(Take(catalog.path, catalog.name, record, [], keys))
                at = 0
            takes[-1].parts.append(TakePart(at, record.sequence, start, stop))
    return [take for take in takes if take.parts[-1].end >= SHORTEST_SECONDS * take.first.rate]


def _place_in(take: Take, record: Record, start: int) -> int | None:
    """Where this sample lies in the take. None if it begins another."""
    first = take.first
    if _kind(record) != _kind(first):
        return None
    at = record.first_sample + start - first.first_sample - take.parts[0].start
    return (
        at
        if 0 <= at - take.parts[-1].end <= LONGEST_GAP_SECONDS * first.rate and at < TAKE_SECONDS * first.rate
        else None
    )


def _kind(record: Record) -> tuple[object, ...]:
    return record.run, record.boot_id, record.rate, record.bits, record.channels[TRACK]


def _layout(record: Record) -> Layout | None:
    """The raw track has the air microphones in order, and then the body one. Format 1 does not say if there is one."""
    count, has_body = record.channels[TRACK], record.has_body
    if has_body is None:
        used = any(ABILITIES[entry["method"]].watches_body for entry in record.methods if entry["method"] in ABILITIES)
        if not used and "body" not in record.channels:
            return None
    return Layout(tuple(range(count)), None) if has_body is False else Layout(tuple(range(count - 1)), count - 1)


def _silence(samples: int, channels: int) -> Iterator[Floats]:
    return (np.zeros((min(BLOCK, samples - done), channels), np.float32) for done in range(0, samples, BLOCK))
