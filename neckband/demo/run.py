"""Separates the built-in scene as any file is separated, and scores the files that come out."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile

from neckband import demo
from neckband.core.arrays import Floats
from neckband.files.separate import Report, separate_file
from neckband.files.settings import Progress


class Result(NamedTuple):
    """What the demo separated, and how well."""

    report: Report
    sdr: dict[str, tuple[float, float]]  # dB, before and after, for each track


def run(folder: Path, force: bool, progress: Progress) -> Result:
    scene = demo.load()
    report = separate_file(
        demo.MIX, folder, force=force or _is_earlier_demo(folder, scene), progress=progress, keep_input=True
    )
    sdr = {}
    for track, truth in ("self", scene.voice), ("ambient", scene.ambient):
        sdr[track] = _sdr(truth, scene.mix[:, 0]), _sdr(truth, _read(folder, track))
    return Result(report, sdr)


def _is_earlier_demo(folder: Path, scene: demo.Scene) -> bool:
    """Judged by the tracks themselves, so that nothing else is ever replaced."""
    try:
        own, ambient = (_read(folder, track, len(scene.mix) + 1) for track in ("self", "ambient"))
        return np.array_equal(own + ambient, scene.mix[:, 0])
    except (soundfile.SoundFileError, ValueError):
        return False


def _read(folder: Path, track: str, most: int = -1) -> Floats:
    samples: Floats = soundfile.read(bytes(folder / f"{track}.flac"), most, dtype="float32")[0]
    return samples


def _sdr(truth: Floats, estimate: Floats) -> float:
    return float(10 * np.log10(np.sum(truth**2) / np.sum((truth - estimate) ** 2)))
