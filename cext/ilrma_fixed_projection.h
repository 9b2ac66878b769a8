/* Iterative projection in integers, which updates W. ilrma_fixed.c gives the Q formats. */
#pragma once
#include "ilrma_fixed_sources.h"

#define ROW_HEADROOM 4   /* so that a row times x, 16 products, stays under 2⁶² */
#define STEP_BITS 20     /* the Q format of one source's share in another */
#define LOADING_BITS 18

/* A Hermitian matrix with one exponent, which puts its largest entry just under 2²⁸. */
typedef struct {
    vic entries[MAX_CHANNELS][MAX_CHANNELS];
    vi exponent;
} Covariance;

static void load_covariance(int size, const int64_t *from, Covariance *u) {
    vi packed[MAX_ENTRIES];
    for (int lane = 0; lane < LANES; lane++) {
        const int64_t *own = from + AT(lane, size * size * size);
        uint64_t bits = 1 << 16; /* a smaller matrix is mostly rounding, and is not blown up to match */
        for (int e = 0; e < size * size; e++) bits |= own[e * TILE] ^ own[e * TILE] >> 63;
        int up = __builtin_clzll(bits) - 1;
        for (int e = 0; e < size * size; e++) packed[e][lane] = (int64_t)((uint64_t)own[e * TILE] << up) >> 35;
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
    WHOLE_VECTORS(s, project, covariances, matrix);
    const int size = s.channels, entries = size * size;
    for (ptrdiff_t bin = 0; bin < s.tiles * TILE; bin += LANES) {
        int32_t *w = matrix + AT(bin, matrix_height(size));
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
            for (int b = 0; b < size; b++) store_entry(w, matrix_height(size), b, rows[n].entries[b]);
            store_bits(w + 2 * size * TILE, matrix_height(size), rows[n].exponent);
        }
    }
}
