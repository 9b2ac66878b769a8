"""The guided engine's kernels in plain NumPy. Spectra are (channel, frame, bin), with the body channel last."""

from typing import NamedTuple

import numpy as np

from neckband.dsp._guided import BINS, CORRELATIONS, CUE_BINS, MARGIN, PITCH_BINS, PITCHES, STEP, TILE

BAND_EDGES = np.array([*range(0, 64, 8), *range(64, 128, 16), *range(128, 257, 32)])
STEERING_PRIOR = 0.4


def power(x):
    return np.abs(x) ** 2


def log_ratio(above, below=1):
    return 0.2 * np.log2(above / below + 1e-3)


def means(rows, edges):
    return np.add.reduceat(rows[..., : edges[-1]], edges[:-1], axis=-1) / np.diff(edges)


def unpacked(background):
    """Σ w x xᴴ as (bin, channel, channel), and Σ w, from the kernels' packed tiles."""
    rows = background.transpose(0, 2, 1).reshape(-1, background.shape[1]).astype(float)
    size = int(np.sqrt(rows.shape[1]))
    packed = rows[:, :-1].reshape(-1, size, size)
    lower = np.tril(packed) + 1j * np.tril(packed.transpose(0, 2, 1), -1)
    return lower + np.tril(lower, -1).conj().transpose(0, 2, 1), rows[:, -1]


def accumulated(background, spectra, absence, forget):
    sums, count = unpacked(background)
    x = spectra[..., : len(count)]
    loud = 7 * np.einsum("fmm->f", sums[:, :-1, :-1]).real / count
    weights = absence * np.sqrt(loud / (loud + np.sum(power(x[:-1]), 0)) + 1e-4)
    return forget * sums + np.einsum("tf,mtf,ntf->fmn", weights, x, x.conj()), forget * count + weights.sum(0)


def covariance(background, spectra):
    """R, loaded the more as it has heard the less."""
    sums, count = unpacked(background)
    present = np.mean(power(spectra[..., : len(count)]), axis=1).T
    loading = np.einsum("fmm->fm", sums).real * (1e-5 + 2 / (1 + count[:, None]) ** 3) + 1e-3 * present
    return (sums + loading[:, None] * np.eye(len(spectra))) / (count + 1e-3)[:, None, None]


def whitened(matrix, x):
    """L⁻¹ x for the channels that x has, with R = L Lᴴ."""
    inverse = np.linalg.inv(np.linalg.cholesky(matrix[:, : len(x), : len(x)]))
    return np.einsum("fmn,n...f->m...f", inverse, x[..., : len(matrix)])


def residual_noise(matrix):
    """The usual power of what least squares cannot predict of the body channel."""
    return 1 / np.linalg.inv(matrix)[:, -1, -1].real


class Wearer:
    """The rows of the wearer's statistics, by name."""

    def __init__(self, rows):
        self.rows, self._agile_from = rows.astype(float), (len(rows) + CORRELATIONS) // 2
        self.frames = self.rows[0, MARGIN]
        self.inexperience = 30 / (self.frames + 30)
        self.raw_voice, self.raw_body = self.rows[1:CORRELATIONS, MARGIN:-MARGIN]
        self.voice, self.body = self._smoothed(slice(1, CORRELATIONS), 0.5, 4)
        settled, agile = slice(CORRELATIONS, self._agile_from), slice(self._agile_from, None)
        self.settled, self.agile = (
            parts[0::2] + 1j * parts[1::2] for parts in (self._smoothed(settled, 0.5, 4), self._smoothed(agile, 0.2, 8))
        )

    def _smoothed(self, which, own, neighbours):
        rows = self.rows[which]
        mean = np.mean([np.roll(rows, shift, 1) for shift in range(-neighbours, neighbours + 1)], axis=0)
        return (own * rows + (1 - own) * mean)[:, MARGIN:-MARGIN]

    def usual(self, total, noise):
        return (total[: len(noise)] + STEERING_PRIOR * noise) / (self.frames + 1) + 0.003 * noise


class Beam(NamedTuple):
    steering: np.ndarray  # a, as (channel, bin), which is about 1 at the reference before the wearer is heard
    output: np.ndarray  # a₀ aᴴR⁻¹x / aᴴR⁻¹a over the air channels
    noise: np.ndarray  # its power in the background
    across: np.ndarray  # xᴴR⁻¹x less the part along a


