"""The guided engine's spatial kernels. Callers own the buffers; see neckband/dsp/guided/."""

include "arrays.pxi"

cdef extern from "guided.h" nogil:
    const char *SIMD_NAME
    const char *CUE_NAMES
    const char *FEATURE_NAMES
    const char *CANDIDATE_NAMES
    enum:
        c_TILE "TILE"
        c_BINS "BINS"
        c_CUE_BINS "CUE_BINS"
        c_CUE_BANDS "CUE_BANDS"
        c_STEP "STEP"
        c_PITCH_BINS "PITCH_BINS"
        c_PITCHES "PITCHES"
        c_LEVEL_ROWS "LEVEL_ROWS"
        c_LOUD_STEERING "LOUD_STEERING"
        c_PRINT_ROW "PRINT_ROW"
        c_MARGIN "MARGIN"
        c_BLEND_WEIGHTS "BLEND_WEIGHTS"
        c_SPOKEN_FRAMES "SPOKEN_FRAMES"
        c_CORRELATIONS "CORRELATIONS"
        c_BLOCK_ROWS "BLOCK_ROWS"
        c_FRAME_ROWS "FRAME_ROWS"
        c_BEAM_NOISE "BEAM_NOISE"
        c_RESIDUAL_POWER "RESIDUAL_POWER"
    ctypedef struct Spectra:
        const float *values
        int channels, frames, width
    ctypedef struct c_Pooling "Pooling":
        const int *widths
        int positions
    ctypedef struct CueMemory:
        float *mouth
        float *agreement
        float *levels
    ctypedef struct Voiceprints:
        const float *own
        const float *rival
        float *heard
    void c_accumulate "accumulate"(Spectra, int, const float *, float, float *)
    void c_listen "listen_for_wearer"(
        Spectra, const float *, const float *, const float *, const float *, CueMemory, Voiceprints, float *, float *
    )
    void c_steer "steer"(Spectra, const float *, const float *, float *, float *, float *)
    void c_describe "describe"(
        int, c_Pooling, const float *, const float *, const float *, const float *, const float *, const float *, float *
    )
    void c_blend "blend"(int, c_Pooling, const float *, const float *, float *)
    void c_learn "learn"(Spectra, const float *, const float *, const float *, const float *, float, float *, float *)

CUES = tuple(CUE_NAMES.decode().lower().split())
FEATURES = tuple(FEATURE_NAMES.decode().lower().split())
CANDIDATES = tuple(CANDIDATE_NAMES.decode().lower().split())
BINS, CUE_BINS, CUE_BANDS, STEP = c_BINS, c_CUE_BINS, c_CUE_BANDS, c_STEP
PITCH_BINS, PITCHES, LEVEL_ROWS = c_PITCH_BINS, c_PITCHES, c_LEVEL_ROWS
LOUD_STEERING, PRINT_ROW = c_LOUD_STEERING, c_PRINT_ROW
TILE, MARGIN, BLEND_WEIGHTS = c_TILE, c_MARGIN, c_BLEND_WEIGHTS
SPOKEN_FRAMES, CORRELATIONS = c_SPOKEN_FRAMES, c_CORRELATIONS
BLOCK_ROWS, FRAME_ROWS, BEAM_NOISE, RESIDUAL_POWER = c_BLOCK_ROWS, c_FRAME_ROWS, c_BEAM_NOISE, c_RESIDUAL_POWER
MOST_FRAMES = 64  # the kernels keep a block's sums on the stack


def simd():
    return SIMD_NAME.decode()


cdef Spectra spectra_of(spectra) except *:
    channels, frames, width = spectra.shape
    if not (2 <= channels <= 8 and frames <= MOST_FRAMES and width >= BINS):
        raise ValueError(f"expected 2 to 8 channels, up to {MOST_FRAMES} frames and {BINS} bins, not {spectra.shape}")
    return Spectra(complexes(spectra, spectra.shape), channels, frames, width)


