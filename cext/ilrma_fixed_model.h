/* The source model in integers: its variances, and the sums and update of its NMF. ilrma_fixed.c gives the Q formats. */
#pragma once
#include "ilrma_tiles.h"
#include "integers.h"

#define LONG_CHUNK 60    /* frames whose NMF terms fit a 64-bit sum */
#define IN_FOURS _Pragma("GCC unroll 4") /* on ARM, the loop counter costs a fifth of these short loops */

/* A variance r, shifted `up` to fill its 31 bits, has this Q30 `mantissa` as its reciprocal: 1/r = mantissa 2^(up − 35). */
typedef struct {
    vi mantissa, up;
} Inverse;

INLINE Inverse invert(vi variance) {
    vi up = headroom(variance);
    return (Inverse){rough_reciprocal(shift_up(variance, up)), up};
}

/* r = floor + Σ t v for up to WIDE_SUMS frames of one source. It is at least one step, and under 64. */
INLINE void sum_variances(Sizes s, int count, const int32_t *t, const int32_t *v, int32_t floor, vi *variances) {
    vw r[WIDE_SUMS];
    UNROLL for (int j = 0; j < WIDE_SUMS; j++) r[j] = product(isplat(floor), isplat(1 << 28));
    for (int k = 0; k < s.bases; k++, t += s.tiles * TILE, v += s.frames) {
        vi basis = iload(t);
        UNROLL for (int j = 0; j < WIDE_SUMS; j++) if (j < count) r[j] = add_multiple(r[j], basis, v[j]);
    }
    UNROLL for (int j = 0; j < WIDE_SUMS; j++) if (j < count)
        variances[j] = clamp(bits_from(r[j], 32), 1, (1 << 30) - 1) * 2;
}

static void variances_of(Sizes s, int count, const int32_t *t, const int32_t *v, int32_t floor, vi *variances) {
    int j = 0;
    for (; j + WIDE_SUMS <= count; j += WIDE_SUMS) sum_variances(s, WIDE_SUMS, t, v + j, floor, variances + j);
    if (j < count) sum_variances(s, count - j, t, v + j, floor, variances + j);
}

/* What the NMF sums need of one bin and frame: 1 / r in Q14, and p / r². */
typedef struct {
    vi weight, misfit;
} Point;

/* 1 / r, under 2³⁰ in Q14. In a loop of its own, the CPU overlaps these long chains of products. */
static void weights_of(int count, const vi *variances, vi *weights) {
    IN_FOURS for (int j = 0; j < count; j++) {
        Inverse inverse = invert(imax(variances[j], isplat((1 << (25 - 16)) + 1)));
        weights[j] = shift_rounded(inverse.mantissa, 21 - inverse.up);
    }
}

/* At first `misfit` holds p / r, in Q20 and at most 2¹⁰. The result bounds p / r², in Q2. */
INLINE vi begin_point(vi power, vi variance, vi weight, Point *point) {
    power = imin(power, imin(variance, isplat((1 << 21) - 1)) << 10);
    *point = (Point){weight, bits_from(product(power, weight), 25 + 14 - 20)};
    return bits_from(product(point->misfit, weight), 32);
}

/* p / r² spans more than 32 bits, so the points of one sum share a scale: Q34 less this many bits. */
INLINE vi spare_bits(vi bound) { return 32 + 1 - headroom(bound); }

INLINE void finish_point(Point *point, vi spare) {
    point->misfit = bits_from(add_shifted((vw){0}, product(point->misfit, point->weight), spare), 0);
}

/* sum × factor / 2²⁸ */
INLINE uint64_t times_q28(uint64_t sum, uint32_t factor) { return (sum >> 28) * factor + ((sum & 0xFFFFFFF) * factor >> 28); }

/* Calls body(count, k, ...) on the bases from k on, two at a time while there are two. */
#define FOR_BASES(bases, body, ...)                     \
    for (int k = 0; k < (bases); k += 2)                \
        if (k + 1 < (bases)) body(2, k, __VA_ARGS__);   \
        else body(1, k, __VA_ARGS__)

INLINE void add_frames(int count, int first, Sizes s, int frames, const Point *points, vi spare, const int32_t *v, vw *totals) {
    vw top[2] = {0}, bottom[2] = {0};
    IN_FOURS for (int j = 0; j < frames; j++)
        UNROLL for (int k = 0; k < count; k++) {
            top[k] = add_multiple(top[k], points[j].misfit, v[(first + k) * s.frames + j]);
            bottom[k] = add_multiple(bottom[k], points[j].weight, v[(first + k) * s.frames + j]);
        }
    UNROLL for (int k = 0; k < count; k++) {
        vw *pair = totals + 2 * (first + k);
        pair[0] = add_shifted(pair[0], top[k], 28 + 34 - 24 - spare);
        pair[1] = add_shifted(pair[1], bottom[k], isplat(28 + 14 - 24));
    }
}

