"""The wearer's speech, whispers, murmurs and vocal sounds, each as a pair: (air/body, sample)."""

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter, uniform_filter1d

from scenes.render import RATE, hiss_like, speaking_rms
from training.corpus import Corpus
from training.signals import (
    Rng,
    coloured,
    convolved,
    draw,
    faded,
    gain,
    istft,
    log_uniform,
    minimum_phase,
    pick,
    samples,
    sped,
    stft,
    wander,
    white,
)
from training.vocal import vocal_sound

FRAME = 512
HZ = fft.rfftfreq(FRAME, 1 / RATE).astype(np.float32)
VOICES = {"wearers": 0.53, "talkers": 0.44, "children": 0.03}
DEEP_SHARE = 0.25  # of the voices, whose lowest harmonics are made strong


def levelled(pair: np.ndarray) -> np.ndarray:
    """Each channel at 1 while it sounds."""
    return (pair / np.array([[speaking_rms(x) + 1e-9] for x in pair])).astype(np.float32)


def drift(shape: tuple[int, ...], looseness: float, rng: Rng) -> np.ndarray:
    """(frame, bin): tissue is no fixed filter. Its phase wanders, and the more so as the frequency rises."""
    level, phase = uniform_filter(white(rng, 2, *shape), (1, 14, 9)) * np.float32(11 * looseness)
    phase *= np.minimum(3, 0.3 + HZ / np.float32(rng.uniform(400, 1200)))
    return np.exp(0.3 * level) * (np.cos(phase) + 1j * np.sin(phase))


def with_modelled_body(voice: np.ndarray, looseness: float, rng: Rng) -> np.ndarray:
    """Tissue carries the larynx well and the mouth poorly: the formants and consonants fade."""
    spectra = stft(voice, FRAME)
    power = np.abs(spectra) ** 2 + 1e-12
    loudness = power.sum(1, keepdims=True)
    log_envelope = np.log(uniform_filter(power / loudness, (2, 11)).clip(1e-9)) / 2
    formants = log_envelope - np.average(log_envelope, 0, np.sqrt(loudness[:, 0]))
    body = spectra * minimum_phase(-looseness * rng.uniform(0.3, 0.9) * formants.clip(-2.5, 2.5).astype(np.float32))
    voicing = power[:, HZ < 1000].sum(1, keepdims=True) / loudness
    body *= voicing ** rng.uniform(0.5, 2) * (loudness / loudness.mean() + 0.03) ** -rng.uniform(0, 0.25)
    body *= drift(body.shape, looseness, rng)
    sensor = coloured(istft(body, len(voice)), rng, 4, high=log_uniform(rng, 500, 3000), order=rng.uniform(1, 3))
    return np.array([voice, sensor])


def breathed(x: np.ndarray, breath: np.ndarray) -> np.ndarray:
    """The spectral envelope of x on a noise."""
    envelope = np.sqrt(uniform_filter(np.abs(stft(x, 256)) ** 2, (2, 7)).clip(0))
    return istft(envelope * stft(breath, 256), len(x))


def whispered(pair: np.ndarray, shared: float, rng: Rng) -> np.ndarray:
    """Both envelopes on breath noise. `shared` is the correlation between the two sensors' noises."""
    breath, other = white(rng, 2, pair.shape[1])
    in_body = shared * breath + (1 - shared**2) ** 0.5 * other
    out = np.array([breathed(pair[0], breath), breathed(pair[1], in_body)])
    return levelled(coloured(out, rng, 1, low=rng.uniform(300, 700)))


def with_own_timbre(voice: np.ndarray, rng: Rng) -> np.ndarray:
    """For wearers and their partners alike, so that timbre alone cannot tell them apart."""
    return coloured(voice, rng, 3, low=log_uniform(rng, 25, 130), tilt_db=rng.uniform(-2, 2.5))


