/* The guided engine's spatial kernels. Each has a NumPy oracle in tests/dsp/guided/oracle.py, which gives its equations. */
#pragma once
#include "dispatch.h"

#define BINS 512     /* up to 8 kHz */
#define CUE_BINS 256 /* up to 4 kHz: a body sensor hears little above */
#define CUE_BANDS 16
#define STEP 2        /* frames in each step of the activity model */
#define PITCH_BINS 96 /* up to 1.5 kHz */
#define PITCHES 96
#define MARGIN 16       /* zeros on either side of a row of positions or bins */
#define BLEND_WEIGHTS 8 /* complex for each candidate but the last, and a presence that scales them all */

/* The activity model's inputs in each band. "Usual" is the mean over the wearer's recent turns. */
#define EACH_CUE(X)                                                                                             \
    /* From the body residual, which is what the air channels cannot predict of the body channel. */            \
    X(RESIDUAL_SNR) X(RESIDUAL_LOG_SNR) X(RESIDUAL_SHAPE) X(RESIDUAL_OVER_USUAL) X(USUAL_RESIDUAL_SNR)          \
    X(PERIODICITY) X(BODY_RISE) X(BODY_CHANGE) X(BODY_OVER_RESIDUAL) X(BODY_STEADINESS)                         \
    /* How well body and air agree. */                                                                          \
    X(AGREEMENT) X(AGREEMENT_AT_MOUTH)                                                                          \
    /* From the air, along and across the wearer's steering vector. */                                          \
    X(AIR_SNR) X(AIR_RISE) X(AIR_CHANGE) X(AIR_SHAPE) X(MOUTH_SNR) X(ACROSS_SNR) X(MOUTH_SHARE)                 \
    X(PLAIN_MOUTH_SHARE) X(MOUTH_OVER_USUAL) X(USUAL_MOUTH_SNR) X(MOUTH_SPREAD)                                 \
    /* Signs of a near source, which need no steering vector. */                                                \
    X(LOUDEST_MICROPHONE) X(QUIETEST_MICROPHONE) X(RISE_SPREAD) X(AIR_COHERENCE)                                \
    /* On a band whose microphones are named in order, the mouth lies between the two ends. */                  \
    X(ENDS_OVER_MIDDLE) X(ENDS_RISE) X(ENDS_IN_PHASE)                                                           \
    /* Against the lasting voiceprints: the wearer's own, and that of their rival. */                           \
    X(OWN_SHARE) X(OWN_OVER_RIVAL) X(MOUTH_OVER_OWN) X(MOUTH_OVER_RIVAL) X(LOUD_SHARE) X(LOUD_LIKENESS)         \
    X(AIR_PERIODICITY) X(PITCH_LIKENESS) X(BODY_FLOOR_CHANGE)                                                   \
    /* How far to trust the rest. */                                                                            \
    X(NOVICE) X(OWN_KNOWN) X(RIVAL_KNOWN) X(FEW_MICROPHONES) X(BAND_PLACE)

/* The gain model's inputs at each position. */
#define EACH_FEATURE(X)                                                                                         \
    X(BEAM_SNR) X(NULL_SNR) X(REFERENCE_SNR) X(BODY_SNR)                                                        \
    X(REFERENCE_OVER_BEAM) X(AIR_OVER_REFERENCE) X(QUIETEST_OVER_AIR) X(AGILE_OVER_BEAM) X(AGILE_DIFFERENCE)    \
    X(BEAM_OVER_USUAL) X(BEAM_OVER_LEVEL) X(BODY_OVER_USUAL) X(BODY_OVER_LEVEL)                                 \
    X(AGILE_COSINE) X(AGILE_SINE) X(BODY_COSINE) X(BODY_SINE) X(REFERENCE_COSINE) X(REFERENCE_SINE)             \
    X(ADVANCE_COSINE) X(ADVANCE_SINE) X(BODY_ADVANCE_COSINE) X(BODY_ADVANCE_SINE) X(ADVANCE_AGREEMENT)          \
    X(SLOPE_COSINE) X(SLOPE_SINE)                                                                               \
    X(USUAL_BEAM_SNR) X(USUAL_BODY_SNR) X(USUAL_COHERENCE) X(PLACE) X(INEXPERIENCE) X(ACTIVITY)

