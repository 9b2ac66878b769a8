"""Score a separator on everyday scenes: python -m scenes.score_life SCENES --run 'neckband separate {mix} -o {out}'.

The command must leave self.* and speech.txt in {out}, and others.txt (the same form) to be scored on other
people's speech. An event is found when half of its energy lies in the reported turns. Where the sensor
fails, only what follows the fault counts. Other speech is scored where the wearer is silent, with a 0.25 s collar.
"""

import argparse
import json
import shlex
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile as sf
from scipy.ndimage import maximum_filter1d, minimum_filter1d

RATE = 16000


def mask(spans: Iterable[Sequence[Any]], length: int) -> np.ndarray:
    out = np.zeros(length, bool)
    for start, stop, *_ in spans:
        out[max(0, round(float(start) * RATE)) : round(float(stop) * RATE)] = True
    return out


def labels(file: Path, length: int) -> np.ndarray:
    return mask([line.split("\t") for line in file.read_text().splitlines()], length)


def wearer_silent(truth: dict[str, Any], length: int) -> np.ndarray:
    silent = ~maximum_filter1d(mask(truth["wearer"], length), RATE)
    silent[: truth.get("fault", 0) * RATE] = False
    return silent


def others_truth(truth: dict[str, Any], length: int) -> tuple[np.ndarray, np.ndarray]:
    """Where others speak, and which samples are scored."""
    want = mask(truth["others"], length)
    steady = maximum_filter1d(want, RATE // 2) == minimum_filter1d(want, RATE // 2)
    return want, wearer_silent(truth, length) & steady


def f1_parts(want: np.ndarray, scored: np.ndarray, got: np.ndarray) -> tuple[int, int]:
    """The numerator and the denominator."""
    want, got = want & scored, got & scored
    return 2 * int(np.count_nonzero(want & got)), int(np.count_nonzero(want) + np.count_nonzero(got))


def tally(scene: Path, out: Path, sums: dict[str, np.ndarray]) -> None:
    """Adds to each figure's numerator and denominator."""
    truth, true = json.loads((scene / "truth.json").read_text()), sf.read(scene / "self.wav")[0]
    error = true - sf.read(next(out.glob("self.*")))[0]
    turns, first = labels(out / "speech.txt", len(true)), truth.get("fault", 0)
    group = "sensor failed" if first else "sensor sound"
    for start, stop, kind in truth["wearer"]:
        if start >= first:
            span = slice(int(start * RATE), int(stop * RATE))
            power = true[span] ** 2
            sums[f"{group}: {kind} found (%)"] += 100 * (power[turns[span]].sum() > power.sum() / 2), 1
            sums[f"{group}: {kind} SDR (dB)"] += min(30, 10 * np.log10(power.sum() / (error[span] @ error[span]))), 1
    silent = wearer_silent(truth, len(true))
    sums[f"{group}: false turns (s a silent hour)"] += 3600 * (turns & silent).sum(), silent.sum()
    if "others" in truth and (out / "others.txt").exists():
        sums["other speech: F1"] += f1_parts(*others_truth(truth, len(true)), labels(out / "others.txt", len(true)))


def run(scenes: list[Path], command: str) -> dict[str, float]:
    sums: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))
    for scene in scenes:
        with tempfile.TemporaryDirectory() as folder:
            out = Path(folder) / "out"
            line = command.format(mix=shlex.quote(str(scene / "mix.wav")), out=shlex.quote(str(out)))
            subprocess.run(line, shell=True, check=True, stdout=subprocess.DEVNULL)
            tally(scene, out, sums)
    return {name: float(top / bottom) for name, (top, bottom) in sorted(sums.items())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenes", type=Path)
    parser.add_argument("--run", required=True)
    args = parser.parse_args()
    for name, figure in run([truth.parent for truth in sorted(args.scenes.glob("*/truth.json"))], args.run).items():
        print(f"{name:50}{figure:8.2f}")


if __name__ == "__main__":
    main()
