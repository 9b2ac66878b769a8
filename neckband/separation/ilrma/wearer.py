"""Which of ILRMA's sources are the wearer, and their voice at the air microphones."""

import numpy as np
from numpy.typing import NDArray

from neckband.core.arrays import Flags, Floats, Spectra
from neckband.dsp.ilrma_arithmetic import ARITHMETIC, POWER_BITS, Numbers
from neckband.dsp.tiles import TILE
from neckband.separation.ilrma.frames import ScaledFrames
from neckband.separation.ilrma.plan import Plan

Loudness = NDArray[np.float64]  # (reference/last channel, source, frame): each source's power at those two

ENDS = [0, -1]  # the reference and the last channel, which is the body one if there is one
LOWEST_HZ = 100  # below this lie footsteps and DC
SPEECH_HZ = (LOWEST_HZ, 4000)
SPEAKING_SHARE = 0.2  # of the reference's power in that band
HOLD_SECONDS = 0.3
TURN_LEVEL = 0.1  # this and the next are shares of the leading source's typical power
PAUSE_LEVEL = 0.04
LEAST_PAUSE_SHARE = 0.1  # the quietest frames count as pauses even in a monologue
NEIGHBOUR_RATIO = 1.25
OVERSUBTRACTION = 2.0
TINY = 1e-20


def power(spectra: Spectra) -> Floats:
    return np.add(spectra.real**2, spectra.imag**2)


def loudness(plan: Plan, mixing: Spectra, powers: Numbers, levels: Floats) -> Loudness:
    """Each source's power at the reference and at the last channel. `mixing` holds the rows for ENDS."""
    gains = power(mixing)
    gains[..., : plan.band(LOWEST_HZ, plan.rate).start] = 0
    gains = gains.reshape(2, plan.channels, -1, TILE, 1)
    sums = [
        (ARITHMETIC[plan.arithmetic].decode(source, POWER_BITS) @ gain).sum(axis=1)[..., 0]
        for source, gain in zip(powers, gains.swapaxes(0, 1), strict=True)
    ]
    return np.asarray(np.stack(sums, axis=1) * levels.astype(np.float64) ** 2, np.float64)


def wearer_shares(plan: Plan, heard: Loudness, powers: Numbers, levels: Floats, oldest: int = 0) -> Floats:
    """(source, bin): how much of each is the wearer's.

    `powers` and `levels` belong to the last frames of `heard`, in a ring that starts at `oldest`."""
    air, body = heard
    # With no body channel, the wearer is taken to be the loudest of the sources that come and go.
    ranking = np.argsort(-(body.sum(axis=1) if plan.body else air.std(axis=1)), kind="stable")
    if plan.wearer_sources:
        shares = np.zeros((plan.channels, plan.bins), np.float32)
        shares[ranking[: plan.wearer_sources]] = 1
        return shares
    return shares_by_rhythm(plan, (body if plan.body else air)[ranking[0]], powers, levels, oldest)


def shares_by_rhythm(plan: Plan, leader: Loudness, powers: Numbers, levels: Floats, oldest: int) -> Floats:
    """A source is the wearer's as far as it falls silent when the leading source does.

    The body signal is only partly coherent with the voice in the air, so ILRMA spreads the wearer over several sources,
    not the same ones in every band, and most of them weaker in the body channel than leaked noise is."""
    typical = leader @ leader / (leader.sum() + TINY**2)
    around = np.convolve(leader, np.ones(3) / 3)[1:-1][-len(levels) :]
    turns = leader[-len(levels) :] > TURN_LEVEL * typical
    pauses = around <= max(PAUSE_LEVEL * typical, np.sort(around)[int(LEAST_PAUSE_SHARE * len(around))])
    weights = np.roll([turns, pauses], oldest, axis=1).astype(np.float32)
    weights *= (levels / levels.max()) ** 2 / np.maximum(weights.sum(axis=1, keepdims=True), 1)
    means = np.stack([weights @ ARITHMETIC[plan.arithmetic].decode(source, POWER_BITS) for source in powers])
    in_turns, in_pauses = np.log(np.moveaxis(means, 2, 0).reshape(2, plan.channels, -1) + np.float32(TINY))
    remaining = np.exp(np.minimum(mean_over_neighbours(in_pauses - in_turns), 0))
    return np.asarray(np.maximum(1 - OVERSUBTRACTION * remaining, 0), np.float32)


def mean_over_neighbours(values: Floats) -> Floats:
    """Along the last axis, the bins, over a band that widens with frequency."""
    bins = np.arange(values.shape[1])
    low, high = (bins / NEIGHBOUR_RATIO).astype(int), np.minimum((bins * NEIGHBOUR_RATIO).astype(int) + 1, len(bins))
    sums = np.cumsum(np.pad(values, ((0, 0), (1, 0))), axis=1)
    return np.asarray((sums[:, high] - sums[:, low]) / (high - low), np.float32)


def voices(plan: Plan, frames: ScaledFrames, sources: Spectra, mixing: Spectra) -> tuple[Spectra, Flags]:
    """The wearer at the first microphones, (microphone, frame, bin), and the frames that they speak in.

    `mixing` is (microphone, source, bin), already weighted by the wearer's shares."""
    voice = frames.spectra[: len(mixing)].copy()
    heard, above = voice[..., : plan.bins], voice[..., plan.bins :]
    own = np.einsum("mni,nji->mji", mixing, sources)  # projection back, the paper's (20) and (21)
    own_power, other_power = power(own), power(heard - own)

    def share(band: slice) -> Floats:
        part = own_power[..., band].sum(axis=2)
        return np.asarray(np.divide(part, part + other_power[..., band].sum(axis=2) + np.float32(TINY)), np.float32)

    if plan.wiener:
        heard *= own_power / (own_power + other_power + np.float32(TINY))  # the paper's (23)
    else:
        heard[:] = own
    above *= share(slice(plan.bins // 2, None))[..., None]
    voice *= frames.levels[:, None]
    return voice, (share(plan.band(*SPEECH_HZ))[0] > SPEAKING_SHARE) & frames.audible


class TurnHolder:
    """Flags for frames → flags for the samples that synthesis gives out, held over the gaps between words."""

    def __init__(self, plan: Plan) -> None:
        self._hop = plan.hop
        self._past = np.zeros(round(HOLD_SECONDS * plan.rate / plan.hop) + plan.frame // plan.hop - 1, bool)

    def __call__(self, speaking: Flags) -> Flags:
        joined = np.concatenate([self._past, speaking])
        self._past = joined[len(speaking) :]
        return np.repeat(np.convolve(joined, np.ones(len(self._past) + 1), "valid") > 0, self._hop)
