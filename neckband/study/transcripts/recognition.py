"""From one speaker's clips to their words, with the model's known failures mended."""

from collections.abc import Iterable, Iterator
from statistics import fmean
from typing import NamedTuple

from neckband.study.transcripts.clips import Clip, Window, Word, pack
from neckband.study.transcripts.whisper import Whisper

SHORTEST_HALVED_SECONDS = 6
SKIPPED_SECONDS = 1.2  # a shorter clip with no words is taken for a noise
# A clip's words are guesses if their mean probability is below the first of these.
# The second holds where the model doubts that anyone speaks, which is where it writes "Thank you".
LEAST_PROBABILITY, LEAST_PROBABILITY_IN_DOUBT = 0.3, 0.6
DOUBT = 0.5


class _Result(NamedTuple):
    clip: Clip
    words: list[Word]
    no_speech: float  # of its window

    @property
    def believed(self) -> list[Word]:
        least = LEAST_PROBABILITY_IN_DOUBT if self.no_speech > DOUBT else LEAST_PROBABILITY
        return self.words if self.words and fmean(word.probability for word in self.words) >= least else []


class Recognition:
    """Recognises one speaker's clips in order, and tries again where the model loops or skips one."""

    def __init__(self, model: Whisper) -> None:
        self._model = model
        self._language: str | None = None  # the last that was sure

    def words(self, clips: Iterable[Clip]) -> list[Word]:
        words: list[Word] = []
        skipped: list[Clip] = []
        for window in pack(clips):
            results = list(self._hear(window))
            words += [word for result in results for word in result.believed]
            if any(result.believed for result in results):  # among several voices, the model may pass one over
                skipped += [clip for clip, found, _ in results if not found and clip.seconds >= SKIPPED_SECONDS]
        words += [word for window in pack(skipped) for result in self._hear(window) for word in result.believed]
        return sorted(words, key=lambda word: word.start)

    def _hear(self, window: Window) -> Iterator[_Result]:
        heard = self._model.hear(window.samples(), self._language)
        self._language = heard.sure_language or self._language
        if not heard.is_whole and window.seconds >= SHORTEST_HALVED_SECONDS:
            for half in window.halves():
                yield from self._hear(half)
            return
        # Where the model loops, the repeats that nobody spoke come out with no duration.
        spoken = heard.words if heard.is_whole else [word for word in heard.words if word.start < word.stop]
        for clip, words in zip(window.clips, window.unpack(spoken), strict=True):
            yield _Result(clip, words, heard.no_speech)
