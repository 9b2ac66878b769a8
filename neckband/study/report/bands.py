"""Reads the stores of a study, several at a time, and remembers what could not be read."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from neckband.core.errors import NeckbandError
from neckband.core.pieces import Tell, cores, run_pieces
from neckband.storage.read.catalog import Catalog
from neckband.storage.read.keys import Keys
from neckband.storage.read.ranges import Range
from neckband.storage.read.segment import Segment
from neckband.study.reading import StretchReader
from neckband.study.summaries import Charted, rows_by

Rows = Iterable[Charted[Any]]


class Bands:
    """The stores that one report covers, each with its range. `show` takes a line of progress."""

    def __init__(
        self, stores: Sequence[tuple[Catalog, Range]], identities: list[Any], show: Callable[[str], None] | None
    ) -> None:
        self.stores, self.identities, self._show = stores, identities, show
        self._damaged: list[tuple[str, list[int]]] = []

    def reader(self, catalog: Catalog, wanted: Range, whole_conversations: bool) -> StretchReader:
        def on_segment(segment: Segment) -> None:
            doing = "measuring the tracks of" if segment.record.streams and not segment.record.notes else "reading"
            self._tell(f"{catalog.name}: {doing} segment {segment.record.sequence}")

        reader = StretchReader(
            catalog, wanted, self.identities, whole_conversations, on_segment if self._show else None
        )
        self._damaged.append((catalog.name, reader.damaged))
        return reader

    def rows(self, by: str, cells: int = 1) -> Iterator[tuple[Catalog, Range, Rows]]:
        """In the order of the stores."""
        if by == "turn" or min(len(self.stores), cores()) == 1:  # a band's turns are too many to hold at once
            for catalog, wanted in self.stores:
                yield catalog, wanted, rows_by(by, self.reader(catalog, wanted, by == "conversation"), cells)
            return
        work = functools.partial(_read_band, by, cells, Keys(secrets=tuple(map(str, self.identities))))
        finished, due = {}, 0
        self._tell(f"reading {len(self.stores)} stores")
        for (number, catalog, _), outcome in run_pieces(
            work, [(n, *each) for n, each in enumerate(self.stores)], cores()
        ):
            if isinstance(outcome, NeckbandError):
                raise NeckbandError(f"{catalog.name}: {outcome}")
            finished[number] = outcome
            while due in finished:
                rows, damaged = finished.pop(due)
                self._damaged.append((self.stores[due][0].name, damaged))
                yield *self.stores[due], rows
                due += 1
            self._tell(f"read {due + len(finished)} of {len(self.stores)} stores")

    def check(self) -> None:
        """Raises if any segment was left out as damaged. Call it once the report has been printed."""
        if found := [(name, sequence) for name, damaged in self._damaged for sequence in damaged]:
            count = "1 damaged segment" if len(found) == 1 else f"{len(found)} damaged segments"
            raise NeckbandError(
                f"the report leaves out {count}, from {found[0][1]} of {found[0][0]}, as not recorded.\n"
                "Run 'neckband verify'."
            )

    def _tell(self, text: str) -> None:
        if self._show:
            self._show(text)


def _read_band(by: str, cells: int, keys: Keys, piece: tuple[int, Catalog, Range], _: Tell) -> tuple[Rows, list[int]]:
    reader = StretchReader(piece[1], piece[2], keys.identities(), by == "conversation")
    return list(rows_by(by, reader, cells)), reader.damaged
