# cython: boundscheck=False, wraparound=False
import numpy as np

from libc.stdint cimport int32_t, uint8_t

cdef extern from "simd.h":
    enum: TILE

cdef extern from "logmmse.h" nogil:
    enum: SPEECH_BAND, TILT, STATE_ROWS
    ctypedef struct Tracker:
        int age, hold
        float envelope, lull, last_lull
    void gains_float(const float *prior, const float *posterior, float *gain, size_t width)
    void gains_fixed(const int32_t *prior, const int32_t *posterior, int32_t *gain, size_t width)
    void enhance_frame(float *spectrum, size_t bins, float *rows, size_t width, Tracker *tracker, int fixed)

ctypedef fused ratio:
    float
    int32_t


cdef tiled(count, size_t bins, fill, dtype):
    return np.full((count, (bins // TILE + 1) * TILE), fill, dtype)


def gains(const ratio[::1] prior not None, const ratio[::1] posterior not None):
    if prior.shape[0] != posterior.shape[0]:
        raise ValueError("the two SNRs differ in length")
    padded = tiled(3, prior.shape[0], 1, np.asarray(prior).dtype)
    padded[:2, :prior.shape[0]] = np.asarray(prior), np.asarray(posterior)
    cdef ratio[:, ::1] rows = padded
    with nogil:
        if ratio is float:
            gains_float(&rows[0, 0], &rows[1, 0], &rows[2, 0], rows.shape[1])
        else:
            gains_fixed(&rows[0, 0], &rows[1, 0], &rows[2, 0], rows.shape[1])
    return padded[2, :prior.shape[0]]


cdef class Enhancer:
    cdef float[:, ::1] rows
    cdef Tracker tracker
    cdef Py_ssize_t bins
    cdef bint fixed

    def __cinit__(self, speech_band, tilt, bint fixed):
        self.bins, self.fixed = len(tilt), fixed
        self.rows = rows = tiled(STATE_ROWS, self.bins, 0, np.float32)
        rows[SPEECH_BAND, :self.bins], rows[TILT, :self.bins] = speech_band, tilt

    def __reduce__(self):
        rows = np.array(self.rows)
        return Enhancer, (rows[SPEECH_BAND, :self.bins], rows[TILT, :self.bins], self.fixed), (rows, self.tracker)

    def __setstate__(self, state):
        np.asarray(self.rows)[:], self.tracker = state

    def enhance(self, float complex[:, ::1] spectra not None):
        if spectra.shape[1] != self.bins:
            raise ValueError(f"expected {self.bins} bins, got {spectra.shape[1]}")
        speaking = np.empty(spectra.shape[0], np.bool_)
        cdef uint8_t[::1] flags = speaking.view(np.uint8)
        cdef Py_ssize_t frame
        with nogil:
            for frame in range(spectra.shape[0]):
                enhance_frame(<float *>&spectra[frame, 0], self.bins, &self.rows[0, 0], self.rows.shape[1],
                              &self.tracker, self.fixed)
                flags[frame] = self.tracker.hold > 0
        return speaking
