"""The rows of measures: how they are made from frames, and how they are cut."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neckband.storage.format.measures import Kind, rows_of, spans, without
from neckband.storage.write.measure_log import MeasuredBlock, MeasureLog

RATE, HOP, SAMPLES = 1000, 20, 4000
PLACES = st.sets(st.integers(1, SAMPLES - 1), max_size=8).map(sorted)


def covered(data, kind):
    flags = np.zeros(SAMPLES, bool)
    for start, stop in spans(rows_of(data), kind):
        flags[start:stop] = True
    return flags


def logged(seed, blocks=(), takes=()):
    """Random frames, given in blocks that end at these samples. Gives the rows, and each side's flags."""
    rng = np.random.default_rng(seed)
    speaking, others = np.repeat(rng.random(SAMPLES // 125) < 0.5, 125), np.repeat(rng.random(20) < 0.5, 10)
    frames = [(bool(heard), 100.0, 10 ** rng.uniform(-7, -2), 1e-4, 1) for heard in others]
    whole, log, data = MeasuredBlock(frames, HOP, 0, speaking, True), MeasureLog(RATE), b""
    for start, stop in pairwise(sorted({0, *blocks, *takes, SAMPLES})):
        log.add(whole.part(slice(start, stop)), slice(0, stop - start))
        data += log.take() if stop in takes else b""
    data += log.take()
    assert len(data) <= log.most_bytes(SAMPLES)
    return data, speaking, np.repeat(others, HOP)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 99), PLACES, PLACES)
def test_rows_hold_each_side_to_the_sample_however_the_stream_is_cut(seed, blocks, takes):
    data, speaking, others = logged(seed, blocks, takes)
    assert covered(data, Kind.BOTH_KNOWN).all()
    assert (covered(data, Kind.WEARER) == speaking).all()
    assert (covered(data, Kind.OTHERS) == others).all()
    assert logged(seed, blocks)[0] == logged(seed)[0]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.integers(0, 99), st.integers(0, SAMPLES), st.integers(1, SAMPLES))
def test_a_cut_leaves_no_figure_that_was_taken_over_its_samples(seed, start, length):
    data, speaking, others = logged(seed)
    left, kept = without(data, start, start + length), np.ones(SAMPLES, bool)
    kept[start : start + length] = False
    for kind, flags in (Kind.BOTH_KNOWN, True), (Kind.WEARER, speaking), (Kind.OTHERS, others):
        assert (covered(left, kind) == flags & kept).all()
    untouched = {row.tobytes() for row in rows_of(data)}
    assert all(row.tobytes() in untouched or (np.isnan(row["power"]) and not row["pitch"]) for row in rows_of(left))


@pytest.mark.parametrize("track", ["body", "raw"])
def test_deleting_a_track_that_is_not_measured_changes_no_measure(track):
    data = logged(0)[0]
    assert without(data, 0, SAMPLES, [track]) == data
