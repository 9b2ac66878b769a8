"""Which sound cards there are, what each offers, and why one cannot be opened."""

import ctypes
import errno
import functools
import os
import re
from pathlib import Path
from typing import Any, NamedTuple

from neckband.config.values import LOWEST_RATE, SAMPLE_FORMATS
from neckband.core.errors import NeckbandError

USUAL_RATES = (16000, 22050, 24000, 32000, 44100, 48000, 88200, 96000, 192000)
MOST_CHANNELS_ASKED = 128
PROC = Path("/proc/asound")
DEV = Path("/dev/snd")
STREAM_CAPTURE, NONBLOCK = 1, 1  # from alsa/pcm.h

# alsa-lib prints its own lines on stderr unless it is given a handler.
IGNORE_MESSAGES = ctypes.CFUNCTYPE(None)(lambda: None)


class CardError(NeckbandError):
    """The sound card cannot be used. `kind` is the fault's name in `doctor`."""

    kind = "card failed"


class NoSuchCard(CardError):
    """The device names no card that is present."""

    kind = "wrong card"


class CardBusy(CardError):
    """Another program holds the card."""

    kind = "busy card"


class NoPermission(CardError):
    """This user may not open the card."""

    kind = "no permission"


class TooFewChannels(CardError):
    """The card has fewer slots than the channel map names."""

    kind = "too few channels"


class Unsupported(CardError):
    """The card has no channel count, rate or sample format that will do."""

    kind = "unsupported format"


class Rejected(CardError):
    """The driver refused a rate or a format that it advertises. Another may still work."""


class Card(NamedTuple):
    """One capture device of a sound card. `device` is the name that opens it."""

    id: str
    name: str
    device: str
    index: int  # type: ignore[assignment]  # hides tuple.index


class Offer(NamedTuple):
    """What a device advertises. `rates` are the card's own, without those that ALSA would convert to."""

    channels: list[int]
    rates: list[int]
    formats: list[str]
    converts: bool  # whether ALSA would convert to 16 kHz, as `plughw:` does


def cards() -> list[Card]:
    """Every device that can capture. Read from /proc, which needs no permission to open them."""
    listing = PROC / "cards"
    found = re.findall(r"(?m)^ *(\d+) \[(\S+) *\]: .*? - (.*)$", listing.read_text() if listing.exists() else "")
    return [
        Card(card_id, name, f"hw:CARD={card_id},DEV={number}" if number else f"hw:CARD={card_id}", int(index))
        for index, card_id, name in found
        for number in sorted(int(folder.name[3:-1]) for folder in PROC.glob(f"card{index}/pcm*c"))
    ]


@functools.cache
def library() -> Any:
    try:
        import alsaaudio
    except ImportError as error:
        raise NeckbandError(f"recording needs Linux with ALSA and pyalsaaudio 0.11 or later ({error}).") from None
    ctypes.CDLL(alsaaudio.__file__).snd_lib_error_set_handler(IGNORE_MESSAGES)
    return alsaaudio


def explain(device: str, failure: Exception) -> CardError:
    """The error that names a failure's cause and cure. It matches text, since pyalsaaudio drops the error number."""
    reason = str(failure).removesuffix(f" [{device}]")
    missing = reason in map(os.strerror, (errno.ENOENT, errno.ENODEV, errno.ENXIO))
    # ALSA looks a card's id up through its control device, so a card that we may not open seems absent.
    hidden = missing and any(not os.access(node, os.R_OK) for node in DEV.glob("controlC*"))
    if hidden or reason in map(os.strerror, (errno.EACCES, errno.EPERM)):
        return NoPermission(
            f"no permission to open the sound card {device}.\nRun `sudo adduser $USER audio` and log in again."
        )
    if missing:
        present = ", ".join(card.device for card in cards()) or "none"
        return NoSuchCard(
            f"there is no sound card {device} (cards that can record: {present}).\n"
            "Plug it in, or set `device` in the config; `neckband setup` finds it."
        )
    if reason == os.strerror(errno.EBUSY):
        return CardBusy(
            f"the sound card {device} is busy.\nStop the program that holds it: `sudo fuser -v /dev/snd/*` names it."
        )
    kind = Rejected if reason == os.strerror(errno.EINVAL) else CardError
    return kind(f"the sound card {device} failed: {reason}.\nCheck `device` in the config, the cable and `dmesg`.")


def offer(device: str, wanted_rate: int | None = None) -> Offer:
    """Asks alsa-lib itself, since pyalsaaudio cannot tell a card's own rates from converted ones."""
    alsa, pcm = ctypes.CDLL(library().__file__), ctypes.c_void_p()
    space = ctypes.create_string_buffer(alsa.snd_pcm_hw_params_sizeof())  # the settings that are still possible

    def check(result: int) -> None:
        if result < 0:
            raise explain(device, Exception(os.strerror(-result)))

    def allows(setting: str, value: int) -> bool:
        return bool(getattr(alsa, f"snd_pcm_hw_params_test_{setting}")(pcm, space, value, 0) == 0)

    check(alsa.snd_pcm_open(ctypes.byref(pcm), os.fsencode(device), STREAM_CAPTURE, NONBLOCK))
    try:
        check(alsa.snd_pcm_hw_params_any(pcm, space))
        gives_lowest = allows("rate", LOWEST_RATE)
        check(alsa.snd_pcm_hw_params_set_rate_resample(pcm, space, 0))
        least = ctypes.c_uint()
        check(alsa.snd_pcm_hw_params_get_rate_min(space, ctypes.byref(least), None))
        rates = [rate for rate in sorted({*USUAL_RATES, wanted_rate or LOWEST_RATE}) if allows("rate", rate)] or [
            least.value
        ]
        return Offer(
            channels=[count for count in range(1, MOST_CHANNELS_ASKED + 1) if allows("channels", count)],
            rates=rates,
            formats=[name for name in SAMPLE_FORMATS if allows("format", alsa.snd_pcm_format_value(name.encode()))],
            converts=gives_lowest and LOWEST_RATE not in rates,
        )
    finally:
        alsa.snd_pcm_close(pcm)
