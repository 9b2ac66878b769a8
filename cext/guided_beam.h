/* The two beams, and what they learn of the wearer. */
#pragma once
#include "guided_background.h"

#define SETTLED_FRAMES 160.f /* the two beams' memories of the wearer, counted in turns only */
#define AGILE_FRAMES 20.f
#define AGILE_LOADING 1e-2f /* the agile beam rejects less noise, so that it tolerates a turning head */
#define STEERING_PRIOR 0.4f /* in frames of background. Until the wearer outweighs them, the beam is the reference */
#define BODY_CEILING 2.f /* of the beam's power: a knock on the sensor cannot be louder in the output */
#define ABSENCE_SHARPNESS 32.f
#define LEAST_USUAL 0.003f /* of the noise: the wearer's usual power where they have never been heard */
#define NOVICE_FRAMES 30.f
#define ROW (BINS + 2 * MARGIN)

/* A bin's `own` share, and the rest from the mean of it and its neighbours. */
INLINE vf smoothed(const float *centre, float own, int neighbours) {
    vf sum = splat(0);
    UNROLL for (int offset = -neighbours; offset <= neighbours; offset++) sum += load(centre + offset);
    return own * load(centre) + sum * ((1 - own) / (2 * neighbours + 1));
}
INLINE vf settled(const float *wearer, int row, int bin) { return smoothed(wearer + row * ROW + MARGIN + bin, 0.5f, 4); }
INLINE vf agile(const float *wearer, int row, int bin) { return smoothed(wearer + row * ROW + MARGIN + bin, 0.2f, 8); }

INLINE float spoken_frames(const float *wearer) { return wearer[SPOKEN_FRAMES * ROW + MARGIN]; }
INLINE float inexperience(const float *wearer) { return NOVICE_FRAMES / (spoken_frames(wearer) + NOVICE_FRAMES); }

/* The wearer's mean power in a frame of their turns, from its sum. */
INLINE vf usual_power(const float *wearer, vf sum, vf noise) {
    return (sum + STEERING_PRIOR * noise) / (spoken_frames(wearer) + 1) + LEAST_USUAL * noise;
}

INLINE void settled_correlations(int size, const float *wearer, int bin, vc *correlations) {
    UNROLL for (int m = 0; m < size; m++)
        correlations[m] = (vc){settled(wearer, CORRELATIONS + 2 * m, bin), settled(wearer, CORRELATIONS + 2 * m + 1, bin)};
}

typedef struct {
    vc u[MAX_CHANNELS], to_reference; /* the beam is to_reference · uᴴ z */
    vf inverse_length, noise;
} Aim;

INLINE void steering_vector(int size, const vc *covariance, const vc *correlations, vc *vector) {
    UNROLL for (int m = 0; m < size; m++) {
        vc prior = cscale(covariance[m * size], splat(STEERING_PRIOR));
        vector[m] = cscale((vc){correlations[m].re + prior.re, correlations[m].im + prior.im}, 1 / covariance[0].re);
    }
}

INLINE void aim(int size, const vc *covariance, const vc *lower, const vc *correlations, Aim *aim) {
    steering_vector(size, covariance, correlations, aim->u);
    vc at_reference = aim->u[0];
    solve_lower(size, lower, aim->u);
    aim->inverse_length = 1 / (total_power(size - 1, aim->u) + 1e-30f);
    aim->to_reference = cscale(at_reference, aim->inverse_length);
    aim->noise = cpower(at_reference) * aim->inverse_length + SILENCE;
}

/* The agile beam's row of the demixing matrix, conjugated. */
INLINE void agile_filter(int size, vc *covariance, const float *wearer, int bin, vc *filter) {
    vc lower[MAX_ENTRIES], correlations[MAX_CHANNELS];
    Aim quick;
    UNROLL for (int m = 0; m < size; m++) {
        const int row = CORRELATIONS + 2 * (size + m);
        correlations[m] = (vc){agile(wearer, row, bin), agile(wearer, row + 1, bin)};
        covariance[m * size + m].re *= 1 + AGILE_LOADING;
    }
    cholesky(size, covariance, LEAST_LOADING, lower);
    aim(size, covariance, lower, correlations, &quick);
    UNROLL for (int m = 0; m < size; m++) filter[m] = cmul(quick.u[m], cconj(quick.to_reference));
    filter[size - 1] = (vc){splat(0), splat(0)};
    solve_upper(size, lower, filter);
}

