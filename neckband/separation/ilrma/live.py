"""ILRMA on a stream: each block joins a window of frames, and the fit goes on from where it was."""

import numpy as np

from neckband.core.arrays import Flags, Floats, Spectra
from neckband.core.options import Arithmetic
from neckband.dsp.stft import Synthesis
from neckband.separation.engine import Estimate
from neckband.separation.ilrma.fit import first_demixer, first_model, iterate
from neckband.separation.ilrma.frames import Framer, ScaledFrames
from neckband.separation.ilrma.options import DEFAULTS, IlrmaOptions
from neckband.separation.ilrma.plan import Plan, make_plan
from neckband.separation.ilrma.wearer import ENDS, TINY, Loudness, TurnHolder, loudness, power, voices, wearer_shares

DELAY_SECONDS = 0.48
WINDOW_SECONDS = 8.0
LEAST_WINDOW_FRAMES = 32
HISTORY_SECONDS = 30.0  # over which the sources' loudness is compared


class LiveIlrma:
    """The streaming ILRMA engine."""

    def __init__(
        self,
        rate: int,
        channels: int,
        *,
        body: bool,
        options: IlrmaOptions = DEFAULTS,
        arithmetic: Arithmetic = "float",
    ) -> None:
        plan = self._plan = make_plan(rate, channels, body, options, arithmetic, live=True)
        self.lag = plan.frame - plan.hop
        self.block = max(1, int(DELAY_SECONDS * rate - self.lag) // plan.hop) * plan.hop
        self._framer, self._synthesis = Framer(plan), Synthesis(1, plan.frame, plan.hop)
        self._holder = TurnHolder(plan)
        self._window: FittedWindow | None = None

    def step(self, samples: Floats) -> Estimate:
        frames = self._framer(samples)
        if frames.audible.any():
            self._window = self._window or FittedWindow(self._plan, frames)
            voice, spoken = self._window.separate(frames)
        else:
            voice, spoken = 0 * frames.spectra[:1], frames.audible
        return Estimate(self._synthesis(voice)[0], self._holder(spoken))


class FittedWindow:
    """The last audible frames, in a ring, and the fit to them."""

    def __init__(self, plan: Plan, first: ScaledFrames) -> None:
        self._plan = plan
        self._size = max(round(WINDOW_SECONDS * plan.rate / plan.hop), LEAST_WINDOW_FRAMES)
        self._history = max(round(HISTORY_SECONDS * plan.rate / plan.hop), 2 * self._size)
        self._mixture = np.ascontiguousarray(first.mixture[:, first.audible])
        self._demixer = first_demixer(plan, self._mixture)
        self._model = first_model(plan, first.cue(plan)[first.audible])
        self._powers = self._demixer.powers(self._mixture)
        self._levels = first.levels[first.audible]
        self._oldest = 0
        self._loudness = np.zeros((2, plan.channels, 0))

    def separate(self, frames: ScaledFrames) -> tuple[Spectra, Flags]:
        plan, demixer = self._plan, self._demixer
        if self._loudness.size:
            self._admit(frames)
        for _ in range(plan.iterations):
            iterate(demixer, self._model, self._mixture, self._powers)
        mixing = demixer.mixing(ENDS)
        self._remember(frames, loudness(plan, mixing, demixer.powers(frames.mixture), frames.levels))
        shares = wearer_shares(plan, self._loudness, self._powers, self._levels, self._oldest)
        return voices(plan, frames, demixer.sources(frames.mixture), mixing[:1] * shares)

    def _remember(self, frames: ScaledFrames, heard: Loudness) -> None:
        # Just after a sudden change the sources can be huge and cancel. Unchecked, that would outweigh the history.
        possible = power(frames.spectra[ENDS]).sum(axis=2) * frames.levels.astype(np.float64) ** 2
        heard, possible = heard[..., frames.audible], possible[:, None, frames.audible]
        heard *= possible / np.maximum(heard.sum(axis=1, keepdims=True), possible + TINY**2)
        self._loudness = np.concatenate([self._loudness, heard], axis=2)[..., -self._history :]

    def _admit(self, frames: ScaledFrames) -> None:
        model, levels = self._model, frames.levels[frames.audible]
        mixture = np.ascontiguousarray(frames.mixture[:, frames.audible])
        usual = model.activations.mean(axis=2, keepdims=True).astype(mixture.dtype)
        activations, powers = np.repeat(usual, len(levels), axis=2), self._demixer.powers(mixture)
        model.update_activations(activations, powers)
        if len(self._levels) < self._size:
            self._mixture = np.concatenate([self._mixture, mixture], axis=1)
            self._powers = np.concatenate([self._powers, powers], axis=2)
            self._levels = np.concatenate([self._levels, levels])
            model.activations = np.concatenate([model.activations, activations], axis=2)
        else:
            slots = (self._oldest + np.arange(len(levels))) % len(self._levels)
            self._mixture[:, slots], self._levels[slots], model.activations[..., slots] = mixture, levels, activations
            self._oldest = (self._oldest + len(levels)) % len(self._levels)
