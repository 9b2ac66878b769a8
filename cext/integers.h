/* Lane-wise fixed-point arithmetic that gives the same bits on every machine, and is defined for any input.
 *
 * Qn has n bits after the point. 32-bit results saturate. 64-bit sums wrap, so callers leave them room.
 * Right shifts of negative numbers round down, as GCC defines them.
 */
#pragma once
#include "simd.h"

typedef uint32_t vu __attribute__((vector_size(4 * LANES)));

INLINE vi iload(const int32_t *from) { return *(const vi *)from; }
INLINE void istore(int32_t *to, vi value) { *(vi *)to = value; }
INLINE vi isplat(int32_t value) { return value + (vi){0}; }
INLINE vi shift_up(vi x, vi bits) { return (vi)((vu)x << (vu)bits); } /* by 0 to 31 */

#if defined(__ARM_NEON)
typedef struct {
    int64x2_t low, high;
} vw; /* a 64-bit sum in each lane */
#define WIDE_SUMS 12 /* how many the registers hold */

INLINE vi imax(vi a, vi b) { return vmaxq_s32(a, b); }
INLINE vi imin(vi a, vi b) { return vminq_s32(a, b); }
INLINE vi add(vi a, vi b) { return vqaddq_s32(a, b); }
INLINE vi negate(vi a) { return vqnegq_s32(a); }
INLINE vi mul_q31(vi a, vi b) { return vqrdmulhq_s32(a, b); }
INLINE vi small_mul_q31(vi a, vi b) { return mul_q31(a, b); }
INLINE vi mul_by_top(vi a, vi b) { return vqdmulhq_s32(a & ~0xFFFF, b); }
INLINE vi shift_rounded(vi x, vi bits) { return vrshlq_s32(x, -bits); }
INLINE vi headroom(vi x) { return vclsq_s32(x); }
INLINE vi shift(vi x, vi bits) { return vqshlq_s32(x, bits); }
INLINE int64_t wide_lane(vw sum, int lane) { return (lane < 2 ? sum.low : sum.high)[lane % 2]; }
INLINE vw add_scaled(vw sum, vw part, int down) {
    return (vw){(int64x2_t)((uint64x2_t)sum.low + (uint64x2_t)(part.low >> down)),
                (int64x2_t)((uint64x2_t)sum.high + (uint64x2_t)(part.high >> down))};
}

#if defined(__aarch64__)
#define ON_HIGH_HALVES(operation, sum, a, b) operation##_high_s32(sum, a, b)
#else
#define ON_HIGH_HALVES(operation, sum, a, b) operation##_s32(sum, vget_high_s32(a), vget_high_s32(b))
#endif
INLINE vw add_product(vw sum, vi a, vi b) {
    return (vw){vmlal_s32(sum.low, vget_low_s32(a), vget_low_s32(b)), ON_HIGH_HALVES(vmlal, sum.high, a, b)};
}
INLINE vw sub_product(vw sum, vi a, vi b) {
    return (vw){vmlsl_s32(sum.low, vget_low_s32(a), vget_low_s32(b)), ON_HIGH_HALVES(vmlsl, sum.high, a, b)};
}
typedef vi Factor;
INLINE Factor factor_of(vi a) { return a; }
INLINE Factor same_factor(int32_t a) { return isplat(a); }
INLINE vw add_factors(vw sum, Factor a, Factor b) { return add_product(sum, a, b); }
INLINE vw sub_factors(vw sum, Factor a, Factor b) { return sub_product(sum, a, b); }
INLINE vw add_shifted(vw sum, vw part, vi down) {
    uint64x2_t low = vshlq_u64((uint64x2_t)part.low, vmovl_s32(vget_low_s32(-down)));
    uint64x2_t high = vshlq_u64((uint64x2_t)part.high, vmovl_s32(vget_high_s32(-down)));
    return (vw){(int64x2_t)((uint64x2_t)sum.low + low), (int64x2_t)((uint64x2_t)sum.high + high)};
}
INLINE vi bits_from(vw sum, int lowest) { return vcombine_s32(vmovn_s64(sum.low >> lowest), vmovn_s64(sum.high >> lowest)); }
INLINE vi narrow(vw sum, vi bits) {
    return vcombine_s32(vqmovn_s64(vshlq_s64(sum.low, vmovl_s32(vget_low_s32(-bits)))),
                        vqmovn_s64(vshlq_s64(sum.high, vmovl_s32(vget_high_s32(-bits)))));
}

