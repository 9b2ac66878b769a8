"""The promises, for every live method."""

import copy
import itertools
import pickle

import numpy as np
import pytest

from neckband.core.errors import NeckbandError
from neckband.core.options import Layout
from neckband.core.tracks import Tracks
from neckband.separation.separator import OPENING_SECONDS, Separator
from tests.separation.streams import NECKBAND, RATE, assert_nothing_lost, assert_same, on_16_bits, random_cuts, run, sdr

SETTINGS = {
    "guided": {"method": "guided"},
    "ilrma": {"method": "ilrma"},
    "ilrma-fixed": {"method": "ilrma", "arithmetic": "fixed"},
    "mono": {"method": "mono"},
    "mono-fixed": {"method": "mono", "arithmetic": "fixed"},
    "mono-chain": {"method": "mono", "full_chain": True},
}


@pytest.fixture(params=SETTINGS)
def settings(request):
    return SETTINGS[request.param]


@pytest.fixture
def speech(scene):
    """Three seconds in which the wearer starts to speak."""
    start = max(0, scene.turns[0][0] - RATE)
    return scene.mix[start : start + 3 * RATE + 123]


def test_any_cutting_into_blocks_gives_the_same_tracks_which_sum_to_the_reference(settings, speech):
    whole = run(Separator(RATE, NECKBAND, **settings), speech)
    assert [span.status.rung for span in whole.spans] == [settings["method"]]
    assert whole.self.any()
    assert_nothing_lost(whole, speech)
    for seed in range(2):
        assert_same(run(Separator(RATE, NECKBAND, **settings), speech, random_cuts(len(speech), seed)), whole)


HARD_INPUTS = {
    "silence": lambda x: 0 * x,
    "duplicated": lambda x: x[:, [0] * 6],
    "constant": lambda x: 0 * x + 0.5,
    "offset": lambda x: 0.1 * x - 0.7,
    "clipped": lambda x: 1000 * x,
    "silence, then sound": lambda x: x * (np.arange(len(x)) > RATE)[:, None],
}


@pytest.mark.parametrize("kind", HARD_INPUTS)
def test_no_engine_fails_and_nothing_is_lost_on_hard_input(settings, speech, kind):
    samples = on_16_bits(HARD_INPUTS[kind](speech[: 2 * RATE]))
    tracks = run(Separator(RATE, NECKBAND, bits=16, **settings), samples)
    for _, _, status in tracks.spans:  # a body channel that copies the air does not hear the wearer, and may be told so
        assert status.rung == settings["method"]
        assert not status.reason or (kind == "duplicated" and "does not hear the wearer" in status.reason)
    assert_nothing_lost(tracks, samples)
    for track in tracks.self, tracks.ambient:
        assert np.array_equal(track, on_16_bits(track))
    if kind == "silence":
        assert not tracks.self.any() and not tracks.speaking.any()


def test_the_longest_wait_is_the_stated_delay(settings, speech):
    separator = Separator(RATE, NECKBAND, **settings)
    out = np.cumsum([len(separator.process(speech[at : at + 1]).self) for at in range(2 * separator.delay + 2)])
    assert np.max(np.arange(1, len(out) + 1) - out) == separator.delay


