/* Cues to the wearer's activity, from the body sensor and from the air. */
#pragma once
#include "guided_voiceprints.h"

#define MOUTH_FORGET 0.985f    /* per block */
#define AGREEMENT_FORGET 0.64f /* per step */
#define LEVEL_FORGET 0.97f     /* per step */
#define FRAME_SHARE 0.3f       /* how far a loud residual in some bins keeps the whole frame out of the leak */
#define LARGEST_CUE 4.f

/* Means over each band, for each step: first from the body sensor, then from the air. Each air microphone's
 * power follows, and then its product with the reference as two rows. */
enum { SUM_SNR, SUM_LOG_SNR, SUM_AIR_SNR, SUM_BODY, SUM_BODY_RISE, SUM_AIR_RISE, SUM_RESIDUAL, SUM_AT_MOUTH, BODY_SUMS };
enum { SUM_ALONG, SUM_ACROSS, SUM_SHARE, SUM_BEAM, SUM_PLAIN_ALONG, SUM_MICROPHONES };
/* And for the whole block. Each air microphone's background power follows, and then its share of the wearer's. */
enum { SUM_USUAL_BODY, SUM_BODY_NOISE, SUM_STEADY_BODY, SUM_WHOLE_BODY, BODY_BLOCK_SUMS };
enum { SUM_USUAL_VOICE, SUM_BEAM_NOISE, SUM_BLOCK_MICROPHONES };

typedef float Bands[CUE_BANDS];
typedef struct {
    Bands body[BODY_SUMS], air[SUM_MICROPHONES + 3 * MAX_CHANNELS], prints[PRINT_SUMS], agreement;
    float body_periodicity, air_periodicity, pitch_likeness;
} StepMeans;
typedef struct {
    Bands body[BODY_BLOCK_SUMS], air[SUM_BLOCK_MICROPHONES + 2 * MAX_CHANNELS], prints[PRINT_BLOCK_SUMS];
} BlockMeans;

/* Eight bands of one tile, four of two and four of four. */
INLINE int first_tile(int band) { return band < 8 ? band : band < 12 ? 2 * band - 8 : 4 * band - 32; }
INLINE int band_tiles(int band) { return first_tile(band + 1) - first_tile(band); }

/* Sums across lanes are slow, so they wait for the end of a band. */
INLINE void store_means(int count, const vf *sums, int frames, int band, Bands *means) {
    const float share = 1.f / (frames * band_tiles(band) * TILE);
    UNROLL for (int c = 0; c < count; c++) means[c][band] = share * lane_sum(sums[c]);
}

