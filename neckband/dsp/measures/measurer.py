"""Runs every measure over a stream, and lines their results up."""

import copy
import operator
from collections.abc import Iterable
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from neckband.core.arrays import Flags, Floats
from neckband.dsp._measures import mean_squares, power
from neckband.dsp.measures import features, pitch, spectra
from neckband.dsp.measures.others import OthersDetector, OthersModel, shipped_model
from neckband.dsp.measures.spectra import NarrowSpectra
from neckband.dsp.measures.weighting import AWeighting

T = TypeVar("T")

STEP = 4  # frames. Work is done in whole steps: the detector needs whole strides, and the FFT whole SIMD vectors
MOST_FRAMES = 128 * STEP  # at a time, which bounds the memory
WORN_SECONDS = 300  # after the wearer was last heard
WORN, UNKNOWN = 1, -1


class Frames(NamedTuple):
    """One value of each measure for each hop of the input. A power is a mean square, with full scale at 1."""

    others: Flags  # someone else speaks. False wherever the wearer is not known
    pitch_hz: Floats  # the wearer's, or 0 where it is not voiced or not in a turn
    voice_power: Floats  # of the self track
    ambient_power: Floats  # of the ambient track, A-weighted
    worn: NDArray[np.int8]  # WORN or UNKNOWN: the tracks cannot show that a band is not worn

    @staticmethod
    def join(parts: Iterable["Frames"]) -> "Frames":
        return Frames(*map(np.concatenate, zip(NO_FRAMES, *parts, strict=True)))


NO_FRAMES = Frames(np.zeros(0, bool), *np.zeros((3, 0), np.float32), np.zeros(0, np.int8))  # type: ignore[call-arg]


class Measurer:
    """Measures a stream at any rate, the same however it is cut into blocks.

    Frame k describes samples k·hop to (k + 1)·hop since the start or the last `flush`. It comes out at most `lag`
    samples after the last of them went in.
    """

    _own: Floats  # with `_ambient`, the samples that do not yet fill a step
    _ambient: Floats

    def __init__(self, rate: int, model: OthersModel | None = None) -> None:
        self._rate, self._model = rate, model or shipped_model()
        self.hop = spectra.hop_at(rate)
        self._late = spectra.LAG + self._model.lookahead  # frames, of the slowest measure
        self.lag = (self._late + STEP - 1) * self.hop
        self._begin()

    def process(self, own: Floats, ambient: Floats, speaking: Flags, knows_wearer: bool = True) -> Frames:
        """Takes any number of samples of the two tracks and their turn flags. Returns the frames that are ready."""
        if not len(own) == len(ambient) == len(speaking):
            raise ValueError("the tracks and their flags differ in length")
        size = MOST_FRAMES * self.hop
        if len(own) > size:
            parts = (slice(start, start + size) for start in range(0, len(own), size))
            return Frames.join(self.process(own[part], ambient[part], speaking[part], knows_wearer) for part in parts)
        # A frame takes the flags of its first sample.
        first = speaking[-len(self._own) % self.hop :: self.hop]
        self._speaking += first.tolist()
        self._known += [knows_wearer] * len(first)
        own = np.concatenate((self._own, own), dtype=np.float32)
        ambient = np.concatenate((self._ambient, ambient), dtype=np.float32)
        whole = len(own) - len(own) % (STEP * self.hop)
        self._own, self._ambient = own[whole:], ambient[whole:]
        if not whole:
            return NO_FRAMES
        return self._measure(own[:whole].reshape(-1, self.hop), ambient[:whole].reshape(-1, self.hop))

    def flush(self) -> Frames:
        """Returns the rest, with a last frame that may be short. What follows is measured afresh, as after a gap."""
        owed, short = len(self._known), len(self._own) % self.hop
        if not owed:
            return NO_FRAMES
        if short:
            weighted = copy.deepcopy(self._weighting)(self._ambient[None])[0]
            last_powers = mean_squares(np.array([self._own[-short:], weighted[0, -short:]]))
        silence = np.zeros(self.lag + self.hop, np.float32)
        # The ambient track is held at its last value, since a step from a DC offset would be a click.
        rest = self.process(silence, silence + self._last_ambient(), silence > 0)
        frames = Frames(*(values[:owed] for values in rest))  # type: ignore[arg-type]
        if short:
            frames.voice_power[-1], frames.ambient_power[-1] = last_powers
        self._begin()
        return frames

    def _begin(self) -> None:
        self._own = self._ambient = self._measured_ambient = np.zeros(0, np.float32)
        self._weighting = AWeighting(self._rate)
        self._own_spectra, self._ambient_spectra = NarrowSpectra(self.hop), NarrowSpectra(self.hop)
        self._pitch, self._others = pitch.Pitch(self._rate / self.hop), OthersDetector(self._model)
        self._speaking: list[bool] = []  # for each frame that has begun and not yet gone out
        self._known: list[bool] = []
        self._voice_power: list[float] = []  # with the next two, results that wait for the detector's
        self._ambient_power: list[float] = []
        self._pitch_hz: list[float] = []
        self._measured, self._worn_frames, self._own_silent = 0, 0, True

    def _last_ambient(self) -> float:
        return float((self._ambient if len(self._ambient) else self._measured_ambient)[-1])

    def _measure(self, own: Floats, ambient: Floats) -> Frames:
        """Both are (frame, sample)."""
        weighted, ambient_power = self._weighting(ambient)
        voice_power, pitch_hz, own_bins = mean_squares(own).tolist(), [0.0] * len(own), None
        # Most of a day the self track is digital silence. A step of that leaves nothing in its filters.
        if any(voice_power) or not self._own_silent:
            voice = self._own_spectra(own)
            pitch_hz, own_bins = self._pitch(voice).tolist(), power(voice, features.BINS)
            self._own_silent = not any(voice_power[-STEP:])
        others = self._others(own_bins, power(self._ambient_spectra(weighted), features.BINS))
        # A measure that lags by n frames begins with n results from before the first sample. Those are dropped.
        self._voice_power += voice_power
        self._ambient_power += ambient_power.tolist()
        self._pitch_hz += pitch_hz[max(0, pitch.LAG - self._measured) :]
        others = others[max(0, self._late - self._measured) :]
        self._measured, self._measured_ambient = self._measured + len(own), ambient[-1]
        return self._take(others)

    def _take(self, others: list[bool]) -> Frames:
        """Takes one frame out of the waiting lists for each of `others`. For so few, lists are quicker than arrays."""
        count = len(others)
        speaking, known = _popped(self._speaking, count), _popped(self._known, count)
        pitch_hz = np.array(_popped(self._pitch_hz, count), np.float32) * np.array(speaking, bool)
        return Frames(
            np.array(list(map(operator.and_, others, known)), bool),
            pitch_hz,
            np.array(_popped(self._voice_power, count), np.float32),
            np.array(_popped(self._ambient_power, count), np.float32),
            np.array(self._worn(speaking, known), np.int8),
        )

    def _worn(self, speaking: list[bool], known: list[bool]) -> list[int]:
        worn, left, longest = [], self._worn_frames, WORN_SECONDS * spectra.FRAME_RATE
        for speaks, knows in zip(speaking, known, strict=True):
            left = 0 if not knows else longest if speaks else left - 1
            worn.append(WORN if left > 0 else UNKNOWN)
        self._worn_frames = left
        return worn


def _popped(values: list[T], count: int) -> list[T]:
    first = values[:count]
    del values[:count]
    return first
