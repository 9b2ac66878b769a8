#include "network.h"

#include <stddef.h>

#include "matrix.h"

/* As many sums as the registers hold, so that each load feeds many multiplications. */
#define VECTORS 3
#if defined(__aarch64__) || defined(__AVX512F__)
#define OUTPUTS 8
#else
#define OUTPUTS 4
#endif
#define DENSE_FRAMES 4
#define DENSE_VECTORS (OUTPUTS * VECTORS / DENSE_FRAMES)

INLINE void convolve_patch(const Convolution *layer, int first, const float *input, float *output) {
    const float *weights = layer->weights + first / OUTPUT_GROUP * layer->terms * OUTPUT_GROUP + first % OUTPUT_GROUP;
    vf sums[OUTPUTS][VECTORS];
    UNROLL for (int o = 0; o < OUTPUTS; o++)
        UNROLL for (int v = 0; v < VECTORS; v++) sums[o][v] = splat(layer->bias[first + o]);
    for (int term = 0; term < layer->terms; term++, weights += OUTPUT_GROUP) {
        const float *from = input + layer->offsets[term];
        vf x[VECTORS];
        UNROLL for (int v = 0; v < VECTORS; v++) x[v] = load(from + v * LANES);
        UNROLL for (int o = 0; o < OUTPUTS; o++)
            UNROLL for (int v = 0; v < VECTORS; v++) {
#if defined(__aarch64__) /* multiplies by one lane of a vector, so one load brings four weights */
                sums[o][v] += x[v] * splat(load(weights + o / LANES * LANES)[o % LANES]);
#else
                sums[o][v] += x[v] * weights[o];
#endif
            }
    }
    const vf least = splat(layer->rectify ? 0 : -__builtin_inff());
    UNROLL for (int o = 0; o < OUTPUTS; o++) {
        UNROLL for (int v = 0; v < VECTORS; v++) sums[o][v] = vmax(sums[o][v], least);
        if (layer->residual)
            UNROLL for (int v = 0; v < VECTORS; v++) sums[o][v] += load(input + layer->offsets[first + o] + v * LANES);
        UNROLL for (int v = 0; v < VECTORS; v++) store(output + (first + o) * layer->width + v * LANES, sums[o][v]);
    }
}

void KERNEL(convolve)(Convolution layer, int frames, const float *input, int input_channels, float *output) {
    NARROWER_UNLESS(layer.positions % (VECTORS * LANES) == 0, convolve, layer, frames, input, input_channels, output);
    FLUSH_DENORMALS;
    for (int frame = 0; frame < frames; frame++)
        for (int at = 0; at < layer.positions; at += VECTORS * LANES)
            for (int first = 0; first < layer.outputs; first += OUTPUTS)
                convolve_patch(&layer, first, input + frame * input_channels * layer.width + at,
                               output + frame * layer.outputs * layer.width + at);
}

#if LANES <= OUTPUT_GROUP /* the rest has no wide copy */
void KERNEL(band_means)(int rows, int width, int bands, const float *input, float *means) {
    for (int row = 0; row < rows; row++)
        for (int band = 0; band < bands; band++) {
            vf sum = splat(0);
            UNROLL for (int at = 0; at < BAND; at += LANES) sum += load(input + row * width + band * BAND + at);
            *means++ = lane_sum(sum) / BAND;
        }
}

void KERNEL(add_to_bands)(int rows, int width, int bands, const float *values, float *output) {
    for (int row = 0; row < rows; row++)
        for (int band = 0; band < bands; band++) {
            float *to = output + row * width + band * BAND, value = *values++;
            UNROLL for (int at = 0; at < BAND; at += LANES) store(to + at, load(to + at) + value);
        }
}

typedef struct {
    int inputs, outputs;
    const float *weights, *bias;
} Dense;

/* Some `vectors` of the outputs from `first` on, for several frames, which share each load of the weights. */
INLINE void dense_patch(int frames, int vectors, Dense layer, int first, const float *input, float *output) {
    const float *weights = layer.weights + first;
    vf sums[DENSE_FRAMES][8];
    UNROLL for (int f = 0; f < frames; f++)
        UNROLL for (int v = 0; v < vectors; v++) sums[f][v] = load(layer.bias + first + v * LANES);
    for (ptrdiff_t i = 0; i < layer.inputs; i++, weights += layer.outputs)
        UNROLL for (int f = 0; f < frames; f++)
            UNROLL for (int v = 0; v < vectors; v++) sums[f][v] += input[f * layer.inputs + i] * load(weights + v * LANES);
    UNROLL for (int f = 0; f < frames; f++)
        UNROLL for (int v = 0; v < vectors; v++) store(output + f * layer.outputs + first + v * LANES, sums[f][v]);
}

#define PATCHES(frames, vectors)                                          \
    for (; first + vectors * LANES <= layer.outputs; first += vectors * LANES) \
    dense_patch(frames, vectors, layer, first, input, output)

static void dense_frame(Dense layer, const float *input, float *output) {
    int first = 0;
    if (layer.outputs % (6 * LANES)) PATCHES(1, 8);
    PATCHES(1, 6);
    PATCHES(1, 3);
    PATCHES(1, 1);
}

static void dense_frames(Dense layer, const float *input, float *output) {
    int first = 0;
    PATCHES(DENSE_FRAMES, DENSE_VECTORS);
    PATCHES(DENSE_FRAMES, 2);
    PATCHES(DENSE_FRAMES, 1);
}

void KERNEL(dense)(int frames, int inputs, int outputs, const float *input, const float *weights, const float *bias,
                   float *output) {
    FLUSH_DENORMALS;
    const Dense layer = {inputs, outputs, weights, bias};
    int frame = 0;
    for (; frame + DENSE_FRAMES <= frames; frame += DENSE_FRAMES)
        dense_frames(layer, input + frame * inputs, output + frame * outputs);
    for (; frame < frames; frame++) dense_frame(layer, input + frame * inputs, output + frame * outputs);
}

typedef struct {
    vf reset, keep, fresh;
} Gates;

INLINE Gates gates_of(int units, const float *drive, const float *fed_back) {
    vf reset = vsigmoid(load(drive) + load(fed_back)), keep = vsigmoid(load(drive + units) + load(fed_back + units));
    return (Gates){reset, keep, 2 * vsigmoid(2 * (load(drive + 2 * units) + reset * load(fed_back + 2 * units))) - 1};
}

void KERNEL(recur)(int frames, int units, const float *drive, const float *weights, const float *bias, float *state,
                   float *output) {
    FLUSH_DENORMALS;
    float fed_back[3 * units];
    for (int frame = 0; frame < frames; frame++, drive += 3 * units, output += units) {
        dense_frame((Dense){units, 3 * units, weights, bias}, state, fed_back);
        for (int u = 0; u < units; u += LANES) {
            const Gates gates = gates_of(units, drive + u, fed_back + u);
            vf next = gates.fresh + gates.keep * (load(state + u) - gates.fresh);
            store(state + u, next);
            store(output + u, next);
        }
    }
}

#include "network_gradients.h"
#endif
