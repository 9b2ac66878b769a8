"""When the body sensor fails.

The eight standard scenes of held-out audio, through the recorder's `Separator`, with the body channel replaced from
the first sample, or from 16 s, or for only the first 20 s. Each figure is in seconds of the wearer's speech, as the
mean and the worst: until `knows_wearer` is false, which starts a one-track store's privacy gap, or until it is true
again. A run leaks if, after 3 s of speech, what is still stored of the wearer in `ambient` is less than 10 dB down.
The fault is rightly named if that is the health that it is first given.
"""

from typing import NamedTuple

import numpy as np

from benchmarks.bench import Bench, read, separated, speech_in, table
from neckband import Layout, Tracks
from scenes.score import RATE, decibels
from tests.separation.streams import SENSOR_FAULTS, with_sensor_fault

FAILS_AT, RECOVERS_AT, GRACE_SECONDS = 16 * RATE, 20 * RATE, 3
NECKBAND = Layout.of(6)


class Outcome(NamedTuple):
    unnoticed_seconds: float
    leaks: bool
    named: bool


def recorded(mix: np.ndarray, layout: Layout = NECKBAND) -> tuple[Tracks, np.ndarray]:
    """The tracks, and where they know the wearer."""
    tracks = separated(mix, layout, bits=16, spare_reference=True, wary=True)
    return tracks, np.concatenate([np.full(stop - start, status.knows_wearer) for start, stop, status in tracks.spans])


def speech_until(speech: np.ndarray, reached: np.ndarray) -> float:
    return np.count_nonzero(speech[: reached.argmax() if reached.any() else None]) / RATE


def failure(mix: np.ndarray, truth: np.ndarray, fault: str, start: int) -> Outcome:
    tracks, known = recorded(with_sensor_fault(mix, fault, start))
    speech = speech_in(truth) & (np.arange(len(truth)) >= start)
    late = np.cumsum(speech) > GRACE_SECONDS * RATE
    stored = np.where(known & speech, truth - tracks.self, 0)
    names = [span.status.health[NECKBAND.body] for span in tracks.spans if not span.status.knows_wearer]
    unnoticed = speech_until(speech[start:], ~known[start:])
    return Outcome(unnoticed, decibels(truth[late], stored[late]) < 10, names[:1] == [fault])


def recovery(mix: np.ndarray, truth: np.ndarray, fault: str) -> float:
    known = recorded(with_sensor_fault(mix, fault, 0, RECOVERS_AT))[1]
    return speech_until(speech_in(truth)[RECOVERS_AT:], known[RECOVERS_AT:])


def mean_and_worst(seconds: list[float]) -> str:
    return f"{np.mean(seconds):.1f}; {max(seconds):.1f}"


def report(bench: Bench) -> str:
    unheard, rows = bench.held_out(), []
    pairs = [(read(scene), read(scene, "self", "float64")) for scene in unheard.scenes()]
    for fault in SENSOR_FAULTS:
        cold, later = ([failure(*pair, fault, start) for pair in pairs] for start in (0, FAILS_AT))
        times = [[outcome.unnoticed_seconds for outcome in runs] for runs in (cold, later)]
        times.append([recovery(*pair, fault) for pair in pairs])
        _, leaks, named = np.sum(cold + later, axis=0)
        counts = (f"{count:.0f} of {len(cold + later)}" for count in (leaks, named))
        rows.append([fault.capitalize(), *map(mean_and_worst, times), *counts])
    sound = unheard.scenes() + [
        scene for scene in unheard.lives(0) if "fault" not in (scene / "truth.json").read_text()
    ]
    blamed = [
        f"{np.mean(~np.concatenate([recorded(read(scene), layout)[1] for scene in sound])):.2%}"
        for layout in (NECKBAND, Layout((0,), 5))
    ]
    header = ["Fault", "From the start", "In mid-run", "Recovery", "Runs that leak", "Rightly named"]
    return (
        f"{table(header, rows)}\n\nIn {len(sound)} standard and everyday scenes, a sound sensor was taken for a failed "
        f"one for {blamed[0]} of the time, and for {blamed[1]} with one air microphone."
    )
