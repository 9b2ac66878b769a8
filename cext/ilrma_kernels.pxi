# Shape checks for ILRMA's kernels, in either arithmetic. Bins are cut into tiles of TILE, which lie in the last axis.
#
#   mixture x, sources y   (tile, frame, channel, re/im, TILE)
#   matrix W               (tile, source, 2 channel + EXPONENTS, TILE)
#   powers p = |y|²        (source, tile, frame, TILE)
#   covariances U          (tile, source, channel, channel, TILE), packed as in matrix.h
#   bases t                (source, basis, bin)
#   activations v          (source, basis, frame)
#
# The variance of a source is r = floor + Σ t v, summed over its bases, and one basis's share of it is s = t v / r.

import numpy as np

cdef extern from * nogil:
    enum: EXPONENTS
    enum: TILE
    ctypedef struct Sizes:
        Py_ssize_t channels, tiles, frames, bases
    ctypedef struct Model:
        const number *bases
        const number *activations
        number floor
    void c_demix "demix"(Sizes, const number *, const number *, number *)
    void c_source_powers "source_powers"(Sizes, const number *, const number *, number *)
    void c_weighted_covariances "weighted_covariances"(Sizes, const number *, const number *, Model, total *)
    void c_project "project"(Sizes, const total *, number *)
    void c_sum_over_frames "sum_over_frames"(Sizes, const number *, Model, total *)
    void c_sum_over_bins "sum_over_bins"(Sizes, const number *, Model, total *)
    void c_rescale "rescale"(Py_ssize_t, const total *, number, number *)


cdef expect(str name, const Py_ssize_t *shape, tuple wanted):
    found = tuple([shape[axis] for axis in range(len(wanted))])
    if found != wanted or 0 in found:
        raise ValueError(f"{name} has shape {found}; it must be {wanted}, and not empty")


cdef Sizes matrix_sizes(const Py_ssize_t *matrix) except *:
    cdef Sizes s = Sizes(channels=matrix[1], tiles=matrix[0], frames=0, bases=0)
    if not 2 <= s.channels <= 8:
        raise ValueError(f"there must be 2 to 8 channels, not {s.channels}")
    expect("matrix", matrix, (s.tiles, s.channels, 2 * s.channels + EXPONENTS, TILE))
    return s


cdef Sizes mixture_sizes(const Py_ssize_t *matrix, const Py_ssize_t *mixture) except *:
    cdef Sizes s = matrix_sizes(matrix)
    s.frames = mixture[1]
    expect("mixture", mixture, (s.tiles, s.frames, s.channels, 2, TILE))
    return s


cdef Sizes power_sizes(const Py_ssize_t *powers) except *:
    expect("powers", powers, (powers[0], powers[1], powers[2], TILE))
    return Sizes(channels=powers[0], tiles=powers[1], frames=powers[2], bases=0)


cdef Model model_of(Sizes *s, const number[:, :, ::1] bases, const number[:, :, ::1] activations, number floor) except *:
    s.bases = bases.shape[1]
    expect("bases", bases.shape, (s.channels, s.bases, s.tiles * TILE))
    expect("activations", activations.shape, (s.channels, s.bases, s.frames))
    return Model(bases=&bases[0, 0, 0], activations=&activations[0, 0, 0], floor=floor)


def demix(const number[:, :, :, ::1] matrix, const number[:, :, :, :, ::1] mixture):
    """y = W x."""
    cdef Sizes s = mixture_sizes(matrix.shape, mixture.shape)
    result = np.empty((s.tiles, s.frames, s.channels, 2, TILE), NUMBER)
    cdef number[:, :, :, :, ::1] sources = result
    with nogil:
        c_demix(s, &matrix[0, 0, 0, 0], &mixture[0, 0, 0, 0, 0], &sources[0, 0, 0, 0, 0])
    return result


def source_powers(const number[:, :, :, ::1] matrix, const number[:, :, :, :, ::1] mixture, number[:, :, :, ::1] powers):
    """p = |W x|², at most 64, written into `powers`."""
    cdef Sizes s = mixture_sizes(matrix.shape, mixture.shape)
    expect("powers", powers.shape, (s.channels, s.tiles, s.frames, TILE))
    with nogil:
        c_source_powers(s, &matrix[0, 0, 0, 0], &mixture[0, 0, 0, 0, 0], &powers[0, 0, 0, 0])


def weighted_covariances(const number[:, :, :, ::1] matrix, const number[:, :, :, :, ::1] mixture,
                         const number[:, :, ::1] bases, const number[:, :, ::1] activations, number floor):
    """Uₙ = the mean over frames of y yᴴ / rₙ.

    These are covariances of the sources. Those of the microphones are too near singular for 32 bits."""
    cdef Sizes s = mixture_sizes(matrix.shape, mixture.shape)
    cdef Model model = model_of(&s, bases, activations, floor)
    result = np.empty((s.tiles, s.channels, s.channels, s.channels, TILE), TOTAL)
    cdef total[:, :, :, :, ::1] covariances = result
    with nogil:
        c_weighted_covariances(s, &matrix[0, 0, 0, 0], &mixture[0, 0, 0, 0, 0], model, &covariances[0, 0, 0, 0, 0])
    return result


def project(const total[:, :, :, :, ::1] covariances, number[:, :, :, ::1] matrix):
    """Iterative projection (Ono, 2011), in place. For each source in turn, d = Uₙ⁻¹ eₙ and yₙ ← dᴴ y / √(dᴴ Uₙ d)."""
    cdef Sizes s = matrix_sizes(matrix.shape)
    expect("covariances", covariances.shape, (s.tiles, s.channels, s.channels, s.channels, TILE))
    with nogil:
        c_project(s, &covariances[0, 0, 0, 0, 0], &matrix[0, 0, 0, 0])


def sum_over_frames(const number[:, :, :, ::1] powers, const number[:, :, ::1] bases,
                    const number[:, :, ::1] activations, number floor):
    """Σ s p / r and Σ s, as (2, source, basis, bin)."""
    cdef Sizes s = power_sizes(powers.shape)
    cdef Model model = model_of(&s, bases, activations, floor)
    result = np.zeros((2, s.channels, s.bases, s.tiles * TILE), TOTAL)
    cdef total[:, :, :, ::1] sums = result
    with nogil:
        c_sum_over_frames(s, &powers[0, 0, 0, 0], model, &sums[0, 0, 0, 0])
    return result


def sum_over_bins(const number[:, :, :, ::1] powers, const number[:, :, ::1] bases,
                  const number[:, :, ::1] activations, number floor):
    """Σ s p / r and Σ s, as (2, source, basis, frame)."""
    cdef Sizes s = power_sizes(powers.shape)
    cdef Model model = model_of(&s, bases, activations, floor)
    result = np.zeros((2, s.channels, s.bases, s.frames), TOTAL)
    cdef total[:, :, :, ::1] sums = result
    with nogil:
        c_sum_over_bins(s, &powers[0, 0, 0, 0], model, &sums[0, 0, 0, 0])
    return result


def rescale(number[:, :, ::1] values, const total[:, :, :, ::1] sums, number least):
    """The Itakura–Saito update, in place: each value is multiplied by √(Σ s p / r ÷ Σ s), and held above `least`."""
    expect("sums", sums.shape, (2, values.shape[0], values.shape[1], values.shape[2]))
    with nogil:
        c_rescale(values.shape[0] * values.shape[1] * values.shape[2], &sums[0, 0, 0, 0], least, &values[0, 0, 0])
