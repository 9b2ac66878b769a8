"""What each slot of a recording carries, judged with no channel map.

Air microphones a few centimetres apart hear nearly the same spectrogram, whatever their gains. The body microphone is
the one that hears something else. The result holds neither audio nor times, so it may go into a bug report.
"""

import math
from typing import Literal, TypedDict

import numpy as np

from neckband.core.arrays import Flags, Floats
from neckband.core.pcm import FULL_SCALE
from neckband.dsp._samples import moments, windowed
from neckband.dsp.stft import hann

FRAME_SECONDS, FRAMES_A_STEP = 0.032, 4  # levels are averaged over a step
LEAST_STEPS = 4
OCTAVES_HZ = (100, 200, 400, 800, 1600, 3200, 6400)
LOW_OCTAVES, VOICE_OCTAVES = 3, 5  # where air microphones are coherent; where a body microphone hears a voice
RANGE_DB = 70  # levels further than this below a slot's loudest count as equal
FLOOR_PERCENTILE = 10

ALIKE_DB = 4.0  # in modelled scenes, air microphones lie about 1 dB apart and the body one 6 to 12 dB from them
PLAIN_RATIO = 2.5  # how much further from the rest than any air microphone a plain body microphone lies
PEER_RATIO = 1.4  # how much further than the other air microphones one that passes for one may lie
STEADY_DB, UNRELATED = 2.5, 0.2  # hiss swings less than this, and has less coherence than this with any other slot
VOICE_DB = 10  # a slot's own sound rises this far, both over its floor and relative to the other slots

Kind = Literal["constant", "hiss", "air", "odd"]  # odd: it hears something, and no other slot hears the same


class Slot(TypedDict):
    """What one slot carries."""

    kind: Kind
    level_db: float  # RMS, in dBFS
    peak_db: float  # half of peak to peak, in dBFS
    clipped: float  # share of samples
    distance_db: float  # from the most similar other slot
    brightness_db: float  # treble over bass
    own_seconds: float  # for which it heard what the others did not


class SlotProfile(TypedDict):
    """What every slot carried in one stretch of sound."""

    seconds: float
    slots: list[Slot]
    nearness_db: float  # how differently loud and soft bass falls on the air microphones: a near mouth raises it


def profile_slots(samples: Floats, rate: int) -> SlotProfile:
    """`samples` is (sample, slot). Under half a second shows only which slots are constant."""
    slots: list[Slot] = []
    rows = np.ascontiguousarray(samples.T, np.float32)
    for row in rows:
        (low,), (high,), _, variance = moments(row[None])
        slots.append(
            Slot(
                kind="hiss" if high > low else "constant",
                level_db=_decibels(math.sqrt(variance.item())),
                peak_db=_decibels((high - low) / 2),
                clipped=int(np.count_nonzero(np.abs(row) >= FULL_SCALE)) / len(row),
                distance_db=0.0,
                brightness_db=0.0,
                own_seconds=0.0,
            )
        )
    result = SlotProfile(seconds=len(samples) / rate, slots=slots, nearness_db=0.0)
    frame = 1 << round(math.log2(rate * FRAME_SECONDS))
    moving = np.array([slot["kind"] != "constant" for slot in slots])
    if len(samples) < LEAST_STEPS * FRAMES_A_STEP * frame or not moving.any():
        return result

    levels, coherence = _analyse(rows, rate, frame)
    voice = levels[..., :VOICE_OCTAVES].mean(axis=2)
    swing = (_percentile(voice, 95, axis=1) - _percentile(voice, FLOOR_PERCENTILE, axis=1))[:, 0]
    hearing = moving & ((swing > STEADY_DB) | (coherence > UNRELATED))
    for index in np.flatnonzero(hearing):
        slot, level, others = slots[index], levels[index], levels[hearing & (np.arange(len(slots)) != index)]
        slot["kind"] = "odd"
        slot["brightness_db"] = round(float(np.mean(level[:, VOICE_OCTAVES - 1] - level[:, 1])), 1)
        if len(others):
            slot["distance_db"] = round(float((others - level).std(axis=(1, 2)).min()), 2)
            slot["kind"] = "air" if slot["distance_db"] < ALIKE_DB else "odd"
        excess = level - _percentile(others, 50, axis=0)[0] if len(others) else level
        own = _stands_out(np.stack([level, excess])).all(axis=0)
        slot["own_seconds"] = round(float(np.sum(own.sum(axis=1) >= 2)) * FRAMES_A_STEP * frame / rate, 2)
    if air := slots_of(result, "air"):
        result["nearness_db"] = _nearness(levels[air])
    return result


