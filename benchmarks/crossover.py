"""What crosses over between the tracks.

What an owner who stores only `self` or only `ambient` still gets of the other, with the guided method on the seed 0
scenes. The tracks sum to the reference, so one error signal holds both the wearer's voice in `ambient` and the ambient
sound in `self`. Each level takes all of that error for the one leak, and so is an upper bound. STOI is of the unwanted
sound as heard in the stored track, within turns, with that of the untouched microphone in brackets.
"""

from pathlib import Path

import numpy as np
from pystoi import stoi

from benchmarks.bench import Bench, read, separated, table
from neckband.core.options import Layout
from neckband.core.tracks import Tracks
from scenes.render import RATE


def separate(mix: np.ndarray) -> Tracks:
    return separated(mix, Layout.of(6), bits=16, spare_reference=True, wary=True)


def energy(signal: np.ndarray) -> float:
    return float(np.sum(np.square(signal, dtype=np.float64)))


def row(scene: Path) -> list[str]:
    mix, voice, ambient = (read(scene, name) for name in ("mix", "self", "ambient"))
    tracks = separate(mix)
    turns, error = tracks.speaking, tracks.self - voice

    def leak(unwanted: np.ndarray, stored: np.ndarray) -> list[str]:
        heard, untouched = (stoi(unwanted[turns], signal[turns], RATE) for signal in (stored, mix[:, 0]))
        return [
            f"{10 * np.log10(energy(error[turns]) / energy(unwanted[turns])):.1f}",
            f"{heard:.2f} ({untouched:.2f})",
        ]

    return [
        scene.name.removesuffix("-0"),
        *leak(ambient, tracks.self),
        *leak(voice, tracks.ambient),
        f"{energy(voice[~turns]) / energy(voice):.2%}",
    ]


def report(bench: Bench) -> str:
    header = ["Scene", "Ambient in `self` (dB)", "Its STOI", "Wearer in `ambient` (dB)", "Its STOI"]
    return table([*header, "Wearer's energy outside turns"], map(row, bench.scenes()))
