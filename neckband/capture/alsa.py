"""All microphones from one ALSA device, which is opened in its own format and at its own rate."""

import errno
import itertools
import os
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from neckband.capture.cards import CardError, Offer, Rejected, TooFewChannels, Unsupported, explain, library, offer
from neckband.capture.resampler import Resampler
from neckband.capture.slots import SlotAligner, is_constant
from neckband.config import Config
from neckband.config.values import HIGHEST_RATE, LOWEST_RATE, MOST_SLOTS, OPUS_RATES
from neckband.core.arrays import Floats
from neckband.core.pcm import floats, unpack

READ_SECONDS = 0.256  # long reads mean few wake-ups
PERIODS = 8  # reads that the card should hold before it overruns
MUTE_SECONDS = 10  # no working microphone keeps one value for this long


class Overrun(Exception):
    """The card's buffer filled and samples were lost. The next read goes on from the present."""


def track_rate(card_rate: int, config: Config) -> int:
    """The tracks' rate when the config names none: the card's, or the next lower that the store's format holds."""
    if config.format == "opus":
        return max(rate for rate in OPUS_RATES if rate <= card_rate)
    return min(card_rate, HIGHEST_RATE)


def rate_choices(offered: Offer, config: Config) -> list[tuple[int, int]]:
    """Pairs of the card's rate and the tracks' rate, the best first."""
    wanted = config.rate or (LOWEST_RATE if offered.converts else None)

    def drawbacks(pair: tuple[int, int]) -> tuple[int, ...]:
        """Worst first: upsampling, a needlessly fast card, an uneven ratio, 44.1 kHz, and then any higher rate."""
        card_rate, rate = pair
        return max(rate - card_rate, 0), card_rate > HIGHEST_RATE, card_rate % rate > 0, rate == 44100, card_rate

    own = (rate for rate in offered.rates if rate >= LOWEST_RATE)
    return sorted(((rate, wanted or track_rate(rate, config)) for rate in own), key=drawbacks)


def open_pcm(device: str, channels: int, rate: int, sample_format: str) -> Any:
    """The card may silently grant other settings, so check them with `info()`."""
    alsa = library()
    try:
        return alsa.PCM(
            alsa.PCM_CAPTURE,
            device=device,
            channels=channels,
            rate=rate,
            format=getattr(alsa, f"PCM_FORMAT_{sample_format}"),
            periodsize=round(rate * READ_SECONDS),
            periods=PERIODS,
        )
    except alsa.ALSAAudioError as error:
        raise explain(device, error) from None


def negotiate(config: Config) -> tuple[Any, int]:
    """The open card, and the tracks' rate."""
    offered = offer(config.device, config.rate)
    fitting = [config.channels] if config.channels else range(config.least_channels, MOST_SLOTS + 1)
    formats = [name for name in offered.formats if config.sample_format in (None, name)]
    counts = [count for count in offered.channels if count in fitting]
    for name, count, (card_rate, rate) in itertools.product(formats, counts, rate_choices(offered, config)):
        try:
            pcm = open_pcm(config.device, count, card_rate, name)
        except Rejected:
            continue
        info = pcm.info()
        if (info["format_name"], info["channels"], info["rate"]) == (name, count, card_rate):
            return pcm, rate
        pcm.close()
    raise refusal(config, offered)


def refusal(config: Config, offered: Offer) -> CardError:
    """The error for a card that opens with none of the settings that the config allows."""
    card, least, most = f"the sound card {config.device}", offered.channels[0], offered.channels[-1]
    if most < config.least_channels:
        return TooFewChannels(
            f"{card} has {most} channels, and {config.least_channels} are needed.\n"
            "Choose another `device`, or set `air` and `body` in the config to the slots that it has."
        )
    if least > MOST_SLOTS:
        return Unsupported(
            f"{card} opens with no fewer than {least} channels, and the recorder takes {MOST_SLOTS}.\n"
            "Write `plughw:` for `hw:` in `device`, and ALSA passes on the first ones."
        )
    if offered.rates[-1] < LOWEST_RATE:
        return Unsupported(f"{card} runs at {offered.rates[-1]} Hz, and {LOWEST_RATE} are needed.\nUse another card.")
    if not offered.formats:
        return Unsupported(f"{card} has no usable sample format.\nWrite `plughw:` for `hw:` in `device`.")
    if config.channels in (None, *offered.channels) and config.sample_format in (None, *offered.formats):
        return explain(config.device, Exception(os.strerror(errno.EINVAL)))
    counts = f"{least} to {most}" if len(offered.channels) == most - least + 1 > 2 else _listed(offered.channels)
    return Unsupported(
        f"{card} offers only {counts} channels, in {_listed(offered.formats)}.\n"
        "Set `channels` and `sample_format` in the config to match, or leave them out."
    )


