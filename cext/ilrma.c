#include "ilrma.h"

#include <stdbool.h>

#include "ilrma_tiles.h"

#define CHUNK (LANES > 8 ? 24 : 48) /* frames whose sources and weights fit the first-level cache */
#define LONG_CHUNK 256 /* the same for one source's variances */
#define BASES_AT_ONCE 5
#define MOST_POWER 64 /* where fixed point saturates; it also keeps one sudden sound from upsetting the fit */
#define LOADING 1e-6f /* a few roundings of float32 */

INLINE vf load_row(const float *from, ptrdiff_t rows) { return (vf)load_bits(from, rows); }
INLINE void store_row(float *to, ptrdiff_t rows, vf value) { store_bits(to, rows, (vi)value); }

/* Complex number i of a tile. */
INLINE vc load_entry(const float *from, ptrdiff_t rows, int i) {
    return (vc){load_row(from + 2 * i * TILE, rows), load_row(from + (2 * i + 1) * TILE, rows)};
}
INLINE void store_entry(float *to, ptrdiff_t rows, int i, vc value) {
    store_row(to + 2 * i * TILE, rows, value.re);
    store_row(to + (2 * i + 1) * TILE, rows, value.im);
}

INLINE void load_matrix(int size, const float *matrices, ptrdiff_t bin, vc *to) {
    const int rows = 2 * size * size;
    for (int i = 0; i < size * size; i++) to[i] = load_entry(matrices + AT(bin, rows), rows, i);
}

/* 1 / r for up to GROUP frames of one source, where r = floor + Σ t v. */
INLINE void invert_group(Sizes s, int count, const float *t, const float *v, float floor, vf *inverse, int stride) {
    vf r[GROUP];
    UNROLL for (int j = 0; j < GROUP; j++) r[j] = splat(floor);
    for (int k = 0; k < s.bases; k++, t += s.tiles * TILE, v += s.frames) {
        vf basis = load(t);
        UNROLL for (int j = 0; j < GROUP; j++) if (j < count) r[j] += basis * v[j];
    }
    UNROLL for (int j = 0; j < GROUP; j++) if (j < count) inverse[j * stride] = 1 / r[j];
}

INLINE void invert_variances(Sizes s, int count, const float *t, const float *v, float floor, vf *inverse, int stride) {
    int j = 0;
    for (; j + GROUP <= count; j += GROUP) invert_group(s, GROUP, t, v + j, floor, inverse + j * stride, stride);
    if (j < count) invert_group(s, count - j, t, v + j, floor, inverse + j * stride, stride);
}

/* y = W x, a column at a time, so that the sums do not wait for one another. */
INLINE void demix_frame(int size, const vc *w, const float *x, ptrdiff_t rows, vc *y) {
    prefetch(x + AHEAD * 2 * size * TILE, rows, 2 * size);
    UNROLL for (int m = 0; m < size; m++) {
        vc input = load_entry(x, rows, m);
        UNROLL for (int n = 0; n < size; n++) {
            vc entry = w[n * size + m];
            IN_ORDER(entry.re);
            IN_ORDER(entry.im);
            y[n] = m ? cadd_mul(y[n], entry, input) : cmul(entry, input);
            IN_ORDER(y[n].re);
            IN_ORDER(y[n].im);
        }
    }
}

INLINE void demix_sized(int size, Sizes s, const float *matrix, const float *mixture, float *sources, float *powers) {
    const ptrdiff_t rows = s.frames * 2 * size;
    for (ptrdiff_t bin = 0; bin < s.tiles * TILE; bin += LANES) {
        vc w[MAX_ENTRIES];
        load_matrix(size, matrix, bin, w);
        for (ptrdiff_t j = 0; j < s.frames; j++) {
            ptrdiff_t at = AT(bin, rows) + j * 2 * size * TILE;
            vc y[MAX_CHANNELS];
            demix_frame(size, w, mixture + at, rows, y);
            UNROLL for (int n = 0; n < size; n++)
                if (sources) store_entry(sources + at, rows, n, y[n]);
                else store_row(powers + (n * s.tiles * s.frames + j) * TILE + AT(bin, s.frames), s.frames,
                               vmin(cpower(y[n]), splat(MOST_POWER)));
        }
    }
}

