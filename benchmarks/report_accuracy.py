"""From the microphones to the report.

Each scene is played through ALSA to `neckband record`, from a cold start, and the figures are those of `report --csv`.
The scenes are the conversations of `scenes.life` with a sound sensor, seeds 0 to 2, from held-out audio. A side's true
talk time is where its clean voice is within 30 dB of each utterance's peak, with pauses of up to 0.3 s. The
truth file gives that for others. For the wearer it gives the whole clips, silence included, so both are shown.
True levels are those of the clean tracks, and Praat (through Parselmouth, with its defaults) is given the clean voice.

The made-up day is one recording of 12 such conversations, of seed 3, each in a new room. Each is followed by 45 s of
that room's noise; every second one then by a lecture of about 100 s in its partner's place, and 15 s more of noise.

The ARM figure is what the recorder's storing thread does, less what the writer does without measures, on the demo
scene at 16 kHz. It is a count under QEMU, and covers detection, pitch, levels, the rows and their journal entries.
"""

import csv
import json
import os
import re
import subprocess
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import parselmouth

from benchmarks.bench import DOCS, NECKBAND, Bench, read, table
from benchmarks.levels import a_weighted_power
from scenes import life
from scenes.render import RATE, ambient_signal, hiss_like, render, rms
from scenes.score_life import mask
from tests.alsa_rig import encode, file_card

TALKS = ("chat", "chat-street", "reading", "reading-street")
DAY_SEED, DAY_TALKS = 3, 12
NOISE_SECONDS, LECTURE_SECONDS, AFTER_LECTURE_SECONDS = 45, 100, 15
ARM_SECONDS, ARM_BLOCK = 12.288, 4096
ARM_SETUP = f"""
import tempfile, pathlib, numpy as np
from neckband import demo
from neckband.config import Config
from neckband.service.reader import BlockFormat
from neckband.service.storing import Separated, Storing
from neckband.storage.write.writer import Writer
from neckband.core.tracks import Status
scene, status = demo.load(), Status("guided", "", 0, dict.fromkeys(range(6), "ok"))
speaking = np.zeros(len(scene.voice), bool)
for start, stop in scene.turns: speaking[start:stop] = True
parts = [slice(at, at + {ARM_BLOCK}) for at in range(0, round({ARM_SECONDS} * 16000), {ARM_BLOCK})]
own = scene.voice * speaking
blocks = [Separated(dict(self=own[p], ambient=scene.ambient[p]), speaking[p], status, p.start / 16000) for p in parts]
config = lambda: Config(store=pathlib.Path(tempfile.mkdtemp(dir=folder.name)), reserve_mb=0)
folder = tempfile.TemporaryDirectory()
storing, writer = Storing(config(), BlockFormat(16000, 16)), Writer(config(), 16000, 16)
measured = lambda block: storing._store(block)
bare = lambda block: writer.append(block.tracks, block.speaking, "guided", "", ["ok"] * 6, block.captured_at)
for block in blocks[:8]: measured(block), bare(block)
"""


def recorded_rows(folder: Path, seconds: float, by: str) -> tuple[list[dict[str, str]], float]:
    """Records the folder's sound.raw. Gives the report, and the time of the first sample."""

    def neckband(*words: object) -> str:
        command = [NECKBAND, *map(str, words), "--store", str(folder / "store")]
        return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

    (folder / "config.toml").write_text('name = "band-07"\ndevice = "mic"\nreserve_mb = 1\n')
    noon = f"XXX{datetime.now(UTC).hour - 12:+d}"  # a zone in which midnight is far away
    env = os.environ | file_card(folder, np.zeros((1, 6))) | {"TZ": noon}
    (folder / "sound.raw").replace(folder / "mic.raw")
    neckband("record", "--seconds", seconds)
    start = datetime.fromisoformat(json.loads(neckband("list", "--json"))["segments"][0]["utc"]).timestamp()
    return list(csv.DictReader(neckband("report", "--csv", "--by", by).splitlines())), start


def errors_of(scene: Path) -> dict[str, float]:
    mix, own, truth = read(scene), read(scene, "self", "float64"), json.loads((scene / "truth.json").read_text())
    with tempfile.TemporaryDirectory() as name:
        Path(name, "sound.raw").write_bytes(encode(mix, "S16_LE"))
        (day,), _ = recorded_rows(Path(name), len(mix) / RATE, "day")
    turns, others = mask(truth["wearer"], len(own)), mask(truth["others"], len(own))
    clips = [(round(start * RATE), round(stop * RATE)) for start, stop, _ in truth["wearer"]]
    talk = mask([span for start, stop in clips for span in life.spoken_spans(own[start:stop], start)], len(own))
    pitch = parselmouth.Sound(own, RATE).to_pitch().selected_array["frequency"]
    return {
        "The wearer's talk time (%)": 100 * (float(day["wearer_s"]) * RATE / talk.sum() - 1),
        "The same, against the whole clips (%)": 100 * (float(day["wearer_s"]) * RATE / turns.sum() - 1),
        "Others' talk time (%)": 100 * (float(day["others_s"]) * RATE / others.sum() - 1),
        "Voice level (dB)": float(day["voice_db"]) - 10 * np.log10(np.mean(own[talk] ** 2)),
        "Ambient level (dB)": float(day["ambient_db"]) - 10 * np.log10(a_weighted_power(read(scene, "ambient"))),
        "Median pitch, against Praat (%)": 100 * (float(day["f0_hz"]) / np.median(pitch[pitch > 0]) - 1),
    }