INLINE void listen_to_body(int size, Spectra x, int band, const float *leak, const float *wearer, CueMemory memory,
                           StepMeans *means, BlockMeans *block, float *snr) {
    const int air = size - 1, steps = x.frames / STEP;
    vf sums[steps][BODY_SUMS], products[steps][2 * air], block_sums[BODY_BLOCK_SUMS] = {0};
    memset(sums, 0, sizeof sums);
    for (int step = 0; step < steps; step++) means[step].agreement[band] = 0;
    for (int tile = first_tile(band); tile < first_tile(band + 1); tile++) {
        memset(products, 0, sizeof products);
        for (int bin = tile * TILE; bin < (tile + 1) * TILE; bin += LANES) {
            vc covariance[MAX_ENTRIES], lower[MAX_ENTRIES], direction[MAX_CHANNELS], heard[MAX_CHANNELS];
            float *stored = memory.mouth + tile * air * 2 * TILE + bin % TILE;
            vf usual_air = splat(0), body_size = splat(0);
            factor(size, x, bin, leak, covariance, lower);
            UNROLL for (int m = 0; m < air; m++) {
                direction[m] = load_complex(stored, m);
                heard[m] = cscale(direction[m], splat(MOUTH_FORGET));
                usual_air += covariance[m * size + m].re;
            }
            solve_lower_rows(size, air, lower, direction);
            vf to_unit = 1 / vsqrt(total_power(air, direction) + 1e-12f);
            vf noise = 1 / (lower[size * size - 1].re * lower[size * size - 1].re);
            vf per_body = 1 / covariance[size * size - 1].re, per_air = 1 / usual_air;
            block_sums[SUM_USUAL_BODY] += usual_power(wearer, load(wearer + BODY_POWER * ROW + MARGIN + bin), noise);
            block_sums[SUM_BODY_NOISE] += noise;
            for (int frame = 0; frame < x.frames; frame++) {
                vf *sum = sums[frame / STEP], *product = products[frame / STEP];
                vc now[MAX_CHANNELS], z[MAX_CHANNELS];
                load_frame(size, x, frame, bin, now);
                UNROLL for (int m = 0; m < size; m++) z[m] = now[m];
                solve_lower(size, lower, z);
                vf body_snr = cpower(z[air]), air_snr = total_power(air, z) * (1.f / air), body = cpower(now[air]);
                vc key = cscale(z[air], 1 / vsqrt((2 + body_snr) * (1 + air_snr)));
                vc sure_key = cscale(key, body_snr / (body_snr + 20));
                sum[SUM_SNR] += body_snr;
                sum[SUM_LOG_SNR] += vlog2(body_snr + 0.1f);
                sum[SUM_AIR_SNR] += air_snr;
                sum[SUM_BODY] += body;
                block_sums[SUM_WHOLE_BODY] += body;
                body_size += vsqrt(body);
                sum[SUM_BODY_RISE] += body * per_body;
                sum[SUM_AIR_RISE] += total_power(air, now) * per_air;
                sum[SUM_RESIDUAL] += body_snr * noise;
                sum[SUM_AT_MOUTH] += cmul(project(air, z, direction), cconj(key)).re * to_unit;
                UNROLL for (int m = 0; m < air; m++) {
                    vc both = cadd_mulconj((vc){product[2 * m], product[2 * m + 1]}, z[m], key);
                    product[2 * m] = both.re;
                    product[2 * m + 1] = both.im;
                    heard[m] = cadd_mulconj(heard[m], now[m], sure_key);
                }
                store(snr + frame * CUE_BINS + bin, body_snr);
            }
            block_sums[SUM_STEADY_BODY] += body_size * body_size / (float)x.frames;
            UNROLL for (int m = 0; m < air; m++) store_complex(stored, m, heard[m]);
        }
        for (int step = 0; step < steps; step++) {
            float power = 0;
            UNROLL for (int i = 0; i < 2 * air; i++) {
                float *mean = memory.agreement + tile * 2 * air + i;
                *mean = AGREEMENT_FORGET * *mean + (1 - AGREEMENT_FORGET) / (STEP * TILE) * lane_sum(products[step][i]);
                power += *mean * *mean;
            }
            means[step].agreement[band] += power / (air * band_tiles(band));
        }
    }
    for (int step = 0; step < steps; step++) store_means(BODY_SUMS, sums[step], STEP, band, means[step].body);
    store_means(BODY_BLOCK_SUMS, block_sums, 1, band, block->body);
}

