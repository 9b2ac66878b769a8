"""What each stage of the guided engine is worth.

Live means over eight scenes of held-out audio. The first rows put other gains where the learned one stands, each
feeding back into the beam and the cues in the same way. The last rows take one part from the shipped model without
training it again, and so overstate that part's worth.
"""

from pathlib import Path
from unittest.mock import patch

import numpy as np
from scipy.special import exp1

import neckband
from benchmarks.bench import Bench, read, table
from benchmarks.guided_quality import HEADER, means
from benchmarks.scoring import scored
from neckband.dsp._guided import CANDIDATES, FEATURES, MARGIN
from neckband.dsp.guided.delay import Delay
from neckband.dsp.guided.gain import LearnedGain
from neckband.separation import guided
from scenes.score import RATE, decibels

BEAM, FROM_BODY, REFERENCE = map(CANDIDATES.index, ("beam", "from_body", "reference"))
SNRS = [FEATURES.index(name) for name in ("beam_snr", "null_snr")]
AGILE_AS_THE_BEAM = {"agile_over_beam": 0, "agile_cosine": 1, "agile_sine": 0, "agile_difference": -2}
BODY_PHASE = [FEATURES.index(name) for name in ("body_cosine", "body_sine")]


class Reference(LearnedGain):
    def __call__(self, candidates):
        return candidates[REFERENCE].copy()


class BeamAlone(LearnedGain):
    def __call__(self, candidates):
        return candidates[BEAM].copy()


class Classical(LearnedGain):
    """A gain on the beam from its SNR, against the greater of the usual ambient power and that across the beam."""

    def __init__(self, model):
        super().__init__(model)
        self.widths = model.shape.widths
        self.late, self.last = Delay(model.shape.gain_lookahead), np.zeros(len(self.widths))
        self.bases = np.random.default_rng(0).uniform(0.1, 1, (16, len(self.widths)))

    def __call__(self, candidates):
        beam, across = np.exp2(self.features[:, SNRS, MARGIN:-MARGIN] / 0.2).transpose(1, 0, 2)
        gains = self.gains(self.late(beam / np.maximum(across, 1)) + 1e-3)
        return (candidates[BEAM] * gains.repeat(self.widths, axis=1)).astype(np.complex64)


class LogMmse(Classical):
    def gains(self, snr):
        gains = np.empty_like(snr)
        for frame, posterior in enumerate(snr):
            prior = np.maximum(0.92 * self.last + 0.08 * np.maximum(posterior - 1, 0), 0.003)
            wiener = prior / (1 + prior)
            gains[frame] = np.minimum(wiener * np.exp(exp1(wiener * posterior) / 2), 1)
            self.last = gains[frame] ** 2 * posterior
        return gains


class Nmf(Classical):
    """Itakura–Saito NMF of the wearer's share, with 16 bases that are learned as they speak."""

    above = below = 1e-3

    def gains(self, snr):
        activations = np.ones((len(snr), len(self.bases)))
        for _ in range(10):
            model = 1 + activations @ self.bases
            activations *= np.sqrt((snr / model**2) @ self.bases.T / ((1 / model) @ self.bases.T))
        model = 1 + activations @ self.bases
        self.above = 0.97 * self.above + self.bases**2 * (activations.T @ (snr / model**2))
        self.below = 0.97 * self.below + activations.T @ (1 / model)
        self.bases = np.sqrt(self.above / self.below)
        return 1 - 1 / model


class NoAgileBeam(LearnedGain):
    def __call__(self, candidates):
        for name, value in AGILE_AS_THE_BEAM.items():
            self.features[:, FEATURES.index(name), MARGIN:-MARGIN] = value
        return super().__call__(candidates[[BEAM, BEAM, FROM_BODY, REFERENCE]])


class NoBodySound(LearnedGain):
    def __call__(self, candidates):
        self.features[:, BODY_PHASE] = candidates[FROM_BODY] = 0
        return super().__call__(candidates)


class NoOverview(LearnedGain):
    def __init__(self, model):
        blind = {"gain.gather.weight": 0 * model.weights["gain.gather.weight"]}
        super().__init__(model._replace(weights={**model.weights, **blind}))


STAGES = {
    "The reference microphone, within the turns": Reference,
    "The beam alone": BeamAlone,
    "The beam and a LogMMSE gain": LogMmse,
    "The beam and NMF bases for the wearer": Nmf,
    "**The learned gain**": LearnedGain,
    "… without the agile beam": NoAgileBeam,
    "… with the body signal only as a guide": NoBodySound,
    "… without the overview": NoOverview,
}


def sdr_with_one_air_microphone(scene: Path) -> float:
    truth = read(scene, "self", "float64")
    return decibels(truth, truth - neckband.separate(read(scene), RATE, air=[0], body=5, live=True).self)


def report(bench: Bench) -> str:
    scenes, rows = bench.held_out().scenes(), []
    for name, stage in STAGES.items():
        with patch.object(guided, "LearnedGain", stage):
            five = means([scored(scene, neckband.separate(read(scene), RATE, live=True).self) for scene in scenes])
            rows.append([name, *five[:3], f"{np.mean([sdr_with_one_air_microphone(scene) for scene in scenes]):.1f}"])
    return table(["", *HEADER[:3], "SDR with one air microphone"], rows)
