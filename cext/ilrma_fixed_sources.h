/* The sources in integers: y = W x, their powers and their weighted covariances. ilrma_fixed.c gives the Q formats. */
#pragma once
#include "ilrma_fixed_model.h"

#define CHUNK 24         /* frames whose weighted outer products fit the first-level cache and a 64-bit sum */

typedef struct {
    vic entries[MAX_CHANNELS];
    vi exponent;
} Row;

INLINE vi bounded_exponent(vi exponent) { return clamp(exponent, -6, 57); } /* what `narrow` can take, less 6 */

/* Complex number i of a tile that has this `height` in rows. */
INLINE vic load_entry(const int32_t *from, ptrdiff_t height, int i) {
    return (vic){load_bits(from + 2 * i * TILE, height), load_bits(from + (2 * i + 1) * TILE, height)};
}
INLINE void store_entry(int32_t *to, ptrdiff_t height, int i, vic value) {
    store_bits(to + 2 * i * TILE, height, value.re);
    store_bits(to + (2 * i + 1) * TILE, height, value.im);
}

INLINE int matrix_height(int size) { return size * (2 * size + 1); }

INLINE void load_rows(int size, const int32_t *from, Row *rows) {
    for (int n = 0; n < size; n++, from += (2 * size + 1) * TILE) {
        for (int m = 0; m < size; m++) rows[n].entries[m] = load_entry(from, matrix_height(size), m);
        rows[n].exponent = bounded_exponent(load_bits(from + 2 * size * TILE, matrix_height(size)));
    }
}

/* W, ready for many frames. */
typedef struct {
    Factor re[MAX_CHANNELS], im[MAX_CHANNELS];
    vi down; /* from a sum of products to Q24 */
} ReadyRow;

static void ready_rows(int size, const int32_t *from, ReadyRow *ready) {
    Row rows[MAX_CHANNELS];
    load_rows(size, from, rows);
    for (int n = 0; n < size; n++) {
        for (int m = 0; m < size; m++)
            ready[n].re[m] = factor_of(rows[n].entries[m].re), ready[n].im[m] = factor_of(rows[n].entries[m].im);
        ready[n].down = rows[n].exponent + (30 - 24);
    }
}

INLINE void apply_rows(int size, const ReadyRow *rows, const int32_t *frame, ptrdiff_t height, vic *y) {
    prefetch(frame + AHEAD * 2 * size * TILE, height, 2 * size);
    const int together = size % 2 ? 1 : 2; /* rows that share each load of x */
    for (int first = 0; first < size; first += together) {
        vwc sums[2] = {0};
        UNROLL for (int m = 0; m < size; m++) {
            vic x = load_entry(frame, height, m);
            Factor re = factor_of(x.re), im = factor_of(x.im);
            UNROLL for (int n = 0; n < together; n++) {
                const ReadyRow *row = rows + first + n;
                sums[n].re = sub_factors(add_factors(sums[n].re, row->re[m], re), row->im[m], im);
                sums[n].im = add_factors(add_factors(sums[n].im, row->re[m], im), row->im[m], re);
                IN_ORDER(sums[n].re.even);
                IN_ORDER(sums[n].re.odd);
                IN_ORDER(sums[n].im.even);
                IN_ORDER(sums[n].im.odd);
            }
        }
        UNROLL for (int n = 0; n < together; n++) y[first + n] = cnarrow(sums[n], rows[first + n].down);
    }
}

INLINE void demix_sized(int size, Sizes s, const int32_t *matrix, const int32_t *mixture, int32_t *sources, int32_t *powers) {
    for (ptrdiff_t bin = 0; bin < s.tiles * TILE; bin += LANES) {
        ReadyRow rows[MAX_CHANNELS];
        ready_rows(size, matrix + AT(bin, matrix_height(size)), rows);
        for (ptrdiff_t j = 0; j < s.frames; j++) {
            ptrdiff_t at = AT(bin, s.frames * 2 * size) + j * 2 * size * TILE;
            vic y[MAX_CHANNELS];
            apply_rows(size, rows, mixture + at, s.frames * 2 * size, y);
            UNROLL for (int n = 0; n < size; n++) {
                vi re = negate(y[n].re); /* never −2³¹, so the squares sum to less than 2⁶³ */
                if (sources) store_entry(sources + at, s.frames * 2 * size, n, y[n]);
                else store_bits(powers + (n * s.tiles * s.frames + j) * TILE + AT(bin, s.frames), s.frames,
                                narrow(add_product(product(re, re), y[n].im, y[n].im), isplat(2 * 24 - 25)));
            }
        }
    }
}

void KERNEL(demix)(Sizes s, const int32_t *matrix, const int32_t *mixture, int32_t *sources) {
    WHOLE_VECTORS(s, demix, matrix, mixture, sources);
    if (sources) FOR_SIZE(s.channels, demix_sized, s, matrix, mixture, sources, NULL);
}