INLINE void listen_to_air(int size, Spectra x, int band, const float *background, const float *wearer,
                          Voiceprints prints, Counts loud, StepMeans *means, BlockMeans *block, float *snr) {
    const int air = size - 1, steps = x.frames / STEP, count = SUM_MICROPHONES + 3 * air;
    vf sums[steps][count], block_sums[SUM_BLOCK_MICROPHONES + 2 * MAX_CHANNELS] = {0};
    vf print_sums[steps][PRINT_SUMS], print_block_sums[PRINT_BLOCK_SUMS] = {0};
    memset(sums, 0, sizeof sums);
    memset(print_sums, 0, sizeof print_sums);
    for (int bin = first_tile(band) * TILE; bin < first_tile(band + 1) * TILE; bin += LANES) {
        vc covariance[MAX_ENTRIES], lower[MAX_ENTRIES], correlations[MAX_CHANNELS], mouth[MAX_CHANNELS];
        Aim steady;
        Comparison comparison;
        factor(size, x, bin, background, covariance, lower);
        settled_correlations(size, wearer, bin, correlations);
        steering_vector(size, covariance, correlations, mouth);
        aim(size, covariance, lower, correlations, &steady);
        begin_comparison(size, prints, loud, bin, lower, mouth, &comparison, print_block_sums);
        vf per_length = 1 / (total_power(air, mouth) + 1e-30f);
        block_sums[SUM_USUAL_VOICE] += usual_power(wearer, load(wearer + VOICE_POWER * ROW + MARGIN + bin), steady.noise);
        block_sums[SUM_BEAM_NOISE] += steady.noise;
        UNROLL for (int m = 0; m < air; m++) {
            block_sums[SUM_BLOCK_MICROPHONES + m] += covariance[m * size + m].re;
            block_sums[SUM_BLOCK_MICROPHONES + air + m] += cpower(mouth[m]) * per_length;
        }
        for (int step = 0; step < steps; step++) {
            vf *sum = sums[step], along = splat(0), total = splat(0);
            UNROLL for (int frame = 0; frame < STEP; frame++) {
                vc now[MAX_CHANNELS], z[MAX_CHANNELS];
                load_frame(air, x, step * STEP + frame, bin, now);
                UNROLL for (int m = 0; m < air; m++) z[m] = now[m];
                sum[SUM_PLAIN_ALONG] += cpower(project(air, z, mouth)) * per_length;
                UNROLL for (int m = 0; m < air; m++) sum[SUM_MICROPHONES + m] += cpower(z[m]);
                UNROLL for (int m = 1; m < air; m++) {
                    vf *product = sum + SUM_MICROPHONES + air + 2 * m;
                    vc both = cadd_mulconj((vc){product[0], product[1]}, z[m], z[0]);
                    product[0] = both.re;
                    product[1] = both.im;
                }
                solve_lower_rows(size, air, lower, z);
                const vc projected = project(air, z, steady.u), beam = cmul(projected, steady.to_reference);
                const vf beam_snr = cpower(projected) * steady.inverse_length, power = total_power(air, z);
                compare_frame(air, now, z, power, beam, beam_snr, steady.noise, &comparison, print_sums[step]);
                store(snr + (step * STEP + frame) * CUE_BINS + bin, beam_snr);
                along += beam_snr;
                total += power;
            }
            vf across = vmax(total - along, splat(0));
            sum[SUM_ALONG] += along;
            sum[SUM_ACROSS] += across;
            sum[SUM_BEAM] += along * steady.noise;
            sum[SUM_SHARE] += STEP * vlog2(1 + along / (across + 0.1f));
        }
        end_comparison(air, &comparison, x.frames, bin, prints.heard);
    }
    for (int step = 0; step < steps; step++) {
        store_means(count, sums[step], STEP, band, means[step].air);
        store_means(PRINT_SUMS, print_sums[step], STEP, band, means[step].prints);
    }
    store_means(PRINT_BLOCK_SUMS, print_block_sums, 1, band, block->prints);
    store_means(SUM_BLOCK_MICROPHONES + 2 * air, block_sums, 1, band, block->air);
}

INLINE void listen_sized(int size, Spectra x, const float *leak, const float *background, const float *wearer,
                         CueMemory memory, Voiceprints prints, StepMeans *means, BlockMeans *block, float *body_snr,
                         float *beam_snr) {
    const Counts loud = counts_of(prints, LOUD_FRAMES, CUE_BINS);
    for (int band = 0; band < CUE_BANDS; band++) {
        listen_to_body(size, x, band, leak, wearer, memory, means, block, body_snr);
        listen_to_air(size, x, band, background, wearer, prints, loud, means, block, beam_snr);
    }
}

/* The best of the `matches` between a step's log spectrum and the (bin, pitch) combs. */
INLINE float periodicity(const float *snr, const float *combs, vf *matches) {
    float levels[PITCH_BINS];
    for (int bin = 0; bin < PITCH_BINS; bin += LANES) {
        vf sum = splat(0);
        UNROLL for (int frame = 0; frame < STEP; frame++) sum += load(snr + frame * CUE_BINS + bin);
        store(levels + bin, vlog2(1 + sum / STEP));
    }
    UNROLL for (int v = 0; v < PITCHES / LANES; v++) matches[v] = splat(0);
    for (int bin = 0; bin < PITCH_BINS; bin++)
        UNROLL for (int v = 0; v < PITCHES / LANES; v++) matches[v] += levels[bin] * load(combs + bin * PITCHES + v * LANES);
    vf most = matches[0];
    UNROLL for (int v = 1; v < PITCHES / LANES; v++) most = vmax(most, matches[v]);
    float best = 0;
    UNROLL for (int lane = 0; lane < LANES; lane++) best = most[lane] > best ? most[lane] : best;
    return best;
}

