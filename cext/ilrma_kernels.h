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

DECLARE_WIDE_KERNEL(demix, Sizes s, const number *matrix, const number *mixture, number *sources);
DECLARE_WIDE_KERNEL(source_powers, Sizes s, const number *matrix, const number *mixture, number *powers);
DECLARE_WIDE_KERNEL(weighted_covariances, Sizes s, const number *matrix, const number *mixture, Model model, total *covariances);
DECLARE_WIDE_KERNEL(project, Sizes s, const total *covariances, number *matrix);
DECLARE_WIDE_KERNEL(sum_over_frames, Sizes s, const number *powers, Model model, total *sums);
DECLARE_WIDE_KERNEL(sum_over_bins, Sizes s, const number *powers, Model model, total *sums);
DECLARE_WIDE_KERNEL(rescale, ptrdiff_t count, const total *sums, number least, number *values);