#else
typedef uint64_t pairs __attribute__((vector_size(4 * LANES)));
typedef int64_t signed_pairs __attribute__((vector_size(4 * LANES)));
typedef struct {
    pairs even, odd;
} vw;
#define WIDE_SUMS (LANES > 8 ? 12 : 6)

INLINE vi limit_toward(vi x) { return (x >> 31) ^ INT32_MAX; }

/* `headroom` is how far x can be shifted up without overflow: 0 to 31. */
#if defined(__AVX512F__)
INLINE vi pick(vi mask, vi yes, vi no) { return (mask & yes) | (~mask & no); }
INLINE vi imax(vi a, vi b) { return (vi)_mm512_max_epi32((__m512i)a, (__m512i)b); }
INLINE vi imin(vi a, vi b) { return (vi)_mm512_min_epi32((__m512i)a, (__m512i)b); }
INLINE pairs even_products(vi a, vi b) { return (pairs)_mm512_mul_epi32((__m512i)a, (__m512i)b); }
INLINE vi odd_lanes(vi a) { return (vi)_mm512_shuffle_epi32((__m512i)a, 0xF5); }
INLINE vi low_and_high(pairs even, pairs odd) { return (vi)_mm512_mask_blend_epi32(0xAAAA, (__m512i)even, (__m512i)odd); }
INLINE vi headroom(vi x) { return (vi)_mm512_lzcnt_epi32((__m512i)(x ^ x >> 31)) - 1; }
#elif defined(__AVX2__)
INLINE vi pick(vi mask, vi yes, vi no) { return (vi)_mm256_blendv_ps((__m256)no, (__m256)yes, (__m256)mask); }
INLINE vi imax(vi a, vi b) { return (vi)_mm256_max_epi32((__m256i)a, (__m256i)b); }
INLINE vi imin(vi a, vi b) { return (vi)_mm256_min_epi32((__m256i)a, (__m256i)b); }
INLINE pairs even_products(vi a, vi b) { return (pairs)_mm256_mul_epi32((__m256i)a, (__m256i)b); }
INLINE vi odd_lanes(vi a) { return (vi)_mm256_shuffle_epi32((__m256i)a, 0xF5); }
INLINE vi low_and_high(pairs even, pairs odd) { return (vi)_mm256_blend_epi32((__m256i)even, (__m256i)odd, 0xAA); }
INLINE vi headroom(vi x) {
    /* AVX2 cannot count zeros, but a float's exponent does. Clearing the bit below each 1 stops it rounding up. */
    x ^= x >> 31;
    return imin(127 + 30 - ((vi)__builtin_convertvector(x & ~(x >> 1), vf) >> 23), isplat(31));
}
#else
INLINE vi pick(vi mask, vi yes, vi no) { return (mask & yes) | (~mask & no); }
INLINE vi imax(vi a, vi b) { return pick(a > b, a, b); }
INLINE vi imin(vi a, vi b) { return pick(a < b, a, b); }
INLINE pairs even_products(vi a, vi b) { return (pairs){(int64_t)a[0] * b[0], (int64_t)a[2] * b[2]}; }
INLINE vi odd_lanes(vi a) { return (vi)((pairs)a >> 32); }
INLINE vi low_and_high(pairs even, pairs odd) { return (vi)((even & UINT32_MAX) | (odd & ~(uint64_t)UINT32_MAX)); }
INLINE vi headroom(vi x) {
    UNROLL for (int lane = 0; lane < LANES; lane++) x[lane] = __builtin_clrsb(x[lane]);
    return x;
}
#endif
INLINE pairs odd_products(vi a, vi b) { return even_products(odd_lanes(a), odd_lanes(b)); }

