"""The instruction budget. Run it through cross-build/budget."""

import argparse
import json
import math
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile
from counter import TARGET
from hotspots import Profile, describe, profile
from playback import BLOCK_SECONDS, recorder
from sound import as_eight_slots

SCENE = TARGET / "source/neckband/demo"
SCENE_RATE = 16000
WARM_UP_BLOCKS = 28  # the scene's start, with its first turn. It fills ILRMA's window
SETTLING_BLOCKS = 4  # after each change: longer than any method's delay and its hold on a turn
SPEAKING_BLOCKS = 30  # stretches are multiples of six, the blocks between two writes to the store
TURN_MARGIN = SCENE_RATE // 4  # the room rings on after a turn


@dataclass(frozen=True)
class Limits:
    speaking: float = math.inf  # millions of instructions for each second of audio
    silent: float = math.inf
    worst_block: float = math.inf  # times the speaking mean


@dataclass(frozen=True)
class Case:
    method: str
    limits: Limits
    settings: dict[str, object] = field(default_factory=dict)
    silent_blocks: int = 12
    card_rate: int = SCENE_RATE


PAST_A_MINUTE = 186  # silent blocks, so that a segment closes while the wearer speaks
FIXED = {"arithmetic": "fixed"}
EIGHT_SLOTS = {"channels": 8, "sample_format": "S32_LE", "idle": [6, 7]}
MOST_FOR_RESAMPLING = 15  # millions of instructions a second, above the same tracks from a 16 kHz card
CASES = {
    "ilrma": Case("ilrma", Limits(500, 500)),
    "ilrma-fixed": Case("ilrma", Limits(500, 500), FIXED),
    "guided": Case("guided", Limits(150, 35, 2), silent_blocks=PAST_A_MINUTE),
    "guided-opus": Case("guided", Limits(150, 50, 2), {"format": "opus"}),
    "guided-resampled": Case("guided", Limits(150, 50, 2), EIGHT_SLOTS, card_rate=48000),
    "guided-48k": Case("guided", Limits(), EIGHT_SLOTS | {"rate": 48000}, card_rate=48000),
    "mono": Case("mono", Limits(25, 25), silent_blocks=PAST_A_MINUTE),
    "mono-fixed": Case("mono", Limits(25, 25), FIXED),
}


@dataclass(frozen=True)
class Stretch:
    seconds: float
    profile: Profile

    def millions(self, count: float) -> float:
        return count / self.seconds / 1e6


@dataclass(frozen=True)
class Result:
    speaking: Stretch
    silent: Stretch
    blocks: list[int]  # instructions

    @property
    def figures(self) -> dict[str, float]:
        speaking, silent = (part.millions(part.profile.libraries.total()) for part in (self.speaking, self.silent))
        worst = max(self.blocks) / 1e6 / (speaking * BLOCK_SECONDS)
        return {"speaking": speaking, "silent": silent, "worst_block": worst}


def programme(silent_blocks: int) -> np.ndarray:
    """The built-in scene, cut up: its start, then its pauses end to end, then its turns end to end."""
    mix, _ = soundfile.read(SCENE / "mix.flac", dtype="int16")
    in_turn, near_turn = np.zeros((2, len(mix)), bool)
    for start, stop in np.loadtxt(SCENE / "turns.txt", int):
        in_turn[start:stop] = near_turn[start - TURN_MARGIN : stop + TURN_MARGIN] = True
    parts = [
        (mix, WARM_UP_BLOCKS),
        (mix[~near_turn], SETTLING_BLOCKS + silent_blocks),
        (mix[in_turn], SETTLING_BLOCKS + SPEAKING_BLOCKS),
    ]
    block = round(BLOCK_SECONDS * SCENE_RATE)
    return np.concatenate([np.resize(samples, (blocks * block, mix.shape[1])) for samples, blocks in parts])


