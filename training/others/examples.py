"""Ambient tracks with and without other people's speech.

Talkers, backgrounds and what the real engine leaves of a wearer are each rendered once, as spectra. Since the
detector's front end is linear, examples are then mixed from those at little cost.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.ndimage import binary_closing, maximum_filter1d, minimum_filter1d, uniform_filter1d

from neckband import Layout, Separator, Tracks
from neckband.core.arrays import Flags, Floats, Spectra
from neckband.dsp._measures import mean_squares, power
from neckband.dsp.measures import features, spectra
from neckband.dsp.measures.spectra import NarrowSpectra
from neckband.dsp.measures.weighting import AWeighting
from scenes.render import RATE
from training.corpus import Corpus
from training.mixtures import Place, mixture
from training.others.music import Orchestra
from training.signals import (
    Rng,
    add_at,
    coloured,
    draw,
    faded,
    gain,
    harmonic,
    log_uniform,
    pick,
    samples,
    sped,
    unit_rms,
    wander,
    white,
)
from training.sounds import ambient_source, other_voices, strung, wind

HOP = spectra.hop_at(RATE)
FRAMES = 768  # about 15 s
LENGTH = FRAMES * HOP
SPEECH_DB = -30  # against an utterance's loudest frame
LONGEST_PAUSE_FRAMES = 15  # that still counts as speech
UNSURE_FRAMES = 2  # either side of an edge
BACKGROUNDS = {
    "recorded": 0.38,
    "machinery": 0.08,
    "synthetic": 0.09,
    "music": 0.22,
    "motor": 0.14,
    "vocal": 0.07,
    "wind": 0.02,
}
AUDIBLE_DB, AUDIBLE_FRAMES = -4, 35  # speech over noise, and the stretch over which that is taken
SPEECH_SHARE = 0.55  # of the examples
CROWD_SIZES = (6, 20)  # a murmur of so many is noise, not someone speaking


class Talker(NamedTuple):
    """Someone who speaks now and then, in a room, with a power of 1 while they do."""

    spectra: Spectra
    speaks: Flags


class SeparatedScene(NamedTuple):
    """What the engine made of a scene, on a scale where that scene's ambient sound has a power of 1."""

    own: Spectra  # the self track
    remains: Spectra  # the wearer's voice in the ambient track
    missed: Flags  # the wearer spoke outside the turns, which the detector cannot tell from another's speech


class Example(NamedTuple):
    """The detector's input, and what it should say of each frame: 1 for speech, 0 for none, -1 for either."""

    features: Floats
    verdicts: np.ndarray


def heard(x: np.ndarray, weighted: bool = True) -> Spectra:
    """As the detector's front end gives it, with each frame at its own time."""
    hops = np.pad(x.astype(np.float32), (0, spectra.LAG * HOP)).reshape(-1, HOP)
    return NarrowSpectra(HOP)(AWeighting(RATE)(hops)[0] if weighted else hops)[spectra.LAG :, features.BINS].copy()


def level(sound: Spectra) -> np.float32:
    return np.float32(np.sqrt(np.vdot(sound, sound).real / sound.size) + 1e-12) if len(sound) else np.float32(1)


def levelled(sound: Spectra) -> Spectra:
    return sound * (1 / level(sound))


def in_room(x: np.ndarray, rng: Rng) -> np.ndarray:
    return Place(1, False, rng).from_afar(x, log_uniform(rng, 0.4, 4), rng.uniform(0, 360))[0]


