"""Which microphones work, judged a quarter of a second at a time.

A channel is marked faulty only when other channels carry signal, so silence and quiet rooms prove nothing.
The body channel is marked slowly and cleared quickly, since without it other people's voices may reach the self track.
A wary monitor does the reverse, for a caller that keeps nothing while the body channel is out.

A body sensor that gives a plausible signal, but not the wearer's voice, is found by sensor.py.
"""

from dataclasses import dataclass

import numpy as np

from neckband.core.arrays import Floats
from neckband.core.options import Layout
from neckband.core.pcm import CLIPPED_SHARE, FULL_SCALE
from neckband.core.tracks import WORKING, Health
from neckband.dsp._samples import moments

WINDOWS_PER_SECOND = 4
PATIENCE = 8  # windows of evidence before a channel's health changes, unless that is urgent
SHORTEST_WINDOW = 256  # samples; fewer prove nothing
AUDIBLE_POWER = 1e-6  # −60 dBFS: what another channel must hear before a constant one is marked
FADE_SAMPLES, FADE_RANGE = 32, 2.5 / 2**15  # a signal that ends within two 16-bit steps faded out; it did not die
ALIKE, UNRELATED = 0.45, 0.15  # correlations between air microphones
LONGEST_PATH = 0.001  # s from one air microphone to another
HISS_POWER = 1e-4  # −40 dBFS: louder than any working body sensor's own hiss
HISS_CORRELATION, HISS_SWING = 0.1, 1.6  # at most: between neighbouring samples; in power across a window


@dataclass
class _Channel:
    is_body: bool
    wary: bool
    health: Health = "ok"
    judged: bool = False
    verdict: Health = "ok"  # the latest one,
    streak: int = 0  # and for how many windows it has stood

    def hear(self, verdict: Health) -> None:
        self.streak = self.streak + 1 if verdict == self.verdict else 1
        self.verdict = verdict
        if self.streak >= PATIENCE or not self.judged or self._is_urgent(verdict):
            self.health = verdict
        self.judged = True

    def _is_urgent(self, verdict: Health) -> bool:
        if verdict == "clipping":
            return self.health == "ok"
        if self.is_body and self.wary:
            return verdict not in WORKING
        if self.is_body:
            return verdict == "ok" and self.health not in WORKING
        return verdict in ("dead", "stuck")


class HealthMonitor:
    """Judges each channel's health from the signals alone."""

    def __init__(self, rate: int, layout: Layout, wary: bool = False) -> None:
        self.window = rate // WINDOWS_PER_SECOND
        self._air = len(layout.air)
        self._reach = round(LONGEST_PATH * rate)
        self._channels = {channel: _Channel(channel == layout.body, wary) for channel in layout.channels}
        self._after_silence = False
        self._last_body_sound: Floats | None = None

    @property
    def health(self) -> dict[int, Health]:
        return {number: channel.health for number, channel in self._channels.items()}

    def observe(self, samples: Floats) -> None:
        """`samples` is (channel, window) with contiguous rows, in the order of the layout's channels."""
        lows, highs, centred, covariance = moments(samples)
        # Sound that begins inside a window may not have reached every microphone by its end.
        partial, self._after_silence = self._after_silence, lows == highs
        if partial or lows == highs or samples.shape[1] < SHORTEST_WINDOW:
            return
        power = covariance.diagonal().tolist()
        unrelated = self._unrelated_air(centred, covariance)
        for row, channel in enumerate(self._channels.values()):
            if lows[row] == highs[row]:
                if max(power) > AUDIBLE_POWER and not (channel.is_body and self._body_faded()):
                    channel.hear("stuck" if highs[row] else "dead")
                continue
            if channel.is_body:
                self._last_body_sound = samples[row].copy()
                is_noise = power[row] > HISS_POWER and _is_hiss(centred[row]) and self._air_hears_sound(centred)
            elif unrelated is None and channel.verdict == "noise":
                continue
            else:
                is_noise = row in (unrelated or ())
            if is_noise:
                channel.hear("noise")
            elif max(highs[row], -lows[row]) >= FULL_SCALE and _is_clipped(samples[row]):
                channel.hear("clipping")
            else:
                channel.hear("ok")

    def _unrelated_air(self, centred: Floats, covariance: Floats) -> list[int] | None:
        """The air rows that miss a sound which two others share. None if no two share one."""
        air = self._air
        if air < 3:
            return None
        level = np.sqrt(covariance.diagonal()[:air]) + 1e-12
        likeness = np.abs(covariance[:air, :air]) / level / level[:, None]
        likeness.flat[:: air + 1] = 0
        best = likeness.max(axis=1).tolist()
        if max(best) < ALIKE:
            return None
        clearest = best.index(max(best))

        def hears_it_with_a_delay(row: int) -> bool:
            lagged = np.correlate(centred[row], centred[clearest, self._reach : -self._reach]) / centred.shape[1]
            return bool(np.abs(lagged).max() > UNRELATED * level[row] * level[clearest])

        return [row for row in range(air) if best[row] < UNRELATED and not hears_it_with_a_delay(row)]

    def _air_hears_sound(self, centred: Floats) -> bool:
        return any(row.any() and not _is_hiss(row) for row in centred[: self._air])

    def _body_faded(self) -> bool:
        """Whether the signal faded rather than died: a working sensor with very low hiss is constant in silence."""
        if (sound := self._last_body_sound) is None:
            return False
        end = np.flatnonzero(sound != sound[-1])[-1] + 2
        return bool(np.ptp(sound[max(0, end - FADE_SAMPLES) : end]) < FADE_RANGE)


def _is_hiss(centred: Floats) -> bool:
    """White and steady, as no voice is."""
    limit = HISS_CORRELATION * (centred @ centred)
    if any(abs(centred[lag:] @ centred[:-lag]) > limit for lag in (1, 2)):
        return False
    power = np.square(centred[: len(centred) // 4 * 4]).reshape(4, -1).sum(axis=1)
    return bool(power.max() < HISS_SWING * power.min())


def _is_clipped(samples: Floats) -> bool:
    return bool(np.count_nonzero(np.abs(samples) >= FULL_SCALE) >= CLIPPED_SHARE * len(samples))