def beam(matrix, correlations, spectra):
    steering = (correlations[:, : len(matrix)] + STEERING_PRIOR * matrix[:, :, 0].T) / matrix[:, 0, 0].real
    a, x, precision = steering[:-1], spectra[:-1, :, : len(matrix)], np.linalg.inv(matrix[:, :-1, :-1])
    length = np.einsum("mf,fmn,nf->f", a.conj(), precision, a).real
    along = np.einsum("mf,fmn,ntf->tf", a.conj(), precision, x)
    total = np.einsum("mtf,fmn,ntf->tf", x.conj(), precision, x).real
    return Beam(steering, a[0] * along / length, power(a[0]) / length, total - power(along) / length)


class CueMemory(NamedTuple):
    mouth: np.ndarray  # (air, bin): the air's correlation with a loud residual
    agreement: np.ndarray  # (air, tile): the same for the whitened air, over a few frames
    levels: np.ndarray  # (body / air / weight, band): fading means of the log power


def stepped(rows):
    return rows.reshape(*rows.shape[:-2], -1, STEP, rows.shape[-1]).mean(-2)


def banded(rows):
    """(…, frame, bin) → (…, step, band)"""
    return means(stepped(rows), BAND_EDGES)


def shape_of(bands):
    return log_ratio(bands, bands[:, 1:].mean(1, keepdims=True))


def nearness_to_one(share):
    return -2 * log_ratio(np.maximum(1 - share, 0))