/* The mean over all bands but the lowest, which holds steps and wind. */
INLINE float broadband(const Bands bands) {
    float sum = 0;
    for (int band = 1; band < CUE_BANDS; band++) sum += bands[band];
    return sum / (CUE_BANDS - 1) + SILENCE;
}

/* A power against the fading mean of its logarithm, which follows a sensor that fails or recovers within a second. */
INLINE vf change(vf power, float *mean, vf weight) {
    vf level = LOG_SCALE * vlog2(power + SILENCE);
    store(mean, load(mean) + (level - load(mean)) / weight);
    return level - load(mean);
}

INLINE vf nearness_to_one(vf share) { return -2 * log_ratio(vmax(1 - share, splat(0)), splat(1)); }

typedef struct {
    vf least, most;
} Range;
INLINE Range widened(Range range, vf value) { return (Range){vmin(range.least, value), vmax(range.most, value)}; }

/* The cues that compare the air microphones with one another. Returns their mean power. */
INLINE vf compare_microphones(int air, const StepMeans *step, const BlockMeans *block, int band, vf *cue) {
    const Bands *powers = step->air + SUM_MICROPHONES, *usual = block->air + SUM_BLOCK_MICROPHONES;
    Range level = {splat(INFINITY), splat(0)}, rise = level, mouth = level;
    vf mean = splat(0), coherence = splat(0), reference = load(powers[0] + band) + SILENCE;
    for (int m = 0; m < air; m++) {
        vf power = load(powers[m] + band) + SILENCE;
        vc product = {load(powers[air + 2 * m] + band), load(powers[air + 2 * m + 1] + band)};
        level = widened(level, power);
        rise = widened(rise, power / load(usual[m] + band));
        mouth = widened(mouth, load(usual[air + m] + band) + 1e-3f);
        mean += power / (float)air;
        coherence += cpower(product) / reference / power;
    }
    cue[LOUDEST_MICROPHONE] = 4 * log_ratio(level.most, mean);
    cue[QUIETEST_MICROPHONE] = 2 * log_ratio(level.least, mean);
    cue[RISE_SPREAD] = 2 * log_ratio(rise.most, rise.least);
    cue[MOUTH_SPREAD] = 2 * log_ratio(mouth.most, mouth.least);
    cue[AIR_COHERENCE] = cue[PLAIN_MOUTH_SHARE] = splat(0);
    if (air == 1) return mean;
    cue[AIR_COHERENCE] = nearness_to_one(coherence / (float)(air - 1) - 0.01f);
    cue[PLAIN_MOUTH_SHARE] = nearness_to_one(load(step->air[SUM_PLAIN_ALONG] + band) / (mean * (float)air));
    return mean;
}

INLINE vf ends_over_middle(int air, const Bands *powers, int band) {
    vf middle = splat(0), first = load(powers[0] + band) + SILENCE, last = load(powers[air - 1] + band) + SILENCE;
    for (int m = 1; m < air - 1; m++) middle += load(powers[m] + band);
    return 4 * log_ratio(vsqrt(first * last), middle / (float)(air - 2) + SILENCE);
}

INLINE void compare_ends(int air, const StepMeans *step, const BlockMeans *block, int band, vf *cue) {
    const Bands *powers = step->air + SUM_MICROPHONES;
    cue[ENDS_OVER_MIDDLE] = cue[ENDS_RISE] = cue[ENDS_IN_PHASE] = splat(0);
    if (air < 3) return;
    cue[ENDS_OVER_MIDDLE] = ends_over_middle(air, powers, band);
    cue[ENDS_RISE] = cue[ENDS_OVER_MIDDLE] - ends_over_middle(air, block->air + SUM_BLOCK_MICROPHONES, band);
    vf both = load(powers[0] + band) + load(powers[air - 1] + band) + SILENCE;
    cue[ENDS_IN_PHASE] = nearness_to_one(2 * load(powers[air + 2 * (air - 1)] + band) / both);
}