def measure(case: Case) -> Result:
    scene = programme(case.silent_blocks)
    samples = scene if case.card_rate == SCENE_RATE else as_eight_slots(scene)
    settings = {"method": case.method, "rate": SCENE_RATE, **case.settings}
    reference = (scene if settings["rate"] == SCENE_RATE else samples)[:, 0]
    silent_from = WARM_UP_BLOCKS + SETTLING_BLOCKS
    speaking_from = silent_from + case.silent_blocks + SETTLING_BLOCKS
    spans = [(speaking_from, speaking_from + SPEAKING_BLOCKS), (silent_from, silent_from + case.silent_blocks)]
    totals, marks = [], {}
    with recorder(settings, case.card_rate, reference) as running:
        for played, block in enumerate(np.split(samples, speaking_from + SPEAKING_BLOCKS), 1):
            counts = running.play(block)
            totals.append(counts.instructions)
            if any(played in span for span in spans):
                marks[played] = counts
        memory_map = running.guest.memory_map()
    speaking, silent = (
        Stretch((stop - start) * BLOCK_SECONDS, profile(marks[stop] - marks[start], memory_map))
        for start, stop in spans
    )
    return Result(speaking, silent, np.diff(totals).tolist())  # the first block's count is the start-up's too


def as_json(case: Case, result: Result) -> dict[str, object]:
    part = result.speaking
    kernels = [
        {
            "name": kernel.name,
            "instructions": part.millions(kernel.instructions),
            "cycles": part.millions(kernel.cycles),
            "loop_instructions": len(kernel.hottest.assembly),
            "loop_cycles": kernel.hottest.cycles,
        }
        for kernel in part.profile.kernels
    ]
    return result.figures | {
        "limits": {name: limit for name, limit in vars(case.limits).items() if limit < math.inf},
        "libraries": {name: part.millions(count) for name, count in part.profile.libraries.items()},
        "kernels": kernels,
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="cross-build/budget")
    parser.add_argument("cases", nargs="*", default=[name for name in CASES if CASES[name].limits != Limits()])
    parser.add_argument("--all", action="store_true")
    parser.add_argument("--profile", action="store_true")
    parser.add_argument("--show", action="append", default=[])
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--json", type=Path)
    args = parser.parse_args()
    if args.all:
        args.cases = list(CASES)
    if not set(args.cases) <= set(CASES):
        parser.error(f"the cases are {', '.join(CASES)}")

    print("Millions of aarch64 instructions for each second of audio; the worst block, in speaking means.")
    report, misses = {}, []
    with ThreadPoolExecutor(args.jobs) as pool:
        for name, result in zip(args.cases, pool.map(measure, map(CASES.get, args.cases)), strict=True):
            figures, limits = result.figures, vars(CASES[name].limits)
            print(f"{name:17}", *(f"{key} {figures[key]:6.2f} of {limits[key]:<4}" for key in figures), flush=True)
            misses += [f"{name} ({key})" for key in figures if figures[key] > limits[key]]
            report[name] = as_json(CASES[name], result)
            if args.profile or args.show:
                print("Millions in each block:", *(f"{count / 1e6:.1f}" for count in result.blocks))
                print(f"\nSpeaking:\n{describe(result.speaking.profile, result.speaking.seconds, args.show)}")
                print(f"\nSilent:\n{describe(result.silent.profile, result.silent.seconds)}\n")
    if {"guided", "guided-resampled"} <= set(report):
        extra = report["guided-resampled"]["speaking"] - report["guided"]["speaking"]
        print(f"Resampling adds {extra:.2f} of {MOST_FOR_RESAMPLING}")
        misses += ["guided-resampled (above guided)"] * (extra > MOST_FOR_RESAMPLING)
    if args.json:
        args.json.write_text(json.dumps(report, indent=1))
    if misses:
        sys.exit(f"error: over budget: {', '.join(misses)}. `cross-build/budget CASE --profile` shows where it goes.")


main()
