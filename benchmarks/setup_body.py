"""Finding the body microphone.

`neckband setup --file --yes` on the scenes of seed 0, each shuffled ten times: five times as its six channels, and five
times among two idle slots. *Found* means that the config has the right body, air and idle slots. *Asks* means that it
stopped for an answer. The last two columns are for the scenes in their true order: how often `separate` objects to that
order, and how often one of `doctor`'s 4 s listens, taken at every 4 s, finds a fault.
"""

import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import soundfile
from click.testing import CliRunner

from benchmarks.bench import Bench, read, table
from neckband.capture.layouts import with_body_checked
from neckband.capture.slot_profile import profile_slots
from neckband.cli.setup import command
from neckband.config import Config, load
from neckband.core.errors import NeckbandError
from neckband.diagnostics.doctor import LISTEN_SECONDS
from neckband.diagnostics.microphones import judge
from scenes.render import RATE


def shuffled_setup(mix: np.ndarray, slots: int, rng: np.random.Generator) -> str:
    order = rng.permutation(slots)
    with tempfile.TemporaryDirectory() as folder:
        take, config = Path(folder, "take.wav"), Path(folder, "config.toml")
        soundfile.write(take, np.pad(mix, [(0, 0), (0, 2)], constant_values=-256 / 32768)[:, order], RATE)
        arguments = ["--yes", "--file", str(take), "--config", str(config), "--device", "mic"]
        if "cannot tell" in str(CliRunner().invoke(command, arguments).exception):
            return "asks"
        written = load(config)
    truth = [tuple(np.flatnonzero(role)) for role in (order < 5, order == 5, order > 5)]
    return "found" if [written.air, (written.body,), written.idle] == truth else "wrong"


def objects(mix: np.ndarray) -> bool:
    notes: list[str] = []
    try:
        list(with_body_checked(np.array_split(mix, 20), RATE, 5, notes))
    except NeckbandError:
        return True
    return bool(notes)


def report(bench: Bench) -> str:
    rng, rows = np.random.default_rng(0), []
    for style in "normal", "whisper", "monologue":
        outcomes, objections, faults = Counter(), [], []
        for scene in bench.scenes(0, style):
            mix = read(scene)
            outcomes.update(shuffled_setup(mix, slots, rng) for slots in (6, 8) * 5)
            objections.append(objects(mix))
            for part in mix.reshape(-1, LISTEN_SECONDS * RATE, 6):
                faults.append(any(finding.level == "fault" for finding in judge(profile_slots(part, RATE), Config())))
        counts = [f"{outcomes[name]} of {outcomes.total()}" for name in ("found", "asks", "wrong")]
        rows.append([style, *counts, *(f"{sum(flags)} of {len(flags)}" for flags in (objections, faults))])
    return table(["Speech", "Found", "Asks", "Wrong", "`separate` objects", "`doctor` finds a fault"], rows)
