/* Vectors of the machine's own width. Each lane is one frequency bin, so the loops need no shuffles. */
#pragma once
#include <stdint.h>

#include "dispatch.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__ARM_NEON)
#include <arm_neon.h>
#endif

#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__)
#define LANES 8
#else
#define LANES 4
#endif
#define MAX_CHANNELS 8

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 65")

/* Aligned only as their elements are, so a pointer into any NumPy array may be cast to one. */
typedef float vf __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef int32_t vi __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
typedef struct {
    vf re, im;
} vc;

INLINE vf load(const float *from) { return *(const vf *)from; }
INLINE void store(float *to, vf value) { *(vf *)to = value; }
INLINE vf splat(float value) { return value - (vf){0}; }
INLINE vf choose(vi mask, vf yes, vf no) { return (vf)((mask & (vi)yes) | (~mask & (vi)no)); }

#if defined(__AVX512F__)
INLINE vf vmax(vf a, vf b) { return _mm512_max_ps(a, b); }
INLINE vf vmin(vf a, vf b) { return _mm512_min_ps(a, b); }
INLINE vf vsqrt(vf a) { return _mm512_sqrt_ps(a); }
#elif defined(__AVX2__)
INLINE vf vmax(vf a, vf b) { return _mm256_max_ps(a, b); }
INLINE vf vmin(vf a, vf b) { return _mm256_min_ps(a, b); }
INLINE vf vsqrt(vf a) { return _mm256_sqrt_ps(a); }
#elif defined(__x86_64__)
INLINE vf vmax(vf a, vf b) { return _mm_max_ps(a, b); }
INLINE vf vmin(vf a, vf b) { return _mm_min_ps(a, b); }
INLINE vf vsqrt(vf a) { return _mm_sqrt_ps(a); }
#elif defined(__aarch64__)
INLINE vf vmax(vf a, vf b) { return vmaxnmq_f32(a, b); }
INLINE vf vmin(vf a, vf b) { return vminnmq_f32(a, b); }
INLINE vf vsqrt(vf a) { return vsqrtq_f32(a); }
#else
#if defined(__ARM_NEON)
INLINE vf vmax(vf a, vf b) { return vmaxq_f32(a, b); }
INLINE vf vmin(vf a, vf b) { return vminq_f32(a, b); }
#else
INLINE vf vmax(vf a, vf b) { return choose(a > b, a, b); }
INLINE vf vmin(vf a, vf b) { return choose(a < b, a, b); }
#endif
INLINE vf vsqrt(vf a) {
    UNROLL for (int lane = 0; lane < LANES; lane++) a[lane] = __builtin_sqrtf(a[lane]);
    return a;
}
#endif

INLINE float lane_sum(vf a) {
#if defined(__aarch64__)
    return vaddvq_f32(a);
#elif LANES == 16
    return _mm512_reduce_add_ps(a);
#elif LANES == 8
    a += __builtin_shufflevector(a, a, 4, 5, 6, 7, 0, 1, 2, 3);
    a += __builtin_shufflevector(a, a, 2, 3, 0, 1, 6, 7, 4, 5);
    return a[0] + a[1];
#else
    a += __builtin_shufflevector(a, a, 2, 3, 0, 1);
    return a[0] + a[1];
#endif
}

INLINE vf cpower(vc a) { return a.re * a.re + a.im * a.im; }
INLINE vc cscale(vc a, vf by) { return (vc){a.re * by, a.im * by}; }
INLINE vc cconj(vc a) { return (vc){a.re, -a.im}; }
INLINE vc cmul(vc a, vc b) { return (vc){a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
/* sum + a b, sum − a b, and the same with b conjugated: four fused multiply-adds each. */
INLINE vc cadd_mul(vc sum, vc a, vc b) { return (vc){sum.re + a.re * b.re - a.im * b.im, sum.im + a.re * b.im + a.im * b.re}; }
INLINE vc csub_mul(vc sum, vc a, vc b) { return (vc){sum.re - a.re * b.re + a.im * b.im, sum.im - a.re * b.im - a.im * b.re}; }
INLINE vc cadd_mulconj(vc sum, vc a, vc b) { return cadd_mul(sum, a, cconj(b)); }
INLINE vc csub_mulconj(vc sum, vc a, vc b) { return csub_mul(sum, a, cconj(b)); }

/* log2 of a positive normal number, within 3e-6 + rounding: the atanh series about 1, on a mantissa in [√½, √2). */
INLINE vf vlog2(vf x) {
    vi exponent = ((vi)x - 0x3f3504f3) >> 23;
    vf mantissa = (vf)((vi)x - exponent * (1 << 23));
    vf s = (mantissa - 1) / (mantissa + 1), s2 = s * s;
    return __builtin_convertvector(exponent, vf) + s * (2.88539008f + s2 * (0.96179669f + s2 * 0.58974f));
}

/* 2^x, with x held to ±126, within 4e-6 of its value: a Taylor series about the nearest integer. */
INLINE vf vexp2(vf x) {
    x = vmin(vmax(x, splat(-126)), splat(126));
    vi biased = __builtin_convertvector(x + 127.5f, vi);
    vf r = x - __builtin_convertvector(biased - 127, vf);
    vf series = 1 + r * (0.69314718f + r * (0.24022651f + r * (0.05550411f + r * (0.00961813f + r * 0.00133336f))));
    return series * (vf)(biased << 23);
}

INLINE vf vsigmoid(vf x) { return 1 / (1 + vexp2(-1.44269504f * x)); }

/* Digital silence decays into denormals, which are many times slower. A kernel flushes them to zero while it runs:
 * put FLUSH_DENORMALS first in its body. 32-bit NEON always flushes. */
#if defined(__x86_64__)
INLINE uint64_t float_mode(void) { return _mm_getcsr(); }
INLINE void set_float_mode(const uint64_t *mode) { _mm_setcsr(*mode); }
#define FLUSH_BITS 0x8040
#elif defined(__aarch64__)
INLINE uint64_t float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}
INLINE void set_float_mode(const uint64_t *mode) { __asm__ volatile("msr fpcr, %0" : : "r"(*mode) : "memory"); }
#define FLUSH_BITS (1 << 24)
#else
INLINE uint64_t float_mode(void) { return 0; }
INLINE void set_float_mode(const uint64_t *mode) {}
#define FLUSH_BITS 0
#endif
#define FLUSH_DENORMALS                                                       \
    __attribute__((cleanup(set_float_mode))) uint64_t callers_mode = float_mode(); \
    set_float_mode(&(uint64_t){callers_mode | FLUSH_BITS})
