/* Compares what the beam hears with two lasting voiceprints, the wearer's own and their rival's, and measures the
 * present block in the same form. neckband/dsp/guided/voiceprints.py decides which of the two learns from it. */
#pragma once
#include "guided_beam.h"

#define LOUD_SNR 16.f     /* at which a bin counts as half loud */
#define PRINT_PRIOR 0.5f  /* in loud frames: until a voiceprint outweighs it, it is what is known without it */
#define NEAR_BEST 0.85f   /* a pitch gets a vote if it matches this well against the best */

/* Sums over a band's bins: for each step, and for the whole block. */
enum { SUM_OWN_SHARE, SUM_OWN_OVER_RIVAL, SUM_LOUD, SUM_LOUD_LIKENESS, PRINT_SUMS };
enum { SUM_OWN_LOUD, SUM_RIVAL_LOUD, SUM_OWN_POWER, SUM_RIVAL_POWER, PRINT_BLOCK_SUMS };

INLINE const float *print_row(const float *print, int row) { return print + row * PRINT_ROW + MARGIN; }
INLINE vf recall(const float *print, int row, int at) { return smoothed(print_row(print, row) + at, 0, 2); }

INLINE float row_mean(const float *print, int row, int count) {
    vf sum = splat(0);
    for (int at = 0; at < count; at += LANES) sum += load(print_row(print, row) + at);
    return lane_sum(sum) / count;
}

/* Two counts over bins or pitches, each of which stands for a distribution. */
typedef struct {
    int row;
    float own_mean, rival_mean;
} Counts;

INLINE Counts counts_of(Voiceprints prints, int row, int count) {
    return (Counts){row, row_mean(prints.own, row, count), row_mean(prints.rival, row, count)};
}

/* How much likelier the wearer is than the rival to sound at these bins or pitches, as log₂. */
INLINE vf likeness(Voiceprints prints, Counts counts, int at) {
    vf own = (recall(prints.own, counts.row, at) + PRINT_PRIOR) * (counts.rival_mean + PRINT_PRIOR);
    return vlog2(own / ((recall(prints.rival, counts.row, at) + PRINT_PRIOR) * (counts.own_mean + PRINT_PRIOR)));
}

/* A voiceprint's steering vector, whitened and of unit length. `steering` comes as the prior and leaves as the result. */
INLINE void recall_direction(int size, const float *print, int bin, const vc *lower, vc *steering, vc *direction) {
    const vf share = 1 / (recall(print, LOUD_FRAMES, bin) + PRINT_PRIOR);
    UNROLL for (int m = 0; m < size - 1; m++) {
        vc sum = {recall(print, LOUD_STEERING + 2 * m, bin), recall(print, LOUD_STEERING + 2 * m + 1, bin)};
        direction[m] = steering[m] = cscale(cadd_mul(sum, steering[m], (vc){splat(PRINT_PRIOR), splat(0)}), share);
    }
    solve_lower_rows(size, size - 1, lower, direction);
    const vf to_unit = 1 / vsqrt(total_power(size - 1, direction) + 1e-30f);
    UNROLL for (int m = 0; m < size - 1; m++) direction[m] = cscale(direction[m], to_unit);
}

/* The two voiceprints in one vector of bins, and what the block adds to one of them. */
typedef struct {
    vc own[MAX_CHANNELS], rival[MAX_CHANNELS], loud_steering[MAX_CHANNELS];
    vf likeness, loud_frames, beam_power;
} Comparison;

INLINE void begin_comparison(int size, Voiceprints prints, Counts loud, int bin, const vc *lower, const vc *mouth,
                             Comparison *it, vf *block_sums) {
    vc steering[MAX_CHANNELS], to_reference = cscale(cconj(mouth[0]), 1 / (cpower(mouth[0]) + 1e-30f));
    UNROLL for (int m = 0; m < size - 1; m++) {
        steering[m] = cmul(mouth[m], to_reference);
        it->loud_steering[m] = (vc){splat(0), splat(0)};
    }
    recall_direction(size, prints.own, bin, lower, steering, it->own);
    recall_direction(size, prints.rival, bin, lower, steering, it->rival);
    it->likeness = likeness(prints, loud, bin);
    it->loud_frames = it->beam_power = splat(0);
    block_sums[SUM_OWN_LOUD] += load(print_row(prints.own, LOUD_FRAMES) + bin);
    block_sums[SUM_RIVAL_LOUD] += load(print_row(prints.rival, LOUD_FRAMES) + bin);
    block_sums[SUM_OWN_POWER] += load(print_row(prints.own, BEAM_POWER) + bin);
    block_sums[SUM_RIVAL_POWER] += load(print_row(prints.rival, BEAM_POWER) + bin);
}

/* One frame: `x` as heard, `z` whitened with the power `total`, and the beam's output with its `snr` and `noise`. */
INLINE void compare_frame(int air, const vc *x, const vc *z, vf total, vc beam, vf snr, vf noise, Comparison *it,
                          vf *sums) {
    const vf along_own = cpower(project(air, z, it->own));
    const vf across_own = vmax(total - along_own, splat(0));
    const vf across_rival = vmax(total - cpower(project(air, z, it->rival)), splat(0));
    const vf loud_per_snr = snr / (snr * snr + LOUD_SNR * LOUD_SNR) * (snr / (total + 1e-3f)), loud = loud_per_snr * snr;
    sums[SUM_OWN_SHARE] += vlog2(1 + along_own / (across_own + 0.5f));
    sums[SUM_OWN_OVER_RIVAL] += vlog2((across_rival + 1) / (across_own + 1));
    sums[SUM_LOUD] += loud;
    sums[SUM_LOUD_LIKENESS] += loud * it->likeness;
    it->loud_frames += loud;
    it->beam_power += snr * noise;
    const vc key = cscale(beam, loud_per_snr / noise); /* x · conj(key) = loud · x / beam */
    UNROLL for (int m = 0; m < air; m++) it->loud_steering[m] = cadd_mulconj(it->loud_steering[m], x[m], key);
}

INLINE void end_comparison(int air, const Comparison *it, int frames, int bin, float *heard) {
    heard += MARGIN + bin;
    store(heard + LOUD_FRAMES * PRINT_ROW, it->loud_frames);
    store(heard + BEAM_POWER * PRINT_ROW, it->beam_power / (float)frames);
    UNROLL for (int m = 0; m < air; m++) {
        store(heard + (LOUD_STEERING + 2 * m) * PRINT_ROW, it->loud_steering[m].re);
        store(heard + (LOUD_STEERING + 2 * m + 1) * PRINT_ROW, it->loud_steering[m].im);
    }
}

/* Adds one step's votes for its pitch to the block's, and returns how much more like the wearer's that pitch is. */
INLINE float vote_for_pitch(Voiceprints prints, const vf *matches, float best) {
    const Counts pitches = counts_of(prints, PITCH_VOTES, PITCHES);
    float *block_votes = prints.heard + PITCH_VOTES * PRINT_ROW + MARGIN;
    vf total = splat(0), weighted = splat(0);
    for (int at = 0; at < PITCHES; at += LANES) {
        vf votes = vmax(*matches++ - NEAR_BEST * best, splat(0)) * (best / (1 - NEAR_BEST));
        store(block_votes + at, load(block_votes + at) + votes);
        total += votes;
        weighted += votes * likeness(prints, pitches, at);
    }
    return lane_sum(weighted) / (lane_sum(total) + 1);
}
