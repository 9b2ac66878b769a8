"""The guided engine's quality.

Scored by `scenes/score.py`. Live is from a cold start, as the recorder has it; a file starts warm. SDR is plain:
nothing is rescaled, shifted or filtered in the separator's favour. Rejection is how far the ambient sound is down while
the wearer is silent, capped at 60 dB. Training heard most of the audio behind the standard scenes, though never those
scenes or their renderer's rooms; it heard no speaker or noise file of the held-out audio. The design was steered by
other seeds. The `pesq` package does not repeat on the workshop scene, where one track can score tenths apart.

In the recorded scenes nothing is modelled: three 10 s takes from an outer and an in-ear microphone, with recorded noise
added by their authors (Ohlenbusch, Rollwage and Doclo). Their system, of 1.4 M weights and 22 GMAC/s, was trained on
that very sensor, and its output is given the gain that suits it best.
"""

from pathlib import Path

import numpy as np

import neckband
from benchmarks.bench import Bench, read, table
from benchmarks.scoring import scored
from scenes.score import RATE

STYLES = {"self_sdr": ".1f", "pesq": ".2f", "stoi": ".3f", "rejection": ".0f"}
HEADER = ["Self SDR (dB)", "PESQ", "STOI", "Rejection (dB)"]


def guided(scenes: list[Path], **settings) -> list[dict[str, float]]:
    rows = []
    for scene in scenes:
        truth, tracks = read(scene, "self"), neckband.separate(read(scene), RATE, **settings)
        rows.append(scored(scene, tracks.self) | {"in_turns": np.sum(truth[tracks.speaking] ** 2) / np.sum(truth**2)})
    return rows


def means(results: list[dict[str, float]]) -> list[str]:
    columns = {key: [row[key] for row in results if np.isfinite(row[key])] for key in STYLES}
    return [format(np.mean(columns[key]), style) if columns[key] else "" for key, style in STYLES.items()]


def recorded(scenes: list[Path]) -> str:
    def published(scene: Path) -> np.ndarray:
        theirs, truth = read(scene, "published", "float64"), read(scene, "self", "float64")
        return theirs * (theirs @ truth) / (theirs @ theirs)

    methods = {
        "The air microphone, untouched": [scored(scene, read(scene)[:, 0]) for scene in scenes],
        "Guided, live": guided(scenes, air=[0], body=1, live=True),
        "**Guided**, as files": guided(scenes, air=[0], body=1),
        "The published system": [scored(scene, published(scene)) for scene in scenes],
    }
    return table(["Recorded scenes", *HEADER[:3]], ([name, *means(rows)[:3]] for name, rows in methods.items()))


def report(bench: Bench) -> str:
    scenes, unheard = bench.scenes(), bench.held_out().scenes() + bench.held_out().scenes(1)
    results = {
        "Standard scenes (seed 0), live": guided(scenes, live=True),
        "Standard, as files": guided(scenes),
        "Standard, live, `--body none`": guided(scenes, live=True, body="none"),
        "Standard, as files, `--body none`": guided(scenes, body="none"),
        "Held-out audio (seeds 0 and 1), live": guided(unheard, live=True),
        "Held-out, as files": guided(unheard),
        "Held-out, live, `--body none`": guided(unheard, live=True, body="none"),
        "Monologue, live: no pauses, from the first sample": guided(bench.scenes(style="monologue"), live=True),
        "Whisper, live": guided(bench.scenes(style="whisper"), live=True),
    }
    summary = [
        [
            name,
            *means(rows)[:3],
            f"{min(row['self_sdr'] for row in rows):.1f}",
            f"{np.nanmin([60, *(row['rejection'] for row in rows)]):.0f}" if "Monologue" not in name else "",
            f"{min(row['in_turns'] for row in rows):.2%}",
        ]
        for name, rows in results.items()
    ]
    tables = [table(["Guided", *HEADER[:3], "Least SDR", "Least rejection", "Least energy in turns"], summary)]
    if takes := sorted(mix.parent for mix in bench.audio.glob("recorded/*/mix.wav")):
        tables.append(recorded(takes))
    return "\n\n".join(tables)