INLINE void compare_voiceprints(int air, const StepMeans *step, const BlockMeans *block, Voiceprints prints, int band,
                                vf *cue) {
    const float own_blocks = *print_row(prints.own, BLOCKS), rival_blocks = *print_row(prints.rival, BLOCKS);
    vf now[PRINT_SUMS], known[PRINT_BLOCK_SUMS], beam = load(step->air[SUM_BEAM] + band);
    UNROLL for (int c = 0; c < PRINT_SUMS; c++) now[c] = load(step->prints[c] + band);
    UNROLL for (int c = 0; c < PRINT_BLOCK_SUMS; c++) known[c] = load(block->prints[c] + band);
    vf own = (known[SUM_OWN_POWER] + load(block->air[SUM_USUAL_VOICE] + band)) / (own_blocks + 1);
    vf rival = (known[SUM_RIVAL_POWER] + load(block->air[SUM_BEAM_NOISE] + band)) / (rival_blocks + 1);
    vf floor = LOG_SCALE * vlog2(load(block->body[SUM_BODY_NOISE] + band));
    store(prints.heard + BODY_FLOOR * PRINT_ROW + MARGIN + band, floor);
    cue[OWN_SHARE] = (air > 1 ? 0.5f : 0) * now[SUM_OWN_SHARE];
    cue[OWN_OVER_RIVAL] = (air > 1 ? 2.f : 0) * now[SUM_OWN_OVER_RIVAL];
    cue[MOUTH_OVER_OWN] = log_ratio(beam, own);
    cue[MOUTH_OVER_RIVAL] = log_ratio(beam, rival);
    cue[LOUD_SHARE] = 3 * now[SUM_LOUD];
    cue[LOUD_LIKENESS] = 3 * now[SUM_LOUD_LIKENESS];
    cue[AIR_PERIODICITY] = splat(step->air_periodicity);
    cue[PITCH_LIKENESS] = splat(0.5f * step->pitch_likeness);
    cue[BODY_FLOOR_CHANGE] = (own_blocks * floor - load(print_row(prints.own, BODY_FLOOR) + band)) / (own_blocks + 4);
    cue[OWN_KNOWN] = 2 * known[SUM_OWN_LOUD] / (known[SUM_OWN_LOUD] + 8);
    cue[RIVAL_KNOWN] = 2 * known[SUM_RIVAL_LOUD] / (known[SUM_RIVAL_LOUD] + 8);
}

