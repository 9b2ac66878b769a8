#include "measures.h"

#include "simd.h"

#define LOG_SCALE (0.4f * 0.69314718f) /* brings differences of log2 power to about ±1 */
#define STEADINESS_SCALE 0.2f
#define TOGETHER 4 /* outputs of the resampler, which share its loop */

static const int frames_back[STEADINESS_LAGS] = {0, 1, 2, PAST_FRAMES};
static const float silence[BANDS];

INLINE float mean_square(int length, const float *input) {
    vf sum = splat(0);
    int at = 0;
    for (; at + LANES <= length; at += LANES) sum += load(input + at) * load(input + at);
    vf rest = splat(0);
    memcpy(&rest, input + at, (length - at) * sizeof(float));
    return lane_sum(sum + rest * rest) / length;
}

void KERNEL(mean_squares)(int rows, int length, const float *input, float *output) {
    FLUSH_DENORMALS;
    for (int row = 0; row < rows; row++) output[row] = mean_square(length, input + row * length);
}

void KERNEL(weigh)(int rows, int length, const double *coefficients, double *state, const float *input, float *output,
                   float *powers) {
    FLUSH_DENORMALS;
    const double poles[6] = {coefficients[0], coefficients[0], coefficients[1], coefficients[2], coefficients[3], coefficients[3]};
    const double zero = coefficients[4], gain = coefficients[5];
    double last[7]; /* the input, then each section's output */
    UNROLL for (int k = 0; k < 7; k++) last[k] = state[k];
    for (int row = 0; row < rows; row++, input += length, output += length) {
        _Pragma("GCC unroll 4") for (int at = 0; at < length; at++) {
            double x = input[at];
            UNROLL for (int k = 0; k < 6; k++) {
                double y = (k < 4 ? x - last[k] : x - zero * last[k]) + poles[k] * last[k + 1];
                last[k] = x;
                x = y;
            }
            last[6] = x;
            output[at] = gain * x;
        }
        powers[row] = mean_square(length, output);
    }
    UNROLL for (int k = 0; k < 7; k++) state[k] = last[k];
}

void KERNEL(narrow_frames)(int hops, int hop, int taps, const int *starts, const float *table, const float *window,
                           const float *input, float *last, float *frames) {
    FLUSH_DENORMALS;
    for (; hops; hops--, input += hop, frames += FFT_SIZE) {
        for (int i = 0; i < HOP; i += LANES) store(frames + i, load(last + i) * load(window + i));
        for (int i = 0; i < HOP; i += TOGETHER) {
            vf sums[TOGETHER] = {0};
            for (int at = 0; at < taps; at += LANES)
                UNROLL for (int k = 0; k < TOGETHER; k++)
                    sums[k] += load(input + starts[i + k] + at) * load(table + (i + k) * taps + at);
            UNROLL for (int k = 0; k < TOGETHER; k++) last[i + k] = lane_sum(sums[k]);
        }
        for (int i = 0; i < HOP; i += LANES) store(frames + HOP + i, load(last + i) * load(window + HOP + i));
    }
}

INLINE void describe_bands(float share, const float *bands, const float *own_bands, float *mean, float *features) {
    float *rise = features, *shape = rise + BANDS, *wearer = shape + BANDS;
    vf sum = splat(0);
    for (int at = 0; at < BANDS; at += LANES) {
        vf level = LOG_SCALE * vlog2(load(bands + at));
        store(mean + at, load(mean + at) + share * (level - load(mean + at)));
        store(rise + at, level - load(mean + at));
        store(shape + at, level);
        store(wearer + at, LOG_SCALE * vlog2(1 + load(own_bands + at) / load(bands + at)));
        sum += level;
    }
    const float overall = lane_sum(sum) / BANDS;
    for (int at = 0; at < BANDS; at += LANES) store(shape + at, load(shape + at) - overall);
}

INLINE void describe_bins(int slot, const float *power, const float *envelope, float *past, float *features) {
    float *fine = past + slot * FINE_BINS, *steadiness = features + HARMONIC_BINS;
    for (int at = 0; at < FINE_BINS; at += LANES) store(fine + at, vsqrt(load(power + at) / load(envelope + at)) - 1);
    memcpy(features, fine, HARMONIC_BINS * sizeof(float));
    const int width = FINE_BINS / STEADINESS_BANDS;
    for (int lag = 0; lag < STEADINESS_LAGS; lag++) {
        const float *earlier = past + (slot + PAST_FRAMES + 1 - frames_back[lag]) % (PAST_FRAMES + 1) * FINE_BINS;
        for (int first = 0; first < FINE_BINS; first += width) {
            vf sum = splat(0);
            UNROLL for (int at = 0; at < width; at += LANES) sum += load(fine + first + at) * load(earlier + first + at);
            *steadiness++ = STEADINESS_SCALE * lane_sum(sum);
        }
    }
}

void KERNEL(describe)(int frames, long long seen, const float *bands, const float *own_bands, const float *power,
                      const float *envelope, float *mean, float *past, float *features) {
    FLUSH_DENORMALS;
    for (int frame = 0; frame < frames; frame++, seen++, features += FEATURE_COUNT) {
        const float share = 1.0f / (seen < MEMORY_FRAMES ? (int)seen + 1 : MEMORY_FRAMES);
        describe_bands(share, bands + frame * BANDS, own_bands ? own_bands + frame * BANDS : silence, mean, features);
        describe_bins(seen % (PAST_FRAMES + 1), power + frame * BINS, envelope + frame * FINE_BINS, past, features + 3 * BANDS);
    }
}
