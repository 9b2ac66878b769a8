/* Reading spectra, and the background's covariance. */
#pragma once
#include <math.h>

#include "guided.h"
#include "matrix.h"

#define SILENCE 1e-14f /* a power under any real signal's, so that digital silence divides safely */
#define LEAST_LOADING 1e-5f /* of each channel's own power */
#define PRIOR_FRAMES 1e-3f /* the present block's weight in the background's diagonal */
#define LOUD 7.f /* frames this many times the usual power begin to count for less */
#define LOG_SCALE 0.2f /* features are log2 × this: about ±2 */

#if LANES == 8
#define EVEN 0, 2, 4, 6, 8, 10, 12, 14
#define ODD 1, 3, 5, 7, 9, 11, 13, 15
#define FIRST_HALVES 0, 8, 1, 9, 2, 10, 3, 11
#define SECOND_HALVES 4, 12, 5, 13, 6, 14, 7, 15
#else
#define EVEN 0, 2, 4, 6
#define ODD 1, 3, 5, 7
#define FIRST_HALVES 0, 4, 1, 5
#define SECOND_HALVES 2, 6, 3, 7
#endif

INLINE vc load_interleaved(const float *from, int i) {
    vf a = load(from + 2 * i), b = load(from + 2 * i + LANES);
    return (vc){__builtin_shufflevector(a, b, EVEN), __builtin_shufflevector(a, b, ODD)};
}

INLINE void store_interleaved(float *to, int i, vc value) {
    store(to + 2 * i, __builtin_shufflevector(value.re, value.im, FIRST_HALVES));
    store(to + 2 * i + LANES, __builtin_shufflevector(value.re, value.im, SECOND_HALVES));
}

INLINE void load_frame(int size, Spectra x, int frame, int bin, vc *to) {
    UNROLL for (int m = 0; m < size; m++) to[m] = load_interleaved(x.values, (m * x.frames + frame) * x.width + bin);
}

INLINE vf total_power(int count, const vc *x) {
    vf sum = splat(0);
    UNROLL for (int m = 0; m < count; m++) sum += cpower(x[m]);
    return sum;
}

INLINE vf log_ratio(vf above, vf below) { return LOG_SCALE * vlog2(above / below + 1e-3f); }

/* Σ x[m] conj(u[m]) */
INLINE vc project(int count, const vc *x, const vc *u) {
    vc sum = {splat(0), splat(0)};
    UNROLL for (int m = 0; m < count; m++) sum = cadd_mulconj(sum, x[m], u[m]);
    return sum;
}

/* The background is (tile, size² + 1, TILE): a packed Σ w x xᴴ, then Σ w. */
INLINE int background_at(int size, int bin) { return bin / TILE * (size * size + 1) * TILE + bin % TILE; }

INLINE void accumulate_sized(int size, Spectra x, int bins, const float *weights, float forget, float *background) {
    vc now[x.frames][size];
    vf weight[x.frames];
    for (int bin = 0; bin < bins; bin += LANES) {
        float *stored = background + background_at(size, bin);
        vf count = forget * load(stored + size * size * TILE), usual = splat(0);
        UNROLL for (int m = 0; m < size - 1; m++) usual += forget * load(stored + (m * size + m) * TILE);
        usual = LOUD * usual / (count + 1e-6f) + SILENCE;
        for (int frame = 0; frame < x.frames; frame++) {
            load_frame(size, x, frame, bin, now[frame]);
            vf calm = vsqrt(usual / (usual + total_power(size - 1, now[frame])) + 1e-4f);
            count += weight[frame] = load(weights + frame * bins + bin) * calm;
        }
        store(stored + size * size * TILE, count);
        /* A row at a time: the whole matrix would not fit in the registers. */
        UNROLL for (int a = 0; a < size; a++) {
            vc row[MAX_CHANNELS];
            UNROLL for (int b = 0; b <= a; b++)
                row[b] = cscale((vc){load(stored + (a * size + b) * TILE), load(stored + (b * size + a) * TILE)}, splat(forget));
            for (int frame = 0; frame < x.frames; frame++) {
                vc weighted = cscale(now[frame][a], weight[frame]);
                UNROLL for (int b = 0; b <= a; b++) row[b] = cadd_mulconj(row[b], weighted, now[frame][b]);
            }
            UNROLL for (int b = 0; b <= a; b++) {
                store(stored + (a * size + b) * TILE, row[b].re);
                if (b < a) store(stored + (b * size + a) * TILE, row[b].im);
            }
        }
    }
}

void KERNEL(accumulate)(Spectra x, int bins, const float *weights, float forget, float *background) {
    FLUSH_DENORMALS;
    FOR_SIZE(x.channels, accumulate_sized, x, bins, weights, forget, background)
}

/* The first `rows` entries of L⁻¹ x, which need only those of x. */
INLINE void solve_lower_rows(int size, int rows, const vc *lower, vc *x) {
    UNROLL for (int m = rows; m < size; m++) x[m] = (vc){splat(0), splat(0)};
    solve_lower(size, lower, x);
}

/* The background's loaded covariance and its Cholesky factor. With the body channel last, the last entry of L⁻¹ x is
 * what the air channels cannot predict of the body channel. */
INLINE void factor(int size, Spectra x, int bin, const float *background, vc *covariance, vc *lower) {
    const float *stored = background + background_at(size, bin);
    vf count = load(stored + size * size * TILE), scale = 1 / (count + PRIOR_FRAMES), packed[MAX_ENTRIES];
    vf loading = 1 + LEAST_LOADING + 2 / ((1 + count) * (1 + count) * (1 + count));
    UNROLL for (int e = 0; e < size * size; e++) packed[e] = scale * load(stored + e * TILE);
    UNROLL for (int m = 0; m < size; m++) {
        vf low = splat(0), high = splat(0); /* the squares, still interleaved */
        const float *from = x.values + 2 * (m * x.frames * x.width + bin);
        for (int frame = 0; frame < x.frames; frame++, from += 2 * x.width)
            low += load(from) * load(from), high += load(from + LANES) * load(from + LANES);
        const vf present = __builtin_shufflevector(low, high, EVEN) + __builtin_shufflevector(low, high, ODD);
        packed[m * size + m] = loading * packed[m * size + m] + scale * present * (PRIOR_FRAMES / x.frames) + SILENCE;
    }
    unpack_hermitian(size, packed, covariance);
    cholesky(size, covariance, LEAST_LOADING, lower);
}
