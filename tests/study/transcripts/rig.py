"""Stores whose speech and words are known."""

from pathlib import Path

import numpy as np

from neckband.storage.format.measures import MEASURES_STREAM, ROW, Kind
from neckband.storage.format.record import inside
from neckband.storage.format.words import WORDS_FILE, to_bytes
from neckband.storage.read.catalog import EVERYTHING, Catalog
from neckband.storage.read.keys import Keys
from neckband.storage.write.added import add_to_segment
from neckband.study.transcripts.clips import Word
from neckband.study.transcripts.index import plan_index
from neckband.study.transcripts.sentences import rows_within
from tests.storage.rig import Recording


class GivenMeasures:
    """The recorder's measures of a segment, from spans in seconds that a test gives."""

    name = MEASURES_STREAM

    def __init__(self, record, wearer, others):
        self._record, self._length, self._taken = record, 0, 0
        self._spans = {Kind.BOTH_KNOWN: [(0, 10**6)], Kind.WEARER: wearer, Kind.OTHERS: others}

    def add(self, _facts, part):
        self._length += part.stop - part.start

    def take(self, last):
        rate, first = self._record.rate, self._record.first_sample
        rows = [
            (*span, 1e-3, 0, kind, 0)
            for kind, spans in self._spans.items()
            for span in inside(
                ((round(start * rate) - first, round(stop * rate) - first) for start, stop in spans),
                self._taken,
                self._length,
            )
        ]
        self._taken = self._length
        return np.array(rows, ROW).tobytes()

    def most_bytes(self, _samples):
        return 1024


def record(store, audio, rate, wearer=(), others=(), method="guided", **settings):
    """One run of the recorder, which stores these tracks and marks this speech."""
    recording = Recording(store, rate=rate, notes=lambda each: GivenMeasures(each, wearer, others), **settings)
    length = len(next(iter(audio.values())))
    for start in range(0, length, rate):
        block = {track: samples[start : start + rate] for track, samples in audio.items()}
        speaking = np.zeros(min(rate, length - start), bool)
        recording.writer.append(block, speaking, method, captured_at=recording.origin + start / rate)
    recording.close()


def plant(store, seconds, lines, identities=(), **settings):
    """A transcribed run of silence. Each line is its start, speaker and text, and a word takes half a second."""
    spoken = {"wearer": [], "other": []}
    for start, who, text in lines:
        spoken[who].append(
            [Word(start + n / 2, start + n / 2 + 0.5, f" {word}") for n, word in enumerate(text.split())]
        )
    marked = ([(line[0].start, line[-1].stop) for line in spoken[who]] for who in ("wearer", "other"))
    silence = np.zeros(seconds * 8000, np.float32)
    record(store, {"self": silence, "ambient": silence}, 8000, *marked, **settings)
    catalog = Catalog(Path(store))
    for segment in catalog.segments():
        if not segment.has_added(WORDS_FILE):
            each = segment.record
            place = each.first_sample / each.rate, each.samples, each.rate
            rows = sorted(row for who in spoken for row in rows_within(spoken[who], who, *place))
            assert add_to_segment(catalog, segment, WORDS_FILE, to_bytes(rows), list(identities))


def index(store, *key_files):
    for day in plan_index(Catalog(Path(store)), EVERYTHING):
        day.run(Keys(key_files))


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
