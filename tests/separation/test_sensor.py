"""A body sensor that fails without going dead: guided goes on from the air, says so, and takes it back."""

import logging

import numpy as np
import pytest

from neckband.core.options import Layout
from neckband.core.tracks import Tracks
from neckband.dsp.guided.activity import Verdict
from neckband.separation.sensor import HEALTH_OF_STATE, SensorWatch
from neckband.separation.separator import Separator
from tests.separation.streams import (
    NECKBAND,
    RATE,
    SENSOR_FAULTS,
    assert_nothing_lost,
    assert_same,
    random_cuts,
    run,
    sdr,
    with_sensor_fault,
)

FAULTS = pytest.mark.parametrize("fault", SENSOR_FAULTS)


def flags(tracks, condition):
    return np.concatenate([np.full(stop - start, condition(status)) for start, stop, status in tracks.spans])


def seconds_of_speech(scene, where):
    return sum(np.count_nonzero(where[start:stop]) for start, stop in scene.turns) / RATE


@FAULTS
@pytest.mark.parametrize("start", [0, 7 * RATE])
def test_within_three_seconds_of_speech_a_fault_is_named_and_the_wearer_no_longer_known(scene, fault, start, caplog):
    with caplog.at_level(logging.INFO):
        tracks = run(Separator(RATE, NECKBAND), with_sensor_fault(scene.mix, fault, start))
    trusted, last = flags(tracks, lambda status: status.knows_wearer), tracks.spans[-1].status
    assert trusted[:start].all()
    assert seconds_of_speech(scene, trusted & (np.arange(len(trusted)) >= start)) <= 3
    assert (last.rung, last.knows_wearer) == ("guided", False) and last.health[5] != "ok"
    assert "the body microphone on channel 5 does not hear the wearer" in last.reason and last.reason in caplog.text


@FAULTS
def test_each_fault_is_given_its_own_name(scene, fault):
    tracks = run(Separator(RATE, NECKBAND), with_sensor_fault(scene.mix, fault, 7 * RATE))
    assert tracks.spans[1].status.health[5] == fault


@FAULTS
def test_by_the_turn_after_a_fault_the_voice_comes_out_from_the_air(scene, fault):
    tracks = run(Separator(RATE, NECKBAND), with_sensor_fault(scene.mix, fault, 7 * RATE))
    after = slice(*scene.turns[2])  # the turn before lost its start, which the beam then took for background
    assert sdr(scene.voice[after], tracks.self[after]) > sdr(scene.voice[after], scene.mix[after, 0]) + 8


@FAULTS
def test_a_sensor_that_recovers_is_taken_back_however_the_input_is_cut(scene, fault):
    samples = with_sensor_fault(scene.mix, fault, 7 * RATE, 13 * RATE)
    tracks = run(Separator(RATE, NECKBAND), samples)
    assert [span.status.knows_wearer for span in tracks.spans] == [True, False, True]
    assert tracks.spans[-1].start >= 12.5 * RATE and not tracks.spans[-1].status.reason
    assert_nothing_lost(tracks, samples)
    assert_same(run(Separator(RATE, NECKBAND), samples, random_cuts(len(samples), 0)), tracks)


@pytest.mark.parametrize("air", [(0,), (0, 4), (0, 1, 2, 3, 4)])
def test_a_sound_sensor_is_never_blamed(scene, air):
    (span,) = run(Separator(RATE, Layout(air, 5)), scene.mix).spans
    assert span.status.knows_wearer and not span.status.reason


@pytest.mark.parametrize("body", [5, None])
def test_a_long_time_of_listening_from_cold_opens_no_turn_and_blames_nothing(scene, body):
    spoken = np.zeros(len(scene.mix), bool)
    for start, stop in scene.turns:
        spoken[start - RATE // 8 : stop + RATE // 2] = True
    pauses = scene.mix[~spoken]
    tracks = run(Separator(RATE, Layout(NECKBAND.air, body)), np.vstack([pauses, pauses[::-1]] * 8))
    assert len(tracks.spans) == 1 and not tracks.speaking.any()


def test_a_fault_is_remembered_across_a_gap(scene):
    separator, samples = Separator(RATE, NECKBAND), with_sensor_fault(scene.mix, "hiss", 7 * RATE)
    run(separator, samples[: 13 * RATE])
    assert not any(span.status.knows_wearer for span in run(separator, samples[13 * RATE :]).spans)


def test_a_warm_start_does_not_date_a_fault_back_to_before_it_began(scene):
    separator, samples = Separator(RATE, NECKBAND), with_sensor_fault(scene.mix, "hum", 4 * RATE)
    tracks = Tracks.join([*map(separator.process, separator.warmed([samples])), separator.flush()])
    assert tracks.spans[0].status.knows_wearer and tracks.spans[0].stop > 3.5 * RATE


def test_silence_and_doubts_that_come_and_go_change_nothing():
    states = tuple(HEALTH_OF_STATE)
    watch = SensorWatch(states, "ok")

    def hear(state, blocks, speech=1):
        chances = np.array([[name == state for name in states]], np.float32)
        for _ in range(blocks):
            watch.hear(Verdict(np.full(1, speech, np.float32), np.ones(1, bool), chances))
        return watch.health

    assert {hear(state, 4) for _ in range(20) for state in ("hum", "sound")} == {"ok"}
    assert hear("hiss", 1000, speech=0) == "ok"
    assert [hear("off_skin", 16), hear("sound", 3), hear("sound", 16)] == ["off-skin", "off-skin", "ok"]
