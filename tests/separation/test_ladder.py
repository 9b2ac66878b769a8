import numpy as np
import pytest

from neckband.core.options import Layout
from neckband.core.tracks import Tracks
from neckband.separation.engine import Estimate
from neckband.separation.guided import Guided
from neckband.separation.mono import Mono
from neckband.separation.separator import Separator
from tests.separation.streams import NECKBAND, RATE, assert_nothing_lost, assert_same, random_cuts, run, sdr

TWO_AIR = Layout((0, 4), 5)
LACK = "the guided method needs a body microphone, or three air microphones"


def broken(scene, channel, start=0.0, stop=8.0):
    samples = scene.mix[: 8 * RATE].copy()
    samples[int(start * RATE) : int(stop * RATE), channel] = 0
    return samples


def rungs(tracks):
    return [span.status.rung for span in tracks.spans]


@pytest.mark.parametrize("offset", [0, 0.25])
def test_with_the_body_dead_or_stuck_from_the_start_the_tracks_are_those_of_the_air_alone(scene, offset):
    samples = broken(scene, 5)
    samples[:, 5] += offset
    tracks, expected = (run(Separator(RATE, layout), samples) for layout in (NECKBAND, Layout(NECKBAND.air, None)))
    ((_, _, status),) = tracks.spans
    assert status.rung == "guided" and status.health[5] == ("stuck" if offset else "dead") and not status.knows_wearer
    assert sdr(expected.self, tracks.self + 1e-9) > 20


def test_with_the_body_dead_and_too_few_air_microphones_the_tracks_are_those_of_mono(scene):
    samples = broken(scene, 5)
    tracks = run(Separator(RATE, TWO_AIR), samples)
    assert [span.status[:2] for span in tracks.spans] == [("mono", f"the body microphone on channel 5 is dead; {LACK}")]
    assert not tracks.spans[0].status.knows_wearer
    assert np.array_equal(tracks.self, run(Separator(RATE, Layout.of(1), "mono"), samples[:, 0]).self)


def test_an_air_microphone_dead_from_the_start_is_as_good_as_left_out(scene):
    samples = broken(scene, 2)[: 4 * RATE]
    tracks = run(Separator(RATE, NECKBAND), samples)
    assert [span.status[:2] for span in tracks.spans] == [("guided", "the air microphone on channel 2 is dead")]
    assert np.array_equal(tracks.self, run(Separator(RATE, Layout((0, 1, 3, 4), 5)), samples).self)


@pytest.mark.parametrize(
    ("method", "air", "rung", "reason"),
    [
        ("guided", (0, 1), "mono", LACK),
        ("guided", (0, 1, 2), "guided", ""),
        ("ilrma", (0,), "mono", "the ilrma method needs a body microphone, or two air microphones"),
        ("ilrma", (0, 1), "ilrma", ""),
    ],
)
def test_without_a_body_microphone_it_says_what_runs_and_why(method, air, rung, reason):
    status = Separator(RATE, Layout(air, None), method).status
    assert status[:2] == (rung, reason) and not status.knows_wearer


def test_it_steps_down_and_up_as_the_body_dies_and_recovers_however_the_input_is_cut(scene):
    samples = broken(scene, 5, 1.1, 5.3)
    tracks = run(Separator(RATE, TWO_AIR), samples)
    assert rungs(tracks) == ["guided", "mono", "guided"]
    assert tracks.spans[1].start < 3.5 * RATE and tracks.spans[1].stop < 5.6 * RATE
    assert_nothing_lost(tracks, samples)
    assert_same(run(Separator(RATE, TWO_AIR), samples, random_cuts(len(samples), 0)), tracks)


def test_another_microphone_stands_in_for_the_reference_if_allowed(scene):
    samples = broken(scene, 0, 1.1, 3)
    tracks = run(Separator(RATE, NECKBAND, spare_reference=True), samples)
    assert [(span.status.rung, span.status.reference) for span in tracks.spans] == [("guided", n) for n in (0, 1, 0)]
    assert tracks.spans[1].start <= 1.25 * RATE
    assert_nothing_lost(tracks, samples)


