"""Works out a config from what a new band's slots carry."""

import dataclasses
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from neckband.capture import alsa, cards, layouts
from neckband.capture.files import Name, Recording
from neckband.capture.slot_profile import SlotProfile, plain_body, slots_of
from neckband.capture.slots import IDLE_SPREAD
from neckband.config import PRESETS, Config
from neckband.config.values import LOWEST_RATE, MOST_SLOTS
from neckband.core.errors import NeckbandError
from neckband.core.options import MAX_AIR, Layout
from neckband.diagnostics.microphones import hears_voice

LOOK_SECONDS, LOOKS = 15, 8  # a recording is searched for the wearer a stretch at a time
IDLE_PEAK_DB = 20 * math.log10(IDLE_SPREAD / 2)


class Survey(NamedTuple):
    """What the slots carried, and the card's rate."""

    profile: SlotProfile
    rate: int


def check_writable(path: Path) -> None:
    """Fails early, before the wearer is asked to speak."""
    folder = next(parent for parent in path.absolute().parents if os.path.exists(parent))  # noqa: PTH110
    if not os.access(folder, os.W_OK):
        raise NeckbandError(f"no permission to write {path}.\nRun `sudo neckband setup`, or name a file with --config.")


def for_device(config: Config, device: str) -> Config:
    """The config for this device. If that is another card, the old rate, channel count and format are dropped."""
    if device == config.device:
        return config
    preset = next((preset for preset in PRESETS.values() if preset["device"] == device), {})
    return dataclasses.replace(
        config, device=device, rate=preset.get("rate"), channels=None, sample_format=preset.get("sample_format")
    )


def open_all_slots(config: Config, channels: int | None) -> alsa.AlsaSource:
    """Opens the card with no channel map and at its own rate, so that every slot is treated alike."""
    offered = cards.offer(config.device)
    if channels is None:
        counts = [count for count in offered.channels if count <= MOST_SLOTS]
        takes_any = len(counts) in (0, MOST_SLOTS)  # a plug-in or a loopback, which would make up the rest
        channels = (config.channels or config.least_channels) if takes_any else counts[-1]
    rate = next((alsa.track_rate(own, Config()) for own, _ in alsa.rate_choices(offered, config)), None)
    return alsa.AlsaSource(Config(config.device, rate, channels, config.sample_format, air=(0,), body=None))


def hear_file(name: Name) -> Survey:
    """Surveys the first stretch in which the wearer speaks, or else the one that identifies the most slots."""
    try:
        with Recording([name]) as recording:
            if recording.channels > MOST_SLOTS:
                raise NeckbandError(f"it has {recording.channels} channels. The recorder takes at most {MOST_SLOTS}.")
            blocks, stretches = recording.blocks(), list[SlotProfile]()
            while len(stretches) < LOOKS and (profile := layouts.look(blocks, recording.rate, LOOK_SECONDS)):
                if hears_voice(profile, plain_body(profile)):
                    return Survey(profile, recording.rate)
                stretches.append(profile)
        if not stretches:
            raise NeckbandError("it holds no samples. Record ten seconds in which the wearer speaks.")
    except NeckbandError as error:
        raise NeckbandError(f"{os.fspath(name)}: {error}") from None
    best = max(stretches, key=lambda each: (plain_body(each) is not None, len(slots_of(each, "air", "odd"))))
    return Survey(best, recording.rate)


def likeliest_body(profile: SlotProfile) -> int | None:
    """A guess to offer when it is not plain: the dullest of the slots that are unlike the rest."""
    odd = slots_of(profile, "odd")
    return min(odd, key=lambda slot: profile["slots"][slot]["brightness_db"]) if odd else None


def own_rate(config: Config, survey: Survey) -> int | None:
    """The tracks' rate that keeps most of what the card gives. None after a recording at too low a rate."""
    return alsa.track_rate(survey.rate, config) if survey.rate >= LOWEST_RATE else None


def mapped(config: Config, survey: Survey, air: Sequence[int] | None, body: int | Literal["none"]) -> Config:
    """The config with its channel map filled in. All its other settings stay."""
    profile, count = survey.profile, len(survey.profile["slots"])
    air = air or [slot for slot in slots_of(profile, "air", "odd") if slot != body][:MAX_AIR]
    if not air:
        raise NeckbandError("no air microphone heard anything.\nCheck the cables, and the mutes in `alsamixer`.")
    layout = Layout.of(count, air, body)
    still = (slot for slot, found in enumerate(profile["slots"]) if found["peak_db"] <= IDLE_PEAK_DB)
    return dataclasses.replace(
        config,
        channels=count,
        air=layout.air,
        body=layout.body,
        idle=tuple(slot for slot in still if slot not in layout.channels),
    )
