/* The inner loops of neckband.dsp.measures. */
#pragma once
#include "dispatch.h"

#define HOP 160 /* samples, after resampling */
#define FFT_SIZE 512
#define BINS 120 /* that the detector hears */
#define BANDS 24
#define FINE_BINS 96
#define HARMONIC_BINS 64
#define STEADINESS_LAGS 4
#define STEADINESS_BANDS 4
#define PAST_FRAMES 6 /* the longest of those lags */
#define MEMORY_FRAMES 120
#define FEATURE_COUNT (3 * BANDS + HARMONIC_BINS + STEADINESS_LAGS * STEADINESS_BANDS)

DECLARE_KERNEL(mean_squares, int rows, int length, const float *input, float *output);
/* The filter of weighting.py, and each row's mean square after it. */
DECLARE_KERNEL(weigh, int rows, int length, const double *coefficients, double *state, const float *input, float *output,
               float *powers);
/* For each hop, output i is the product of row i of `table` with the `taps` inputs from `starts[i]`. A frame is the
 * `last` hop's outputs and then these, windowed. Its padding is left as it is. */
DECLARE_KERNEL(narrow_frames, int hops, int hop, int taps, const int *starts, const float *table, const float *window,
               const float *input, float *last, float *frames);
/* The features of features.py. `seen` counts the frames before these, and `past` is a ring of their fine structure. */
DECLARE_KERNEL(describe, int frames, long long seen, const float *bands, const float *own_bands, const float *power,
               const float *envelope, float *mean, float *past, float *features);