def figures_table(scenes: list[Path]) -> str:
    errors = [errors_of(scene) for scene in scenes]
    columns = {name: [each[name] for each in errors] for name in errors[0]}
    rows = [[name, f"{np.mean(x):+.2f}", f"{min(x):+.2f}", f"{max(x):+.2f}"] for name, x in columns.items()]
    return table([f"Error, over {len(scenes)} scenes of a minute", "Mean", "Least", "Greatest"], rows)


def episode(audio: Path, wearer: Path, number: int) -> tuple[np.ndarray, float, float]:
    """A conversation and what follows it. Gives the mix, and the conversation's true start and stop."""
    rng, kind = np.random.default_rng([DAY_SEED, number]), life.LIVES[TALKS[number // 2 % len(TALKS)]]
    talk = life.Dialogue(kind, wearer, audio, rng)
    theirs = [talk.partner, np.zeros(NOISE_SECONDS * RATE)]
    if number % 2:
        while sum(map(len, theirs[2:])) < LECTURE_SECONDS * RATE:
            line = talk.line("others", 0)
            theirs.append(line / rms(line))
        theirs.append(np.zeros(AFTER_LECTURE_SECONDS * RATE))
    partner = np.concatenate(theirs)
    partner = np.pad(partner, (0, -len(partner) % RATE))
    rest = len(partner) - talk.own.shape[1]
    own = np.hstack([talk.own, [np.zeros(rest), hiss_like(talk.pair[1], rest, rng)]])

    def sound_of(audio: Path, folder: str, length: int, rng: np.random.Generator) -> np.ndarray:
        return partner if folder == "partner" else ambient_signal(audio, folder, length, rng)

    mix = render(kind.place, wearer, audio, len(partner) // RATE, rng, lambda *_: own, sound_of)[0]
    spans = [span[:2] for span in talk.truth["wearer"] + talk.truth["others"]]
    return mix, min(start for start, _ in spans), max(stop for _, stop in spans)


def made_up_day(bench: Bench) -> str:
    sound, truth_file = bench.cache / "made-up-day.raw", bench.cache / "made-up-day.json"
    if not truth_file.exists():
        wearer, truth, at = min((bench.audio / "wearers").glob("*.flac")), [], 0.0
        with sound.open("wb") as file:
            for number in range(DAY_TALKS):
                mix, start, stop = episode(bench.audio, wearer, number)
                file.write(encode(mix, "S16_LE"))
                truth.append((at + start, at + stop))
                at += len(mix) / RATE
        truth_file.write_text(json.dumps({"seconds": at, "conversations": truth}))
    seconds, truth = json.loads(truth_file.read_text()).values()
    with tempfile.TemporaryDirectory() as name:
        Path(name, "sound.raw").symlink_to(sound)
        rows, origin = recorded_rows(Path(name), seconds, "conversation")
    starts = [datetime.fromisoformat(row["start_utc"]).timestamp() - origin for row in rows]
    found = [(start, start + float(row["length_s"])) for start, row in zip(starts, rows, strict=True)]
    matches = [[span for span in found if span[0] < stop and start < span[1]] for start, stop in truth]
    errors = np.abs(
        [np.subtract(spans[0], true) for spans, true in zip(matches, truth, strict=True) if len(spans) == 1]
    )
    header = ["Made-up day", "Conversations", "Found once", "Reported in all", "Worst start (s)", "Worst end (s)"]
    row = [f"{seconds / 60:.0f} min", len(truth), len(errors), len(found), *(f"{x:.1f}" for x in errors.max(0))]
    return table(header, [row])


def arm_millions(function: str) -> float:
    statement = f"for block in blocks: {function}(block)"
    command = [DOCS.parent / "cross-build/count", "-s", ARM_SETUP, statement, "--seconds", str(ARM_SECONDS)]
    return float(re.findall(r"([0-9.]+) M instructions in all", subprocess.check_output(command, text=True))[0])


def report(bench: Bench) -> str:
    bench = bench.held_out()
    scenes = [scene for seed in range(3) for scene in bench.lives(seed) if scene.name.rpartition("-")[0] in TALKS]
    added = f"Measures add {arm_millions('measured') - arm_millions('bare'):.1f} M aarch64 instructions a second."
    return "\n\n".join([figures_table(scenes), made_up_day(bench), added])