def test_by_default_the_tracks_sum_to_the_first_air_microphone_even_if_it_is_dead(scene):
    tracks = run(Separator(RATE, NECKBAND), broken(scene, 0)[: 4 * RATE])
    (span,) = tracks.spans
    assert span.status.reference == 0 and "channel 0 is dead" in span.status.reason
    assert not tracks.self.any() and not tracks.ambient.any()


class Delayed:
    """An engine's step that passes the reference through with that engine's lag, so that a slip would show."""

    def __get__(self, engine, owner):
        def step(samples):
            line = np.concatenate([getattr(engine, "line", np.zeros(engine.lag, np.float32)), samples[0]])
            engine.line = line[engine.block :]
            return Estimate(line[: engine.block], np.ones(engine.block, bool))

        return step


@pytest.mark.parametrize("seed", range(5))
def test_the_caller_may_change_rung_at_any_sample_and_none_slips_or_comes_late(scene, monkeypatch, seed):
    monkeypatch.setattr(Guided, "step", Delayed())
    monkeypatch.setattr(Mono, "step", Delayed())
    rng, separator, samples = np.random.default_rng(seed), Separator(RATE, NECKBAND), scene.mix[: 8 * RATE]
    pieces, owed, depth = [], 0, 0
    for block in np.split(samples, np.sort(rng.integers(0, len(samples), 60))):
        pieces.append(separator.process(block))
        owed += len(block) - len(pieces[-1].self)
        assert owed <= separator.delay
        if (choice := rng.random()) < 0.2 and depth < 2:
            separator.step_down("too slow")
            depth += 1
        elif choice > 0.8:
            separator.step_up()
            depth = max(0, depth - 1)
        assert separator.status[:2] == [("guided", ""), ("mono", "too slow"), ("unseparated", "too slow")][depth]
    tracks = Tracks.join([*pieces, separator.flush()])
    assert len(set(rungs(tracks))) > 1
    assert_nothing_lost(tracks, samples)
    for start, stop, status in tracks.spans:
        assert not (tracks.self if status.rung == "unseparated" else tracks.ambient)[start:stop].any()


def test_engines_that_fail_are_left_and_tried_again_later(scene, monkeypatch):
    samples, separator = np.resize(scene.mix, (14 * RATE, 6)), Separator(RATE, NECKBAND)
    pieces = [separator.process(samples[:RATE])]
    with monkeypatch.context() as patch:
        patch.setattr(Guided, "step", lambda self, samples: 1 / 0)
        pieces.append(separator.process(samples[RATE : 2 * RATE]))
        patch.setattr(Mono, "step", lambda self, samples: Estimate(samples[0] * np.nan, samples[0] > 0))
        pieces.append(separator.process(samples[2 * RATE : 3 * RATE]))
    assert "guided method failed (ZeroDivisionError" in separator.status.reason
    assert "mono method failed" in separator.status.reason
    tracks = Tracks.join([*pieces, run(separator, samples[3 * RATE :])])
    assert rungs(tracks) == ["guided", "mono", "unseparated", "guided"]
    assert_nothing_lost(tracks, samples)


def test_an_engine_that_always_fails_is_tried_ever_less_often(monkeypatch):
    tries = []
    monkeypatch.setattr(Mono, "step", lambda self, samples: tries.append(1))
    tracks = run(Separator(8000, Layout.of(1), "mono"), np.zeros(100 * 8000, np.float32))
    assert rungs(tracks) == ["unseparated"]
    assert len(tries) == 4  # at 0, 10, 30 and 70 s


def test_a_wary_separator_leaves_guided_at_once_and_comes_back_slowly(scene):
    tracks = run(Separator(RATE, TWO_AIR, wary=True), broken(scene, 5, 1.1, 3))
    assert rungs(tracks) == ["guided", "mono", "guided"]
    assert tracks.spans[1].start <= 1.25 * RATE and tracks.spans[1].stop > 4.5 * RATE
