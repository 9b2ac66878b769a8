# cython: cdivision=True
"""The loops of neckband.dsp.measures. Those over samples and bins are in measures.c."""

include "arrays.pxi"

from numpy import empty, float32, zeros

from libc.math cimport NAN, exp2f, fabsf

cdef extern from "measures.h" nogil:
    enum:
        c_TILE "TILE"
        c_HOP "HOP"
        c_FFT_SIZE "FFT_SIZE"
        c_BINS "BINS"
        c_BANDS "BANDS"
        c_FINE_BINS "FINE_BINS"
        c_PAST_FRAMES "PAST_FRAMES"
        HARMONIC_BINS
        STEADINESS_LAGS
        STEADINESS_BANDS
        FEATURE_COUNT
    void c_mean_squares "mean_squares"(int, int, const float *, float *)
    void c_weigh "weigh"(int, int, const double *, double *, const float *, float *, float *)
    void c_narrow_frames "narrow_frames"(int, int, int, const int *, const float *, const float *, const float *, float *, float *)
    void c_describe "describe"(int, long long, const float *, const float *, const float *, const float *, float *, float *, float *)

TILE, HOP, FFT_SIZE, BINS, BANDS, FINE_BINS, PAST_FRAMES = c_TILE, c_HOP, c_FFT_SIZE, c_BINS, c_BANDS, c_FINE_BINS, c_PAST_FRAMES
FEATURES = {
    "rise": c_BANDS,
    "shape": c_BANDS,
    "wearer": c_BANDS,
    "harmonics": HARMONIC_BINS,
    "steadiness": STEADINESS_LAGS * STEADINESS_BANDS,
}


def mean_squares(rows):
    cdef int count, length
    count, length = rows.shape
    out = empty(count, float32)
    c_mean_squares(count, length, floats(rows, rows.shape), floats(out, (count,)))
    return out


def weigh(rows, coefficients, state):
    """The filtered rows, and their mean squares."""
    cdef int count, length
    count, length = shape = rows.shape
    out, powers = empty(shape, float32), empty(count, float32)
    c_weigh(
        count, length, <double *>checked(coefficients, (6,), b"d"), <double *>checked(state, (7,), b"d"),
        floats(rows, shape), floats(out, shape), floats(powers, (count,)),
    )
    return out, powers


def narrow_frames(hops, starts, table, window, last):
    """A frame for each hop but the last, which the filter may reach into."""
    cdef int i, count, hop, taps = table.shape[1]
    count, hop = hops.shape
    cdef int *c_starts = <int *>checked(starts, (c_HOP,), b"i")
    for i in range(c_HOP):
        if taps % c_TILE or not 0 <= c_starts[i] <= 2 * hop - taps:
            raise ValueError(f"expected a filter that lies within two hops, with taps in multiples of {TILE}")
    frames = zeros((count - 1, c_FFT_SIZE), float32)
    c_narrow_frames(
        count - 1, hop, taps, c_starts, floats(table, (c_HOP, taps)), floats(window, (2 * c_HOP,)),
        floats(hops, hops.shape), floats(last, (c_HOP,)), floats(frames, frames.shape),
    )
    return frames


def power(spectra, bins=slice(None)):
    """Of a slice of each row."""
    cdef int frame, i, frames, width, start, stop, step
    frames, width = spectra.shape
    start, stop, step = bins.indices(width)
    cdef int count = len(range(start, stop, step))
    out = empty((frames, count), float32)
    cdef float *to = floats(out, out.shape)
    cdef float *c_spectra = complexes(spectra, spectra.shape)
    cdef float *value
    for frame in range(frames):
        value = c_spectra + 2 * (frame * width + start)
        for i in range(count):
            to[0] = value[0] * value[0] + value[1] * value[1]
            to, value = to + 1, value + 2 * step
    return out


def describe(bands, own_bands, power, envelope, long long seen, mean, past):
    """`own_bands` is None where the self track is silent."""
    cdef int frames = len(bands)
    if seen < 0:
        raise ValueError("expected a count of frames")
    features = empty((frames, FEATURE_COUNT), float32)
    c_describe(
        frames, seen, floats(bands, (frames, c_BANDS)), NULL if own_bands is None else floats(own_bands, (frames, c_BANDS)),
        floats(power, (frames, c_BINS)), floats(envelope, (frames, c_FINE_BINS)), floats(mean, (c_BANDS,)),
        floats(past, (c_PAST_FRAMES + 1, c_FINE_BINS)), floats(features, features.shape),
    )
    return features


cdef float best_candidate(const float *row, int candidates, float cost, float least) noexcept:
    """The place of the highest peak, each paying `cost` for every step below the last; or NaN if it is under `least`."""
    cdef int i, best = 0
    cdef float score, best_score = 0
    for i in range(1, candidates - 1):
        if row[i] > row[i - 1] and row[i] >= row[i + 1]:
            score = row[i] + cost * i
            if not best or score > best_score:
                best, best_score = i, score
    if not best or row[best] <= least:
        return NAN
    cdef float below = row[best - 1], above = row[best + 1]
    return best + (above - below) / (4 * row[best] - 2 * (above + below))  # the vertex of the parabola through the three


def track_pitch(sums, tuple settings, state):
    """The pitch of the frame before each autocorrelation. pitch.py describes the settings and the state."""
    cdef float lowest_hz, octave_step, octave_cost, voiced, quietest, peak_decay, largest_step, energy, octaves
    lowest_hz, octave_step, octave_cost, voiced, quietest, peak_decay, largest_step = settings
    cdef int frame, frames, width
    frames, width = sums.shape
    out = zeros(frames, float32)
    cdef float *hz = floats(out, (frames,))
    cdef float *row = floats(sums, sums.shape)
    cdef float *c_state = floats(state, (3,))
    cdef float before = c_state[0], last = c_state[1], peak = c_state[2]
    for frame in range(frames):
        energy, octaves = row[width - 1], NAN
        if energy > 0:
            peak = max(energy, peak * peak_decay)
            if energy >= quietest * peak:
                octaves = octave_step * best_candidate(row, width - 1, octave_cost * octave_step * energy, voiced * energy)
        if fabsf(last - before) < largest_step or fabsf(last - octaves) < largest_step:
            hz[frame] = lowest_hz * exp2f(last)
        before, last, row = last, octaves, row + width
    c_state[0], c_state[1], c_state[2] = before, last, peak
    return out
