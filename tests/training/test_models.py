"""What training fits is what the engine runs, and both are what plain PyTorch would compute."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

torch = pytest.importorskip("torch")

from neckband.dsp._guided import BINS, CANDIDATES, CUE_BANDS, MARGIN, STEP  # noqa: E402
from neckband.dsp.guided import BLOCK  # noqa: E402
from neckband.dsp.guided.activity import SPEECH, STATES, LearnedActivity  # noqa: E402
from neckband.dsp.guided.gain import LearnedGain  # noqa: E402
from neckband.dsp.guided.model import Model  # noqa: E402
from neckband.separation.guided import shipped_model  # noqa: E402
from training.examples import EAGER  # noqa: E402
from training.layers import Convolution, Recurrent  # noqa: E402
from training.models import SHAPE, ActivityModel, GainModel, blend, exported  # noqa: E402

SMALL = SHAPE._replace(
    band_units=8, band_groups=2, pooling=((16, 8), (16, 8), (16, 16)), channels=8, hidden_taps=SHAPE.hidden_taps[4:]
)
SHAPES = pytest.mark.parametrize("shape", [SHAPE, SMALL])


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def assert_same_values_and_gradients(ours, theirs, our_inputs, their_inputs):
    slopes = torch.randn_like(ours)
    found, expected = torch.autograd.grad(ours, our_inputs, slopes), torch.autograd.grad(theirs, their_inputs, slopes)
    torch.testing.assert_close([ours, *found], [theirs, *expected], atol=2e-4, rtol=1e-4)


@pytest.mark.parametrize("taps", sorted(set(SHAPE.hidden_taps)))
@pytest.mark.parametrize(("inputs", "rectify", "residual"), [(16, True, True), (4, True, False), (4, False, False)])
def test_a_convolution_and_its_gradients_are_pytorchs(taps, inputs, rectify, residual):
    past = 6
    layer = Convolution(inputs, 16, taps, past, rectify=rectify, residual=residual)
    x = torch.randn(2, 7, inputs, 48, requires_grad=True)
    padded = torch.nn.functional.pad(x, (MARGIN, MARGIN, 0, 0, past, 0))
    inside = np.s_[:, past:, :, MARGIN:-MARGIN]
    ours = layer(padded.clone())[inside]
    shifted = [padded.roll((back, -up), (1, 3))[inside] for back, up in taps]
    theirs = torch.einsum("btkp,ok->btop", torch.cat(shifted, 2), layer.weight) + layer.bias[:, None]
    theirs = (theirs.relu() if rectify else theirs) + (shifted[0] if residual else 0)
    leaves = [x, layer.weight, layer.bias]
    assert_same_values_and_gradients(ours, theirs, leaves, leaves)


def test_the_recurrent_layer_and_its_gradients_are_pytorchs():
    ours, theirs = Recurrent(5, 24), torch.nn.GRU(5, 24, batch_first=True)
    x = torch.randn(3, 11, 5, requires_grad=True)
    parameters = [ours.drive.weight, ours.feedback.weight, ours.drive.bias, ours.feedback.bias]
    theirs.load_state_dict(dict(zip(theirs.state_dict(), parameters, strict=True)))
    assert_same_values_and_gradients(ours(x), theirs(x)[0], [x, *parameters], [x, *theirs.parameters()])


@SHAPES
def test_the_engine_runs_the_activity_model_that_training_fits(shape):
    trained, cues = ActivityModel(shape), 3 * torch.randn(1, 3 * BLOCK // STEP, CUE_BANDS, len(shape.cues))
    engine = LearnedActivity(Model(shape, exported("activity", trained), {}), EAGER)
    speech, _, sensor = map(np.concatenate, zip(*map(engine, np.split(cues[0].numpy(), 3)), strict=True))
    expected = trained(cues)[0].detach()
    assert_allclose(speech, expected[:, SPEECH].sigmoid().repeat_interleave(STEP), atol=1e-5)
    assert_allclose(sensor, expected[:, STATES:].softmax(1), atol=1e-5)


@SHAPES
def test_the_engine_runs_the_gain_model_that_training_fits(shape):
    trained, frames = GainModel(shape), 3 * BLOCK
    with torch.no_grad():  # they begin too small to show a slip
        trained.scatter.weight *= 10
        trained.weigh.weight *= 10
    features = torch.randn(1, frames, len(shape.features), len(shape.widths))
    candidates = torch.randn(1, frames, len(CANDIDATES), 2, BINS)
    expected = torch.complex(*blend(shape, trained(features), candidates)[0].detach().unbind(1))
    spectra = torch.complex(*candidates[0].unbind(2)).transpose(0, 1).numpy()
    engine = LearnedGain(Model(shape, exported("gain", trained), {}))
    for start in range(0, frames, BLOCK):
        block = slice(start, start + BLOCK)
        engine.features[..., MARGIN:-MARGIN] = features[0, block]
        assert_allclose(engine(spectra[:, block].copy()), expected[block], atol=1e-3)


def test_the_shipped_weights_have_the_shape_that_training_gives():
    assert shipped_model().shape == SHAPE