/* The sums are Q24. */
void KERNEL(sum_over_frames)(Sizes s, const int32_t *powers, Model model, int64_t *sums) {
    WHOLE_VECTORS(s, sum_over_frames, powers, model, sums);
    const ptrdiff_t bins = s.tiles * TILE, half = s.channels * s.bases * bins;
    vw totals[2 * s.bases];
    for (int n = 0; n < s.channels; n++)
        for (ptrdiff_t bin = 0; bin < bins; bin += LANES) {
            const ptrdiff_t at = n * s.bases * bins + bin;
            memset(totals, 0, sizeof totals);
            for (ptrdiff_t start = 0; start < s.frames; start += LONG_CHUNK) {
                const int count = MIN(LONG_CHUNK, s.frames - start);
                const int32_t *p = powers + n * bins * s.frames + AT(bin, s.frames) + start * TILE;
                const int32_t *v = model.activations + n * s.bases * s.frames + start;
                vi variances[LONG_CHUNK], weights[LONG_CHUNK], bound = {0};
                Point points[LONG_CHUNK];
                variances_of(s, count, model.bases + at, v, model.floor, variances);
                weights_of(count, variances, weights);
                IN_FOURS for (int j = 0; j < count; j++)
                    bound |= begin_point(load_bits(p + j * TILE, s.frames), variances[j], weights[j], points + j);
                vi spare = spare_bits(bound);
                IN_FOURS for (int j = 0; j < count; j++) finish_point(points + j, spare);
                FOR_BASES(s.bases, add_frames, s, count, points, spare, v, totals);
            }
            for (int k = 0; k < s.bases; k++)
                for (int lane = 0; lane < LANES; lane++) {
                    const ptrdiff_t place = at + k * bins + lane;
                    sums[place] = times_q28(wide_lane(totals[2 * k], lane), model.bases[place]);
                    sums[half + place] = times_q28(wide_lane(totals[2 * k + 1], lane), model.bases[place]);
                }
        }
}

INLINE void add_bins(int count, int first, Sizes s, int bins, const Point *points, int spare, const int32_t *t,
                     const int32_t *v, uint64_t *above, uint64_t *below) {
    vw top[2] = {0}, bottom[2] = {0};
    IN_FOURS for (int bin = 0; bin < bins; bin += LANES, points++)
        UNROLL for (int k = 0; k < count; k++) {
            vi basis = iload(t + (first + k) * s.tiles * TILE + bin) >> (28 - 24);
            top[k] = add_product(top[k], points->misfit, basis);
            bottom[k] = add_product(bottom[k], points->weight, basis);
        }
    UNROLL for (int k = 0; k < count; k++) {
        const ptrdiff_t at = (first + k) * s.frames;
        above[at] += times_q28((uint64_t)wide_sum(top[k]) >> (24 + 34 - 24 - spare), v[at]);
        below[at] += times_q28((uint64_t)wide_sum(bottom[k]) >> (24 + 14 - 24), v[at]);
    }
}

/* The sums are Q24. */
void KERNEL(sum_over_bins)(Sizes s, const int32_t *powers, Model model, int64_t *sums) {
    WHOLE_VECTORS(s, sum_over_bins, powers, model, sums);
    const ptrdiff_t bins = s.tiles * TILE, half = s.channels * s.bases * s.frames;
    for (int n = 0; n < s.channels; n++)
        for (ptrdiff_t first = 0; first < bins; first += BIN_CHUNK)
            for (ptrdiff_t start = 0; start < s.frames; start += GROUP) {
                const int count = MIN(GROUP, s.frames - start), width = MIN(BIN_CHUNK, bins - first);
                const ptrdiff_t at = n * s.bases * s.frames + start;
                const int32_t *t = model.bases + n * s.bases * bins + first;
                Point points[GROUP][BIN_CHUNK / LANES];
                vi variances[GROUP], weights[GROUP], bounds[GROUP] = {0};
                for (int bin = 0; bin < width; bin += LANES) {
                    const int32_t *p = powers + n * bins * s.frames + AT(first + bin, s.frames) + start * TILE;
                    prefetch(p + GROUP * TILE, s.frames, GROUP);
                    variances_of(s, count, t + bin, model.activations + at, model.floor, variances);
                    weights_of(count, variances, weights);
                    IN_FOURS for (int j = 0; j < count; j++)
                        bounds[j] |= begin_point(load_bits(p + j * TILE, s.frames), variances[j], weights[j], points[j] + bin / LANES);
                }
                for (int j = 0; j < count; j++) {
                    int32_t bound = 0;
                    UNROLL for (int lane = 0; lane < LANES; lane++) bound |= bounds[j][lane];
                    vi spare = spare_bits(isplat(bound));
                    IN_FOURS for (int i = 0; i < width / LANES; i++) finish_point(points[j] + i, spare);
                    uint64_t *above = (uint64_t *)sums + at + j;
                    FOR_BASES(s.bases, add_bins, s, width, points[j], spare[0], t, model.activations + at + j, above, above + half);
                }
            }
}

/* Up to LANES sums, each cut to 31 bits. One is added, so that two empty sums have a ratio of 1. */
INLINE Scaled load_sums(const int64_t *sums, int count) {
    Scaled scaled = {isplat(1 << 30), {0}};
    UNROLL for (int lane = 0; lane < LANES; lane++) if (lane < count) {
        uint64_t sum = (uint64_t)(sums[lane] > 0 ? sums[lane] : 0) + 1;
        int up = __builtin_clzll(sum);
        scaled.mantissa[lane] = sum << up >> 33;
        scaled.exponent[lane] = 33 - up;
    }
    return scaled;
}

void KERNEL(rescale)(ptrdiff_t count, const int64_t *sums, int32_t least, int32_t *values) {
    for (ptrdiff_t i = 0; i < count; i += LANES) {
        const int lanes = MIN(LANES, count - i);
        Scaled above = load_sums(sums + i, lanes);
        Scaled first = inverse_root(above), second = inverse_root(load_sums(sums + count + i, lanes));
        vi factor = mul_q31(mul_q31(above.mantissa, first.mantissa), second.mantissa); /* √(a / b) = a / √a / √b */
        vi down = clamp(-(above.exponent + first.exponent + second.exponent + 2 * 31), 0, 63), value = {0};
        UNROLL for (int lane = 0; lane < LANES; lane++) if (lane < lanes) value[lane] = values[i + lane];
        value = imax(narrow(product(value, factor), down), isplat(least));
        UNROLL for (int lane = 0; lane < LANES; lane++) if (lane < lanes) values[i + lane] = value[lane];
    }
}
