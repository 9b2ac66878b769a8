import json

import numpy as np
import pytest

from neckband.capture.layouts import with_body_checked
from neckband.capture.slot_profile import plain_body, profile_slots, slots_of
from neckband.core.errors import NeckbandError
from tests import planted
from tests.planted import MIX, hiss, with_slot

SPEAKING = {"scene": lambda: MIX, "monologue": planted.monologue, "whisper": planted.whisper}
IN_ORDER = SPEAKING | {
    "silent wearer": planted.silent_wearer,
    "dead air": lambda: with_slot(2, 0),
    "noisy air": lambda: with_slot(2, hiss(0.05)),
    "covered air": lambda: with_slot(1, planted.muffled(MIX[:, 1])),
    "clipping air": lambda: with_slot(3, np.clip(MIX[:, 3] * 40, -1, 1)),
    "air that dies": lambda: with_slot(3, MIX[:, 3] * (np.arange(len(MIX)) < 50_000)),
    "dead body": lambda: with_slot(5, 0),
    "noisy body": lambda: with_slot(5, hiss(0.01)),
    "dead body and covered air": lambda: with_slot(5, 0, with_slot(1, planted.muffled(MIX[:, 1]))),
    "silent wearer and noisy air": lambda: with_slot(0, hiss(0.05, len(x := planted.silent_wearer())), x),
    "silence": lambda: MIX * 0,
}


def checked(samples, body=5):
    notes = []
    blocks = list(with_body_checked(np.array_split(samples, 17), 16000, body, notes))
    assert np.array_equal(np.concatenate(blocks), samples)
    return notes


@pytest.mark.parametrize("name", IN_ORDER)
def test_a_recording_in_the_right_order_passes_without_a_word(name):
    assert checked(IN_ORDER[name]()) == []


@pytest.mark.parametrize("name", SPEAKING)
def test_the_body_is_found_in_any_slot_at_any_gain(name):
    rng, samples = np.random.default_rng(1), planted.dump(SPEAKING[name]()[:96000])
    for _ in range(6):
        order = rng.permutation(8).tolist()
        gains = rng.choice([-1, 1], 8) * 10 ** rng.uniform(-1.5, 0.2, 8)
        measures = profile_slots((samples[:, order] * gains).astype(np.float32), 16000)
        assert plain_body(measures) == order.index(5)
        assert slots_of(measures, "constant") == sorted([order.index(6), order.index(7)])


@pytest.mark.parametrize("rate", [8000, 44100, 96000])
def test_the_body_is_found_at_any_rate(rate):
    samples = np.fft.irfft(np.fft.rfft(MIX[:64000], axis=0), 4 * rate, axis=0) * rate / 16000
    assert plain_body(profile_slots(samples.astype(np.float32)[:, ::-1], rate)) == 0


def test_a_misplaced_body_is_named_even_after_a_long_silence():
    with pytest.raises(NeckbandError, match=r"channel 1 is plainly the body[\s\S]*--air 0,2,3,4,5 --body 1"):
        checked(np.concatenate([MIX * 0, MIX * 0, MIX])[:, [0, 5, 1, 2, 3, 4]])


def test_six_air_microphones_are_remarked_on():
    assert "channel 5 sounds like an air microphone" in checked(with_slot(5, np.roll(MIX[:, 2], 3)))[0]


@pytest.mark.parametrize("shape", [(1, 1), (100, 6), (8192, 1), (8192, 2), (20_000, 16)])
@pytest.mark.parametrize("level", [0, 1e-30, 1])
def test_measures_of_anything_are_finite_json(shape, level):
    samples = np.random.default_rng(0).uniform(-level, level, shape).astype(np.float32)
    measures = json.loads(json.dumps(profile_slots(samples, 16000), allow_nan=False))
    assert len(measures["slots"]) == shape[1]
    assert plain_body(measures) is None
