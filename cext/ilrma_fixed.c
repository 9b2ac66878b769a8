/* ILRMA in integers. The caller scales each frame to a peak of 1 and keeps the variances near or under 1.
 *
 *   mixture x               Q30        sources y            Q24, saturating at ±128
 *   bases t, activations v  Q28        powers p, variances  Q25, saturating at 64
 *   covariances U           Q22 in 64 bits
 *   matrix W                each row is mantissas under 2²⁷ and then one exponent e: W = mantissa / 2ᵉ
 */
#include "ilrma_fixed.h"

#include "integers.h"
#include "matrix.h"

#define CHUNK 24         /* frames whose weighted outer products fit the first-level cache and a 64-bit sum */
#define LONG_CHUNK 60    /* frames whose NMF terms fit a 64-bit sum */
#define ROW_HEADROOM 4   /* so that a row times x, 16 products, stays under 2⁶² */
#define STEP_BITS 20     /* the Q format of one source's share in another */
#define LOADING_BITS 18
#define IN_FOURS _Pragma("GCC unroll 4") /* on ARM, the loop counter costs a fifth of these short loops */

typedef struct {
    vic entries[MAX_CHANNELS];
    vi exponent;
} Row;

INLINE vi bounded_exponent(vi exponent) { return clamp(exponent, -6, 57); } /* what `narrow` can take, less 6 */

