/* The gain model's two ends: features from bins, and the voice from its weights. */
#pragma once
#include "guided_beam.h"

#define SPEECH_BAND_START 8 /* bins: 125 Hz to 2 kHz */
#define SPEECH_BAND_STOP 128

/* Calls body(width, ...) with a pooling's `width` as a constant. */
#define FOR_WIDTH(width, body, ...)            \
    switch (width) {                           \
        case 1: body(1, __VA_ARGS__); break;   \
        case 2: body(2, __VA_ARGS__); break;   \
        case 4: body(4, __VA_ARGS__); break;   \
        case 8: body(8, __VA_ARGS__); break;   \
        default: body(16, __VA_ARGS__);        \
    }

/* One vector of positions from each of `rows` rows of bins, which lie `stride` floats apart. */
INLINE void pool(int width, int rows, const float *bins, int stride, vf *means) {
    for (int row = 0; row < rows; row++) {
        vf sums[16];
        UNROLL for (int v = 0; v < width; v++) sums[v] = load(bins + row * stride + v * LANES);
        UNROLL for (int left = width / 2; left; left /= 2)
            UNROLL for (int v = 0; v < left; v++)
                sums[v] = __builtin_shufflevector(sums[2 * v], sums[2 * v + 1], EVEN) +
                          __builtin_shufflevector(sums[2 * v], sums[2 * v + 1], ODD);
        means[row] = sums[0] * (1.f / width);
    }
}

/* Each candidate's power, then each of the others times the beam's conjugate. */
enum { AGILE_RE = CANDIDATES, AGILE_IM, BODY_RE, BODY_IM, REFERENCE_RE, REFERENCE_IM, PRODUCTS };

INLINE void multiply_candidates(const float *candidates, int plane, int bins, float *products, int stride) {
    for (int bin = 0; bin < bins; bin += LANES) {
        vc c[CANDIDATES];
        UNROLL for (int k = 0; k < CANDIDATES; k++) {
            c[k] = load_interleaved(candidates, k * plane + bin);
            store(products + k * stride + bin, cpower(c[k]) + SILENCE);
        }
        UNROLL for (int k = 1; k < CANDIDATES; k++) {
            vc product = cmul(c[k], cconj(c[BEAM]));
            store(products + (AGILE_RE + 2 * (k - 1)) * stride + bin, product.re);
            store(products + (AGILE_IM + 2 * (k - 1)) * stride + bin, product.im);
        }
    }
}

INLINE vf speech_band_mean(const float *bins) {
    vf sum = splat(0);
    for (int bin = SPEECH_BAND_START; bin < SPEECH_BAND_STOP; bin += LANES) sum += load(bins + bin);
    return splat(lane_sum(sum) / (SPEECH_BAND_STOP - SPEECH_BAND_START));
}

INLINE vc phase_of(vc value) {
    value = cscale(value, 1 / (vmax(value.re, -value.re) + vmax(value.im, -value.im) + 1e-30f)); /* so its power fits */
    return cscale(value, 1 / vsqrt(cpower(value) + 1e-12f));
}

/* How far the phase has moved in one hop, beyond the quarter turns that the bin's own frequency makes. */
INLINE vc phase_advance(const float *now, const float *before) {
    vc back;
    UNROLL for (int lane = 0; lane < LANES; lane++) {
        back.re[lane] = (lane % 4 == 0) - (lane % 4 == 2);
        back.im[lane] = (lane % 4 == 3) - (lane % 4 == 1);
    }
    return phase_of(cmul(cmul(load_interleaved(now, 0), cconj(load_interleaved(before, 0))), back));
}

/* The phase step from bin to bin, which tells where in the frame the sound lies. */
INLINE vc phase_slope(const float *beam, int bin) {
    float lowest[2 * LANES] = {0};
    if (!bin) memcpy(lowest + 2, beam, sizeof lowest - 2 * sizeof(float));
    const vc here = load_interleaved(beam, 0), below = load_interleaved(bin ? beam - 2 : lowest, 0);
    return phase_of(cscale(cadd_mulconj(cmul(here, cconj(below)), load_interleaved(beam, 1), here), splat(-1)));
}

/* The phases show a harmonic's exact frequency and an onset's exact time, which the powers do not. `now` and `before`
 * point at this bin of the first candidate, and the others follow at their strides. */
INLINE void describe_phases(const float *now, int now_stride, const float *before, int before_stride, int bin, vf *feature) {
    const vc advance = phase_advance(now, before), slope = phase_slope(now, bin);
    const vc body = phase_advance(now + 2 * FROM_BODY * now_stride, before + 2 * FROM_BODY * before_stride);
    feature[ADVANCE_COSINE] = advance.re, feature[ADVANCE_SINE] = advance.im;
    feature[BODY_ADVANCE_COSINE] = body.re, feature[BODY_ADVANCE_SINE] = body.im;
    feature[ADVANCE_AGREEMENT] = cmul(advance, cconj(body)).re;
    feature[SLOPE_COSINE] = slope.re, feature[SLOPE_SINE] = slope.im;
}

