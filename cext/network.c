#include "network.h"

#include "matrix.h"

/* As many sums as the registers hold, so that each load feeds many multiplications. */
#define VECTORS 3
#if defined(__aarch64__)
#define OUTPUTS 8
#else
#define OUTPUTS 4
#endif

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
    FLUSH_DENORMALS;
    for (int frame = 0; frame < frames; frame++)
        for (int at = 0; at < layer.positions; at += VECTORS * LANES)
            for (int first = 0; first < layer.outputs; first += OUTPUTS)
                convolve_patch(&layer, first, input + frame * input_channels * layer.width + at,
                               output + frame * layer.outputs * layer.width + at);
}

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

INLINE void dense_span(int vectors, int inputs, int outputs, const float *input, const float *weights, const float *bias,
                       float *output) {
    vf sums[8];
    UNROLL for (int v = 0; v < vectors; v++) sums[v] = load(bias + v * LANES);
    for (int i = 0; i < inputs; i++)
        UNROLL for (int v = 0; v < vectors; v++) sums[v] += input[i] * load(weights + i * outputs + v * LANES);
    UNROLL for (int v = 0; v < vectors; v++) store(output + v * LANES, sums[v]);
}

static void dense_frame(int inputs, int outputs, const float *input, const float *weights, const float *bias, float *output) {
    int o = 0;
#define SPANS(vectors)                                            \
    for (; o + vectors * LANES <= outputs; o += vectors * LANES) \
    dense_span(vectors, inputs, outputs, input, weights + o, bias + o, output + o)
    if (outputs % (6 * LANES)) SPANS(8);
    SPANS(6);
    SPANS(3);
    SPANS(1);
}

void KERNEL(dense)(int frames, int inputs, int outputs, const float *input, const float *weights, const float *bias,
                   float *output) {
    FLUSH_DENORMALS;
    for (int frame = 0; frame < frames; frame++)
        dense_frame(inputs, outputs, input + frame * inputs, weights, bias, output + frame * outputs);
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
        dense_frame(units, 3 * units, state, weights, bias, fed_back);
        for (int u = 0; u < units; u += LANES) {
            const Gates gates = gates_of(units, drive + u, fed_back + u);
            vf next = gates.fresh + gates.keep * (load(state + u) - gates.fresh);
            store(state + u, next);
            store(output + u, next);
        }
    }
}

#include "network_gradients.h"
