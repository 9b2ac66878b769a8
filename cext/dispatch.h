/* One source, several instruction sets.
 *
 * setup.py compiles each NAME.c once per set, with ISA defined as its name. NAME.h declares each entry point with
 * DECLARE_KERNEL and NAME.c defines it as KERNEL(name). Cython sees a plain `name`, bound at import to the best copy.
 * DECLARE_WIDE_KERNEL is for those that have a copy for AVX-512 too.
 */
#pragma once
#include <stdlib.h>
#include <string.h>

#define TILE 8 /* rows of bins are padded to a multiple of this, so that every copy takes the same arrays */

#define JOIN_(a, b) a##_##b
#define JOIN(a, b) JOIN_(a, b)

#if defined(ISA)
#define KERNEL(name) JOIN(name, ISA)
#define DECLARE_KERNEL(name, ...) void KERNEL(name)(__VA_ARGS__)
#define DECLARE_WIDE_KERNEL(name, ...) void KERNEL(name)(__VA_ARGS__), name##_avx2(__VA_ARGS__)
/* Put first in a wide kernel. What does not fill its 16 lanes goes to the copy with 8. */
#if defined(__AVX512F__)
#define NARROWER_UNLESS(fills, name, ...) if (!(fills)) return name##_avx2(__VA_ARGS__)
#else
#define NARROWER_UNLESS(fills, name, ...)
#endif

#elif defined(__x86_64__)
enum { SSE2, AVX2, AVX512 };

/* NECKBAND_SIMD=sse2 or avx2 lets the tests reach the plainer copies. */
static inline int best_simd(void) {
    const char *wanted = getenv("NECKBAND_SIMD") ?: "";
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !strcmp(wanted, "sse2")) return SSE2;
    return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                   __builtin_cpu_supports("avx512vl") && strcmp(wanted, "avx2")
               ? AVX512
               : AVX2;
}
#define SIMD_NAME ((const char *[]){"sse2", "avx2", "avx512"}[best_simd()])
#define BIND_KERNEL(name, widest, ...)                                                   \
    void name##_base(__VA_ARGS__), name##_avx2(__VA_ARGS__), widest(__VA_ARGS__);        \
    static void (*name)(__VA_ARGS__);                                                    \
    __attribute__((constructor)) static void choose_##name(void) {                       \
        name = best_simd() == AVX512 ? widest : best_simd() ? name##_avx2 : name##_base; \
    }                                                                                    \
    struct name##_takes_a_semicolon
#define DECLARE_KERNEL(name, ...) BIND_KERNEL(name, name##_avx2, __VA_ARGS__)
#define DECLARE_WIDE_KERNEL(name, ...) BIND_KERNEL(name, name##_avx512, __VA_ARGS__)

#else
#if defined(__aarch64__) || defined(__arm__)
#define SIMD_NAME "neon"
#else
#define SIMD_NAME "generic"
#endif
#define DECLARE_KERNEL(name, ...)  \
    void name##_base(__VA_ARGS__); \
    static void (*const name)(__VA_ARGS__) = name##_base
#define DECLARE_WIDE_KERNEL DECLARE_KERNEL
#endif
