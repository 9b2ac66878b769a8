/* ILRMA's kernels, the same in both arithmetics but for the types `number` and `total`, which the includer defines.
 * ilrma_kernels.pxi gives their equations and shapes. */
#pragma once
#include <stddef.h>

#include "dispatch.h"

typedef struct {
    ptrdiff_t channels, tiles, frames, bases; /* there are as many sources as channels */
} Sizes;

typedef struct {
    const number *bases, *activations;
    number floor;
} Model;

DECLARE_KERNEL(demix, Sizes s, const number *matrix, const number *mixture, number *sources);
DECLARE_KERNEL(source_powers, Sizes s, const number *matrix, const number *mixture, number *powers);
DECLARE_KERNEL(weighted_covariances, Sizes s, const number *matrix, const number *mixture, Model model, total *covariances);
DECLARE_KERNEL(project, Sizes s, const total *covariances, number *matrix);
DECLARE_KERNEL(sum_over_frames, Sizes s, const number *powers, Model model, total *sums);
DECLARE_KERNEL(sum_over_bins, Sizes s, const number *powers, Model model, total *sums);
DECLARE_KERNEL(rescale, ptrdiff_t count, const total *sums, number least, number *values);

#define AHEAD 16      /* frames between a prefetch and its use */
#define GROUP 12      /* frames whose variances are summed together in registers */
#define BIN_CHUNK 256 /* bins whose terms, for a group of frames, fit the first-level cache and a 64-bit sum */
#define MIN(a, b) ((a) < (b) ? (a) : (b))
/* Where the vector that starts at `bin` lies, in an array of tiles that are `rows` rows each. */
#define AT(bin, rows) ((bin) / TILE * (rows) * TILE + (bin) % TILE)

/* Stops GCC for x86 from regrouping a long sum, which would leave its terms waiting on the stack. */
#if defined(__x86_64__)
#define IN_ORDER(value) __asm__ volatile("" : "+x"(value))
#else
#define IN_ORDER(value)
#endif

/* These loops outrun memory unless it is prefetched. A cache line holds two rows. */
static inline __attribute__((always_inline)) void prefetch(const number *from, int rows) {
    for (int row = 0; row < rows; row += 2) __builtin_prefetch(from + row * TILE);
}
