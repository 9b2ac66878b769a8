"""Checks the config's channel map against what the slots carry."""

import statistics
from collections.abc import Iterable, Iterator

from neckband.capture.slot_profile import SlotProfile, passes_for_air, plain_body, slots_of
from neckband.config import Config
from neckband.core.pcm import CLIPPED_SHARE
from neckband.diagnostics.findings import Finding, fault, note, ok

VOICE_SECONDS = 0.6  # of its own sound in the body sensor: more than a footstep or a collar rub
NEAR_DB = 1.5  # in modelled scenes, distant sound seldom reaches this nearness
WEAK_DB = 20  # below the other air microphones
LOW_PEAK_DB = -40  # dBFS, while the wearer speaks

OFF_SKIN = "body sensor off the skin"
PRESS = "Press the sensor flat on bare skin, just behind and below the ear, and speak while `neckband doctor` listens."
REMAP = "Run `sudo neckband setup`"


def judge(profile: SlotProfile, config: Config) -> list[Finding]:
    if wrong := _wrong_map(profile, config):
        return [wrong, note("air", "not checked: the map is wrong")]
    body = "no body microphone" if config.body is None else f"body {config.body}"
    idle = f"; idle {_listed(config.idle)}" if config.idle else ""
    found = [ok("map", f"air {_listed(config.air)}; {body}{idle}"), _air(profile, config), *_gain(profile, config)]
    return found if config.body is None else [*found, _body(profile, config, config.body)]


def hears_voice(profile: SlotProfile, body: int | None) -> bool:
    return body is not None and profile["slots"][body]["own_seconds"] >= VOICE_SECONDS


def _wrong_map(profile: SlotProfile, config: Config) -> Finding | None:
    if config.least_channels > (count := len(profile["slots"])):
        detail = f"the config names slot {config.least_channels - 1}, but the card is open with {count} slots."
        return fault("map", "too few channels", detail, f"{REMAP}, or `sudo systemctl restart neckband` after an edit.")
    alike, found = slots_of(profile, "air"), plain_body(profile)
    if config.body is not None and config.body in alike:
        unlike = [slot for slot in slots_of(profile, "odd", "hiss") if slot in config.air]
        if unlike == [found] or (len(unlike) == 1 and passes_for_air(profile, config.body)):
            air = [config.body if slot == unlike[0] else slot for slot in config.air]
            detail = f"slot {unlike[0]} sounds like the body microphone, and slot {config.body} like an air one."
            by_hand = f", or set body = {unlike[0]} and air = {air} in the config" if set(air) <= set(alike) else ""
            return fault("map", "body and air swapped", detail, f"{REMAP}{by_hand}.")
    body_is_elsewhere = config.body in slots_of(profile, "air", "constant") and found not in (None, *config.air)
    if body_is_elsewhere:
        return fault("map", "wrong channel map", f"the body microphone is in slot {found}.", f"{REMAP}.")
    if busy := [slot for slot in config.idle if slot in alike]:
        return fault("map", "wrong channel map", f"idle slot {_listed(busy)} carries a microphone.", f"{REMAP}.")
    return None


def _air(profile: SlotProfile, config: Config) -> Finding:
    slots = {slot: profile["slots"][slot] for slot in config.air}
    kinds = [found["kind"] for found in slots.values()]
    usual_db = statistics.median_high(found["level_db"] for found in slots.values())
    symptoms = {}
    for slot, found in slots.items():
        if found["kind"] == "constant":
            symptoms[slot] = "is silent or stuck"
        elif found["kind"] == "hiss" and {"air", "odd"} & set(kinds):
            symptoms[slot] = "gives only noise"
        elif found["kind"] == "odd" and kinds.count("air") > 1 and found["clipped"] < CLIPPED_SHARE:
            symptoms[slot] = "does not hear what the others hear"
        elif found["level_db"] < usual_db - WEAK_DB:
            symptoms[slot] = f"is {usual_db - found['level_db']:.0f} dB weaker than the others"
    if not symptoms:
        return ok("air", f"{len(slots)} working, at about {usual_db:.0f} dBFS")
    groups = {symptom: [slot for slot in symptoms if symptoms[slot] == symptom] for symptom in symptoms.values()}
    detail = "; ".join(f"slot {_listed(group)} {symptom}" for symptom, group in groups.items())
    cure = "Check its cable, power and gain, and that nothing covers it. To go on without it, take it out of `air`."
    return fault("air", "dead air microphone", f"{detail}.", cure)


def _gain(profile: SlotProfile, config: Config) -> Iterator[Finding]:
    slots = {slot: profile["slots"][slot] for slot in config.microphones}
    peak_db = max(found["peak_db"] for found in slots.values())
    clipped = [
        slot for slot, found in slots.items() if found["clipped"] >= CLIPPED_SHARE and found["kind"] != "constant"
    ]
    if clipped:
        cure = (
            "Lower the capture gain with `alsamixer` until `neckband meters` peaks near -12 dB; `sudo alsactl store`."
        )
        yield fault("gain", "clipping", f"slot {_listed(clipped)} reaches full scale.", cure)
    elif hears_voice(profile, config.body) and (
        low := [
            slot for slot, found in slots.items() if found["peak_db"] < LOW_PEAK_DB and found["kind"] in ("air", "odd")
        ]
    ):
        cure = "Raise the capture gain with `alsamixer`, then run `sudo alsactl store`."
        yield note("gain", f"speech peaks under {LOW_PEAK_DB} dBFS in slot {_listed(low)}.", cure)
    else:
        yield ok("gain", f"the highest peak is {peak_db:.0f} dBFS")


def _body(profile: SlotProfile, config: Config, body: int) -> Finding:
    kind = profile["slots"][body]["kind"]
    if kind == "constant":
        return fault("body", "dead body microphone", f"slot {body} is silent or stuck.", "Check its cable and power.")
    if passes_for_air(profile, body):
        return fault("body", OFF_SKIN, f"slot {body} hears the room as the air microphones do.", PRESS)
    if hears_voice(profile, body):
        return ok("body", "it hears the wearer")
    if profile["nearness_db"] > NEAR_DB and not profile["slots"][body]["own_seconds"]:
        return fault("body", OFF_SKIN, f"the air microphones hear the wearer, but slot {body} does not.", PRESS)
    if kind == "hiss" and set(config.air) & set(slots_of(profile, "air", "odd")):
        return fault("body", OFF_SKIN, f"slot {body} gives only hiss while the air microphones hear sound.", PRESS)
    return note("body", f"no voice reached slot {body}. If the wearer spoke, that means: {OFF_SKIN}.", PRESS)


def _listed(slots: Iterable[int]) -> str:
    return ", ".join(map(str, slots))