/* The estimates of the voice that the gain model weighs. */
#define EACH_CANDIDATE(X) X(BEAM) X(AGILE_BEAM) X(FROM_BODY) X(REFERENCE)

#define AS_CONSTANT(name) name,
#define AS_WORD(name) #name " "
enum { EACH_CUE(AS_CONSTANT) CUES };
enum { EACH_FEATURE(AS_CONSTANT) FEATURES };
enum { EACH_CANDIDATE(AS_CONSTANT) CANDIDATES };
#define CUE_NAMES EACH_CUE(AS_WORD)
#define FEATURE_NAMES EACH_FEATURE(AS_WORD)
#define CANDIDATE_NAMES EACH_CANDIDATE(AS_WORD)

/* Interleaved complex (channel, frame, bin), with `width` bins in a row and the body channel last. */
typedef struct {
    const float *values;
    int channels, frames, width;
} Spectra;

/* The gain model's axis. Each position of tile t is the mean of widths[t] bins, which is 1, 2, 4, 8 or 16. */
typedef struct {
    const int *widths;
    int positions;
} Pooling;

/* What the cues keep from block to block, beside the leak's covariance. */
typedef struct {
    float *mouth, *agreement, *levels;
} CueMemory;
enum { BODY_LEVELS, AIR_LEVELS, LEVEL_WEIGHTS, LEVEL_ROWS };

/* The two lasting voiceprints, and the present block's part in one, which comes as zeros. */
typedef struct {
    const float *own, *rival;
    float *heard;
} Voiceprints;
/* Their rows are over bins, but for PITCH_VOTES (pitches), BODY_FLOOR (bands) and BLOCKS (one count). Each air
 * microphone's part of the steering vector follows as two rows. */
enum { LOUD_FRAMES, BEAM_POWER, PITCH_VOTES, BODY_FLOOR, BLOCKS, LOUD_STEERING };
#define PRINT_ROW (CUE_BINS + 2 * MARGIN)

/* Rows of the wearer's statistics. Each channel's correlation with the voice follows as two rows, first for the
 * settled beam and then for the agile one. */
enum { SPOKEN_FRAMES, VOICE_POWER, BODY_POWER, CORRELATIONS };
/* Rows that steer() leaves for describe() and learn(): some for the block, some for each frame. */
enum { BEAM_NOISE, REFERENCE_NOISE, BODY_NOISE, USUAL_VOICE, USUAL_BODY, COHERENCE, BLOCK_ROWS };
enum { NULL_POWER, AIR_POWER, QUIETEST_POWER, RESIDUAL_POWER, FRAME_ROWS };

DECLARE_KERNEL(accumulate, Spectra x, int bins, const float *weights, float forget, float *background);
DECLARE_KERNEL(listen_for_wearer, Spectra x, const float *leak, const float *background, const float *wearer,
               const float *combs, CueMemory memory, Voiceprints prints, float *cues, float *absence);
DECLARE_KERNEL(steer, Spectra x, const float *background, const float *wearer, float *candidates, float *block_rows,
               float *frame_rows);
DECLARE_KERNEL(describe, int frames, Pooling pooling, const float *candidates, const float *block_rows,
               const float *frame_rows, const float *earlier, const float *wearer, const float *activity, float *features);
DECLARE_KERNEL(blend, int frames, Pooling pooling, const float *candidates, const float *weights, float *voice);
DECLARE_KERNEL(learn, Spectra x, const float *beam, const float *residual, const float *beam_noise, const float *voice,
               float spoken, float *wearer, float *absence);
