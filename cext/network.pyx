"""The layers of the guided engine's two small models. See neckband/dsp/guided/layers.py."""

include "arrays.pxi"

cdef extern from "network.h" nogil:
    enum:
        c_OUTPUT_GROUP "OUTPUT_GROUP"
        POSITION_GROUP
        c_BAND "BAND"
        c_GRADIENT_FRAMES "GRADIENT_FRAMES"
    ctypedef struct Convolution:
        const float *weights
        const float *bias
        const int *offsets
        int terms, outputs, positions, width, rectify, residual
    ctypedef struct Gradients:
        float *input
        float *weights
        float *bias
    void c_convolve_backward "convolve_backward"(
        Convolution, int, const float *, int, const float *, const float *, float *, Gradients
    )
    void c_recur_backward "recur_backward"(
        int, int, const float *, const float *, const float *, const float *, const float *, float *, float *
    )
    void c_convolve "convolve"(Convolution, int, const float *, int, float *)
    void c_band_means "band_means"(int, int, int, const float *, float *)
    void c_add_to_bands "add_to_bands"(int, int, int, const float *, float *)
    void c_dense "dense"(int, int, int, const float *, const float *, const float *, float *)
    void c_recur "recur"(int, int, const float *, const float *, const float *, float *, float *)

cdef enum:
    MOST_TERMS = 512
    MOST_UNITS = 512

OUTPUT_GROUP, BAND, GRADIENT_FRAMES = c_OUTPUT_GROUP, c_BAND, c_GRADIENT_FRAMES