INLINE void load_rows(int size, const int32_t *from, Row *rows) {
    for (int n = 0; n < size; n++, from += (2 * size + 1) * TILE) {
        for (int m = 0; m < size; m++) rows[n].entries[m] = iload_complex(from, m);
        rows[n].exponent = bounded_exponent(iload(from + 2 * size * TILE));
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

INLINE void apply_rows(int size, const ReadyRow *rows, const int32_t *frame, vic *y) {
    const int together = size % 2 ? 1 : 2; /* rows that share each load of x */
    for (int first = 0; first < size; first += together) {
        vwc sums[2] = {0};
        UNROLL for (int m = 0; m < size; m++) {
            vic x = iload_complex(frame, m);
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
        ready_rows(size, matrix + AT(bin, size * (2 * size + 1)), rows);
        for (ptrdiff_t j = 0; j < s.frames; j++) {
            ptrdiff_t at = AT(bin, s.frames * 2 * size) + j * 2 * size * TILE;
            vic y[MAX_CHANNELS];
            prefetch(mixture + at + AHEAD * 2 * size * TILE, 2 * size);
            apply_rows(size, rows, mixture + at, y);
            UNROLL for (int n = 0; n < size; n++) {
                vi re = negate(y[n].re); /* never −2³¹, so the squares sum to less than 2⁶³ */
                if (sources) istore_complex(sources + at, n, y[n]);
                else istore(powers + (n * s.tiles * s.frames + j) * TILE + AT(bin, s.frames),
                            narrow(add_product(product(re, re), y[n].im, y[n].im), isplat(2 * 24 - 25)));
            }
        }
    }
}

void KERNEL(demix)(Sizes s, const int32_t *matrix, const int32_t *mixture, int32_t *sources) {
    if (sources) FOR_SIZE(s.channels, demix_sized, s, matrix, mixture, sources, NULL);
}

void KERNEL(source_powers)(Sizes s, const int32_t *matrix, const int32_t *mixture, int32_t *powers) {
    FOR_SIZE(s.channels, demix_sized, s, matrix, mixture, NULL, powers);
}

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
        ready_rows(size, matrix + AT(bin, size * (2 * size + 1)), rows);
        for (int e = 0; e < size * entries; e++) sums[e] = (vw){0};
        for (ptrdiff_t start = 0; start < s.frames; start += CHUNK) {
            const int count = MIN(CHUNK, s.frames - start);
            for (int n = 0; n < size; n++)
                variances_of(s, count, model.bases + n * s.bases * bins + bin,
                             model.activations + n * s.bases * s.frames + start, model.floor, variances[n]);
            for (int j = 0; j < count; j++) {
                const int32_t *frame = mixture + AT(bin, s.frames * 2 * size) + (start + j) * 2 * size * TILE;
                prefetch(frame + AHEAD * 2 * size * TILE, 2 * size);
                apply_rows(size, rows, frame, y[j]);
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
                covariances[AT(bin, size * entries) + e * TILE + lane] = wide_lane(sums[e], lane) / s.frames;
    }
}

void KERNEL(weighted_covariances)(Sizes s, const int32_t *matrix, const int32_t *mixture, Model model, int64_t *covariances) {
    FOR_SIZE(s.channels, covariances_sized, s, matrix, mixture, model, covariances);
}

/* A Hermitian matrix with one exponent, which puts its largest entry just under 2²⁸. */
typedef struct {
    vic entries[MAX_CHANNELS][MAX_CHANNELS];
    vi exponent;
} Covariance;

static void load_covariance(int size, const int64_t *from, Covariance *u) {
    vi packed[MAX_ENTRIES];
    for (int lane = 0; lane < LANES; lane++) {
        uint64_t bits = 1 << 16; /* a smaller matrix is mostly rounding, and is not blown up to match */
        for (int e = 0; e < size * size; e++) bits |= from[e * TILE + lane] ^ from[e * TILE + lane] >> 63;
        int up = __builtin_clzll(bits) - 1;
        for (int e = 0; e < size * size; e++) packed[e][lane] = (int64_t)((uint64_t)from[e * TILE + lane] << up) >> 35;
        u->exponent[lane] = 35 - up - 22;
    }
    for (int a = 0; a < size; a++) {
        vi power = packed[a * size + a];
        u->entries[a][a] = (vic){power + (power >> LOADING_BITS) + size, {0}};
        for (int b = 0; b < a; b++) {
            u->entries[a][b] = (vic){packed[a * size + b], packed[b * size + a]};
            u->entries[b][a] = iconj(u->entries[a][b]);
        }
    }
}

/* Finds the `step`, with step[n] = 1, for which Σ step[m] y[m] has the least weighted power, and returns that power.
 * With source n ordered last and U = L D Lᴴ, they are the last row of L⁻¹ and the last entry of D. No matrix is inverted. */
static vi regress(int size, int n, const Covariance *u, vic *step) {
    const vi step_bits = isplat(STEP_BITS);
    int order[MAX_CHANNELS];
    vic scaled[MAX_CHANNELS][MAX_CHANNELS], minus_l[MAX_CHANNELS][MAX_CHANNELS]; /* L D, and −L */
    vi pivot = {0};
    for (int a = 0; a < size; a++) order[a] = (n + 1 + a) % size;
    for (int b = 0; b < size; b++) {
        for (int a = b; a < size; a++) {
            vwc sum = {0};
            for (int k = 0; k < b; k++) sum = cadd_product(sum, minus_l[a][k], iconj(scaled[b][k]));
            vic entry = u->entries[order[a]][order[b]], change = cnarrow(sum, step_bits);
            scaled[a][b] = (vic){add(entry.re, change.re), add(entry.im, change.im)};
        }
        pivot = imax(scaled[b][b].re, imax(u->entries[order[b]][order[b]].re >> LOADING_BITS, isplat(1)));
        vi up = headroom(pivot), minus_inverse = -reciprocal(shift_up(pivot, up), 3);
        for (int a = b + 1; a < size; a++) {
            vwc quotient = {product(scaled[a][b].re, minus_inverse), product(scaled[a][b].im, minus_inverse)};
            minus_l[a][b] = cnarrow(quotient, 60 - STEP_BITS - up);
        }
    }
    step[n] = (vic){isplat(1 << STEP_BITS), {0}};
    for (int b = size - 2; b >= 0; b--) {
        vwc sum = {0};
        for (int a = b + 1; a < size; a++) sum = cadd_product(sum, step[order[a]], minus_l[a][b]);
        step[order[b]] = cnarrow(sum, step_bits);
    }
    return pivot;
}

/* Brings a covariance of the sources up to date when source n becomes Σ step[m] y[m]. */
static void replace_source(int size, int n, const vic *step, Covariance *u) {
    vic row[MAX_CHANNELS];
    vw power = {0};
    for (int b = 0; b < size; b++) {
        vwc sum = {0};
        for (int a = 0; a < size; a++) sum = cadd_product(sum, step[a], u->entries[a][b]);
        row[b] = cnarrow(sum, isplat(STEP_BITS));
        power = add_product(add_product(power, row[b].re, step[b].re), row[b].im, step[b].im);
    }
    for (int b = 0; b < size; b++) u->entries[n][b] = row[b], u->entries[b][n] = iconj(row[b]);
    u->entries[n][n] = (vic){narrow(power, isplat(STEP_BITS)), {0}};
}

static void normalise_row(int size, Row *row) {
    vi up = block_headroom(size, row->entries) - ROW_HEADROOM;
    for (int b = 0; b < size; b++) row->entries[b] = cshift(row->entries[b], up);
    row->exponent = bounded_exponent(row->exponent + up);
}

/* Row n ← Σ step[m] row m. The steps take up the differences between the rows' exponents. */
static void replace_row(int size, int n, const vic *step, Row *rows) {
    vic aligned[MAX_CHANNELS];
    vi exponent = isplat(INT32_MAX);
    for (int m = 0; m < size; m++) exponent = imin(exponent, rows[m].exponent + block_headroom(1, step + m) - 1);
    for (int m = 0; m < size; m++) aligned[m] = cshift(step[m], exponent - rows[m].exponent);
    for (int b = 0; b < size; b++) {
        vwc sum = {0};
        for (int m = 0; m < size; m++) sum = cadd_product(sum, aligned[m], rows[m].entries[b]);
        rows[n].entries[b] = cnarrow(sum, isplat(30));
    }
    rows[n].exponent = exponent + STEP_BITS - 30;
    normalise_row(size, rows + n);
}

void KERNEL(project)(Sizes s, const int64_t *covariances, int32_t *matrix) {
    const int size = s.channels, entries = size * size;
    for (ptrdiff_t bin = 0; bin < s.tiles * TILE; bin += LANES) {
        int32_t *w = matrix + AT(bin, size * (2 * size + 1));
        Row rows[MAX_CHANNELS];
        Covariance u[MAX_CHANNELS];
        Scaled gains[MAX_CHANNELS];
        load_rows(size, w, rows);
        for (int n = 0; n < size; n++) load_covariance(size, covariances + AT(bin, size * entries) + n * entries * TILE, u + n);
        for (int n = 0; n < size; n++) {
            vic step[MAX_CHANNELS];
            gains[n] = inverse_root((Scaled){regress(size, n, u + n, step), u[n].exponent});
            for (int later = n + 1; later < size; later++) replace_source(size, n, step, u + later);
            replace_row(size, n, step, rows);
        }
        for (int n = 0; n < size; n++, w += (2 * size + 1) * TILE) { /* last, as the gains could overflow the covariances */
            for (int b = 0; b < size; b++) {
                vic entry = cshift(rows[n].entries[b], isplat(ROW_HEADROOM));
                rows[n].entries[b] = (vic){mul_q31(entry.re, gains[n].mantissa), mul_q31(entry.im, gains[n].mantissa)};
            }
            rows[n].exponent += ROW_HEADROOM - 31 - gains[n].exponent;
            normalise_row(size, rows + n);
            for (int b = 0; b < size; b++) istore_complex(w, b, rows[n].entries[b]);
            istore(w + 2 * size * TILE, rows[n].exponent);
        }
    }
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
                IN_FOURS for (int j = 0; j < count; j++) bound |= begin_point(iload(p + j * TILE), variances[j], weights[j], points + j);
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
                    prefetch(p + GROUP * TILE, GROUP);
                    variances_of(s, count, t + bin, model.activations + at, model.floor, variances);
                    weights_of(count, variances, weights);
                    IN_FOURS for (int j = 0; j < count; j++)
                        bounds[j] |= begin_point(iload(p + j * TILE), variances[j], weights[j], points[j] + bin / LANES);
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