void KERNEL(source_powers)(Sizes s, const int32_t *matrix, const int32_t *mixture, int32_t *powers) {
    WHOLE_VECTORS(s, source_powers, matrix, mixture, powers);
    FOR_SIZE(s.channels, demix_sized, s, matrix, mixture, NULL, powers);
}

/* Packs y yᴴ as matrix.h describes, for parts of y within ±2²⁸. The entries are within ±2²⁶. */
INLINE void fixed_outer_product(int size, const vic *y, vi *packed) {
    UNROLL for (int a = 0; a < size; a++) UNROLL for (int b = 0; b <= a; b++) {
        packed[a * size + b] = small_mul_q31(y[a].re, y[b].re) + small_mul_q31(y[a].im, y[b].im);
        if (b < a) packed[b * size + a] = small_mul_q31(y[a].im, y[b].re) - small_mul_q31(y[a].re, y[b].im);
    }
}

INLINE void add_chunk(int size, int frames, const vi *outers, const Factor *weights, vw *sums) {
    const int entries = size * size, together = 2 * size <= WIDE_SUMS && size % 2 == 0 ? 2 : 1;
    for (int e = 0; e < entries; e += together) {
        vw parts[2][MAX_CHANNELS] = {0};
        IN_FOURS for (int j = 0; j < frames; j++)
            UNROLL for (int i = 0; i < together; i++) {
                Factor outer = factor_of(outers[j * entries + e + i]);
                UNROLL for (int n = 0; n < size; n++) parts[i][n] = add_factors(parts[i][n], weights[j * size + n], outer);
            }
        UNROLL for (int i = 0; i < together; i++) UNROLL for (int n = 0; n < size; n++)
            sums[n * entries + e + i] = add_scaled(sums[n * entries + e + i], parts[i][n], 34 - 22);
    }
}

INLINE void covariances_sized(int size, Sizes s, const int32_t *matrix, const int32_t *mixture, Model model, int64_t *covariances) {
    const int entries = size * size;
    const ptrdiff_t bins = s.tiles * TILE;
    for (ptrdiff_t bin = 0; bin < bins; bin += LANES) {
        ReadyRow rows[MAX_CHANNELS];
        Factor weights[CHUNK * MAX_CHANNELS];
        vi variances[MAX_CHANNELS][CHUNK], outers[CHUNK * MAX_ENTRIES], room[CHUNK];
        vic y[CHUNK][MAX_CHANNELS];
        vw sums[MAX_CHANNELS * MAX_ENTRIES];
        ready_rows(size, matrix + AT(bin, matrix_height(size)), rows);
        for (int e = 0; e < size * entries; e++) sums[e] = (vw){0};
        for (ptrdiff_t start = 0; start < s.frames; start += CHUNK) {
            const int count = MIN(CHUNK, s.frames - start);
            for (int n = 0; n < size; n++)
                variances_of(s, count, model.bases + n * s.bases * bins + bin,
                             model.activations + n * s.bases * s.frames + start, model.floor, variances[n]);
            for (int j = 0; j < count; j++) {
                const int32_t *frame = mixture + AT(bin, s.frames * 2 * size) + (start + j) * 2 * size * TILE;
                apply_rows(size, rows, frame, s.frames * 2 * size, y[j]);
            }
            /* Block scaling: y fills 28 bits, and the weights undo that, so that weight × outer product is Q34. */
            for (int j = 0; j < count; j++) room[j] = block_headroom(size, y[j]);
            for (int j = 0; j < count; j++)
                UNROLL for (int n = 0; n < size; n++) {
                    Inverse inverse = invert(variances[n][j]);
                    weights[j * size + n] = factor_of(shift(inverse.mantissa, inverse.up - (2 * (room[j] - 3) + 18)));
                    y[j][n] = (vic){shift_up(y[j][n].re, room[j]) >> 3, shift_up(y[j][n].im, room[j]) >> 3};
                }
            for (int j = 0; j < count; j++) fixed_outer_product(size, y[j], outers + j * entries);
            add_chunk(size, count, outers, weights, sums);
        }
        for (int e = 0; e < size * entries; e++)
            UNROLL for (int lane = 0; lane < LANES; lane++)
                covariances[AT(bin + lane, size * entries) + e * TILE] = wide_lane(sums[e], lane) / s.frames;
    }
}

void KERNEL(weighted_covariances)(Sizes s, const int32_t *matrix, const int32_t *mixture, Model model, int64_t *covariances) {
    WHOLE_VECTORS(s, weighted_covariances, matrix, mixture, model, covariances);
    FOR_SIZE(s.channels, covariances_sized, s, matrix, mixture, model, covariances);
}
