from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neckband.study.transcripts.clips import RATE, SPACER_SECONDS, WINDOW_SECONDS, Clip, Window, Word, pack


def clips_of(lengths):
    """A minute apart, and each filled with its own number."""
    return [Clip(60.0 * n, np.full(round(length * RATE), n + 1, np.float32)) for n, length in enumerate(lengths)]


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.lists(st.floats(0.5, 29), max_size=12))
def test_every_clip_is_packed_once_and_its_words_come_back_to_it(lengths):
    clips = clips_of(lengths)
    windows = list(pack(clips))
    assert [clip.start for window in windows for clip in window.clips] == [clip.start for clip in clips]
    assert all(a.seconds + SPACER_SECONDS + b.clips[0].seconds > WINDOW_SECONDS - 1e-6 for a, b in pairwise(windows))
    for window in windows:
        samples = window.samples()
        assert len(samples) <= WINDOW_SECONDS * RATE
        begins = [np.argmax(samples == clip.samples[0]) / RATE for clip in window.clips]
        by_clip = window.unpack(Word(begin + 0.1, begin + 0.4, " a") for begin in begins)
        for clip, (word,) in zip(window.clips, by_clip, strict=True):
            assert word[:2] == pytest.approx((clip.start + 0.1, clip.start + 0.4))


def test_short_turns_share_a_window():
    assert len(list(pack(clips_of([1] * 25)))) == 1


def test_a_word_that_was_stretched_back_over_a_pause_stays_in_its_own_clip():
    first, (word,) = Window(clips_of([2, 2])).unpack([Word(1.0, 2.7, " late")])
    assert not first
    assert word[:2] == pytest.approx((60, 60.5))


def test_a_clip_is_halved_at_a_pause():
    samples = np.ones(9 * RATE, np.float32)
    samples[5 * RATE : round(5.3 * RATE)] = 0
    (first,), (second,) = (half.clips for half in Window([Clip(10, samples)]).halves())
    assert 15 < second.start < 15.3
    assert first.seconds + second.seconds == pytest.approx(9)
