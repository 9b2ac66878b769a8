/* How ILRMA's kernels walk their tiled arrays, in either arithmetic. */
#pragma once
#include "ilrma_kernels.h"
#include "matrix.h"

#define AHEAD 16      /* frames between a prefetch and its use */
#define GROUP 12      /* frames whose variances are summed together in registers */
#define BIN_CHUNK 256 /* bins whose terms, for a group of frames, fit the first-level cache and a 64-bit sum */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
/* Where the vector that starts at `bin` lies, in an array of tiles that are `rows` rows each. */
#define AT(bin, rows) ((bin) / TILE * (rows) * TILE + (bin) % TILE)

/* Stops GCC for x86 from regrouping a long sum, which would leave its terms waiting on the stack. */
#if defined(__x86_64__)
#define IN_ORDER(value) __asm__ volatile("" : "+v"(value))
#else
#define IN_ORDER(value)
#endif

/* A vector of 16 lanes spans two tiles, so the functions below need to know how many `rows` each tile has. */
#define WHOLE_VECTORS(s, name, ...) NARROWER_UNLESS(s.tiles * TILE % LANES == 0, name, s, __VA_ARGS__)

INLINE vi load_bits(const number *from, ptrdiff_t rows) {
#if LANES > TILE
    const __m256i first = _mm256_loadu_si256((void *)from), second = _mm256_loadu_si256((void *)(from + rows * TILE));
    return (vi)_mm512_inserti64x4(_mm512_castsi256_si512(first), second, 1);
#else
    return *(const vi *)from;
#endif
}

INLINE void store_bits(number *to, ptrdiff_t rows, vi value) {
#if LANES > TILE
    _mm256_storeu_si256((void *)to, _mm512_castsi512_si256((__m512i)value));
    _mm256_storeu_si256((void *)(to + rows * TILE), _mm512_extracti64x4_epi64((__m512i)value, 1));
#else
    *(vi *)to = value;
#endif
}

/* These loops outrun memory unless it is prefetched. A cache line holds two rows. */
INLINE void prefetch(const number *from, ptrdiff_t rows, int count) {
    for (int lane = 0; lane < LANES; lane += TILE)
        for (int row = 0; row < count; row += 2) __builtin_prefetch(from + lane * rows + row * TILE);
}