def talker(corpus: Corpus, rng: Rng) -> Talker:
    dry, speaks = np.zeros(LENGTH, np.float32), np.zeros(FRAMES, bool)
    longest_pause, voice = pick([0.3, 3, 6], rng), pick(other_voices(corpus, rng), rng)
    at = int(rng.uniform(0, longest_pause) * spectra.FRAME_RATE)
    while at < FRAMES - 10:
        voice = voice if rng.random() < 0.7 else pick(other_voices(corpus, rng), rng)
        size = min(len(voice), samples(log_uniform(rng, 0.5, 12)))
        turn = sped(voice[rng.integers(len(voice) - size + 1) :][:size], rng, 1.3) / voice.std()
        turn = (turn * faded(len(turn), 300))[: min(len(turn) // HOP, FRAMES - at) * HOP]
        frames = np.mean(turn.reshape(-1, HOP) ** 2, axis=1)
        speaks[at : at + len(frames)] = frames > max(frames.max(), 8) * 10 ** (SPEECH_DB / 10)
        add_at(dry, at * HOP, turn * gain(rng.normal(0, 2.5)))
        at += len(frames) + int(rng.uniform(0.2, 1) * longest_pause * spectra.FRAME_RATE)
    margin = LONGEST_PAUSE_FRAMES
    speaks = binary_closing(np.pad(speaks, margin), np.ones(margin))[margin:-margin]
    sound = heard(in_room(dry, rng) if rng.random() < 0.93 else dry)
    return Talker(sound / level(sound[speaks]), speaks)


def motor(rng: Rng) -> np.ndarray:
    """Engines, tools and sirens: pitched like a voice, and revving."""
    pace = RATE * log_uniform(rng, 0.15, 4)
    revs = wander(rng, LENGTH, pace)
    pitch = log_uniform(rng, 30, 700) * 2 ** (
        rng.uniform(0, 0.5) * revs + rng.uniform(0, 0.03) * wander(rng, LENGTH, 200)
    )
    sound = unit_rms(coloured(harmonic(pitch, rng), rng, 6, tilt_db=rng.uniform(-2, 5)))
    sound += gain(rng.uniform(-30, 3)) * unit_rms(coloured(white(rng, LENGTH), rng, 4, tilt_db=rng.uniform(-6, 0)))
    return sound * gain(rng.uniform(0, 8) * revs + rng.uniform(0, 6) * wander(rng, LENGTH, pace))


def background(corpus: Corpus, orchestra: Orchestra, rng: Rng) -> Spectra:
    match kind := draw(BACKGROUNDS, rng):
        case "music":
            x = orchestra.piece(LENGTH, rng)
        case "motor":
            x = motor(rng)
        case "machinery":
            x = strung([pick(corpus.noises[kind], rng) for _ in range(3)], LENGTH, rng, 1.5)
        case "wind":
            x = wind(1, LENGTH, rng)[0]
        case _:
            x = ambient_source(corpus, kind, LENGTH, rng)
    return levelled(heard(in_room(x, rng) if rng.random() < 0.7 else x))


def wearer(corpus: Corpus, rng: Rng) -> SeparatedScene:
    scene = mixture(corpus, rng, LENGTH, "sound")
    body = len(scene.samples) - 1
    separator = Separator(RATE, Layout(tuple(range(body)), body))
    tracks = Tracks.join([separator.process(scene.samples.T), separator.flush()])
    scale = 1 / level(heard(scene.samples[0] - scene.own))
    missed = ((np.abs(scene.dry) > 0.1) & ~tracks.speaking).reshape(-1, HOP).any(axis=1)
    own, remains = heard(tracks.self, weighted=False), heard(scene.own - tracks.self)
    return SeparatedScene(own * scale, remains * scale, maximum_filter1d(missed, 2 * LONGEST_PAUSE_FRAMES))


def equaliser(ripple_db: float, rng: Rng) -> Floats:
    octaves = np.log2(features.HZ / 1000)
    bumps = np.interp(octaves, np.linspace(-4, 2, 9), rng.normal(0, ripple_db, 9))
    return gain(bumps + rng.normal(0, ripple_db / 2) * octaves)


def warped(sound: Spectra, frames: int, rng: Rng) -> Spectra:
    """A stretch of it. Only half get another pace and pitch, or the detector would know noise by that distortion."""
    if rng.random() < 0.5:
        return sound[rng.integers(len(sound) - frames + 1) :][:frames]
    pace = log_uniform(rng, 0.7, min(1.6, (len(sound) - 1) / frames))
    times = (rng.uniform(0, len(sound) - pace * frames) + pace * np.arange(frames)).astype(int)
    places = np.round((features.HZ * log_uniform(rng, 0.6, 1.3) - features.HZ[0]) / (features.HZ[1] - features.HZ[0]))
    last = len(features.HZ) - 1
    bins = (last - np.abs(last - places)).clip(0).astype(int)  # what lies above the top is mirrored
    return sound.take(times[:: pick([1, 1, 1, -1], rng)], 0).take(bins, 1)


def frame_powers(sound: Spectra) -> Floats:
    return mean_squares(sound.view(np.float32))


class Sounds:
    """The rendered parts, and examples mixed from them."""

    def __init__(self, corpus: Corpus, sound_font: Path, counts: tuple[int, int, int], rng: Rng) -> None:
        """`counts` is how many talkers, backgrounds and wearers to render."""
        orchestra = Orchestra(sound_font)
        self._talkers = [talker(corpus, rng) for _ in range(counts[0])]
        self._backgrounds = [background(corpus, orchestra, rng) for _ in range(counts[1])]
        self._crowds = [self._crowd(rng) for _ in range(counts[1] // 8)]
        self._wearers = [wearer(corpus, rng) for _ in range(counts[2])]
        self._hiss = heard(white(rng, 8 * LENGTH), weighted=False)

    def _crowd(self, rng: Rng) -> Spectra:
        busy = [talker.spectra for talker in self._talkers if talker.speaks.mean() > 0.5]
        voices = [np.roll(pick(busy, rng), rng.integers(FRAMES), 0) for _ in range(rng.integers(*CROWD_SIZES))]
        return levelled(np.sum([voice * gain(rng.normal(0, 3)) for voice in voices], axis=0))

    def _wash(self, frames: int, rng: Rng) -> Spectra:
        """The bed of most places: coloured noise, whose resonances swell and fade."""
        hiss = self._hiss[rng.integers(len(self._hiss) - frames) :][:frames]
        swell = wander(rng, frames, log_uniform(rng, 10, 200))[:, None] * np.float32(rng.uniform(0, 1))
        peaks = gain(rng.uniform(5, 22) * (rng.random(len(features.HZ)) < rng.uniform(0, 15) / features.HZ)) - 1
        changing = peaks + equaliser(6, rng) * pick([0, 0.3], rng)
        return levelled(hiss * (equaliser(4, rng) * (1 + changing * np.exp(swell))))

    def _noise(self, frames: int, rng: Rng) -> Spectra:
        """With a power of 1."""
        out = self._wash(frames, rng) * gain(rng.uniform(-6, 15) if rng.random() < 0.35 else -rng.uniform(6, 60))
        if rng.random() < 0.25:
            crowd = pick(self._crowds, rng)[rng.integers(FRAMES - frames + 1) :][:frames]
            out += crowd * (equaliser(4, rng) * gain(rng.uniform(0, 10)))
        for number in range(pick([1, 1, 1, 2, 2, 3, 4], rng)):
            sound, edge = warped(pick(self._backgrounds, rng), frames, rng), rng.integers(frames)
            part = pick([slice(None)] * 8 + [slice(edge), slice(edge, None)], rng)
            out[part] += sound[part] * (equaliser(4, rng) * gain(-rng.uniform(0, 12) if number else 0))
        return levelled(out)

    def _speech(self, part: slice, snr_db: float, rng: Rng) -> Talker:
        voice, colour = pick(self._talkers, rng), equaliser(2.5, rng)
        sample = voice.spectra[::8]
        colour *= gain(snr_db) * level(sample) / level(sample * colour)
        return Talker(voice.spectra[part] * colour, voice.speaks[part].copy())

    def example(self, frames: int, rng: Rng) -> Example:
        part = slice(start := rng.integers(FRAMES - frames + 1), start + frames)
        ambient, verdicts = self._noise(frames, rng), np.zeros(frames, np.int8)
        snr_db = rng.uniform(-1, 12) if rng.random() < 0.6 else rng.uniform(12, 40)
        if rng.random() < 0.12:  # someone far off, well under the noise
            ambient += self._speech(part, rng.uniform(-20, -10), rng).spectra
        own, volume, person = None, gain(rng.uniform(-85, -35)), None
        if rng.random() < 0.4:
            person = pick(self._wearers, rng)
            strength = gain(pick([0, max(snr_db, 0)], rng) + rng.uniform(-6, 6))
            own = power(person.own[part] * (strength * volume))
            ambient += person.remains[part] * (strength * gain(rng.uniform(-4, 3)))
        if rng.random() < SPEECH_SHARE:
            voice = self._speech(part, snr_db, rng)
            if own is not None and rng.random() < 0.6:  # they take turns
                waits = own.any(axis=1)
                voice.spectra[waits], voice.speaks[waits] = 0, False
            verdicts = verdicts_on(voice, ambient)
            ambient += voice.spectra
        if person:
            verdicts[person.missed[part] & (verdicts == 0)] = -1
        if rng.random() < 0.04:  # digital silence, as in a pause or at the end
            edge = rng.integers(frames)
            silent = pick([slice(edge), slice(edge, None)], rng)
            ambient[silent], verdicts[silent] = 0, 0
        return Example(features.Features()(own, power(ambient * volume)), verdicts)


def verdicts_on(voice: Talker, noise: Spectra) -> np.ndarray:
    """The labels. Either will do at the edges of speech and under loud noise, or the detector would learn to guess."""
    speech, rest = (uniform_filter1d(frame_powers(x), AUDIBLE_FRAMES) for x in (voice.spectra, noise))
    sure = minimum_filter1d(voice.speaks, 2 * UNSURE_FRAMES + 1) & (speech > rest * 10 ** (AUDIBLE_DB / 10))
    return np.where(sure, 1, -maximum_filter1d(voice.speaks, 2 * UNSURE_FRAMES + 1).astype(int)).astype(np.int8)