/* The 32 bits from bit `lowest` up, for `lowest` from 0 to 32. It does not saturate. */
INLINE vi bits_from(vw sum, int lowest) { return low_and_high(sum.even >> lowest, sum.odd << (32 - lowest)); }

INLINE vi add(vi a, vi b) {
    vi sum = (vi)((vu)a + (vu)b);
    return pick(((sum ^ a) & (sum ^ b)) >> 31, limit_toward(a), sum);
}
INLINE vi negate(vi a) { return -imax(a, isplat(-INT32_MAX)); }

/* a b / 2³¹, rounded. Only −1 × −1 overflows, which the first form leaves to its caller to avoid. */
INLINE vi small_mul_q31(vi a, vi b) { return bits_from((vw){even_products(a, b) + (1 << 30), odd_products(a, b) + (1 << 30)}, 31); }
INLINE vi mul_q31(vi a, vi b) {
    vi product = small_mul_q31(a, b);
    return product ^ (product == INT32_MIN);
}

/* a b / 2³¹, by the top 16 bits of a, for b under 2¹⁶. */
INLINE vi mul_by_top(vi a, vi b) { return (a >> 16) * b >> 15; }

/* x / 2^bits, rounded, for positive x and bits from 0 to 31. */
INLINE vi shift_rounded(vi x, vi bits) { return (vi)((((vu)x << 1 >> (vu)bits) + 1) >> 1); }

/* x 2^bits, for bits from −127 to 127. */
INLINE vi shift(vi x, vi bits) {
    vi up = imin(imax(bits, isplat(0)), isplat(31)), down = imin(imax(-bits, isplat(0)), isplat(31));
    vi raised = shift_up(x, up);
    return pick((raised >> up == x) & ((bits < 32) | (x == 0)), raised >> down, limit_toward(x));
}

INLINE int64_t wide_lane(vw sum, int lane) { return (lane % 2 ? sum.odd : sum.even)[lane / 2]; }
INLINE vw add_scaled(vw sum, vw part, int down) {
    return (vw){sum.even + (pairs)((signed_pairs)part.even >> down), sum.odd + (pairs)((signed_pairs)part.odd >> down)};
}
INLINE vw add_product(vw sum, vi a, vi b) { return (vw){sum.even + even_products(a, b), sum.odd + odd_products(a, b)}; }
INLINE vw sub_product(vw sum, vi a, vi b) { return (vw){sum.even - even_products(a, b), sum.odd - odd_products(a, b)}; }

/* x86 multiplies only even lanes, so a number that is used often is kept with a copy of its odd ones. */
typedef struct {
    vi even, odd;
} Factor;
INLINE Factor factor_of(vi a) { return (Factor){a, odd_lanes(a)}; }
INLINE Factor same_factor(int32_t a) { return (Factor){isplat(a), isplat(a)}; }
INLINE vw add_factors(vw sum, Factor a, Factor b) {
    return (vw){sum.even + even_products(a.even, b.even), sum.odd + even_products(a.odd, b.odd)};
}
INLINE vw sub_factors(vw sum, Factor a, Factor b) {
    return (vw){sum.even - even_products(a.even, b.even), sum.odd - even_products(a.odd, b.odd)};
}

/* sum + part / 2^down, with `part` unsigned and `down` from 0 to 63. */
INLINE vw add_shifted(vw sum, vw part, vi down) {
    return (vw){sum.even + (part.even >> ((pairs)down & UINT32_MAX)), sum.odd + (part.odd >> ((pairs)down >> 32))};
}