/* `earlier` holds each candidate's last frame before these. */
void KERNEL(describe)(int frames, Pooling pooling, const float *candidates, const float *block_rows,
                      const float *frame_rows, const float *earlier, const float *wearer, const float *activity,
                      float *features) {
    FLUSH_DENORMALS;
    const int plane = frames * BINS, row = pooling.positions + 2 * MARGIN;
    const vf voice_level = speech_band_mean(block_rows + USUAL_VOICE * BINS);
    const vf body_level = speech_band_mean(block_rows + USUAL_BODY * BINS);
    for (int at = 0, bin = 0, width; at < pooling.positions; at += LANES, bin += width * LANES) {
        vf usual[BLOCK_ROWS], feature[FEATURES] = {0};
        width = pooling.widths[at / TILE];
        FOR_WIDTH(width, pool, BLOCK_ROWS, block_rows + bin, BINS, usual)
        feature[USUAL_BEAM_SNR] = log_ratio(usual[USUAL_VOICE], usual[BEAM_NOISE]);
        feature[USUAL_BODY_SNR] = log_ratio(usual[USUAL_BODY], usual[BODY_NOISE]);
        feature[USUAL_COHERENCE] = 2 * usual[COHERENCE];
        feature[INEXPERIENCE] = splat(inexperience(wearer));
        UNROLL for (int lane = 0; lane < LANES; lane++) feature[PLACE][lane] = 2 * sqrtf((at + lane) / (float)pooling.positions) - 1;
        for (int frame = 0; frame < frames; frame++) {
            float products[PRODUCTS][16 * LANES];
            vf p[PRODUCTS], now[FRAME_ROWS];
            const float *latest = candidates + 2 * (frame * BINS + bin);
            multiply_candidates(latest, plane, width * LANES, products[0], 16 * LANES);
            if (width == 1) /* pooled phases mean nothing, and stay zero */
                describe_phases(latest, plane, frame ? latest - 2 * BINS : earlier + 2 * bin, frame ? plane : BINS, bin, feature);
            FOR_WIDTH(width, pool, PRODUCTS, products[0], 16 * LANES, p)
            FOR_WIDTH(width, pool, FRAME_ROWS, frame_rows + frame * BINS + bin, plane, now)
            feature[BEAM_SNR] = log_ratio(p[BEAM], usual[BEAM_NOISE]);
            feature[NULL_SNR] = log_ratio(now[NULL_POWER], splat(1));
            feature[REFERENCE_SNR] = log_ratio(p[REFERENCE], usual[REFERENCE_NOISE]);
            feature[BODY_SNR] = log_ratio(now[RESIDUAL_POWER], usual[BODY_NOISE]);
            feature[REFERENCE_OVER_BEAM] = log_ratio(p[REFERENCE], p[BEAM]);
            feature[AIR_OVER_REFERENCE] = log_ratio(now[AIR_POWER], p[REFERENCE]);
            feature[QUIETEST_OVER_AIR] = log_ratio(now[QUIETEST_POWER] + SILENCE, now[AIR_POWER] + SILENCE);
            feature[AGILE_OVER_BEAM] = log_ratio(p[AGILE_BEAM], p[BEAM]);
            feature[AGILE_DIFFERENCE] = log_ratio(vmax(p[AGILE_BEAM] + p[BEAM] - 2 * p[AGILE_RE], splat(0)), usual[BEAM_NOISE]);
            feature[BEAM_OVER_USUAL] = log_ratio(p[BEAM], usual[USUAL_VOICE]);
            feature[BEAM_OVER_LEVEL] = log_ratio(p[BEAM], voice_level);
            feature[BODY_OVER_USUAL] = log_ratio(now[RESIDUAL_POWER], usual[USUAL_BODY]);
            feature[BODY_OVER_LEVEL] = log_ratio(now[RESIDUAL_POWER], body_level);
            UNROLL for (int k = 1; k < CANDIDATES; k++) {
                vf to_unit = 1 / vsqrt(p[BEAM] * p[k]);
                feature[AGILE_COSINE + 2 * (k - 1)] = p[AGILE_RE + 2 * (k - 1)] * to_unit;
                feature[AGILE_SINE + 2 * (k - 1)] = p[AGILE_IM + 2 * (k - 1)] * to_unit;
            }
            feature[ACTIVITY] = splat(activity[frame]);
            UNROLL for (int k = 0; k < FEATURES; k++) store(features + (frame * FEATURES + k) * row + MARGIN + at, feature[k]);
        }
    }
}

/* The bins of one vector of positions. `mix` holds those positions' weights. */
INLINE void blend_positions(int width, const vf *mix, const float *candidates, int plane, float *voice) {
    UNROLL for (int v = 0; v < width; v++) {
        vc sum = {splat(0), splat(0)};
        UNROLL for (int k = 0; k < CANDIDATES; k++) {
            vc weight;
            UNROLL for (int lane = 0; lane < LANES; lane++) {
                weight.re[lane] = mix[2 * k][(v * LANES + lane) / width];
                weight.im[lane] = k == REFERENCE ? 0 : mix[2 * k + 1][(v * LANES + lane) / width];
            }
            sum = cadd_mul(sum, weight, load_interleaved(candidates, k * plane + v * LANES));
        }
        store_interleaved(voice, v * LANES, sum);
    }
}

void KERNEL(blend)(int frames, Pooling pooling, const float *candidates, const float *weights, float *voice) {
    FLUSH_DENORMALS;
    const int row = pooling.positions + 2 * MARGIN;
    for (int frame = 0; frame < frames; frame++)
        for (int at = 0, bin = frame * BINS, width; at < pooling.positions; at += LANES, bin += width * LANES) {
            const float *raw = weights + frame * BLEND_WEIGHTS * row + MARGIN + at;
            vf presence = vsigmoid(load(raw + (BLEND_WEIGHTS - 1) * row)), mix[BLEND_WEIGHTS];
            UNROLL for (int k = 0; k < BLEND_WEIGHTS; k++) mix[k] = presence * load(raw + k * row);
            width = pooling.widths[at / TILE];
            FOR_WIDTH(width, blend_positions, mix, candidates + 2 * bin, frames * BINS, voice + 2 * bin)
        }
}
