"""Others' speech, pitch and levels.

The everyday scenes of seeds 0 to 2, [from held-out audio](training-data.md#scenes-for-scoring), are separated live and
their two tracks measured. F1 is that of `scenes.score_life`: where the wearer is silent, with a collar of 0.25 s. The
peer is Silero VAD on the same ambient track, by ONNX Runtime. It sees a whole file before it decides, and ours sees
0.3 s ahead. Its best setting was chosen on these very scenes. Our thresholds and training mixture were revised after a
look at other renderings of such scenes, these noises and two of the pieces.

The noises hold no speech, and go to the ambient track as they are. Machinery, traffic and the café are a few short
held-out recordings, repeated at varied speeds for ten minutes. The music is Debian's `asterisk-moh-opsound-wav`, five
pieces by Macroform, Manolo Camp and Reno Project, which no training heard.

Praat (through Parselmouth, with its defaults) and the true levels are taken on each scene's true tracks, so the errors
include the separation's. Murmurs and sneezes have no pitch, and their scenes are left out of it.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import parselmouth
import silero_vad
import torch

from benchmarks.bench import Bench, cpu_seconds, read, separated, table
from benchmarks.levels import a_weighted_power
from neckband import Layout, Tracks
from neckband.dsp.measures import Frames, Measurer
from neckband.dsp.measures.labels import OtherSpeech
from scenes.render import RATE, ambient_signal
from scenes.score_life import f1_parts, mask, others_truth
from training import corpus

MUSIC = Path("/usr/share/asterisk/moh")
NOISE_SECONDS, NOISE_LEVEL = 600, 0.03
BLOCK = 4096  # as the recorder has it at 16 kHz
SILERO_SETTINGS = [
    {"threshold": threshold, "min_silence_duration_ms": pause, "speech_pad_ms": pad}
    for threshold, pause, pad in product([0.2, 0.35, 0.5, 0.7], [100, 300], [30, 100])
]


class Scene(NamedTuple):
    """A scene's truth, and what separation made of it."""

    folder: Path
    truth: dict[str, Any]
    tracks: Tracks
    others: tuple[np.ndarray, np.ndarray]  # see `others_truth`


class Silero:
    """The peer."""

    def __init__(self) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # or ONNX Runtime, which Silero now imports, reports to its maker
        self.odds: Callable[[np.ndarray], np.ndarray] = silero_vad.load_silero_vad(sequence=True).audio_forward

    @staticmethod
    def flags(odds: np.ndarray, length: int, **settings: float) -> np.ndarray:
        found = silero_vad.get_speech_timestamps_from_probs(odds.tolist(), audio_length_samples=length, **settings)
        return mask([(span["start"] / RATE, span["end"] / RATE) for span in found], length)


def measured(own: np.ndarray, ambient: np.ndarray, speaking: np.ndarray, block: int = 1 << 30) -> Frames:
    measurer = Measurer(RATE)
    parts = (slice(start, start + block) for start in range(0, len(own), block))
    return Frames.join([*(measurer.process(own[p], ambient[p], speaking[p]) for p in parts), measurer.flush()])


def our_flags(tracks: Tracks) -> np.ndarray:
    (others := OtherSpeech(RATE)).add(tracks)
    return mask([(start / RATE, stop / RATE) for start, stop in others.finish() or []], len(tracks.self))


def f1(scenes: list[Scene], flags: list[np.ndarray], failed: bool | None = None) -> float:
    chosen = [pair for pair in zip(scenes, flags, strict=True) if failed in (None, "fault" in pair[0].truth)]
    top, bottom = np.sum([f1_parts(*scene.others, got) for scene, got in chosen], axis=0)
    return float(top / bottom)


def noises(bench: Bench) -> Iterator[tuple[str, np.ndarray]]:
    rng = np.random.default_rng(0)
    for name, kind in (
        ("Machinery", "machinery"),
        ("Traffic", "traffic"),
        ("Café", "cafe"),
        ("Animals, babies", "events"),
    ):
        yield name, (NOISE_LEVEL * ambient_signal(bench.audio, kind, NOISE_SECONDS * RATE, rng)).astype(np.float32)
    pieces = [corpus.read(file) for file in sorted(MUSIC.glob("*.wav"))]
    yield "Music", np.concatenate([piece * (NOISE_LEVEL / piece.std()) for piece in pieces])