class Wearer:
    """One person with one body sensor. All that they utter is at about 1 in the air."""

    def __init__(self, corpus: Corpus, looseness: float, rng: Rng) -> None:
        """`looseness` is 1 for a sensor on the skin, and less for one whose signal is nearer to a copy of the air's."""
        self._corpus, self._looseness, self._rng = corpus, looseness, rng
        source = draw(VOICES, rng)
        self.real_body = source == "wearers" and looseness == 1
        clips = pick(corpus.wearers, rng) if source == "wearers" else getattr(corpus, source)
        pair = sped(pick(clips, rng), rng, 1.3)
        if not self.real_body:
            pair = with_modelled_body(np.atleast_2d(pair)[0], looseness, rng)
        if rng.random() < DEEP_SHARE:
            shelf = np.interp(HZ, [90, 250], [rng.uniform(3, 14), 0])
            pair = convolved(pair, fft.irfft(minimum_phase(shelf / 8.686)))
        air = with_own_timbre(pair[0], rng)
        self.pair = levelled(np.array([air, pair[1]]))
        self._shared_breath = pick([1, 0, rng.uniform(0, 1)], rng)
        self._real_murmurs = rng.random() < 0.6

    def speech(self, seconds: float) -> np.ndarray:
        size = min(samples(seconds), self.pair.shape[1])
        turn = sped(self.pair[:, self._rng.integers(self.pair.shape[1] - size + 1) :][:, :size], self._rng, 1.1)
        return turn * faded(turn.shape[1], 400)

    def _loud_piece(self, seconds: float) -> np.ndarray:
        size = min(samples(seconds), self.pair.shape[1] // 2)
        energy = np.cumsum(self.pair[0] ** 2, dtype=float)
        energies = (energy[size:] - energy[:-size])[::64]
        start = 64 * self._rng.choice(np.flatnonzero(energies >= np.quantile(energies, 0.5)))
        return self.pair[:, start : start + size] * faded(size, int(self._rng.integers(200, 700)))

    def aside(self) -> np.ndarray:
        """A word or a hum."""
        pair = sped(self._loud_piece(log_uniform(self._rng, 0.18, 0.7)), self._rng, 1.15)
        if self._rng.random() < 0.25:  # with closed lips
            pair[0] = coloured(pair[0], self._rng, 2, high=self._rng.uniform(300, 700), order=1.5)
        return pair / np.float32(speaking_rms(pair[0]) + 1e-9)

    def whisper(self, seconds: float) -> np.ndarray:
        return whispered(self._loud_piece(seconds), self._shared_breath, self._rng)

    def murmur(self) -> np.ndarray:
        """Speech too soft to voice. The body's signal is a NAM microphone's or is modelled; the air's is modelled."""
        rng = self._rng
        if self._real_murmurs:
            body = sped(pick(self._corpus.murmurs, rng)[:: pick([1, 1, -1], rng)], rng, 1.35)
            air = breathed(body, white(rng, len(body)))
            air = coloured(air, rng, 2, low=rng.uniform(300, 900), tilt_db=pick([0, rng.uniform(0, 6)], rng))
            return levelled(np.array([air, coloured(body, rng, 3)]) * faded(len(body), 200))
        air, body = whispered(self._loud_piece(rng.uniform(0.8, 4)), pick([0, rng.uniform(0, 0.6)], rng), rng)
        moving = coloured(white(rng, len(body)), rng, 3, high=rng.uniform(50, 200))  # the jaw and the tongue
        moving *= gain(6 * wander(rng, len(body), RATE / 10)) * faded(len(body), 800)
        return levelled(np.array([air, body + moving / moving.std() * gain(rng.uniform(-15, 0))]))

    def vocal(self) -> np.ndarray:
        """A laugh, cough or sneeze, through the mean response of this wearer's sensor."""
        rng = self._rng
        air = vocal_sound(self._corpus, rng)
        in_air, in_body = (uniform_filter1d(np.mean(np.abs(stft(x, FRAME)) ** 2, 0), 9) for x in self.pair)
        spectra = stft(air, FRAME) * np.sqrt(in_body.clip(0) / in_air.clip(1e-6 * in_air.max()))
        body = istft(spectra * drift(spectra.shape, self._looseness, rng), len(air))
        if rng.random() < 0.5:  # it may shake the neck more than its sound would suggest
            body *= gain(rng.uniform(-6, 6)) / (speaking_rms(body) + 1e-9)
        return np.array([air, body], np.float32)

    def hiss(self, recorded: np.ndarray) -> np.ndarray:
        """The sensor's own noise. `recorded` is 1 where a real recording already brings it."""
        rng, length = self._rng, len(recorded)
        if self.real_body:
            return (hiss_like(self.pair[1], length, rng) * np.sqrt(1.3 - recorded**2)).astype(np.float32)
        hiss = coloured(white(rng, length), rng, 3, high=log_uniform(rng, 1000, 8000), tilt_db=rng.uniform(-3, 0))
        return hiss / hiss.std() * gain(-rng.uniform(18, 45))