def body_cues(x, leak, wearer, combs, memory):
    """Returns the cues, each frame's weight in the leak, and the mouth and agreement to remember."""
    z, noise, air = whitened(leak, x), residual_noise(leak), len(x) - 1
    snr, air_snr = power(z[-1]), power(z[:-1]).mean(0)
    key = z[-1] / np.sqrt((2 + snr) * (1 + air_snr))
    direction = whitened(leak, memory.mouth)
    direction /= np.linalg.norm(direction, axis=0)
    agreement, agreements = memory.agreement, []
    for product in means(stepped(z[:-1] * key.conj()), np.arange(0, CUE_BINS + 1, TILE)).swapaxes(0, 1):
        agreements.append(agreement := 0.64 * agreement + 0.36 * product)
    residual, usual = banded(snr * noise), means(wearer.usual(wearer.raw_body, noise), BAND_EDGES)
    whole_body = means(power(x[-1]).mean(0), BAND_EDGES)
    cues = {
        "residual_snr": log_ratio(banded(snr) + 0.03),
        "residual_log_snr": 0.2 * banded(np.log2(snr + 0.1)),
        "residual_shape": shape_of(residual),
        "residual_over_usual": log_ratio(residual, usual),
        "usual_residual_snr": log_ratio(usual, means(noise, BAND_EDGES)),
        "periodicity": (np.log2(1 + stepped(snr)[:, :PITCH_BINS]) @ combs).max(1, keepdims=True),
        "body_rise": log_ratio(banded(power(x[-1]) / leak[:, -1, -1].real) + 0.03),
        "body_over_residual": log_ratio(banded(power(x[-1])), residual),
        "body_steadiness": 0.5 * nearness_to_one(means(np.abs(x[-1]).mean(0) ** 2, BAND_EDGES) / whole_body),
        "agreement": 5 * np.sqrt(means(power(np.array(agreements)).sum(1) / air, BAND_EDGES // TILE)),
        "agreement_at_mouth": 2 * banded((np.einsum("mtf,mf->tf", z[:-1], direction.conj()) * key.conj()).real),
        "air_snr": log_ratio(banded(air_snr) + 0.03),
        "air_rise": log_ratio(banded(power(x[:-1]).sum(0) / np.einsum("fmm->f", leak[:, :-1, :-1]).real) + 0.03),
    }
    absence = 1 / (1 + snr + 0.3 * (1 + snr.mean(1, keepdims=True)))
    mouth = 0.985 * memory.mouth + np.sum(x[:-1] * (key * snr / (snr + 20)).conj(), axis=1)
    return cues, absence, mouth, agreement


def air_cues(x, background, wearer):
    steady, air = beam(background, wearer.settled, x), len(x) - 1
    along, across = power(steady.output) / steady.noise, np.maximum(steady.across, 0)
    direction = steady.steering[:-1] / np.linalg.norm(steady.steering[:-1], axis=0)
    plain_along = banded(power(np.einsum("mtf,mf->tf", x[:-1], direction.conj())))
    levels, with_reference = banded(power(x[:-1])), banded(x[:-1] * x[0].conj())
    usual_levels = means(np.einsum("fmm->mf", background)[:-1].real, BAND_EDGES)[:, None]
    usual = means(wearer.usual(wearer.raw_voice, steady.noise), BAND_EDGES)

    def spread(values):
        return 2 * log_ratio(values.max(0), values.min(0))

    def ends_over_middle(values):
        return 4 * log_ratio(np.sqrt(values[0] * values[-1]), values[1:-1].mean(0))

    cues = {
        "air_shape": shape_of(levels[0]),
        "mouth_snr": log_ratio(banded(along) + 0.03),
        "mouth_over_usual": log_ratio(banded(power(steady.output)), usual),
        "usual_mouth_snr": log_ratio(usual, means(steady.noise, BAND_EDGES)),
        "mouth_spread": spread(means(power(direction), BAND_EDGES) + 1e-3),
        "loudest_microphone": 4 * log_ratio(levels.max(0), levels.mean(0)),
        "quietest_microphone": 2 * log_ratio(levels.min(0), levels.mean(0)),
        "rise_spread": spread(levels / usual_levels),
    }
    need_two = {
        "across_snr": lambda: log_ratio(banded(across) / (air - 1) + 0.03),
        # −log(1 − c), with c the share along a
        "mouth_share": lambda: 0.5 * means(np.log2(1 + stepped(along) / (stepped(across) + 0.05)), BAND_EDGES),
        "plain_mouth_share": lambda: nearness_to_one(plain_along / levels.sum(0)),
        "air_coherence": lambda: nearness_to_one((power(with_reference) / levels / levels[0])[1:].mean(0) - 0.01),
    }
    need_three = {
        "ends_over_middle": lambda: ends_over_middle(levels),
        "ends_rise": lambda: ends_over_middle(levels) - ends_over_middle(usual_levels),
        "ends_in_phase": lambda: nearness_to_one(2 * with_reference[-1].real / (levels[0] + levels[-1])),
    }
    for least, formulas in (2, need_two), (3, need_three):
        cues |= {name: formula() if air >= least else 0 for name, formula in formulas.items()}
    return cues


class Voiceprint:
    """A voiceprint's rows by name. Those that are compared bin by bin are means over five neighbours."""

    def __init__(self, rows):
        raw = rows[:, MARGIN:-MARGIN].astype(float)
        near = np.mean([np.roll(rows, shift, 1) for shift in range(-2, 3)], axis=0)[:, MARGIN:-MARGIN]
        self.raw_loud, self.power, self.floor, self.blocks = raw[0], raw[1], raw[3, :16], raw[4, 0]
        self.loud, self.loud_steering = near[0], near[5::2] + 1j * near[6::2]
        self.bin_odds = (near[0] + 0.5) / (raw[0].mean() + 0.5)
        self.pitch_odds = (near[2, :PITCHES] + 0.5) / (raw[2, :PITCHES].mean() + 0.5)

    def steering(self, prior):
        return (self.loud_steering + 0.5 * prior) / (self.loud + 0.5)


def voiceprint_cues(x, background, body_noise, wearer, combs, own, rival):
    """The cues, and the block's rows in a voiceprint."""
    steady, air = beam(background, wearer.settled, x), len(x) - 1
    z, snr = whitened(background, x[:-1]), power(steady.output) / steady.noise
    total = power(z).sum(0)

    def across(steering):
        u = whitened(background, steering)
        return total - power(np.einsum("mtf,mf->tf", z, u.conj())) / power(u).sum(0)

    def over(voiceprint, prior):
        usual = means(voiceprint.power + prior, BAND_EDGES) / (voiceprint.blocks + 1)
        return log_ratio(banded(power(steady.output)), usual)

    def known(voiceprint):
        return 2 / (1 + 8 / means(voiceprint.raw_loud, BAND_EDGES))

    own_steering = own.steering(steady.steering[:-1] / steady.steering[0])
    across_own, across_rival = across(own_steering), across(rival.steering(own_steering))
    loud = snr**2 / (snr**2 + 16**2) * snr / (total + 1e-3)
    matches = np.log2(1 + stepped(snr)[:, :PITCH_BINS]) @ combs
    best = matches.max(1, keepdims=True).clip(0)
    votes = (matches - 0.85 * best).clip(0) * best / 0.15
    floor = 0.2 * np.log2(means(body_noise, BAND_EDGES))
    cues = {
        "own_share": (air > 1) * 0.5 * banded(np.log2(1 + (total - across_own) / (across_own + 0.5))),
        "own_over_rival": (air > 1) * 2 * banded(np.log2((across_rival + 1) / (across_own + 1))),
        "mouth_over_own": over(own, wearer.usual(wearer.raw_voice, steady.noise)),
        "mouth_over_rival": over(rival, steady.noise),
        "loud_share": 3 * banded(loud),
        "loud_likeness": 3 * banded(loud * np.log2(own.bin_odds / rival.bin_odds)),
        "air_periodicity": best,
        "pitch_likeness": 0.5 * (votes @ np.log2(own.pitch_odds / rival.pitch_odds) / (votes.sum(1) + 1))[:, None],
        "body_floor_change": (own.blocks * floor - own.floor) / (own.blocks + 4),
        "own_known": known(own),
        "rival_known": known(rival),
    }
    steering = np.sum(x[:-1] * loud / steady.output, axis=1)
    parts = np.stack([steering.real, steering.imag], axis=1).reshape(-1, CUE_BINS)
    rows = [loud.sum(0), power(steady.output).mean(0), votes.sum(0), floor, [1], *parts]
    return cues, np.array([np.pad(row, (MARGIN, MARGIN + CUE_BINS - len(row))) for row in rows])


def changes(x, levels):
    """The body's and the air's log power against their fading means, and those means afterwards."""
    logs = 0.2 * np.log2(banded(np.array([power(x[-1]), power(x[:-1]).mean(0)])))
    mean, weight, found = levels[:2], levels[2], []
    for now in logs.swapaxes(0, 1):
        weight = 0.97 * weight + 1
        mean = mean + (now - mean) / weight
        found.append(now - mean)
    return dict(zip(("body_change", "air_change"), np.swapaxes(found, 0, 1), strict=True)), np.vstack([mean, weight])


def listen(spectra, leak, background, wearer, combs, memory, prints):
    """Each cue by name as (step, band), each frame's weight in the leak, the memory afterwards, and the voiceprint."""
    x = spectra[..., :CUE_BINS]
    leak, background = covariance(leak, x), covariance(background, spectra)[:CUE_BINS]
    of_body, absence, mouth, agreement = body_cues(x, leak, wearer, combs, memory)
    of_change, levels = changes(x, memory.levels)
    of_prints, heard = voiceprint_cues(x, background, residual_noise(leak), wearer, combs, *map(Voiceprint, prints))
    cues = of_body | of_change | of_prints | air_cues(x, background, wearer)
    cues |= {"novice": wearer.inexperience, "few_microphones": 2 / (len(x) - 1), "band_place": np.arange(16) / 8 - 1}
    held = {name: np.clip(cue, -4, 4) for name, cue in cues.items()}
    return held, absence, CueMemory(mouth, agreement, levels), heard


def steer(spectra, background, wearer):
    """The candidates, the block's rows and each frame's, by name and in the kernel's order."""
    x, matrix = spectra[..., :BINS], covariance(background, spectra)
    air, steady, body_noise = len(x) - 1, beam(matrix, wearer.settled, x), residual_noise(matrix)
    voice, body = wearer.voice + STEERING_PRIOR * steady.noise, wearer.body + STEERING_PRIOR * body_noise
    residual, of_voice = whitened(matrix, x)[-1], whitened(matrix, steady.steering)[-1]
    turned = residual * np.exp(-1j * np.angle(of_voice)) * np.sqrt(voice / body * body_noise)
    ceiling, reference_noise = 2 * (power(steady.output) + steady.noise), matrix[:, 0, 0].real
    candidates = {
        "beam": steady.output,
        "agile_beam": beam(matrix * (1 + 0.01 * np.eye(len(x))), wearer.agile, x).output,
        "from_body": turned * np.sqrt(ceiling / (ceiling + power(turned))),
        "reference": x[0],
    }
    block = {
        "beam_noise": steady.noise,
        "reference_noise": reference_noise,
        "body_noise": body_noise,
        "usual_voice": wearer.usual(wearer.voice, steady.noise),
        "usual_body": wearer.usual(wearer.body, body_noise),
        "coherence": np.minimum(power(of_voice * reference_noise) * body_noise / (voice * body), 1),
    }
    frames = {
        "null": steady.across / max(air - 1, 1),
        "air": power(x[:-1]).mean(0),
        "quietest": power(x[:-1]).min(0),
        "residual": power(residual) * body_noise,
    }
    return candidates, block, frames


def phase_features(widths, candidates, earlier):
    """Zero wherever a position pools several bins."""
    bins = np.cumsum(widths) - widths

    def unit(values):
        return (values / np.abs(values))[:, bins] * (widths == 1)

    def advance(name):
        before = np.vstack([earlier[name], candidates[name][:-1]])
        return unit(candidates[name] * before.conj() * (-1j) ** np.arange(BINS))

    padded = np.pad(candidates["beam"], ((0, 0), (1, 1)))
    steps = padded[:, 1:] * padded[:, :-1].conj()
    turns = {"advance": advance("beam"), "body_advance": advance("from_body")}
    turns["slope"] = unit(-steps[:, 1:] - steps[:, :-1])
    features = {"advance_agreement": (turns["advance"] * turns["body_advance"].conj()).real}
    for name, turn in turns.items():
        features |= {f"{name}_cosine": turn.real, f"{name}_sine": turn.imag}
    return features


def describe(widths, candidates, block, frames, earlier, wearer, activity):
    """Each feature by name as (frame, position), from what `steer` gives."""
    edges = np.concatenate([[0], np.cumsum(widths)])
    powers = {name: means(power(values), edges) for name, values in candidates.items()}
    usual, now = ({name: means(rows, edges) for name, rows in group.items()} for group in (block, frames))
    voice_level, body_level = (block[name][8:128].mean() for name in ("usual_voice", "usual_body"))
    difference = means(power(candidates["agile_beam"] - candidates["beam"]), edges)
    features = {
        "beam_snr": log_ratio(powers["beam"], usual["beam_noise"]),
        "null_snr": log_ratio(now["null"]),
        "reference_snr": log_ratio(powers["reference"], usual["reference_noise"]),
        "body_snr": log_ratio(now["residual"], usual["body_noise"]),
        "reference_over_beam": log_ratio(powers["reference"], powers["beam"]),
        "air_over_reference": log_ratio(now["air"], powers["reference"]),
        "quietest_over_air": log_ratio(now["quietest"], now["air"]),
        "agile_over_beam": log_ratio(powers["agile_beam"], powers["beam"]),
        "agile_difference": log_ratio(difference, usual["beam_noise"]),
        "beam_over_usual": log_ratio(powers["beam"], usual["usual_voice"]),
        "beam_over_level": log_ratio(powers["beam"], voice_level),
        "body_over_usual": log_ratio(now["residual"], usual["usual_body"]),
        "body_over_level": log_ratio(now["residual"], body_level),
        "usual_beam_snr": log_ratio(usual["usual_voice"], usual["beam_noise"]),
        "usual_body_snr": log_ratio(usual["usual_body"], usual["body_noise"]),
        "usual_coherence": 2 * usual["coherence"],
        "place": 2 * np.sqrt(np.arange(len(widths)) / len(widths)) - 1,
        "inexperience": wearer.inexperience,
        "activity": activity[:, None],
    }
    for prefix, name in ("agile", "agile_beam"), ("body", "from_body"), ("reference", "reference"):
        cosine = means(candidates[name] * candidates["beam"].conj(), edges) / np.sqrt(powers[name] * powers["beam"])
        features |= {f"{prefix}_cosine": cosine.real, f"{prefix}_sine": cosine.imag}
    return features | phase_features(widths, candidates, earlier)


def blend(widths, candidates, weights):
    w = weights[..., MARGIN:-MARGIN].repeat(widths, axis=2).swapaxes(0, 1)
    mix = np.array([w[0] + 1j * w[1], w[2] + 1j * w[3], w[4] + 1j * w[5], w[6]]) / (1 + np.exp(-w[7]))
    return np.sum(mix * candidates, 0)


def learn(spectra, beam_output, residual, beam_noise, voice, spoken, rows):
    """The wearer's rows afterwards, without their margins, and each frame's weight in the background."""
    share = np.minimum(power(voice / beam_output), 1)
    correlations = np.sum(spectra[..., :BINS] * (voice * np.sqrt(share)).conj(), axis=1)
    parts = np.stack([correlations.real, correlations.imag], axis=1).reshape(-1, BINS)
    added = np.vstack([np.full(BINS, spoken), power(voice).sum(0), (share * residual).sum(0), parts, parts])
    memory = np.repeat([160, 20], [CORRELATIONS + len(parts), len(parts)])[:, None]
    absence = beam_noise / (beam_noise + 32 * power(voice))
    return np.exp(-spoken / memory) * rows[:, MARGIN:-MARGIN] + added, absence