def test_changing_the_future_leaves_the_past_unchanged(settings, speech):
    change = len(speech) - RATE // 2
    other = np.concatenate([speech[:change], speech[: change - 1 : -1]])
    separator = Separator(RATE, NECKBAND, **settings)
    first, second = run(separator, speech), run(Separator(RATE, NECKBAND, **settings), other)
    assert np.flatnonzero(first.self != second.self)[0] >= change - separator.delay


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 96000])
@pytest.mark.parametrize("method", ["guided", "mono"])
def test_every_rate_keeps_to_half_a_second(method, rate, speech):
    separator, samples = Separator(rate, Layout((2, 0), 5), method), np.resize(speech, (rate, 6))
    assert separator.delay <= rate / 2
    pieces = [separator.process(block) for block in np.array_split(samples, 100)]
    assert np.all(
        np.cumsum([len(piece.self) for piece in pieces]) >= np.arange(1, 101) * (rate // 100) - separator.delay
    )
    tracks = Tracks.join([*pieces, separator.flush()])
    assert tracks.spans[-1].status[:3] == (method, "", 2)
    assert_nothing_lost(tracks, samples)


def test_the_stream_goes_on_after_each_flush_however_short_the_pieces(settings, speech):
    separator = Separator(RATE, NECKBAND, **settings)
    pieces = np.split(speech[:20000], [0, 1, 300, 4300])
    tracks = [run(separator, piece) for piece in pieces]
    assert [len(piece.self) for piece in tracks] == [len(piece) for piece in pieces]
    assert_nothing_lost(Tracks.join(tracks), speech[:20000])


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_sample_that_is_not_finite_is_refused_and_harms_nothing(value, speech):
    separator, bad = Separator(RATE, NECKBAND, "mono"), speech[RATE:].copy()
    bad[RATE // 2, 3] = value
    first = separator.process(speech[:RATE])
    with pytest.raises(NeckbandError, match=rf"Channel 3 holds {value} at 1\.500 s"):
        separator.process(bad)
    assert_same(Tracks.join([first, run(separator, speech[RATE:])]), run(Separator(RATE, NECKBAND, "mono"), speech))


@pytest.mark.parametrize("samples", [np.zeros((9, 6), np.int16), np.zeros((9, 5)), np.zeros(9), np.zeros((6, 4000))])
def test_samples_of_the_wrong_type_or_shape_are_refused(samples):
    with pytest.raises(NeckbandError, match=r"as \(sample, channel\)"):
        Separator(RATE, NECKBAND, "mono").process(samples)


@pytest.mark.parametrize("wrong", [{"rate": 7999}, {"rate": 192000}, {"method": "ica"}, {"bits": 32}])
def test_wrong_settings_are_refused(wrong):
    with pytest.raises(NeckbandError, match=str(*wrong.values())):
        Separator(**{"rate": RATE, "layout": NECKBAND} | wrong)


def test_samples_past_full_scale_are_clipped():
    tracks = run(Separator(RATE, Layout.of(1), "mono", bits=16), np.array([1e300, -2, 0.5]))
    assert (tracks.self + tracks.ambient).tolist() == [32767 / 32768, -1, 0.5]


def test_what_guided_learned_is_kept_across_separators_and_lower_rungs(speech):
    warm = Separator(RATE, NECKBAND)
    cold_tracks = run(warm, speech)
    state = warm.save()
    warm.step_down("too slow")
    run(warm, speech)
    assert warm.save() == state

    def restored(state):
        separator = Separator(RATE, NECKBAND)
        separator.restore(state)
        return run(separator, speech)

    assert_same(restored(state[:-99]), cold_tracks)
    warm.step_up()
    assert np.array_equal(run(warm, speech).self, restored(state).self)
    assert not np.array_equal(restored(state).self, cold_tracks.self)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda separator: pickle.loads(pickle.dumps(separator, 5))])
def test_a_copy_made_in_mid_turn_goes_on_exactly_as_the_original(scene, settings, duplicate):
    separator, cut = Separator(RATE, NECKBAND, **settings), scene.turns[0][0] + RATE + 77
    separator.process(scene.mix[:cut])
    twin, rest = duplicate(separator), scene.mix[cut : cut + 3 * RATE // 2]
    assert_same(run(twin, rest), run(separator, rest))


@pytest.mark.parametrize("method", ["guided", "mono"])
def test_a_dc_offset_on_quiet_input_costs_nothing(scene, method):
    stop = scene.turns[1][1] - RATE  # in mid-turn, where a step down to zero would be heard
    quiet, offsets = 0.02 * scene.mix[:stop], np.array([0.1, -0.2, 0.05, 0, 0.3, -0.1], np.float32)
    plain, shifted = (run(Separator(RATE, NECKBAND, method), samples) for samples in (quiet, quiet + offsets))
    assert sdr(0.02 * scene.voice[:stop], shifted.self) > sdr(0.02 * scene.voice[:stop], plain.self) - 0.02


def warm(samples, cuts=()):
    separator = Separator(RATE, NECKBAND)
    return Tracks.join([*map(separator.process, separator.warmed(np.split(samples, cuts))), separator.flush()])


def test_a_warm_start_gains_and_does_not_depend_on_how_the_input_is_cut(scene):
    tracks, first = warm(scene.mix), slice(*scene.turns[0])
    cold = run(Separator(RATE, NECKBAND), scene.mix[: first.stop + RATE])
    assert sdr(scene.voice[first], tracks.self[first]) > sdr(scene.voice[first], cold.self[first]) + 0.5
    assert_nothing_lost(tracks, scene.mix)
    assert_same(warm(scene.mix, random_cuts(len(scene.mix), 1)), tracks)


@pytest.mark.parametrize("length", [1, 300, RATE, RATE + 1])
def test_a_warm_start_takes_a_recording_of_any_length(scene, length):
    assert_nothing_lost(warm(scene.mix[-length:]), scene.mix[-length:])


def test_a_warm_start_holds_only_the_opening_of_an_endless_recording():
    seconds = itertools.count(1)
    next(Separator(RATE, NECKBAND).warmed(np.zeros((RATE, 6), np.float32) for _ in seconds))
    assert next(seconds) == OPENING_SECONDS + 1
