"""Made-up instrumental music on sampled instruments, since the corpus has only three pieces."""

from pathlib import Path

import fluidsynth
import numpy as np

from neckband.core.arrays import Floats
from scenes.render import RATE
from training.signals import Rng, log_uniform, pick, samples

VOICE_PROGRAMS = (52, 53, 54, 85, 91)  # in General MIDI, from 0: choirs and synthetic voices
INSTRUMENTS = [program for program in range(128) if program not in VOICE_PROGRAMS]
LEADS = [*range(24, 32), *range(40, 43), *range(56, 80), 22, 110, 111]  # those that are most like a voice
SCALES = [(0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 10), (0, 3, 5, 6, 7, 10), (0, 2, 4, 7, 9)]
DRUM_CHANNEL, DRUM_KEYS = 9, (35, 82)
TICKS_A_BEAT = 4


class Orchestra:
    """Plays random pieces from a General MIDI sound font."""

    def __init__(self, sound_font: Path) -> None:
        self._synth = fluidsynth.Synth(0.3, RATE, **{"synth.reverb.active": 0, "synth.chorus.active": 0})
        self._font = self._synth.sfload(str(sound_font))

    def piece(self, length: int, rng: Rng) -> Floats:
        synth, tick = self._synth, samples(log_uniform(rng, 0.07, 0.2))
        synth.system_reset()
        scale, key = pick(SCALES, rng), rng.integers(12)
        notes = [note for note in range(24, 100) if (note - key) % 12 in scale]
        parts = [Part(synth, self._font, channel, notes, rng) for channel in range(pick([1, 1, 2, 3, 4, 5], rng))]
        drums = rng.integers(*DRUM_KEYS, size=pick([0, 0, 3, 6], rng))
        pattern = rng.random((4 * TICKS_A_BEAT, len(drums))) < rng.uniform(0.05, 0.5, len(drums))
        synth.program_select(DRUM_CHANNEL, self._font, 128, pick([0, 8, 16, 24, 25, 32, 40], rng))
        ticks = []
        for number in range(length // tick + 1):
            for part in parts:
                part.play()
            for drum in drums[pattern[number % len(pattern)]]:
                synth.noteon(DRUM_CHANNEL, int(drum), int(rng.integers(50, 120)))
            ticks.append(synth.get_samples(tick)[::2])
        return np.concatenate(ticks)[:length].astype(np.float32)


class Part:
    """One instrument, which wanders over a scale in single notes or chords."""

    def __init__(self, synth: fluidsynth.Synth, font: int, channel: int, notes: list[int], rng: Rng) -> None:
        self._synth, self._channel, self._notes, self._rng = synth, channel, notes, rng
        lead = channel == 0 and rng.random() < 0.6
        synth.program_select(channel, font, 0, pick(LEADS if lead else INSTRUMENTS, rng))
        synth.cc(channel, 1, pick([0, int(rng.integers(128))], rng))  # vibrato
        self._home = self._degree = int(len(notes) * (rng.uniform(0.3, 0.7) if lead else rng.uniform(0.1, 0.8)))
        self._chord = 1 if lead else pick([1, 1, 2, 3], rng)
        self._ticks = pick([(1, 2), (1, 2, 2, 3, 4), (2, 4, 8), (8, 16)], rng)
        self._rests, self._bends = rng.uniform(0, 0.4), rng.random() < 0.25
        self._left = 0
        self._sounding: list[int] = []

    def play(self) -> None:
        """Called once a tick."""
        synth, rng = self._synth, self._rng
        if self._bends:
            synth.pitch_bend(self._channel, int(rng.normal(0, 1500)))
        self._left -= 1
        if self._left > 0:
            return
        for note in self._sounding:
            synth.noteoff(self._channel, note)
        self._left = pick(self._ticks, rng)
        self._degree = round(self._degree + 0.2 * (self._home - self._degree) + rng.normal(0, 2))
        self._sounding = [] if rng.random() < self._rests else self._notes[max(0, self._degree) :: 2][: self._chord]
        for note in self._sounding:
            synth.noteon(self._channel, note, int(rng.integers(55, 125)))