cdef Convolution layer_of(
    input, list taps, weights, bias, int margin, bint rectify, bint residual, output, int *offsets
) except *:
    cdef int frames, outputs, width, input_frames, channels, frame, shift, channel, terms = 0
    frames, outputs, width = output.shape
    input_frames, channels, _ = input.shape
    cdef int positions = width - 2 * margin
    if not (0 < len(taps) * channels <= MOST_TERMS and margin >= 0 and positions % POSITION_GROUP == 0):
        raise ValueError(f"expected up to {MOST_TERMS} terms, and positions in multiples of {POSITION_GROUP}")
    if outputs % c_OUTPUT_GROUP or (residual and outputs != channels):
        raise ValueError(f"cannot make {outputs} channels from {channels}")
    for frame, shift in taps:
        if not (0 <= frame <= input_frames - frames and -margin <= shift <= margin):
            raise ValueError(f"the tap {frame, shift} lies outside the input")
        for channel in range(channels):
            offsets[terms] = (frame * channels + channel) * width + shift
            terms += 1
    return Convolution(
        floats(weights, (outputs // OUTPUT_GROUP, terms, OUTPUT_GROUP)), floats(bias, (outputs,)), offsets,
        terms, outputs, positions, width, rectify, residual,
    )


def convolve(input, list taps, weights, bias, int margin, bint rectify, bint residual, output):
    """Each tap is (frame, shift) from an output's own place in `input`. The residual is taken at the first."""
    cdef int[MOST_TERMS] offsets
    cdef Convolution layer = layer_of(input, taps, weights, bias, margin, rectify, residual, output, offsets)
    cdef int frames = len(output), channels = input.shape[1]
    cdef float *c_input = floats(input, (len(input), channels, layer.width))
    cdef float *c_output = floats(output, output.shape)
    with nogil:
        c_convolve(layer, frames, c_input + margin, channels, c_output + margin)


def convolve_backward(
    input, list taps, weights, bias, int margin, bint rectify, bint residual, output, gradient, scratch, to_input,
    to_weights, to_bias,
):
    """From the output's `gradient`, adds to those of the input (or None), the (term, output) weights and the bias."""
    cdef int[MOST_TERMS] offsets
    cdef Convolution layer = layer_of(input, taps, weights, bias, margin, rectify, residual, output, offsets)
    cdef int frames = len(output), channels = input.shape[1]
    cdef float *c_input = floats(input, (len(input), channels, layer.width))
    cdef float *c_output = floats(output, output.shape)
    cdef float *c_gradient = floats(gradient, output.shape)
    cdef float *c_scratch = floats(scratch, (GRADIENT_FRAMES, layer.outputs, layer.width))
    cdef Gradients to = Gradients(
        NULL, floats(to_weights, (layer.terms, layer.outputs)), floats(to_bias, (layer.outputs,))
    )
    if to_input is not None:
        if layer.terms % 4:
            raise ValueError("expected terms in multiples of 4")
        to.input = floats(to_input, input.shape) + margin
    with nogil:
        c_convolve_backward(
            layer, frames, c_input + margin, channels, c_output + margin, c_gradient + margin, c_scratch + margin, to
        )


cdef int band_count(int width, int margin) except -1:
    if margin < 0 or width <= 2 * margin or (width - 2 * margin) % BAND:
        raise ValueError(f"expected positions in multiples of {BAND}")
    return (width - 2 * margin) // BAND


def band_means(input, int margin, means):
    cdef int frames, channels, width
    frames, channels, width = input.shape
    cdef int bands = band_count(width, margin)
    cdef float *c_input = floats(input, input.shape)
    cdef float *c_means = floats(means, (frames, channels * bands))
    with nogil:
        c_band_means(frames * channels, width, bands, c_input + margin, c_means)


def add_to_bands(values, int margin, output):
    cdef int frames, channels, width
    frames, channels, width = output.shape
    cdef int bands = band_count(width, margin)
    cdef float *c_values = floats(values, (frames, channels * bands))
    cdef float *c_output = floats(output, output.shape)
    with nogil:
        c_add_to_bands(frames * channels, width, bands, c_values, c_output + margin)


def dense(input, weights, bias, output):
    cdef int frames = len(input), inputs, outputs
    inputs, outputs = weights.shape
    if outputs % c_OUTPUT_GROUP:
        raise ValueError(f"expected outputs in multiples of {OUTPUT_GROUP}, not {outputs}")
    cdef float *c_input = floats(input, (frames, inputs))
    cdef float *c_weights = floats(weights, weights.shape)
    cdef float *c_bias = floats(bias, (outputs,))
    cdef float *c_output = floats(output, (frames, outputs))
    with nogil:
        c_dense(frames, inputs, outputs, c_input, c_weights, c_bias, c_output)


def recur(drive, weights, bias, state, output):
    cdef int frames = len(drive), units = len(state)
    if units % c_OUTPUT_GROUP or units > MOST_UNITS:
        raise ValueError(f"expected up to {MOST_UNITS} units in multiples of {OUTPUT_GROUP}, not {units}")
    cdef float *c_drive = floats(drive, (frames, 3 * units))
    cdef float *c_weights = floats(weights, (units, 3 * units))
    cdef float *c_bias = floats(bias, (3 * units,))
    cdef float *c_state = floats(state, (units,))
    cdef float *c_output = floats(output, (frames, units))
    with nogil:
        c_recur(frames, units, c_drive, c_weights, c_bias, c_state, c_output)


def recur_backward(drive, fed_back, states, transposed, gradient, to_drive, to_fed_back):
    """From the output's `gradient`, writes those of `drive` and `fed_back`. `states` are those before each frame."""
    cdef int frames, units
    frames, units = states.shape
    if units % c_OUTPUT_GROUP or units > MOST_UNITS:
        raise ValueError(f"expected up to {MOST_UNITS} units in multiples of {OUTPUT_GROUP}, not {units}")
    gates = frames, 3 * units
    cdef float *c_drive = floats(drive, gates)
    cdef float *c_fed_back = floats(fed_back, gates)
    cdef float *c_states = floats(states, states.shape)
    cdef float *c_transposed = floats(transposed, (3 * units, units))
    cdef float *c_gradient = floats(gradient, states.shape)
    cdef float *c_to_drive = floats(to_drive, gates)
    cdef float *c_to_fed_back = floats(to_fed_back, gates)
    with nogil:
        c_recur_backward(frames, units, c_drive, c_fed_back, c_states, c_transposed, c_gradient, c_to_drive, c_to_fed_back)
