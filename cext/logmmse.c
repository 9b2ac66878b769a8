#include "logmmse.h"

#include "logmmse_gain_fixed.h"

#define SILENCE 1e-20f     /* power, far below one 24-bit step */
#define FIRST_FRAMES 6     /* their mean is the first guess at the noise */
#define STRETCH 128        /* frames (2 s); the noise is the minimum over the last one to two stretches */
#define SMOOTHING 0.8f     /* per frame */
#define MINIMUM_BIAS 2.8f  /* the mean of steady noise over that minimum */
#define INERTIA 0.95f      /* the last frame's weight in the prior SNR */
#define LEAST_PRIOR 0.003f /* −25 dB */

/* What a frame's SNR says of speech. */
#define ENVELOPE_DECAY 0.96f  /* per frame */
#define ENVELOPE_START 100.0f /* the envelope decays from no higher than this */
#define SETTLING_FRAMES 20
#define DOUBT_OVER_LULL 10.0f /* the doubt, or the SNR that changing noise may reach, over the envelope's minimum */
#define MOST_DOUBT 10.0f      /* the highest that the doubt goes */
#define UNSURE_GAIN 0.5f
#define TURN_MARGIN 0.2f /* a frame whose SNR passes the doubt by this is in a turn */
#define TURN_HOLD 25     /* frames for which the turn then holds (0.4 s) */

void KERNEL(gains_float)(const float *prior, const float *posterior, float *gain, size_t width) {
    FLUSH_DENORMALS;
    for (size_t bin = 0; bin < width; bin += LANES)
        store(gain + bin, logmmse_gain(load(prior + bin), load(posterior + bin)));
}

void KERNEL(gains_fixed)(const int32_t *prior, const int32_t *posterior, int32_t *gain, size_t width) {
    for (size_t bin = 0; bin < width; bin += LANES)
        istore(gain + bin, logmmse_gain_fixed(iload(prior + bin), iload(posterior + bin)));
}

INLINE vi to_q16(vf ratio) { return __builtin_convertvector(vmin(ratio * 65536, splat(FIXED_RATIO_MAX)), vi); }

INLINE vf gain_in(int fixed, vf prior, vf posterior) {
    if (!fixed) return logmmse_gain(prior, posterior);
    return __builtin_convertvector(logmmse_gain_fixed(to_q16(prior), to_q16(posterior)), vf) * (1.0f / 65536);
}

/* Minimum statistics need no pause to start from, and no decision on where the speech is. */
INLINE vf track_noise(float *at, size_t width, vf power, int age) {
    vf smoothed = load(at + SMOOTHED * width), minimum = load(at + MINIMUM * width), last = load(at + LAST_MINIMUM * width);
    if (age <= FIRST_FRAMES) {
        minimum = smoothed += (power - smoothed) * (1.0f / age);
        last = smoothed * (1 / MINIMUM_BIAS);
    } else {
        smoothed += (1 - SMOOTHING) * (power - smoothed);
        minimum = vmin(minimum, smoothed);
        if (age % STRETCH == 0) last = minimum, minimum = smoothed;
    }
    store(at + SMOOTHED * width, smoothed), store(at + MINIMUM * width, minimum), store(at + LAST_MINIMUM * width, last);
    return MINIMUM_BIAS * vmin(minimum, last) + SILENCE;
}

/* Fills the GAIN row, and returns the frame's SNR in the speech band. */
INLINE float frame_gains(float *rows, size_t width, int age, int fixed) {
    vf speech_sum = {0}, noise_sum = {0};
    for (float *at = rows; at < rows + width; at += LANES) {
        vf power = load(at + POWER * width) + SILENCE, noise = track_noise(at, width, power, age);
        vf posterior = power / noise;
        /* The decision-directed rule: ξ = a |Ŝ'|² / λ + (1 − a) max(γ − 1, 0). */
        vf prior = INERTIA * load(at + CLEAN_SNR * width) + (1 - INERTIA) * vmax(posterior - 1, splat(0));
        vf gain = vmin(gain_in(fixed, vmax(prior, splat(LEAST_PRIOR)), posterior), splat(1));
        vf clean_snr = gain * gain * posterior, band_noise = load(at + SPEECH_BAND * width) * noise;
        store(at + CLEAN_SNR * width, clean_snr), store(at + GAIN * width, gain * load(at + TILT * width));
        speech_sum += clean_snr * band_noise, noise_sum += band_noise;
    }
    return lane_sum(speech_sum) / (lane_sum(noise_sum) + SILENCE);
}

INLINE float lesser(float a, float b) { return a < b ? a : b; }

/* A gain for the whole frame. Changing noise rises over its own minimum, and so passes for speech. The lulls show how
 * far it rises, and a frame that is no louder than that is turned down. In steady noise almost none is. */
INLINE float speech_presence(Tracker *tracker, float snr) {
    float decayed = ENVELOPE_DECAY * lesser(tracker->envelope, ENVELOPE_START);
    float envelope = tracker->envelope = snr > decayed ? snr : decayed;
    if (tracker->age <= SETTLING_FRAMES) tracker->lull = tracker->last_lull = MOST_DOUBT;
    else if (tracker->age % (2 * STRETCH) == 0) tracker->last_lull = tracker->lull, tracker->lull = envelope;
    else tracker->lull = lesser(tracker->lull, envelope);
    float doubt = lesser(DOUBT_OVER_LULL * lesser(tracker->lull, tracker->last_lull), MOST_DOUBT);
    if (snr > doubt + TURN_MARGIN) tracker->hold = TURN_HOLD;
    return envelope > doubt ? envelope / (envelope + doubt) : UNSURE_GAIN;
}

void KERNEL(enhance_frame)(float *restrict spectrum, size_t bins, float *restrict rows, size_t width, Tracker *tracker,
                           int fixed) {
    FLUSH_DENORMALS;
    float *power = rows + POWER * width, *gain = rows + GAIN * width;
    for (size_t bin = 0; bin < bins; bin++)
        power[bin] = spectrum[2 * bin] * spectrum[2 * bin] + spectrum[2 * bin + 1] * spectrum[2 * bin + 1];
    vf total = {0};
    for (size_t bin = 0; bin < width; bin += LANES) total += load(power + bin);
    tracker->hold -= tracker->hold > 0;
    if (lane_sum(total) < SILENCE) return; /* digital silence says nothing of the noise that will follow it */

    tracker->age = tracker->age < 4 * STRETCH ? tracker->age + 1 : 2 * STRETCH + 1;
    float snr = fixed ? frame_gains(rows, width, tracker->age, 1) : frame_gains(rows, width, tracker->age, 0);
    float presence = speech_presence(tracker, snr);
    for (size_t bin = 0; bin < bins; bin++) {
        spectrum[2 * bin] *= presence * gain[bin];
        spectrum[2 * bin + 1] *= presence * gain[bin];
    }
}
