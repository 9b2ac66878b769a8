import numpy as np
import pytest
from numpy.testing import assert_allclose

from neckband.dsp import _network
from neckband.dsp._guided import MARGIN
from neckband.dsp.guided import BLOCK
from neckband.dsp.guided.layers import Convolution, Dense, Recurrent
from neckband.separation.guided import shipped_model

MODEL = shipped_model()
WIDTH = MODEL.shape.row


def normal(rng, *shape):
    return 0.3 * rng.standard_normal(shape, np.float32)


@pytest.mark.parametrize(("inputs", "outputs"), [(1, 8), (37, 56), (148, 96), (5, 32), (5, 152)])
def test_dense_is_a_matrix_product(inputs, outputs):
    rng = np.random.default_rng(0)
    x, matrix, bias = normal(rng, 5, inputs), normal(rng, inputs, outputs), normal(rng, outputs)
    assert_allclose(Dense(matrix, bias)(x), x @ matrix + bias, atol=1e-5)


def test_the_recurrent_layer_carries_its_state_across_blocks():
    rng = np.random.default_rng(0)
    shapes = {"drive.weight": (5, 72), "drive.bias": (72,), "feedback.weight": (24, 72), "feedback.bias": (72,)}
    weights = {f"g.{name}": normal(rng, *shape) for name, shape in shapes.items()}
    x, layer = normal(rng, 11, 5), Recurrent(MODEL._replace(weights=weights), "g")
    state, expected = np.zeros(24), []
    for frame in x:
        drive = np.split(frame @ weights["g.drive.weight"] + weights["g.drive.bias"], 3)
        fed = np.split(state @ weights["g.feedback.weight"] + weights["g.feedback.bias"], 3)
        reset, keep = (1 / (1 + np.exp(-drive[i] - fed[i])) for i in range(2))
        state = keep * state + (1 - keep) * np.tanh(drive[2] + reset * fed[2])
        expected.append(state)
    assert_allclose(np.vstack([layer(x[:4]), layer(x[4:])]), expected, atol=1e-4)


@pytest.mark.parametrize("taps", MODEL.shape.hidden_taps)
@pytest.mark.parametrize(("inputs", "residual"), [(16, True), (5, False)])
def test_a_convolution_in_blocks_equals_one_over_the_whole(taps, inputs, residual):
    rng = np.random.default_rng(0)
    matrix, bias = normal(rng, len(taps) * inputs, 16), normal(rng, 16)
    x = np.zeros((4 * BLOCK, inputs, WIDTH), np.float32)
    x[..., MARGIN:-MARGIN] = normal(rng, 4 * BLOCK, inputs, WIDTH - 2 * MARGIN)
    layer, out = (
        Convolution(matrix, bias, taps, WIDTH, rectify=residual, residual=residual),
        np.zeros((len(x), 16, WIDTH), "f"),
    )
    for start in range(0, len(x), BLOCK):
        layer.input[:] = x[start : start + BLOCK]
        layer(out[start : start + BLOCK])

    shifted = [np.roll(np.pad(x, ((back, 0), (0, 0), (0, 0)))[: len(x)], -up, 2) for back, up in taps]
    expected = np.einsum("tkp,ko->top", np.concatenate(shifted, 1), matrix) + bias[:, None]
    if residual:
        expected = shifted[0] + np.maximum(expected, 0)
    assert_allclose(out[..., MARGIN:-MARGIN], expected[..., MARGIN:-MARGIN], atol=1e-5)
    assert not out[..., :MARGIN].any() and not out[..., -MARGIN:].any()


@pytest.mark.parametrize("tap", [(1, 0), (-1, 0), (0, MARGIN + 1)])
def test_a_tap_outside_the_input_raises(tap):
    x, matrix = np.zeros((BLOCK, 8, WIDTH), "f"), np.zeros((1, 8, 8), "f")
    with pytest.raises(ValueError, match="outside"):
        _network.convolve(x, [tap], matrix, np.zeros(8, "f"), MARGIN, True, True, x.copy())


def test_band_means_go_out_and_come_back_to_their_own_positions():
    x = normal(np.random.default_rng(0), 3, 5, WIDTH)
    means, added = np.empty((3, 5 * (WIDTH - 2 * MARGIN) // 16), np.float32), x.copy()
    _network.band_means(x, MARGIN, means)
    assert_allclose(means, x[..., MARGIN:-MARGIN].reshape(3, -1, 16).mean(2), atol=1e-6)
    _network.add_to_bands(means, MARGIN, added)
    spread = np.pad(means.repeat(16, 1).reshape(3, 5, -1), ((0, 0), (0, 0), (MARGIN, MARGIN)))
    assert_allclose(added, x + spread, atol=1e-6)
