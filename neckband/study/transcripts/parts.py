"""Transcribes consecutive parts of a recording together, so that their short turns share the model's windows."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import soxr

from neckband.core.arrays import Floats
from neckband.core.pieces import Tell
from neckband.storage.format.record import Span, inside, uncovered
from neckband.storage.format.words import TRACKS, Row, Who
from neckband.study.transcripts.clips import RATE, Clip
from neckband.study.transcripts.recognition import Recognition
from neckband.study.transcripts.sentences import is_echo, rows_within, sentences
from neckband.study.transcripts.speech import clips_in
from neckband.study.transcripts.whisper import Whisper
from neckband.turns import merged

CONTEXT_SECONDS = 4  # of a neighbour, so that a word on the border is heard whole
MARGIN_SECONDS = 0.5  # around speech that the recorder marked, for its soft ends
BREAK_SECONDS = 10  # between parts that do not follow one another: longer than any pause within a line


class AudioPart(NamedTuple):
    """A segment, or a stretch of a folder's tracks."""

    rate: int
    samples: int
    speech: dict[Who, list[Span]]  # where each may be speaking
    read: Callable[[Who, int, int], Floats]  # the sum of that speaker's tracks, between two samples
    follows: bool = True  # whether it begins where the part before it ended
    is_context: bool = False  # its words are stored by another piece


def speech_by_speaker(samples: int, guided: list[Span], turns: list[Span], others: list[Span]) -> dict[Who, list[Span]]:
    """Where each speaker may be speaking. Time in which the wearer was not known goes to `unknown`, all of it."""
    wearer, other = ([part for span in guided for part in inside(spans, *span)] for spans in (turns, others))
    return {"wearer": wearer, "other": other, "unknown": uncovered(guided, samples)}


def transcribe_parts(parts: Sequence[AudioPart], model: Whisper, tell: Tell) -> list[list[Row]]:
    """The rows of each part. Each speaker has windows of their own, so no word can slip from one to another."""
    joined = _Joined(parts)
    regions = {who: joined.regions(who) for who in TRACKS}
    total, done = sum(stop - start for spans in regions.values() for start, stop in spans), 0

    def clips(who: Who) -> Iterator[Clip]:
        nonlocal done
        for start, stop in regions[who]:
            for clip in clips_in(joined.read(who, start, stop), start / RATE):
                tell(done + clip.start * RATE - start, total)
                yield clip
            done += stop - start

    words = {who: Recognition(model).words(clips(who)) for who in TRACKS}
    rows: list[list[Row]] = [[] for _ in parts]
    for who in TRACKS:
        lines = [line for line in sentences(words[who]) if who != "other" or not is_echo(line, words["wearer"])]
        for part, start, found in zip(parts, joined.starts, rows, strict=True):
            found += rows_within(lines, who, start, part.samples, part.rate)
    return [sorted(found) for found in rows]


class _Joined:
    """The parts on one time line, in samples at Whisper's rate."""

    def __init__(self, parts: Sequence[AudioPart]) -> None:
        self._parts = parts
        self.starts: list[float] = []  # in seconds
        self._spans: list[Span] = []
        stop = 0.0
        for part in parts:
            start = stop if part.follows else stop + BREAK_SECONDS
            stop = start + part.samples / part.rate
            self.starts.append(start)
            self._spans.append((round(start * RATE), round(stop * RATE)))

    def regions(self, who: Who) -> list[Span]:
        """Where to look for this speaker's speech."""
        margin = 0 if who == "unknown" else round(MARGIN_SECONDS * RATE)
        marked = merged(
            (max(offset + start * RATE // part.rate - margin, 0), offset + stop * RATE // part.rate + margin)
            for part, (offset, _) in zip(self._parts, self._spans, strict=True)
            for start, stop in part.speech[who]
        )
        own = [span for part, span in zip(self._parts, self._spans, strict=True) if not part.is_context]
        context = CONTEXT_SECONDS * RATE
        return [span for span in inside(marked, own[0][0] - context, own[-1][1] + context) if inside(own, *span)]

    def read(self, who: Who, start: int, stop: int) -> Floats:
        samples = np.zeros(stop - start, np.float32)
        for part, (offset, end) in zip(self._parts, self._spans, strict=True):
            for first, last in inside([(start, stop)], offset, end):
                edges = (min(round((edge - offset) * part.rate / RATE), part.samples) for edge in (first, last))
                audio = part.read(who, *edges)
                audio = (audio if part.rate == RATE else soxr.resample(audio, part.rate, RATE))[: last - first]
                samples[first - start : first - start + len(audio)] = audio
        return samples
