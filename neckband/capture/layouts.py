"""Checks a recording's channel layout against what its channels carry."""

from collections.abc import Iterable, Iterator

import numpy as np

from neckband.capture.slot_profile import SlotProfile, passes_for_air, plain_body, profile_slots, slots_of
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.core.options import MAX_AIR, Layout, listed, spelled
from neckband.dsp._samples import is_plain

LOOK_SECONDS = 10  # for advice
CHECK_SECONDS = 4  # at a time, while separating


def look(blocks: Iterable[Floats], rate: int, seconds: float = LOOK_SECONDS) -> SlotProfile | None:
    """Profiles the next `seconds` of the blocks. None if there are none."""
    taken, wanted = [], seconds * rate
    for block in blocks:
        taken.append(block)
        if (wanted := wanted - len(block)) <= 0:
            break
    if not taken:
        return None
    samples = np.concatenate(taken)
    return profile_slots(samples if is_plain(samples) else np.nan_to_num(samples, copy=False, posinf=0, neginf=0), rate)


def found_layout(profile: SlotProfile) -> Layout | None:
    """The layout, if one channel is clearly the body microphone."""
    body = plain_body(profile)
    return None if body is None else Layout(tuple(slots_of(profile, "air")[:MAX_AIR]), body)


def advice(profile: SlotProfile) -> str | None:
    """For a channel count that has no default: the options that the channels themselves suggest, if they do."""
    count, air, idle = len(profile["slots"]), slots_of(profile, "air"), slots_of(profile, "constant")
    if layout := found_layout(profile):
        finding = f"Channel {layout.body} sounds like the body microphone"
    elif air and all(passes_for_air(profile, slot) for slot in range(count) if slot not in idle):
        layout, finding = Layout(tuple(air[:MAX_AIR]), None), "None sounds like a body microphone"
    else:
        return None
    return (
        f"only 1 and 6 channels have defaults, and this has {count}: give --air and --body.\n"
        f"{finding}{f'; idle: {listed(idle)}' if idle else ''}. Try {spelled(layout.air, layout.body)}."
    )


def with_body_checked(blocks: Iterable[Floats], rate: int, body: int, notes: list[str]) -> Iterator[Floats]:
    """Pass the blocks on, but stop if `body` is an air microphone and another channel is plainly the body one.

    It goes on looking only until `body` proves unlike the air microphones.
    """
    source, doubted = iter(blocks), list[bool]()
    taken: list[Floats] = []
    while True:
        for block in source:
            taken.append(block)
            yield block
            if sum(map(len, taken)) >= CHECK_SECONDS * rate:
                break
        if (profile := look(taken, rate)) is None:
            break
        taken.clear()
        if body in slots_of(profile, "air"):
            if layout := found_layout(profile):
                raise NeckbandError(
                    f"channel {layout.body} is plainly the body microphone, not channel {body}.\n"
                    f"Add {spelled(layout.air, layout.body)}, or --body {body} to insist."
                )
            doubted.append(passes_for_air(profile, body))
        elif slots_of(profile, "air"):
            yield from source
            return
    if doubted and all(doubted):
        notes.append(
            f"channel {body} sounds like an air microphone. Name the body one with --body, or say --body none."
        )