/* Writes one step's (band, cue). */
INLINE void name_cues(int air, const StepMeans *step, const BlockMeans *block, const float *wearer, Voiceprints prints,
                      float *levels, float *cues) {
    const vf residual_level = splat(broadband(step->body[SUM_RESIDUAL]));
    const vf reference_level = splat(broadband(step->air[SUM_MICROPHONES]));
    for (int band = 0; band < CUE_BANDS; band += LANES) {
        vf body[BODY_SUMS], heard[SUM_MICROPHONES + 1], cue[CUES], one = splat(1);
        UNROLL for (int c = 0; c < BODY_SUMS; c++) body[c] = load(step->body[c] + band);
        UNROLL for (int c = 0; c <= SUM_MICROPHONES; c++) heard[c] = load(step->air[c] + band);
        vf usual_body = load(block->body[SUM_USUAL_BODY] + band), usual_voice = load(block->air[SUM_USUAL_VOICE] + band);
        vf weight = LEVEL_FORGET * load(levels + LEVEL_WEIGHTS * CUE_BANDS + band) + 1;
        vf air_power = compare_microphones(air, step, block, band, cue);
        compare_ends(air, step, block, band, cue);
        compare_voiceprints(air, step, block, prints, band, cue);
        store(levels + LEVEL_WEIGHTS * CUE_BANDS + band, weight);
        cue[RESIDUAL_SNR] = log_ratio(body[SUM_SNR] + 0.03f, one);
        cue[RESIDUAL_LOG_SNR] = LOG_SCALE * body[SUM_LOG_SNR];
        cue[RESIDUAL_SHAPE] = log_ratio(body[SUM_RESIDUAL], residual_level);
        cue[RESIDUAL_OVER_USUAL] = log_ratio(body[SUM_RESIDUAL], usual_body);
        cue[USUAL_RESIDUAL_SNR] = log_ratio(usual_body, load(block->body[SUM_BODY_NOISE] + band));
        cue[PERIODICITY] = splat(step->body_periodicity);
        cue[BODY_RISE] = log_ratio(body[SUM_BODY_RISE] + 0.03f, one);
        cue[BODY_CHANGE] = change(body[SUM_BODY], levels + BODY_LEVELS * CUE_BANDS + band, weight);
        cue[BODY_OVER_RESIDUAL] = log_ratio(body[SUM_BODY] + SILENCE, body[SUM_RESIDUAL] + SILENCE);
        vf whole_body = load(block->body[SUM_WHOLE_BODY] + band) + SILENCE;
        cue[BODY_STEADINESS] = 0.5f * nearness_to_one(load(block->body[SUM_STEADY_BODY] + band) / whole_body);
        cue[AGREEMENT] = 5 * vsqrt(load(step->agreement + band));
        cue[AGREEMENT_AT_MOUTH] = 2 * body[SUM_AT_MOUTH];
        cue[AIR_SNR] = log_ratio(body[SUM_AIR_SNR] + 0.03f, one);
        cue[AIR_RISE] = log_ratio(body[SUM_AIR_RISE] + 0.03f, one);
        cue[AIR_CHANGE] = change(air_power, levels + AIR_LEVELS * CUE_BANDS + band, weight);
        cue[AIR_SHAPE] = log_ratio(heard[SUM_MICROPHONES], reference_level);
        cue[MOUTH_SNR] = log_ratio(heard[SUM_ALONG] + 0.03f, one);
        cue[ACROSS_SNR] = cue[MOUTH_SHARE] = splat(0);
        if (air > 1) {
            cue[ACROSS_SNR] = log_ratio(heard[SUM_ACROSS] / (float)(air - 1) + 0.03f, one);
            cue[MOUTH_SHARE] = 0.5f * heard[SUM_SHARE];
        }
        cue[MOUTH_OVER_USUAL] = log_ratio(heard[SUM_BEAM], usual_voice);
        cue[USUAL_MOUTH_SNR] = log_ratio(usual_voice, load(block->air[SUM_BEAM_NOISE] + band));
        cue[NOVICE] = splat(inexperience(wearer));
        cue[FEW_MICROPHONES] = splat(2.f / air);
        UNROLL for (int lane = 0; lane < LANES; lane++) cue[BAND_PLACE][lane] = 2.f * (band + lane) / CUE_BANDS - 1;
        for (int c = 0; c < CUES; c++) {
            vf held = vmin(vmax(cue[c], splat(-LARGEST_CUE)), splat(LARGEST_CUE));
            UNROLL for (int lane = 0; lane < LANES; lane++) cues[(band + lane) * CUES + c] = held[lane];
        }
    }
}

/* Turns a frame's residual SNRs into its weights in the leak's covariance. */
INLINE void weigh_absence(float *snr) {
    vf sum = splat(0);
    for (int bin = 0; bin < CUE_BINS; bin += LANES) sum += load(snr + bin);
    const float rest = 1 + FRAME_SHARE * (1 + lane_sum(sum) / CUE_BINS);
    for (int bin = 0; bin < CUE_BINS; bin += LANES) store(snr + bin, 1 / (load(snr + bin) + rest));
}

void KERNEL(listen_for_wearer)(Spectra x, const float *leak, const float *background, const float *wearer,
                               const float *combs, CueMemory memory, Voiceprints prints, float *cues, float *absence) {
    FLUSH_DENORMALS;
    StepMeans means[x.frames / STEP];
    BlockMeans block;
    float *body_snr = absence, beam_snr[x.frames * CUE_BINS];
    FOR_SIZE(x.channels, listen_sized, x, leak, background, wearer, memory, prints, means, &block, body_snr, beam_snr)
    prints.heard[BLOCKS * PRINT_ROW + MARGIN] = 1;
    for (int step = 0; step < x.frames / STEP; step++) {
        StepMeans *now = means + step;
        vf matches[PITCHES / LANES];
        now->body_periodicity = periodicity(body_snr + step * STEP * CUE_BINS, combs, matches);
        now->air_periodicity = periodicity(beam_snr + step * STEP * CUE_BINS, combs, matches);
        now->pitch_likeness = vote_for_pitch(prints, matches, now->air_periodicity);
        name_cues(x.channels - 1, now, &block, wearer, prints, memory.levels, cues + step * CUE_BANDS * CUES);
    }
    for (int frame = 0; frame < x.frames; frame++) weigh_absence(body_snr + frame * CUE_BINS);
}
