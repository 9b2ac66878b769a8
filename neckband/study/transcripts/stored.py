"""Transcribes a store, in pieces that any worker can take."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from neckband.core.errors import NeckbandError
from neckband.core.pieces import Tell
from neckband.storage.format.record import Damaged, Record
from neckband.storage.format.words import TRACKS, WORDS_FILE, Who, to_bytes
from neckband.storage.read.catalog import Catalog, Range
from neckband.storage.read.keys import Keys
from neckband.storage.read.segment import Segment
from neckband.storage.write.added import add_to_segment
from neckband.study.transcripts.index import drop_index
from neckband.study.transcripts.options import PIECE_SECONDS, PieceOutcome, TranscriptionPlan
from neckband.study.transcripts.reading import has_speech_tracks

if TYPE_CHECKING:
    from neckband.core.arrays import Floats
    from neckband.study.transcripts.parts import AudioPart
    from neckband.study.transcripts.whisper import Whisper


class StorePiece(NamedTuple):
    """Segments that are transcribed together. A second run does them all again, and so gives the same words."""

    path: Path
    sequences: tuple[int, ...]
    seconds: float

    def run(self, model: "Whisper", keys: Keys, tell: Tell) -> PieceOutcome:
        from neckband.study.transcripts.parts import transcribe_parts

        catalog = Catalog(self.path)
        reader = _Reader(catalog, self.sequences, keys.identities())
        rows = transcribe_parts(reader.parts, model, tell) if reader.own else []
        found = {segment.record.sequence: each for segment, each in zip(reader.segments, rows, strict=False)}
        seconds, lines = 0.0, 0
        with _index_dropped(catalog, self.sequences):
            for segment in reader.own:
                sequence = segment.record.sequence
                if sequence in reader.damage:
                    continue
                if add_to_segment(catalog, segment, WORDS_FILE, to_bytes(found[sequence]), reader.identities):
                    seconds += segment.record.seconds
                    lines += sum(row.start > 0 for row in found[sequence])
                else:
                    reader.damage[sequence] = "was changed by a deletion meanwhile. Run this again."
        problems = (f"segment {number} {why}" for number, why in reader.damage.items() if number in self.sequences)
        return PieceOutcome(seconds, lines, tuple(problems))


def plan_store(catalog: Catalog, wanted: Range, force: bool, has_key: bool) -> TranscriptionPlan:
    """Reads only the records. The segment that is being recorded is left for the next run."""
    pieces: list[StorePiece] = []
    done, path = 0.0, catalog.path.absolute()
    for segment in catalog.segments(wanted):
        record = segment.record
        if segment.is_open or not has_speech_tracks(record):
            continue
        if record.encryption != "none" and not has_key:
            raise NeckbandError(f"{catalog.path} is encrypted. Give the secret key: --identity FILE.")
        if not force and segment.has_added(WORDS_FILE):
            done += record.seconds
        elif pieces and pieces[-1].seconds + record.seconds <= PIECE_SECONDS:
            last = pieces[-1]
            pieces[-1] = StorePiece(path, (*last.sequences, record.sequence), last.seconds + record.seconds)
        else:
            pieces.append(StorePiece(path, (record.sequence,), record.seconds))
    return TranscriptionPlan(pieces, done)


@contextlib.contextmanager
def _index_dropped(catalog: Catalog, sequences: tuple[int, ...]) -> Iterator[None]:
    """Drops the days' index before words change, in case of a crash, and after, in case another run rebuilt it."""
    days = catalog.days(Range(first=sequences[0], last=sequences[-1]))
    for day in days:
        drop_index(day)
    yield
    for day in days:
        drop_index(day)


class _Reader:
    """A piece's segments and their neighbours as parts. Audio is decoded only where someone speaks."""

    def __init__(self, catalog: Catalog, sequences: tuple[int, ...], identities: list[Any]) -> None:
        self.identities = identities
        self.damage: dict[int, str] = {}
        self.segments: list[Segment] = []
        self.parts: list[AudioPart] = []
        self._decoded = functools.lru_cache(maxsize=2)(self._decode)
        for sequence in sorted({own + step for own in sequences for step in (-1, 0, 1)}):
            segment = catalog.segment(sequence)
            if segment and has_speech_tracks(segment.record):
                self._add(segment, sequence not in sequences)
        self.own = [segment for segment in self.segments if segment.record.sequence in sequences]

    def _add(self, segment: Segment, is_context: bool) -> None:
        from neckband.storage.format.measures import Kind, spans
        from neckband.study.measuring import segment_rows
        from neckband.study.transcripts.parts import AudioPart, speech_by_speaker

        record = segment.record
        try:
            measures = segment_rows(segment, self.identities)
        except Damaged as damage:
            return self._note(record, damage)
        except NeckbandError:
            if is_context:  # it may have another key
                return None
            raise
        marked = (spans(measures, kind) for kind in (Kind.WEARER, Kind.OTHERS))
        speech = speech_by_speaker(record.samples, record.guided(), *marked)
        follows = bool(self.segments) and _follows(self.segments[-1].record, record)
        read = functools.partial(self._read, len(self.segments))
        self.segments.append(segment)
        self.parts.append(AudioPart(record.rate, record.samples, speech, read, follows, is_context))
        return None

    def _read(self, index: int, who: Who, start: int, stop: int) -> "Floats":
        return self._decoded(index, who)[start:stop]

    def _decode(self, index: int, who: Who) -> "Floats":
        import numpy as np

        segment = self.segments[index]
        samples = np.zeros(segment.record.samples, np.float32)
        try:
            for track in segment.audio(TRACKS[who], self.identities).values():
                samples += track[:, 0]
        except Damaged as damage:
            self._note(segment.record, damage)
        return samples

    def _note(self, record: Record, damage: Damaged) -> None:
        self.damage[record.sequence] = f"is damaged: {damage}. Run 'neckband verify'."


def _follows(earlier: Record, record: Record) -> bool:
    return (earlier.run, earlier.first_sample + earlier.samples) == (record.run, record.first_sample)
