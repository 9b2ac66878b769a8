"""The options of one run, with the defaults filled in."""

import math
from dataclasses import dataclass

from neckband.core.errors import NeckbandError
from neckband.core.options import Arithmetic
from neckband.dsp.stft import fast_fft_size
from neckband.dsp.tiles import TILE
from neckband.separation.ilrma.options import IlrmaOptions

HOP_SECONDS = 0.064
LIVE_HOP_SECONDS = 0.032  # shorter frames give the window more of them
HOP_FACTORS = 1, 3, 5  # the hop is one of these times a power of two
TOP_HZ = 8000  # above this speech is too faint to fit, so one gain a frame scales that band
ITERATIONS = 50
LIVE_ITERATIONS = 1
BASES = 4
LIVE_BASES = 2
SHARED_BASES = 24


@dataclass(frozen=True)
class Plan:
    """Every setting of one ILRMA run."""

    rate: int
    channels: int
    body: bool
    arithmetic: Arithmetic
    frame: int
    hop: int
    bins: int  # how many of the lowest are demixed; a whole number of tiles
    iterations: int
    bases: int
    shared: bool
    wearer_sources: int | None
    wiener: bool
    informed_start: bool = True  # False starts every activation at random, as the paper does

    @property
    def air_count(self) -> int:
        return self.channels - self.body

    def band(self, low_hz: float, high_hz: float) -> slice:
        """The demixed bins between two frequencies; at least one."""
        low = min(math.ceil(low_hz * self.frame / self.rate), self.bins - 1)
        return slice(low, max(low + 1, min(int(high_hz * self.frame / self.rate), self.bins)))


def make_plan(
    rate: int, channels: int, body: bool, options: IlrmaOptions, arithmetic: Arithmetic = "float", live: bool = False
) -> Plan:
    if not 2 <= channels <= 8:
        raise NeckbandError(f"ILRMA needs 2 to 8 channels, not {channels}. For one channel use --method mono.")
    if options.wearer_sources == channels:
        raise NeckbandError("Two channels give only two sources, so the wearer cannot be both. Use --wearer-sources 1.")
    default_hop = fast_fft_size(rate * (LIVE_HOP_SECONDS if live else HOP_SECONDS), HOP_FACTORS)
    hop = options.hop or (options.frame // 2 if options.frame else default_hop)
    frame = options.frame or hop * max(2, round(2 * default_hop / hop))
    shared = options.source_model == "shared"
    return Plan(
        rate=rate,
        channels=channels,
        body=body,
        arithmetic=arithmetic,
        frame=frame,
        hop=hop,
        bins=max(TILE, min(frame // 2, frame * TOP_HZ // rate) // TILE * TILE),
        iterations=options.iterations or (LIVE_ITERATIONS if live else ITERATIONS),
        bases=options.bases or (SHARED_BASES if shared else LIVE_BASES if live else BASES),
        shared=shared,
        wearer_sources=options.wearer_sources,
        wiener=options.wiener,
    )