void KERNEL(demix)(Sizes s, const float *matrix, const float *mixture, float *sources) {
    WHOLE_VECTORS(s, demix, matrix, mixture, sources);
    FLUSH_DENORMALS;
    if (sources) FOR_SIZE(s.channels, demix_sized, s, matrix, mixture, sources, NULL);
}

void KERNEL(source_powers)(Sizes s, const float *matrix, const float *mixture, float *powers) {
    WHOLE_VECTORS(s, source_powers, matrix, mixture, powers);
    FLUSH_DENORMALS;
    FOR_SIZE(s.channels, demix_sized, s, matrix, mixture, NULL, powers);
}

/* Adds two entries of each source's covariance, weighted: the parts of y[a] conj(y[b]), or the powers of y[a] and y[b]. */
INLINE void add_two_entries(int size, bool powers, int a, int b, int frames, const vc *y, const vf *weights, vf *sums) {
    vf first[MAX_CHANNELS] = {0}, second[MAX_CHANNELS] = {0};
    for (int j = 0; j < frames; j++, y += size, weights += size) {
        vc two = powers ? (vc){cpower(y[a]), cpower(y[b])} : cmul(y[a], cconj(y[b]));
        UNROLL for (int n = 0; n < size; n++) {
            vf weight = weights[n];
            IN_REGISTER(weight);
            first[n] += weight * two.re;
            second[n] += weight * two.im;
        }
    }
    UNROLL for (int n = 0; n < size; n++, sums += size * size) {
        sums[a * size + (powers ? a : b)] += first[n];
        if (a != b) sums[b * size + (powers ? b : a)] += second[n];
    }
}

INLINE void covariances_sized(int size, Sizes s, const float *matrix, const float *mixture, Model model,
                              float *covariances) {
    const int entries = size * size;
    const ptrdiff_t bins = s.tiles * TILE, rows = s.frames * 2 * size;
    for (ptrdiff_t bin = 0; bin < bins; bin += LANES) {
        vf weights[CHUNK * MAX_CHANNELS], sums[MAX_CHANNELS * MAX_ENTRIES];
        vc y[CHUNK * MAX_CHANNELS];
        vc w[MAX_ENTRIES];
        load_matrix(size, matrix, bin, w);
        for (int e = 0; e < size * entries; e++) sums[e] = splat(0);
        for (ptrdiff_t start = 0; start < s.frames; start += CHUNK) {
            const int count = MIN(CHUNK, s.frames - start);
            for (int j = 0; j < count; j++) {
                vc sources[MAX_CHANNELS];
                demix_frame(size, w, mixture + AT(bin, rows) + (start + j) * 2 * size * TILE, rows, sources);
                UNROLL for (int n = 0; n < size; n++) y[j * size + n] = sources[n];
            }
            for (int n = 0; n < size; n++)
                invert_variances(s, count, model.bases + n * s.bases * bins + bin, model.activations + n * s.bases * s.frames + start,
                                 model.floor, weights + n, size);
            for (int a = 0; a < size; a += 2) add_two_entries(size, true, a, MIN(a + 1, size - 1), count, y, weights, sums);
            for (int a = 1; a < size; a++)
                for (int b = 0; b < a; b++) add_two_entries(size, false, a, b, count, y, weights, sums);
        }
        for (int e = 0; e < size * entries; e++)
            store_row(covariances + AT(bin, size * entries) + e * TILE, size * entries, sums[e] * (1.0f / s.frames));
    }
}

void KERNEL(weighted_covariances)(Sizes s, const float *matrix, const float *mixture, Model model, float *covariances) {
    WHOLE_VECTORS(s, weighted_covariances, matrix, mixture, model, covariances);
    FLUSH_DENORMALS;
    FOR_SIZE(s.channels, covariances_sized, s, matrix, mixture, model, covariances);
}