def slots_of(profile: SlotProfile, *kinds: Kind) -> list[int]:
    return [index for index, slot in enumerate(profile["slots"]) if slot["kind"] in kinds]


def plain_body(profile: SlotProfile) -> int | None:
    """The slot that is plainly the body microphone, if there is one."""
    odd, air = slots_of(profile, "odd"), slots_of(profile, "air")
    distance = [slot["distance_db"] for slot in profile["slots"]]
    if len(odd) == 1 and air and distance[odd[0]] > PLAIN_RATIO * max(distance[index] for index in air):
        return odd[0]
    return None


def passes_for_air(profile: SlotProfile, slot: int) -> bool:
    """A stricter test than the kind "air", which a body microphone can pass on leaked sound alone."""
    distance = {index: profile["slots"][index]["distance_db"] for index in slots_of(profile, "air")}
    return slot in distance and distance.pop(slot) <= PEER_RATIO * max(distance.values(), default=0)


def _analyse(rows: Floats, rate: int, frame: int) -> tuple[Floats, Floats]:
    """Levels in dB, (slot, step, octave), and each slot's best coherence with another in the bass."""
    edges = [round(hz * frame / rate) for hz in OCTAVES_HZ if 2 * hz < rate]
    count, step, window = len(rows), FRAMES_A_STEP * frame, hann(frame)
    usable = rows.shape[1] // step * step
    powers, cross = [], np.zeros((edges[LOW_OCTAVES] - edges[0], count, count), np.complex128)
    for start in range(0, usable, 8 * step):  # in pieces, to keep memory small
        frames = windowed(rows[:, start : min(usable, start + 8 * step)].copy(), window, frame)
        spectra = np.fft.rfft(frames, norm="ortho")[..., : edges[-1]]  # only a scaled FFT stays in float32
        power = np.add.reduceat(np.abs(spectra) ** 2, edges[:-1], axis=2)
        powers.append(power.reshape(count, -1, FRAMES_A_STEP, len(edges) - 1).mean(axis=2))
        bass = np.ascontiguousarray(spectra[..., edges[0] : edges[LOW_OCTAVES]].transpose(2, 0, 1))
        cross += bass @ bass.conj().transpose(0, 2, 1)
    levels = 10 * np.log10(np.concatenate(powers, axis=1) + 1e-20)
    levels = np.maximum(levels, levels.max(axis=(1, 2), keepdims=True) - RANGE_DB)
    own_power = np.einsum("bss->bs", cross).real + 1e-30
    coherence = np.mean(np.abs(cross) ** 2 / own_power[:, None] / own_power[..., None], axis=0)
    np.fill_diagonal(coherence, 0)
    return levels.astype(np.float32), coherence.max(axis=1).astype(np.float32)


def _stands_out(levels: Floats) -> Flags:
    """(…, step, octave) → the same, for the octaves of the voice."""
    levels = levels[..., :VOICE_OCTAVES]
    return np.asarray(levels > _percentile(levels, FLOOR_PERCENTILE, axis=-2) + VOICE_DB)


def _percentile(values: Floats, percent: float, axis: int) -> Floats:
    """As `np.percentile` with `keepdims`, which would spend 10 ms of every start on importing masked arrays."""
    ordered, place = np.sort(values, axis), (values.shape[axis] - 1) * percent / 100
    below, above = ordered.take([math.floor(place)], axis), ordered.take([math.ceil(place)], axis)
    return below + (above - below) * np.float32(place % 1)


def _nearness(air_levels: Floats) -> float:
    """How unequally loud bass reaches the air microphones. The wearer's favours the front; distant bass does not."""
    order = np.argsort(air_levels[..., :LOW_OCTAVES].mean(axis=(0, 2)))
    bass = air_levels[..., :2].mean(axis=2)
    loud, soft = order[-len(order) // 6 :], order[: len(order) // 3]
    return round(float(np.ptp(bass[:, loud].mean(axis=1) - bass[:, soft].mean(axis=1))), 2)


def _decibels(amplitude: float) -> float:
    return round(20 * math.log10(max(amplitude, 1e-10)), 1)
