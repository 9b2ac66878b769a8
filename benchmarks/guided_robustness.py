"""The guided engine under faults and change.

Mean self SDR, live, over the standard scenes, each altered in one way. For the two changes, the first 16 s are swapped
for something else, and what follows the wearer's next 5 s of speech is scored against the same stretch of an unaltered
run; the lecture, where nobody has spoken by then, is left out. The silent wearer's scenes are of held-out audio.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import soundfile as sf
from scipy.signal import resample_poly

import neckband
from benchmarks.bench import Bench, read, speech_in, table
from benchmarks.guided_quality import HEADER, means
from benchmarks.scoring import scored
from scenes.render import KINDS, render
from scenes.score import RATE, decibels

CHANGE, SETTLING = 16 * RATE, 5 * RATE
SILENT_SECONDS, WALKING_SECONDS = 600, 60  # a moving scene is slow to render
SILENT_KINDS = {"lecture": "A lecture", "music": "Music", "workshop": "Chainsaws and dogs", "walk": "Walking (1 min)"}


def voice(mix: np.ndarray, **settings) -> np.ndarray:
    return neckband.separate(mix, RATE, **({"air": range(5), "body": 5, "live": True} | settings)).self


def with_body(mix: np.ndarray, gain: float = 1, shift: int = 0) -> np.ndarray:
    return np.column_stack([mix[:, :5], gain * np.roll(mix[:, 5], shift)])


def at_rate(mix: np.ndarray, rate: int) -> np.ndarray:
    tracks = neckband.separate(resample_poly(mix, rate, RATE, window=("kaiser", 9)).clip(-1, 1), rate, live=True)
    return resample_poly(tracks.self, RATE, rate, window=("kaiser", 9))[: len(mix)]


ALTERATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "None": voice,
    **{f"Air microphone {m} dead": lambda mix, m=m: voice(mix * (np.arange(6) != m)) for m in range(1, 5)},
    "Body 20 dB quieter": lambda mix: voice(with_body(mix, 0.1)),
    "Body 20 dB louder than the air": lambda mix: 10 * voice(with_body(0.1 * mix, 10)),
    "Body inverted": lambda mix: voice(with_body(mix, -1)),
    "Body 2 ms early": lambda mix: voice(with_body(mix, shift=-32)),
    "Body 2 ms late": lambda mix: voice(with_body(mix, shift=32)),
    "30 dB quieter, on a DC offset of 0.1": lambda mix: voice(mix / 32 + 0.1) * 32,
    "At 44.1 kHz": lambda mix: at_rate(mix, 44100),
    "At 48 kHz": lambda mix: at_rate(mix, 48000),
}


def alterations(scenes: list[Path]) -> str:
    pairs = [(read(scene), read(scene, "self", "float64")) for scene in scenes]
    sdr = {
        name: np.mean([decibels(truth, truth - run(mix)) for mix, truth in pairs]) for name, run in ALTERATIONS.items()
    }
    rows = ([name, f"{value:.2f}", f"{value - sdr['None']:+.2f}"] for name, value in sdr.items())
    return table(["Alteration", "Self SDR (dB)", "Change (dB)"], rows)


def changes(scenes: list[Path], others: list[Path]) -> str:
    losses: dict[str, list[float]] = {
        "The band is turned end for end": [],
        "Room, band, sounds and voice all change": [],
    }
    for scene, other in zip(scenes, others, strict=True):
        mix, truth = read(scene), read(scene, "self", "float64")
        if not np.any(np.abs(truth[:CHANGE]) > 0.01 * np.abs(truth).max()):
            continue
        speech = speech_in(truth)[CHANGE:]
        after = slice(CHANGE + np.searchsorted(np.cumsum(speech), SETTLING), None)
        openings = mix[:CHANGE], mix[:CHANGE, [4, 3, 2, 1, 0, 5]], read(other)[:CHANGE]
        errors = [(truth - voice(np.vstack([opening, mix[CHANGE:]])))[after] for opening in openings]
        for found, error in zip(losses.values(), errors[1:], strict=True):
            found.append(decibels(errors[0], error))
    rows = ([name, f"{np.mean(found):+.2f}", f"{min(found):+.2f}"] for name, found in losses.items())
    return table(["After 5 s of speech", "Mean change (dB)", "Worst (dB)"], rows)


def silent_scene(bench: Bench, kind: str) -> Path:
    """The renderer sets its levels by the wearer's voice, so they speak once, after the part that is kept."""
    file = bench.cache / f"{bench.audio.name}-silent-{kind}.wav"
    if not file.exists():
        wearer, rng = min((bench.audio / "wearers").glob("*.flac")), np.random.default_rng(list(KINDS).index(kind))
        seconds = WALKING_SECONDS if KINDS[kind].moving else SILENT_SECONDS
        mix = render(replace(KINDS[kind], first_word=seconds + 1), wearer, bench.audio, seconds + 9, rng)[0]
        sf.write(file, mix[: seconds * RATE], RATE, "PCM_16")
    return file


def silent_wearer(bench: Bench) -> str:
    rows = []
    for kind, name in SILENT_KINDS.items():
        tracks = neckband.separate(sf.read(silent_scene(bench, kind), dtype="float32")[0], RATE, live=True)
        rows.append([name, f"{np.count_nonzero(tracks.speaking) / RATE:.2f}"])
    return table(["Ten minutes with a silent wearer", "Self track (s)"], rows)


def report(bench: Bench) -> str:
    scenes = bench.scenes()
    few = {"One": [0], "Two": [0, 4], "Three": [0, 2, 4]}
    rows = ([name, *means([scored(s, voice(read(s), air=air)) for s in scenes])] for name, air in few.items())
    parts = alterations(scenes), table(["Air microphones", *HEADER], rows), changes(scenes, bench.scenes(1))
    return "\n\n".join([*parts, silent_wearer(bench.held_out())])