INLINE void steer_sized(int size, Spectra x, const float *background, const float *wearer, float *candidates,
                        float *block_rows, float *frame_rows) {
    const int air = size - 1;
    for (int bin = 0; bin < BINS; bin += LANES) {
        vc covariance[MAX_ENTRIES], lower[MAX_ENTRIES], correlations[MAX_CHANNELS], filter[MAX_CHANNELS];
        Aim steady;
        factor(size, x, bin, background, covariance, lower);
        settled_correlations(size, wearer, bin, correlations);
        aim(size, covariance, lower, correlations, &steady);
        const vc *u = steady.u;
        vf noise = covariance[0].re, beam_noise = steady.noise;
        agile_filter(size, covariance, wearer, bin, filter);
        vf body_noise = 1 / (lower[size * size - 1].re * lower[size * size - 1].re);
        vf voice_sum = settled(wearer, VOICE_POWER, bin), body_sum = settled(wearer, BODY_POWER, bin);
        vf voice = voice_sum + STEERING_PRIOR * beam_noise, body = body_sum + STEERING_PRIOR * body_noise;
        vf body_gain = voice / body * body_noise, body_length = cpower(u[air]) + 1e-30f;
        vc from_body = cscale(cconj(u[air]), vsqrt(body_gain) / vsqrt(body_length));
        store(block_rows + BEAM_NOISE * BINS + bin, beam_noise);
        store(block_rows + REFERENCE_NOISE * BINS + bin, noise);
        store(block_rows + BODY_NOISE * BINS + bin, body_noise);
        store(block_rows + USUAL_VOICE * BINS + bin, usual_power(wearer, voice_sum, beam_noise));
        store(block_rows + USUAL_BODY * BINS + bin, usual_power(wearer, body_sum, body_noise));
        store(block_rows + COHERENCE * BINS + bin, vmin(body_length * noise * (noise / voice) * (body_noise / body), splat(1)));
        for (int frame = 0; frame < x.frames; frame++) {
            const int at = frame * BINS + bin, plane = x.frames * BINS;
            vc z[MAX_CHANNELS];
            load_frame(size, x, frame, bin, z);
            store_interleaved(candidates, REFERENCE * plane + at, z[0]);
            store_interleaved(candidates, AGILE_BEAM * plane + at, project(air, z, filter));
            store(frame_rows + AIR_POWER * plane + at, total_power(air, z) / (float)air);
            vf quietest = cpower(z[0]);
            UNROLL for (int m = 1; m < air; m++) quietest = vmin(quietest, cpower(z[m]));
            store(frame_rows + QUIETEST_POWER * plane + at, quietest);
            solve_lower(size, lower, z);
            vc along = project(air, z, u);
            vf across = vmax(total_power(air, z) - cpower(along) * steady.inverse_length, splat(0));
            vc beam = cmul(along, steady.to_reference), turned = cmul(z[air], from_body);
            vf most = BODY_CEILING * (cpower(beam) + beam_noise);
            store_interleaved(candidates, BEAM * plane + at, beam);
            store_interleaved(candidates, FROM_BODY * plane + at, cscale(turned, vsqrt(most / (most + cpower(turned)))));
            store(frame_rows + NULL_POWER * plane + at, across * (air > 1 ? 1.f / (air - 1) : 0));
            store(frame_rows + RESIDUAL_POWER * plane + at, cpower(z[air]) * body_noise);
        }
    }
}

void KERNEL(steer)(Spectra x, const float *background, const float *wearer, float *candidates, float *block_rows,
                   float *frame_rows) {
    FLUSH_DENORMALS;
    FOR_SIZE(x.channels, steer_sized, x, background, wearer, candidates, block_rows, frame_rows)
}

INLINE void learn_sized(int size, Spectra x, const float *beam, const float *residual, const float *beam_noise,
                        const float *voice, float spoken, float *wearer, float *absence) {
    const float settled_forget = expf(-spoken / SETTLED_FRAMES), agile_forget = expf(-spoken / AGILE_FRAMES);
    for (int bin = 0; bin < BINS; bin += LANES) {
        vf sums[CORRELATIONS + 2 * MAX_CHANNELS], noise = load(beam_noise + bin);
        UNROLL for (int row = 0; row < CORRELATIONS + 2 * size; row++) sums[row] = splat(row == SPOKEN_FRAMES ? spoken : 0);
        for (int frame = 0; frame < x.frames; frame++) {
            const int at = frame * BINS + bin;
            vc now[MAX_CHANNELS], estimate = load_interleaved(voice, at);
            vf power = cpower(estimate);
            vf share = vmin(power / (cpower(load_interleaved(beam, at)) + SILENCE), splat(1));
            vc key = cconj(cscale(estimate, vsqrt(share)));
            load_frame(size, x, frame, bin, now);
            sums[VOICE_POWER] += power;
            sums[BODY_POWER] += share * load(residual + at);
            UNROLL for (int m = 0; m < size; m++) {
                vc product = cmul(now[m], key);
                sums[CORRELATIONS + 2 * m] += product.re;
                sums[CORRELATIONS + 2 * m + 1] += product.im;
            }
            store(absence + at, noise / (noise + ABSENCE_SHARPNESS * power));
        }
        UNROLL for (int row = 0; row < CORRELATIONS + 2 * size; row++) {
            float *slow = wearer + row * ROW + MARGIN + bin, *fast = slow + 2 * size * ROW;
            store(slow, settled_forget * load(slow) + sums[row]);
            if (row >= CORRELATIONS) store(fast, agile_forget * load(fast) + sums[row]);
        }
    }
}

void KERNEL(learn)(Spectra x, const float *beam, const float *residual, const float *beam_noise, const float *voice,
                   float spoken, float *wearer, float *absence) {
    FLUSH_DENORMALS;
    FOR_SIZE(x.channels, learn_sized, x, beam, residual, beam_noise, voice, spoken, wearer, absence)
}
