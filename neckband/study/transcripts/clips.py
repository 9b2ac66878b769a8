"""From speech to Whisper's 30 s windows, and from the words in a window back to their times. No I/O and no model."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from neckband.core.arrays import Floats

RATE = 16000
WINDOW_SECONDS = 30
SPACER_SECONDS = 0.2  # of silence between clips, so that no word is heard across two of them
PAUSE_SECONDS = 0.1


class Clip(NamedTuple):
    """Unbroken speech from one track, at Whisper's rate and no longer than a window."""

    start: float  # seconds into the recording
    samples: Floats

    @property
    def seconds(self) -> float:
        return len(self.samples) / RATE

    def halves(self) -> tuple["Clip", "Clip"]:
        """Cut at the quietest moment of its middle third."""
        third, step = len(self.samples) // 3, round(PAUSE_SECONDS * RATE)
        powers = np.square(self.samples[third : third + third // step * step]).reshape(-1, step).sum(1)
        cut = third + int(powers.argmin()) * step + step // 2
        return Clip(self.start, self.samples[:cut]), Clip(self.start + cut / RATE, self.samples[cut:])


class Word(NamedTuple):
    """A word with its punctuation, and with the space before it in languages that write one."""

    start: float
    stop: float
    text: str
    probability: float = 1.0

    @property
    def middle(self) -> float:
        return (self.start + self.stop) / 2


class Window:
    """Clips end to end. The model's work is much the same for one second as for thirty."""

    def __init__(self, clips: Sequence[Clip]) -> None:
        self.clips = clips
        self._offsets = list(accumulate((clip.seconds + SPACER_SECONDS for clip in clips[:-1]), initial=0.0))

    @property
    def seconds(self) -> float:
        return self._offsets[-1] + self.clips[-1].seconds

    def halves(self) -> tuple["Window", "Window"]:
        clips = self.clips if len(self.clips) > 1 else self.clips[0].halves()
        return Window(clips[: len(clips) // 2]), Window(clips[len(clips) // 2 :])

    def samples(self) -> Floats:
        spacer = np.zeros(round(SPACER_SECONDS * RATE), np.float32)
        return np.concatenate([part for clip in self.clips for part in (spacer, clip.samples)][1:])

    def unpack(self, words: Iterable[Word]) -> list[list[Word]]:
        """The words of each clip, with times in the window changed to times in the recording."""
        by_clip: list[list[Word]] = [[] for _ in self.clips]
        for word in words:
            index = self._clip_of(word)
            clip, offset = self.clips[index], self._offsets[index]
            start, stop = (clip.start + min(max(time - offset, 0), clip.seconds) for time in (word.start, word.stop))
            by_clip[index].append(word._replace(start=start, stop=stop))
        return by_clip

    def _clip_of(self, word: Word) -> int:
        # The model counts the pause before a word as part of it, so only the word's end tells where it is.
        inside = max(word.middle, word.stop - SPACER_SECONDS)
        return max(bisect_right(self._offsets, inside) - 1, 0)


def pack(clips: Iterable[Clip]) -> Iterator[Window]:
    """In order, since the words before help the model with those that follow."""
    held: list[Clip] = []
    seconds = 0.0
    for clip in clips:
        if held and seconds + clip.seconds > WINDOW_SECONDS:
            yield Window(held)
            held, seconds = [], 0.0
        held.append(clip)
        seconds += clip.seconds + SPACER_SECONDS
    if held:
        yield Window(held)
