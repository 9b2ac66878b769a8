/* Small complex matrices, one in each lane. Call these with a constant `size`, through FOR_SIZE, and they unroll. */
#pragma once
#include "simd.h"

#define MAX_ENTRIES (MAX_CHANNELS * MAX_CHANNELS)

/* Left alone, GCC for x86 loads a value again for each instruction that uses it, and the loads set the pace. */
#if defined(__x86_64__)
#define IN_REGISTER(value) __asm__("" : "+v"(value))
#else
#define IN_REGISTER(value)
#endif

/* Calls body(size, ...) with `size`, which is 2 to 8, as a constant. */
#define FOR_SIZE(size, body, ...)            \
    switch (size) {                          \
        case 2: body(2, __VA_ARGS__); break; \
        case 3: body(3, __VA_ARGS__); break; \
        case 4: body(4, __VA_ARGS__); break; \
        case 5: body(5, __VA_ARGS__); break; \
        case 6: body(6, __VA_ARGS__); break; \
        case 7: body(7, __VA_ARGS__); break; \
        case 8: body(8, __VA_ARGS__); break; \
    }

/* In arrays, complex number i of a tile is TILE real parts and then TILE imaginary parts. */
INLINE vc load_complex(const float *from, int i) { return (vc){load(from + 2 * i * TILE), load(from + (2 * i + 1) * TILE)}; }
INLINE void store_complex(float *to, int i, vc value) {
    store(to + 2 * i * TILE, value.re);
    store(to + (2 * i + 1) * TILE, value.im);
}

/* A Hermitian matrix is packed into size² reals. For a ≥ b, the real part of entry (a, b) is at [a][b]; for a > b, its
 * imaginary part is at [b][a]. */
INLINE void unpack_hermitian(int size, const vf *packed, vc *matrix) {
    for (int a = 0; a < size; a++) {
        matrix[a * size + a] = (vc){packed[a * size + a], splat(0)};
        for (int b = 0; b < a; b++) {
            matrix[a * size + b] = (vc){packed[a * size + b], packed[b * size + a]};
            matrix[b * size + a] = cconj(matrix[a * size + b]);
        }
    }
}

/* matrix = L Lᴴ, from the lower triangle. L's diagonal is stored as its reciprocal. No pivot falls below
 * `least_pivot` times its diagonal entry, so rounding cannot make the root imaginary. */
INLINE void cholesky(int size, const vc *matrix, float least_pivot, vc *lower) {
    UNROLL for (int a = 0; a < size; a++) {
        vf pivot = matrix[a * size + a].re;
        UNROLL for (int b = 0; b < a; b++) {
            vc sum = matrix[a * size + b];
            UNROLL for (int k = 0; k < b; k++) sum = csub_mulconj(sum, lower[a * size + k], lower[b * size + k]);
            lower[a * size + b] = cscale(sum, lower[b * size + b].re);
            pivot -= cpower(lower[a * size + b]);
        }
        pivot = vmax(pivot, vmax(least_pivot * matrix[a * size + a].re, splat(1e-30f)));
        lower[a * size + a] = (vc){1 / vsqrt(pivot), splat(0)};
    }
}

/* x ← L⁻¹ x */
INLINE void solve_lower(int size, const vc *lower, vc *x) {
    UNROLL for (int a = 0; a < size; a++) {
        UNROLL for (int b = 0; b < a; b++) x[a] = csub_mul(x[a], lower[a * size + b], x[b]);
        x[a] = cscale(x[a], lower[a * size + a].re);
    }
}

/* x ← L⁻ᴴ x */
INLINE void solve_upper(int size, const vc *lower, vc *x) {
    UNROLL for (int a = size - 1; a >= 0; a--) {
        UNROLL for (int b = a + 1; b < size; b++) x[a] = csub_mulconj(x[a], x[b], lower[b * size + a]);
        x[a] = cscale(x[a], lower[a * size + a].re);
    }
}
