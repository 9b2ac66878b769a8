"""The rule for what is a conversation. docs/studies.md states it in words."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from neckband.storage.format.measures import runs
from neckband.study.spans import Integral, Spans

REPLY_SECONDS = 5  # the longest pause before a reply, as in LENA's count of conversational turns
LULL_SECONDS = 30  # the longest time between two exchanges of one conversation
MONOLOGUE_SECONDS = 60
ASIDE_SECONDS = 1  # a shorter sound of the wearer's, during others' speech, does not take the floor
REMNANT_SECONDS = 0.3  # less of others' speech than this, beside a turn, is the detector's blur
LEAST_EXCHANGES = 3
LEAST_SIDE_SECONDS = 2


class ConversationSpans(NamedTuple):
    """Where the conversations lie, and how many exchanges each has."""

    spans: Spans
    exchanges: NDArray[np.intp]


def find_conversations(wearer: Spans, others: Spans) -> ConversationSpans:
    asides = (wearer.lengths < ASIDE_SECONDS) & others.holds((wearer.starts + wearer.stops) / 2)
    own_floor = wearer.chosen(~asides)
    their_floor = others.less(own_floor)
    their_floor = their_floor.chosen(their_floor.lengths >= REMNANT_SECONDS)
    spells, is_wearer = _spells(own_floor, their_floor)

    answerable = np.ones(len(is_wearer), bool)
    for index in np.flatnonzero(spells.lengths > MONOLOGUE_SECONDS):
        listener = others if is_wearer[index] else wearer
        answerable[index] = (
            _longest_unanswered(spells.starts[index], spells.stops[index], listener) <= MONOLOGUE_SECONDS
        )
    in_time = spells.starts[1:] - spells.stops[:-1] <= REPLY_SECONDS
    before = np.flatnonzero((is_wearer[1:] != is_wearer[:-1]) & in_time & answerable[1:] & answerable[:-1])

    starts, stops = spells.starts[before], spells.stops[before + 1]
    first, last = runs(starts, stops, LULL_SECONDS)
    spans, exchanges = Spans(starts[first], stops[last]), last - first + 1
    least_side = np.minimum(Integral(own_floor).over(spans), Integral(their_floor).over(spans))
    kept = (exchanges >= LEAST_EXCHANGES) & (least_side >= LEAST_SIDE_SECONDS)
    return ConversationSpans(spans.chosen(kept), exchanges[kept])


def _spells(wearer: Spans, others: Spans) -> tuple[Spans, NDArray[np.bool_]]:
    """The stretches in which one side holds the floor, and whether that is the wearer."""
    starts, stops = np.concatenate((wearer.starts, others.starts)), np.concatenate((wearer.stops, others.stops))
    order = np.argsort(starts, kind="stable")
    starts, stops, is_wearer = starts[order], stops[order], order < len(wearer.starts)
    begins = np.ones(len(order), bool)
    begins[1:] = (is_wearer[1:] != is_wearer[:-1]) | (starts[1:] - stops[:-1] > REPLY_SECONDS)
    return Spans(starts[begins], stops[np.roll(begins, -1)]), is_wearer[begins]


def _longest_unanswered(start: float, stop: float, listener: Spans) -> float:
    low, high = listener.starts.searchsorted((start, stop))
    return float(np.diff((start, *listener.starts[low:high], stop)).max())