cdef float *background_of(background, int channels, int bins) except NULL:
    return floats(background, (bins // TILE, channels * channels + 1, TILE))


cdef float *wearer_of(wearer, int channels) except NULL:
    return floats(wearer, (CORRELATIONS + 4 * channels, BINS + 2 * MARGIN))


cdef c_Pooling pooling_of(const int[::1] widths) except *:
    cdef int tile, width, bins = 0
    for tile in range(widths.shape[0]):
        width = widths[tile]
        if width not in (1, 2, 4, 8, 16):
            raise ValueError(f"cannot pool {width} bins")
        bins += width * c_TILE
    if bins != c_BINS:
        raise ValueError(f"the positions cover {bins} bins, not {BINS}")
    return c_Pooling(&widths[0], widths.shape[0] * c_TILE)


def accumulate(spectra, weights, float forget, background):
    cdef Spectra x = spectra_of(spectra)
    cdef int bins = min(len(background) * TILE, BINS)
    cdef float *c_weights = floats(weights, (x.frames, bins))
    cdef float *c_background = background_of(background, x.channels, bins)
    with nogil:
        c_accumulate(x, bins, c_weights, forget, c_background)


def listen(spectra, leak, background, wearer, combs, mouth, agreement, levels, prints, heard, cues, absence):
    cdef Spectra x = spectra_of(spectra)
    if x.frames % c_STEP:
        raise ValueError(f"expected frames in multiples of {STEP}")
    cdef float *c_leak = background_of(leak, x.channels, CUE_BINS)
    cdef float *c_background = background_of(background, x.channels, BINS)
    cdef float *c_wearer = wearer_of(wearer, x.channels)
    cdef float *c_combs = floats(combs, (PITCH_BINS, PITCHES))
    cdef CueMemory memory = CueMemory(
        floats(mouth, (CUE_BINS // TILE, x.channels - 1, 2, TILE)),
        floats(agreement, (CUE_BINS // TILE, x.channels - 1, 2)),
        floats(levels, (LEVEL_ROWS, CUE_BANDS)),
    )
    cdef int rows = c_LOUD_STEERING + 2 * (x.channels - 1)
    cdef float *own = floats(prints, (2, rows, PRINT_ROW))
    cdef Voiceprints c_prints = Voiceprints(own, own + rows * c_PRINT_ROW, floats(heard, (rows, PRINT_ROW)))
    cdef float *c_cues = floats(cues, (x.frames // STEP, CUE_BANDS, len(CUES)))
    cdef float *c_absence = floats(absence, (x.frames, CUE_BINS))
    with nogil:
        c_listen(x, c_leak, c_background, c_wearer, c_combs, memory, c_prints, c_cues, c_absence)


def steer(spectra, background, wearer, candidates, block_rows, frame_rows):
    cdef Spectra x = spectra_of(spectra)
    cdef float *c_background = background_of(background, x.channels, BINS)
    cdef float *c_wearer = wearer_of(wearer, x.channels)
    cdef float *c_candidates = complexes(candidates, (len(CANDIDATES), x.frames, BINS))
    cdef float *c_block_rows = floats(block_rows, (BLOCK_ROWS, BINS))
    cdef float *c_frame_rows = floats(frame_rows, (FRAME_ROWS, x.frames, BINS))
    with nogil:
        c_steer(x, c_background, c_wearer, c_candidates, c_block_rows, c_frame_rows)


def describe(widths, candidates, block_rows, frame_rows, earlier, wearer, activity, features):
    cdef c_Pooling pooling = pooling_of(widths)
    cdef int frames = len(activity)
    cdef float *c_candidates = complexes(candidates, (len(CANDIDATES), frames, BINS))
    cdef float *c_block_rows = floats(block_rows, (BLOCK_ROWS, BINS))
    cdef float *c_frame_rows = floats(frame_rows, (FRAME_ROWS, frames, BINS))
    cdef float *c_wearer = wearer_of(wearer, (len(wearer) - CORRELATIONS) // 4)
    cdef float *c_earlier = complexes(earlier, (len(CANDIDATES), BINS))
    cdef float *c_activity = floats(activity, (frames,))
    cdef float *c_features = floats(features, (frames, len(FEATURES), pooling.positions + 2 * MARGIN))
    with nogil:
        c_describe(frames, pooling, c_candidates, c_block_rows, c_frame_rows, c_earlier, c_wearer, c_activity, c_features)


def blend(widths, candidates, weights, voice):
    cdef c_Pooling pooling = pooling_of(widths)
    cdef int frames = len(voice)
    cdef float *c_candidates = complexes(candidates, (len(CANDIDATES), frames, BINS))
    cdef float *c_weights = floats(weights, (frames, BLEND_WEIGHTS, pooling.positions + 2 * MARGIN))
    cdef float *c_voice = complexes(voice, (frames, BINS))
    with nogil:
        c_blend(frames, pooling, c_candidates, c_weights, c_voice)


def learn(spectra, beam, residual, beam_noise, voice, float spoken, wearer, absence):
    cdef Spectra x = spectra_of(spectra)
    shape = x.frames, BINS
    cdef float *c_beam = complexes(beam, shape)
    cdef float *c_residual = floats(residual, shape)
    cdef float *c_beam_noise = floats(beam_noise, (BINS,))
    cdef float *c_voice = complexes(voice, shape)
    cdef float *c_wearer = wearer_of(wearer, x.channels)
    cdef float *c_absence = floats(absence, shape)
    with nogil:
        c_learn(x, c_beam, c_residual, c_beam_noise, c_voice, spoken, c_wearer, c_absence)
