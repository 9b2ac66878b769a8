"""The model's failures come at random, so here a stand-in makes them."""

import numpy as np

from neckband.study.transcripts.clips import RATE, Clip, Word
from neckband.study.transcripts.recognition import Recognition
from neckband.study.transcripts.whisper import WindowResult


class Model:
    """Hears each clip as the number that fills it, and then makes the mistake that it is given."""

    def __init__(self, mistake):
        self._mistake = mistake

    def hear(self, samples, _language):
        values, places = np.unique(samples, return_index=True)
        words = [
            Word(at / RATE, at / RATE + 1, f"{value:g}") for value, at in zip(values, places, strict=True) if value
        ]
        return self._mistake(WindowResult(words, True, "en", 0.0))


def heard(mistake):
    clips = [Clip(10.0 * n, np.full(4 * RATE, n, np.float32)) for n in range(1, 5)]
    return [(round(word.start), word.text) for word in Recognition(Model(mistake)).words(clips)]


ALL = [(10, "1"), (20, "2"), (30, "3"), (40, "4")]


def test_clips_that_the_model_passes_over_are_heard_again():
    assert heard(lambda result: result._replace(words=result.words[:2])) == ALL


def test_a_window_that_loops_or_overflows_is_heard_in_halves():
    def loops(result):
        return result._replace(words=result.words[:1] * 50, is_whole=False) if len(result.words) > 2 else result

    assert heard(loops) == ALL


def test_middling_guesses_count_only_where_the_model_is_sure_of_speech():
    def guesses(probability, no_speech):
        return lambda result: result._replace(
            words=[word._replace(probability=probability) for word in result.words], no_speech=no_speech
        )

    assert heard(guesses(0.5, 0.1)) == heard(guesses(0.8, 0.7)) == ALL
    assert heard(guesses(0.5, 0.7)) == heard(guesses(0.1, 0.1)) == []