/* Brings a covariance of the sources up to date when source n becomes Σ step[m] y[m]. */
INLINE void replace_source(int size, int n, const vc *step, vc *covariance) {
    vc row[MAX_CHANNELS];
    vf power = splat(0);
    for (int b = 0; b < size; b++) {
        row[b] = (vc){0};
        UNROLL for (int a = 0; a < size; a++) row[b] = cadd_mul(row[b], step[a], covariance[a * size + b]);
        power += row[b].re * step[b].re + row[b].im * step[b].im;
    }
    for (int b = 0; b < size; b++) covariance[n * size + b] = row[b], covariance[b * size + n] = cconj(row[b]);
    covariance[n * size + n] = (vc){power, splat(0)};
}

INLINE void project_sized(int size, Sizes s, const float *covariances, float *matrix) {
    const int entries = size * size;
    for (ptrdiff_t bin = 0; bin < s.tiles * TILE; bin += LANES) {
        vc u[MAX_CHANNELS][MAX_ENTRIES];
        float *w = matrix + AT(bin, 2 * entries);
        for (int n = 0; n < size; n++) {
            vf packed[MAX_ENTRIES];
            for (int e = 0; e < entries; e++)
                packed[e] = load_row(covariances + AT(bin, size * entries) + (n * entries + e) * TILE, size * entries);
            unpack_hermitian(size, packed, u[n]);
            for (int a = 0; a < size; a++) u[n][a * size + a].re *= 1 + LOADING;
        }
        for (int n = 0; n < size; n++) {
            vc lower[MAX_ENTRIES], step[MAX_CHANNELS] = {0};
            cholesky(size, u[n], LOADING, lower);
            step[n].re = splat(1);
            solve_lower(size, lower, step);
            solve_upper(size, lower, step);
            vf scale = 1 / vsqrt(vmax(step[n].re, splat(1e-30f)));
            for (int m = 0; m < size; m++) step[m] = cscale(cconj(step[m]), scale);
            for (int later = n + 1; later < size; later++) replace_source(size, n, step, u[later]);
            for (int b = 0; b < size; b++) {
                vc entry = {0};
                UNROLL for (int m = 0; m < size; m++) entry = cadd_mul(entry, step[m], load_entry(w, 2 * entries, m * size + b));
                store_entry(w, 2 * entries, n * size + b, entry);
            }
        }
    }
}

void KERNEL(project)(Sizes s, const float *covariances, float *matrix) {
    WHOLE_VECTORS(s, project, covariances, matrix);
    FLUSH_DENORMALS;
    FOR_SIZE(s.channels, project_sized, s, covariances, matrix);
}

/* Calls body(count, k, ...) on the bases from k on, a constant `count` of them at a time, to keep sums in registers. */
#define FOR_BASES(bases, body, ...)                                  \
    for (int k = 0; k < (bases); k += BASES_AT_ONCE)                 \
        switch ((bases) - k) {                                       \
            case 1: body(1, k, __VA_ARGS__); break;                  \
            case 2: body(2, k, __VA_ARGS__); break;                  \
            case 3: body(3, k, __VA_ARGS__); break;                  \
            case 4: body(4, k, __VA_ARGS__); break;                  \
            default: body(BASES_AT_ONCE, k, __VA_ARGS__); break;     \
        }

INLINE void add_frames(int count, int first, Sizes s, int frames, const float *p, const vf *inverse, const float *t,
                       const float *v, float *above, float *below) {
    vf top[BASES_AT_ONCE] = {0}, bottom[BASES_AT_ONCE] = {0};
    for (int j = 0; j < frames; j++) {
        vf weight = inverse[j], misfit = load_row(p + j * TILE, s.frames) * weight * weight;
        prefetch(p + (j + LONG_CHUNK) * TILE, s.frames, 1);
        UNROLL for (int k = 0; k < count; k++) {
            vf activation = splat(v[(first + k) * s.frames + j]);
            top[k] += misfit * activation;
            bottom[k] += weight * activation;
        }
    }
    UNROLL for (int k = 0; k < count; k++) {
        ptrdiff_t at = (first + k) * s.tiles * TILE;
        store(above + at, load(above + at) + load(t + at) * top[k]);
        store(below + at, load(below + at) + load(t + at) * bottom[k]);
    }
}

