/* The layers of the guided engine's two small models. */
#pragma once
#include "dispatch.h"

#define OUTPUT_GROUP 8  /* a layer's outputs come in multiples of this */
#define POSITION_GROUP 24 /* and a convolution's positions in multiples of this */
#define BAND 16 /* positions */

/* Rows are `width` floats apart, and `positions` of each are computed. `weights` is (group, term, OUTPUT_GROUP), and
 * term k reads the input `offsets[k]` floats on. With `residual`, the input at `offsets[output]` is added. */
typedef struct {
    const float *weights, *bias;
    const int *offsets;
    int terms, outputs, positions, width, rectify, residual;
} Convolution;

DECLARE_WIDE_KERNEL(convolve, Convolution layer, int frames, const float *input, int input_channels, float *output);
DECLARE_KERNEL(band_means, int rows, int width, int bands, const float *input, float *means);
DECLARE_KERNEL(add_to_bands, int rows, int width, int bands, const float *values, float *output);
DECLARE_KERNEL(dense, int frames, int inputs, int outputs, const float *input, const float *weights, const float *bias,
               float *output);
DECLARE_KERNEL(recur, int frames, int units, const float *drive, const float *weights, const float *bias, float *state,
               float *output);

/* Only training needs the rest. See network_gradients.h. */
typedef struct {
    float *input, *weights, *bias; /* added to; `input` may be NULL, and `weights` is (term, output) */
} Gradients;

#define GRADIENT_FRAMES 4 /* taken together, so that they stay in the cache */

DECLARE_KERNEL(convolve_backward, Convolution layer, int frames, const float *input, int input_channels,
               const float *output, const float *gradient, float *scratch, Gradients to);
DECLARE_KERNEL(recur_backward, int frames, int units, const float *drive, const float *fed_back, const float *states,
               const float *transposed, const float *gradient, float *to_drive, float *to_fed_back);