def _listed(values: Sequence[object]) -> str:
    return " or ".join(map(str, values))


def decode(data: bytes, sample_format: str, channels: int) -> Floats:
    """(sample, slot). The low byte of S32_LE is dropped: float32 and FLAC hold 24 bits."""
    words = unpack(data, {"S16_LE": 2, "S24_3LE": 3}.get(sample_format, 4))
    if sample_format == "S24_LE":  # the top byte is padding, whatever it holds
        words = words << 8
    elif sample_format == "S32_LE":
        words = words & -256
    return floats(words).reshape(-1, channels)


class AlsaSource:
    """The config's card, open. It gives every slot in its right place, at the tracks' rate."""

    def __init__(self, config: Config) -> None:
        self._pcm, self.rate = negotiate(config)
        info = self._pcm.info()
        self.device = config.device
        self.card_rate: int = info["rate"]
        self.channels: int = info["channels"]
        self.sample_format: str = info["format_name"]
        self.bits = 16 if self.sample_format == "S16_LE" else 24
        self.buffer_seconds: float = info["buffer_size"] / self.card_rate
        self.aligner = SlotAligner(config.idle)
        self._air = config.air
        self._constant_seconds = 0.0
        self._least_read = int(0.75 * READ_SECONDS * self.card_rate)  # some cards grant only short periods
        self._failure: Exception | None = None
        self._resampler = None
        if self.card_rate != self.rate:
            try:
                self._resampler = Resampler(self.card_rate, self.rate, self.channels, config.microphones)
            except CardError:
                self.close()
                raise

    @property
    def held_seconds(self) -> float:
        """How much sound has left the card and waits in the resampler. The next read begins with it."""
        return self._resampler.held_seconds if self._resampler else 0

    @property
    def is_mute(self) -> bool:
        """Whether every air microphone has long given a constant, as with no power or no clock."""
        return self._constant_seconds >= MUTE_SECONDS

    def read(self) -> Floats:
        """The next quarter of a second or so, as (sample, slot). Raises `Overrun` or `CardError`."""
        samples = self.aligner.align(decode(self._read_periods(), self.sample_format, self.channels))
        if self._resampler:
            samples = self._resampler.process(samples, last=self._failure is not None)
        if self._failure and not len(samples):  # what came before a failure is delivered first
            failure, self._failure = self._failure, None
            raise failure
        constant = all(is_constant(samples[:, slot]) for slot in self._air)
        self._constant_seconds = self._constant_seconds + len(samples) / self.rate if constant else 0
        return samples

    def record(self, seconds: float) -> Floats:
        """Reads this many seconds to check the microphones with. It ignores overruns."""
        blocks, wanted = [], max(1, round(seconds * self.rate))
        while wanted > 0:
            try:
                blocks.append(self.read()[:wanted])
            except Overrun:
                continue
            wanted -= len(blocks[-1])
        return np.concatenate(blocks)

    def close(self) -> None:
        self._pcm.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _read_periods(self) -> bytes:
        periods, count = [], 0
        while count < self._least_read and not self._failure:
            try:
                length, data = self._pcm.read()
            except library().ALSAAudioError as error:
                self._failure = explain(self.device, error)
                break
            if length < 0:
                self._failure = Overrun()
            else:
                periods.append(data)
                count += length
        return b"".join(periods)
