"""Every interface, on small and large input.

The base case is 40 s of six channels at 16 kHz, and each other row changes one thing. The sound is the standard scenes
end to end, on which no code was tuned for speed. Higher rates are resampled from it, two channels are one air
microphone and the body one, and eight add two air microphones of another scene. Mono is given the same channels as the
others, and watches their health. Each figure is the CPU time of one run, so a difference of a fifth can be noise.

Each table is followed by the cases that cost over twice the base case. A run of 1 s is mostly start-up, and for whole-
file ILRMA the matrix updates, which cost the same at any length. ILRMA's work grows with the cube of the channels. At
44.1 and 48 kHz there are about three times the samples. Blocks of 16 samples make 1,000 Python calls for each second.
The recorder's memory rises until its queues are full, and [then holds](#a-day-of-recording).
"""

import json
import sys
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import astuple, dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import soundfile
from scipy.signal import resample_poly

import neckband
from benchmarks.bench import NECKBAND, Bench, Cost, command_cost, cpu_seconds, joined, table
from neckband.storage.read.catalog import Catalog
from scenes.render import RATE
from tests.alsa_rig import LiveCard

HOUR = 3600
LONGEST_ILRMA_SECONDS = 200
CARD_SECONDS = 40  # of sound that the test card loops
# The recorder steps down when it falls behind by the clock on the wall, which would time another method.
RECORD = "from neckband.service import pace; pace.TOO_SLOW = 1e9; from neckband.cli import main; main()"


class Method(NamedTuple):
    name: str
    arithmetic: str = "float"
    streams: bool = True

    @property
    def label(self) -> str:
        form = ("live" if self.streams else "whole") if self.name == "ilrma" else ""
        return ", ".join(filter(None, [self.name, form, "fixed" * (self.arithmetic == "fixed")]))

    @property
    def live(self) -> bool:
        return self.name == "ilrma" and self.streams


METHODS = [
    Method("guided"),
    Method("mono"),
    Method("mono", "fixed"),
    *(Method("ilrma", arithmetic, streams) for streams in (True, False) for arithmetic in ("float", "fixed")),
]


@dataclass(frozen=True)
class Case:
    seconds: int = 40
    channels: int = 6
    rate: int = RATE
    silent: bool = False
    block: int | None = None  # samples for each call of `Separator.process`

    @property
    def layout(self) -> neckband.Layout:
        return neckband.Layout(tuple(range(self.channels - 1)), self.channels - 1)

    def sound(self, scenes: np.ndarray) -> np.ndarray:
        """On 16 bits, and no longer than the scenes: a longer case repeats it."""
        mix = np.hstack([scenes[: self.seconds * RATE], scenes[-self.seconds * RATE :]])
        mix = mix[:, [*[0, 1, 2, 3, 4, 6, 7][: self.channels - 1], 5]]
        steps = np.rint(resample_poly(mix, self.rate, RATE) * 32768 * (not self.silent))
        return np.ascontiguousarray(steps.clip(-32768, 32767) / 32768, np.float32)


CASES = {
    "The base case": Case(),
    "1 s": Case(seconds=1),
    "200 s": Case(seconds=200),
    "1 h": Case(seconds=HOUR),
    "2 channels": Case(channels=2),
    "8 channels": Case(channels=8),
    "44.1 kHz": Case(rate=44100),
    "48 kHz": Case(rate=48000),
    "Digital silence": Case(silent=True),
    "`Separator`, blocks of 16 samples": Case(block=16),
    "`Separator`, blocks of a minute": Case(seconds=60, block=60 * RATE),
}

Measure = Callable[[Case, Method, np.ndarray], Cost]


def in_python(case: Case, method: Method, sound: np.ndarray) -> Cost:
    layout, settings = case.layout, {"method": method.name, "arithmetic": method.arithmetic}
    if case.block is None:
        work = partial(neckband.separate, sound, case.rate, air=layout.air, body=layout.body, live=method.live)
        return Cost(cpu_seconds(partial(work, **settings)), 0)
    separator, blocks = neckband.Separator(case.rate, layout, **settings), sound.reshape(-1, case.block, case.channels)
    return Cost(cpu_seconds(lambda: [*map(separator.process, blocks), separator.flush()]), 0)


