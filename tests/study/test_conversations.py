"""The rule, on spans alone."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neckband.study.conversations import find_conversations
from neckband.study.spans import Integral, Spans, weighted_medians
from tests.study.rig import talk, together, within


def spans(pairs):
    return Spans(*np.array(sorted(pairs), float).reshape(-1, 2).T)


def found(*scripts):
    where, exchanges = find_conversations(*map(spans, together(*scripts)))
    return list(zip(where.starts, where.stops, exchanges, strict=True))


def lecture(start, stop):
    return [], [(at, at + 9) for at in range(start, stop, 10)]


def test_taking_turns_is_a_conversation_from_its_first_word_to_its_last():
    assert found(talk(10)) == [(10, 33.5, 5)]


def test_a_short_lull_does_not_end_one_and_a_long_one_does():
    assert found(talk(0), talk(50)) == [(0, 73.5, 10)]
    assert found(talk(0), talk(55)) == [(0, 23.5, 5), (55, 78.5, 5)]


@pytest.mark.parametrize("pause", [1, 10])
def test_the_lectures_on_both_sides_are_no_part_of_it(pause):
    wearer, others = talk(299 + pause)
    others.pop()
    assert found(lecture(0, 300), (wearer, others), lecture(318 + 2 * pause, 700)) == [(299 + pause, 318 + pause, 4)]


@pytest.mark.parametrize(
    "script",
    [
        ([], []),
        lecture(0, 600),
        lecture(0, 600)[::-1],
        ([(at + 4, at + 4.5) for at in range(0, 600, 20)], lecture(0, 600)[1]),
        ([(0, 3), (8, 11)], [(4, 7)]),
        ([(at, at + 3) for at in range(0, 200, 20)], [(at + 10, at + 13) for at in range(0, 200, 20)]),
    ],
    ids=["silence", "a lecture", "giving one", "coughing through one", "one question", "nobody replies"],
)
def test_what_is_no_conversation(script):
    assert found(script) == []


def test_a_long_story_stays_in_it_while_the_listener_makes_sounds():
    story = [(at, at + 0.4) for at in (50, 80, 110)], [(24, 140)]
    assert found(talk(0), story, talk(141)) == [(0, 164.5, 11)]


def test_replies_count_where_others_never_seem_to_stop():
    assert found((talk(5)[0], [(0, 30)])) == [(0, 30, 6)]


SPANS = st.sets(st.integers(0, 40), max_size=12).map(lambda edges: list(zip(*[iter(sorted(edges))] * 2, strict=False)))


@settings(max_examples=100, derandomize=True, deadline=None)
@given(SPANS, SPANS)
def test_span_arithmetic_agrees_with_counting_moments(ours, theirs):
    times = np.arange(40.0)
    here, there = within(times, ours), within(times, theirs)
    left = spans(ours).less(spans(theirs))
    assert (left.lengths > 0).all()
    assert (within(times, zip(*left, strict=True)) == here & ~there).all()
    assert Integral(spans(ours)).over(spans(theirs)) == pytest.approx([here[a:b].sum() for a, b in theirs])


def test_medians_are_weighted_and_kept_apart():
    values, weights = np.array([300, 100, 200, 50], np.uint16), np.array([5, 1, 1, 0.1])
    np.testing.assert_array_equal(weighted_medians(np.array([0, 0, 0, 2]), values, weights, 3), [300, np.nan, 50])