def detection(bench: Bench, scenes: list[Scene]) -> str:
    silero, tracks = Silero(), Tracks.join(scene.tracks for scene in scenes)
    length, seconds = len(scenes[0].tracks.self), len(tracks.self) / RATE
    start = time.process_time()
    odds = [silero.odds(scene.tracks.ambient) for scene in scenes]
    peer_cpu = time.process_time() - start
    tried = [[silero.flags(x, length, **settings) for x in odds] for settings in SILERO_SETTINGS]
    best = int(np.argmax([f1(scenes, flags) for flags in tried]))
    flags = [our_flags(scene.tracks) for scene in scenes], [silero.flags(x, length) for x in odds], tried[best]
    rows = [
        [name, *(f"{f1(scenes, found, failed):.3f}" for found in flags)]
        for name, failed in (("F1", None), ("F1, sensor sound", False), ("F1, sensor failed", True))
    ]
    true_samples = sum(scene.others[0].sum() for scene in scenes)
    rows.append(["Others' talk time, against the truth", *(f"{np.sum(x) / true_samples - 1:+.1%}" for x in flags)])
    for name, noise in noises(bench):
        theirs = [silero.flags(x, len(noise), **s) for x in [silero.odds(noise)] for s in ({}, SILERO_SETTINGS[best])]
        ours = measured(np.zeros_like(noise), noise, np.zeros(len(noise), bool)).others
        rows.append(
            [f"{name}: false, of {len(noise) / RATE / 60:.0f} min", *(f"{x.mean():.1%}" for x in (ours, *theirs))]
        )
    our_cpu = cpu_seconds(lambda: measured(*tracks[:3]))
    rows.append(
        ["CPU seconds an hour, whole", *(f"{cpu / seconds * 3600:.1f}" for cpu in (our_cpu, peer_cpu, peer_cpu))]
    )
    live = silero_vad.load_silero_vad(onnx=True)
    peer_cpu = cpu_seconds(lambda: live.audio_forward(torch.from_numpy(tracks.ambient[:length]), RATE))
    costs = cpu_seconds(lambda: measured(*tracks[:3], BLOCK)) / seconds, *[peer_cpu * RATE / length] * 2
    rows.append(["CPU seconds an hour, streamed", *(f"{cpu * 3600:.1f}" for cpu in costs)])
    setting = ", ".join(f"`{name}={value}`" for name, value in SILERO_SETTINGS[best].items())
    header = ["", "Ours (CPU: all measures)", f"Silero {silero_vad.__version__}, defaults", "Silero at its best"]
    return f"{table(header, rows)}\n\nSilero's best setting is {setting}."


def accuracy(scenes: list[Scene]) -> str:
    errors: dict[str, list[float]] = {}
    for folder, truth, tracks, _ in scenes:
        frames, own = measured(*tracks[:3]), read(folder, "self", "float64")
        found = {
            "Ambient level, A-weighted (dB)": 10
            * np.log10(frames.ambient_power.mean() / a_weighted_power(read(folder, "ambient"))),
            "Voice level (dB)": 10 * np.log10(frames.voice_power.mean() / np.mean(own**2)),
        }
        if not {kind for *_, kind in truth["wearer"]} & {"murmur", "vocal"}:
            praat = parselmouth.Sound(own, RATE).to_pitch()
            theirs, ours = praat.selected_array["frequency"], frames.pitch_hz[frames.pitch_hz > 0]
            found["Median pitch against Praat (%)"] = 100 * (np.median(ours) / np.median(theirs[theirs > 0]) - 1)
            voiced = len(ours) / len(frames.pitch_hz) / np.mean(theirs > 0)
            found["Voiced time against Praat (%)"] = 100 * (voiced - 1)
        for name, error in found.items():
            errors.setdefault(name, []).append(error)
    rows = [[name, len(x), f"{np.mean(x):+.2f}", f"{max(x, key=abs):+.2f}"] for name, x in errors.items()]
    return table(["With a sound sensor", "Scenes", "Mean error", "Worst scene"], rows)


def report(bench: Bench) -> str:
    if not MUSIC.is_dir():
        raise SystemExit(f"error: there is no {MUSIC}. Install asterisk-moh-opsound-wav.")
    bench, layout = bench.held_out(), Layout((0, 1, 2, 3, 4), 5)
    folders = [folder for seed in range(3) for folder in bench.lives(seed)]
    scenes = []
    for folder in folders:
        if "others" in (truth := json.loads((folder / "truth.json").read_text())):
            tracks = separated(read(folder), layout)
            scenes.append(Scene(folder, truth, tracks, others_truth(truth, len(tracks.self))))
    sound = [scene for scene in scenes if "fault" not in scene.truth]
    return f"{detection(bench, scenes)}\n\n{accuracy(sound)}"