void KERNEL(sum_over_frames)(Sizes s, const float *powers, Model model, float *sums) {
    WHOLE_VECTORS(s, sum_over_frames, powers, model, sums);
    FLUSH_DENORMALS;
    const ptrdiff_t bins = s.tiles * TILE, half = s.channels * s.bases * bins;
    for (int n = 0; n < s.channels; n++)
        for (ptrdiff_t bin = 0; bin < bins; bin += LANES)
            for (ptrdiff_t start = 0; start < s.frames; start += LONG_CHUNK) {
                const int count = MIN(LONG_CHUNK, s.frames - start);
                const ptrdiff_t at = n * s.bases * bins + bin;
                const float *p = powers + n * bins * s.frames + AT(bin, s.frames) + start * TILE;
                const float *v = model.activations + n * s.bases * s.frames + start;
                vf inverse[LONG_CHUNK];
                invert_variances(s, count, model.bases + at, v, model.floor, inverse, 1);
                FOR_BASES(s.bases, add_frames, s, count, p, inverse, model.bases + at, v, sums + at, sums + half + at);
            }
}

INLINE void add_bins(int count, int first, Sizes s, int bins, const vf *pairs, const float *t, const float *v, float *above,
                     float *below) {
    vf top[BASES_AT_ONCE] = {0}, bottom[BASES_AT_ONCE] = {0};
    for (int bin = 0; bin < bins; bin += LANES, pairs += 2 * GROUP) {
        vf misfit = pairs[0], weight = pairs[1];
        UNROLL for (int k = 0; k < count; k++) {
            vf basis = load(t + (first + k) * s.tiles * TILE + bin);
            IN_REGISTER(basis);
            top[k] += misfit * basis;
            bottom[k] += weight * basis;
        }
    }
    UNROLL for (int k = 0; k < count; k++) {
        ptrdiff_t at = (first + k) * s.frames;
        above[at] += v[at] * lane_sum(top[k]);
        below[at] += v[at] * lane_sum(bottom[k]);
    }
}

void KERNEL(sum_over_bins)(Sizes s, const float *powers, Model model, float *sums) {
    WHOLE_VECTORS(s, sum_over_bins, powers, model, sums);
    FLUSH_DENORMALS;
    const ptrdiff_t bins = s.tiles * TILE, half = s.channels * s.bases * s.frames;
    for (int n = 0; n < s.channels; n++)
        for (ptrdiff_t first = 0; first < bins; first += BIN_CHUNK)
            for (ptrdiff_t start = 0; start < s.frames; start += GROUP) {
                const int count = MIN(GROUP, s.frames - start), width = MIN(BIN_CHUNK, bins - first);
                const ptrdiff_t at = n * s.bases * s.frames + start;
                const float *t = model.bases + n * s.bases * bins + first;
                vf pairs[BIN_CHUNK / LANES * GROUP * 2], *pair = pairs; /* for each vector of bins and each frame: p / r², 1 / r */
                for (int bin = 0; bin < width; bin += LANES, pair += 2 * GROUP) {
                    const float *p = powers + n * bins * s.frames + AT(first + bin, s.frames) + start * TILE;
                    prefetch(p + GROUP * TILE, s.frames, GROUP);
                    invert_variances(s, count, t + bin, model.activations + at, model.floor, pair + 1, 2);
                    for (int j = 0; j < count; j++) pair[2 * j] = load_row(p + j * TILE, s.frames) * pair[2 * j + 1] * pair[2 * j + 1];
                }
                for (int j = 0; j < count; j++)
                    FOR_BASES(s.bases, add_bins, s, width, pairs + 2 * j, t, model.activations + at + j, sums + at + j,
                              sums + half + at + j);
            }
}

void KERNEL(rescale)(ptrdiff_t count, const float *restrict sums, float least, float *restrict values) {
    FLUSH_DENORMALS;
    ptrdiff_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        vf factor = vsqrt(load(sums + i) / (load(sums + count + i) + 1e-30f));
        store(values + i, vmax(load(values + i) * factor, splat(least)));
    }
    for (; i < count; i++) {
        float value = values[i] * __builtin_sqrtf(sums[i] / (sums[count + i] + 1e-30f));
        values[i] = value > least ? value : least;
    }
}