/* sum / 2^bits, for bits from 0 to 63. x86 shifts signed numbers of 32 bits only, so this works on the two words. */
INLINE vi narrow(vw sum, vi bits) {
    vi near = imin(bits, isplat(31)), high = bits_from(sum, 32);
    vi low = (vi)((vu)bits_from(sum, 0) >> (vu)near) | (vi)((vu)shift_up(high, 31 - near) << 1);
    vi fitting = pick(bits > 31, high >> (bits & 31), low);
    return pick(high >> near == fitting >> 31, fitting, limit_toward(high));
}
#endif

INLINE vi clamp(vi x, int32_t low, int32_t high) { return imin(imax(x, isplat(low)), isplat(high)); }
INLINE vw add_multiple(vw sum, vi a, int32_t b) { return add_factors(sum, factor_of(a), same_factor(b)); }
INLINE vw product(vi a, vi b) { return add_product((vw){0}, a, b); }
INLINE int64_t wide_sum(vw sums) {
    uint64_t sum = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) sum += wide_lane(sums, lane);
    return sum;
}

/* 2⁶⁰ / x for x in [2³⁰, 2³¹): Newton's method from a linear first guess. Two steps give 16 bits and three give 26. */
INLINE vi reciprocal(vi x, int steps) {
    vi y = 1515870810 - mul_q31(x, isplat(1010580540)); /* 48/17 − 32/17 x, Q29 */
    UNROLL for (int step = 0; step < steps; step++) y = mul_q31(y, ((1 << 30) - mul_q31(x, y)) * 2) * 2;
    return y;
}

/* The same to 17 bits, by products that fit 32 bits, which x86 has in all lanes: a Chebyshev cubic and one step. */
INLINE vi rough_reciprocal(vi x) {
    vi y = 23171 - mul_by_top(x, 48158 - mul_by_top(x, 43615 - mul_by_top(x, isplat(14538)))); /* Q12 */
    vi excess = (vi)((vu)(x >> 11) * (vu)y);                                                   /* x y − 1, Q32 */
    return y * (1 << 17) - (y * (excess >> 7) >> 8);
}

/* A positive number of any size: mantissa 2^exponent. */
typedef struct {
    vi mantissa, exponent;
} Scaled;

/* 1 / √x to 18 bits, with a mantissa between 2²⁹ and 2³⁰. */
INLINE Scaled inverse_root(Scaled x) {
    vi up = headroom(x.mantissa), exponent = x.exponent + 31 - up, odd = exponent & 1;
    vi u = shift_up(x.mantissa, up) >> odd;              /* Q31 in [¼, 1) */
    vi y = 1148903752 - mul_q31(u, isplat(654982513));   /* 2.14 − 1.22 u, Q29 */
    UNROLL for (int step = 0; step < 3; step++) y = mul_q31(y, ((3 << 27) - mul_q31(u, mul_q31(y, y))) * 4) * 2;
    return (Scaled){y, -29 - ((exponent + odd) >> 1)};
}

typedef struct {
    vi re, im;
} vic;

typedef struct {
    vw re, im;
} vwc;

INLINE vic iconj(vic a) { return (vic){a.re, negate(a.im)}; }
INLINE vic cshift(vic a, vi bits) { return (vic){shift(a.re, bits), shift(a.im, bits)}; }
INLINE vic cnarrow(vwc sum, vi bits) { return (vic){narrow(sum.re, bits), narrow(sum.im, bits)}; }
INLINE vwc cadd_product(vwc sum, vic a, vic b) {
    return (vwc){sub_product(add_product(sum.re, a.re, b.re), a.im, b.im), add_product(add_product(sum.im, a.re, b.im), a.im, b.re)};
}

/* The headroom of the largest of `count` complex numbers. */
INLINE vi block_headroom(int count, const vic *values) {
    vi high = {0}, low = {0};
    UNROLL for (int i = 0; i < count; i++) {
        high = imax(high, imax(values[i].re, values[i].im));
        low = imin(low, imin(values[i].re, values[i].im));
    }
    return imin(headroom(high), headroom(low));
}
