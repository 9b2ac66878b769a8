import numpy as np
import pytest

from training.corpus import recordings
from training.faults import FAULTS, SENSOR_STATES
from training.mixtures import OPENING, mixture
from training.signals import convolved


def test_no_speaker_or_recording_is_both_trained_on_and_held_out():
    training, held_out = recordings("training"), recordings("held-out")
    for column in ("origin", "sha256"):
        assert not {getattr(row, column) for row in training} & {getattr(row, column) for row in held_out}
    assert {row.kind for row in training} < {row.kind for row in held_out}


def test_a_file_that_is_not_the_manifests_is_refused(tmp_path):
    recording = recordings("training")[0]
    (tmp_path / recording.path).parent.mkdir(parents=True)
    (tmp_path / recording.path).write_bytes(b"other audio")
    with pytest.raises(SystemExit, match="is not the file"):
        recording.file_in(tmp_path)


@pytest.mark.parametrize(("length", "taps"), [(100, 300), (5000, 64), (4033, 64)])
def test_convolving_in_blocks_is_convolving(length, taps):
    rng = np.random.default_rng(0)
    x, filters = rng.normal(size=length), rng.normal(size=(2, taps))
    np.testing.assert_allclose(convolved(x, filters), [np.convolve(x, h)[:length] for h in filters], atol=1e-4)


@pytest.mark.parametrize(("seed", "fault"), list(enumerate(FAULTS)))
def test_a_scene_agrees_with_its_labels(corpus, seed, fault):
    scene = mixture(corpus, np.random.default_rng(seed), OPENING, fault)
    assert scene.samples.dtype == np.float32 and np.abs(scene.samples).max() <= 1
    assert SENSOR_STATES[scene.sensor.max()] == fault.replace("taken_off", "off_skin")
    assert scene.worn.all() == (fault != "taken_off") and not scene.dry[~scene.worn].any()
    assert (scene.swapped_with > 0) == (fault == "swapped")
    uttering = np.zeros(OPENING, bool)
    for start, stop, _ in scene.events:
        uttering[start:stop] = True
    assert not scene.dry[~uttering].any() and scene.dry.any() == bool(scene.events)
    dead = scene.sensor == SENSOR_STATES.index("dead")
    assert np.count_nonzero(scene.samples[-1, dead]) <= 0.01 * dead.sum()


def test_a_scene_depends_on_its_seed_alone(corpus):
    first, other, again = (mixture(corpus, np.random.default_rng(seed), OPENING) for seed in (1, 2, 1))
    assert np.array_equal(first.samples, again.samples) and not np.array_equal(first.samples[0], other.samples[0])