def by_separate(folder: Path, case: Case, method: Method, sound: np.ndarray) -> Cost:
    if not (mix := folder / f"{case}.wav").exists():
        with soundfile.SoundFile(mix, "w", case.rate, case.channels) as file:
            for start in range(0, case.seconds * case.rate, len(sound)):
                file.write((sound[: case.seconds * case.rate - start] * 32768).astype(np.int16))
    options = ["--method", method.name, "--arithmetic", method.arithmetic, *["--live"] * method.live]
    return command_cost([NECKBAND, "separate", mix, "-o", folder / "out", "--force", *options])


def by_record(folder: Path, case: Case, method: Method, sound: np.ndarray) -> Cost:
    (home := folder / "-".join(map(str, astuple(case) + method))).mkdir()
    card = LiveCard(home, sound[: CARD_SECONDS * case.rate], case.rate, speed=0)
    config = {"device": "mic", "store": str(home / "store"), "reserve_mb": 1, "rate": case.rate}
    config |= {"air": case.layout.air, "body": case.layout.body, "method": method.name, "arithmetic": method.arithmetic}
    (home / "config.toml").write_text("".join(f"{key} = {json.dumps(value)}\n" for key, value in config.items()))
    cost = command_cost([sys.executable, "-c", RECORD, "record", "--seconds", case.seconds], card.env)
    records = [segment.record for segment in Catalog(home / "store").segments()]
    assert sum(record.samples for record in records) == case.seconds * case.rate, home
    assert {span["method"] for record in records for span in record.methods} == {method.name}, home
    return cost


def matrix(scenes: np.ndarray, names: Iterable[str], methods: list[Method], measure: Measure) -> str:
    costs: dict[str, dict[Method, Cost]] = {}
    for name in names:
        case = CASES[name]
        sound = case.sound(scenes)
        costs[name] = {
            method: measure(case, method, sound)
            for method in methods
            if (method.streams or not case.block) and (method.name != "ilrma" or case.seconds <= LONGEST_ILRMA_SECONDS)
        }

    def each_second(name: str, method: Method) -> float:
        return 1000 * costs[name][method].cpu_seconds / CASES[name].seconds

    def cell(name: str, method: Method) -> str:
        if not (cost := costs[name].get(method)):
            return ""
        return f"{each_second(name, method):.1f}" + f" ({cost.peak_megabytes:.0f})" * bool(cost.peak_megabytes)

    base = next(iter(costs))
    worst = {name: max((each_second(name, m) / each_second(base, m), m.label) for m in costs[name]) for name in costs}
    over = "; ".join(f"{name}: {ratio:.1f}× ({label})" for name, (ratio, label) in worst.items() if ratio > 2)
    rows = ([name, *(cell(name, method) for method in methods)] for name in costs)
    header = ["", *(method.label for method in methods)]
    return f"{table(header, rows)}\n\nThe worst of each row, where over twice the base case: {over or 'none'}."


def report(bench: Bench) -> str:
    scenes, streaming = joined(bench.scenes()), [method for method in METHODS if method.streams]
    for method in METHODS:  # imports belong to start-up
        in_python(Case(seconds=1), method, scenes[:RATE])
    short = [name for name, case in CASES.items() if case.seconds <= 60]
    lengths = ["The base case", "1 s", "200 s", "1 h", "48 kHz"]
    recorded = ["The base case", "1 s", "8 channels", "48 kHz", "Digital silence"]
    with tempfile.TemporaryDirectory(dir=bench.cache) as name:
        folder = Path(name)
        parts = [
            "`neckband.separate` and `Separator`, in ms of CPU for each second of sound:",
            matrix(scenes, short, METHODS, in_python),
            "The whole `neckband separate` command, in the same unit, with the peak memory in MB. "
            "Whole-file ILRMA holds the recording; the others stream.",
            matrix(scenes, lengths, METHODS, partial(by_separate, folder)),
            "`neckband record`, from a test card that waits for its reader. "
            "The memory includes its 40 s loop of sound, which is 8 MB at 16 kHz.",
            matrix(scenes, recorded, streaming, partial(by_record, folder)),
        ]
    return "\n\n".join(parts)
