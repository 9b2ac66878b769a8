"""Transcripts: errors, speakers and CPU.

Each recording goes through `record` from an ALSA file card, then `transcribe` and `search`, with Whisper base in 8 bits
on one core and no `--language`. The peer is faster-whisper with its defaults and its own voice detector, on the
reference microphone, with the same model and arithmetic. CPU is that of the whole `transcribe` command, or the peer's.

The six reading scenes are of a minute each, in a café and in a street, from audio that training leaves out. Texts pass
through Whisper's English normaliser. The peer names no speaker, so its words are aligned with both speakers' in the
order spoken, and each error is charged to whoever spoke there. A word has the right speaker if, in that same alignment,
it matches a word of the speaker that its line names. The true tracks show the model's own errors.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

import jiwer
import numpy as np
import soundfile
from huggingface_hub import hf_hub_download
from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

from benchmarks.bench import NECKBAND, Bench, Cost, command_cost, read, table
from scenes.life import write_lives
from scenes.render import RATE
from tests.alsa_rig import encode, file_card

KINDS, SEEDS = ("reading", "reading-street"), range(3)
SIDES = {"wearer": "wearer", "other": "others"}  # as `search` and the scenes' truth name them
MINUTE = 60 * RATE
ONE_CORE = ["taskset", "-c", str(max(os.sched_getaffinity(0)))]

Spoken = list[tuple[str, str]]  # each word's speaker, and the word


def whisper(bench: Bench) -> Path:
    if not (folder := bench.cache / "whisper-base").exists():
        converter = [Path(sys.executable).with_name("ct2-transformers-converter"), "--quantization", "float16"]
        files = ["--copy_files", "tokenizer.json", "preprocessor_config.json"]
        subprocess.run([*converter, "--model", "openai/whisper-base", "--output_dir", folder, *files], check=True)
    return folder


def reading_scenes(held_out: Bench) -> list[Path]:
    folder = held_out.cache / "held-out-life"
    for seed in SEEDS:
        if not (folder / f"{KINDS[-1]}-{seed}" / "truth.json").exists():
            write_lives(folder, held_out.audio, seed, KINDS)
    return [folder / f"{kind}-{seed}" for kind in KINDS for seed in SEEDS]


def truth(scene: Path) -> dict:
    return json.loads((scene / "truth.json").read_text())


def lines_in_order(scene: Path, audio: Path) -> list[tuple[str, str]]:
    """The wearer opens with two sentences, and then the two take turns."""
    known = sorted((file.read_text().strip() + " " for file in (audio / "readers").glob("*.txt")), key=len)[::-1]
    lines = []
    for who, side in SIDES.items():
        rest, turn = truth(scene)["words"][side], -1 if who == "wearer" else 0.5
        while rest:
            line = next(filter(rest.startswith, known))
            lines.append((turn, who, line))
            rest, turn = rest.removeprefix(line), turn + 1
    return [(who, line) for _, who, line in sorted(lines)]


def record(folder: Path, store: Path, minutes: Iterable[np.ndarray]) -> None:
    env = os.environ | file_card(folder, np.zeros((1, 6)))
    (folder / "config.toml").touch()
    with (folder / "mic.raw").open("wb") as card:
        seconds = sum(card.write(encode(minute, "S16_LE")) for minute in minutes) // (12 * RATE)
    command = [NECKBAND, "record", "--device", "mic", "--store", store, "--seconds", str(seconds)]
    subprocess.run(command, env=env, check=True, capture_output=True)


def transcribed(source: Path, model: Path) -> tuple[list[dict], Cost]:
    cost = command_cost([*ONE_CORE, NECKBAND, "transcribe", source, "--model", model, "--force"])
    found = subprocess.run([NECKBAND, "search", "--store", source, "--json"], check=True, capture_output=True)
    return json.loads(found.stdout), cost


def peer(bench: Bench, name: str, recordings: Iterable[Iterable[np.ndarray]]) -> tuple[list[str], Cost]:
    """Kept in the cache, since no change of ours moves it."""
    if not (kept := bench.cache / f"whisper-peer-{name}.json").exists():
        with tempfile.TemporaryDirectory() as folder:
            files = []
            for number, minutes in enumerate(recordings):
                files.append(f"{folder}/{number}.flac")
                soundfile.write(files[-1], np.concatenate([minute[:, 0].copy() for minute in minutes]), RATE)
            command = [*ONE_CORE, sys.executable, "-m", "benchmarks.whisper_peer", whisper(bench), *files]
            cost = command_cost(["sh", "-c", '"$@" > "$0"', f"{folder}/texts", *command])
            kept.write_text(json.dumps([json.loads(Path(folder, "texts").read_text()), cost]))
    texts, cost = json.loads(kept.read_text())
    return texts, Cost(*cost)


def aligned(said: Spoken, heard: Spoken) -> Iterator[tuple[str, str, str]]:
    """For each word: "equal" or its error, who spoke there, and who is said to have."""
    texts = (" ".join(word for _, word in words) for words in (said, heard))
    for chunk in jiwer.process_words(*texts).alignments[0]:
        for step in range(max(chunk.ref_end_idx - chunk.ref_start_idx, chunk.hyp_end_idx - chunk.hyp_start_idx)):
            place = chunk.ref_start_idx + step * (chunk.type != "insert")
            named = "" if chunk.type == "delete" else heard[chunk.hyp_start_idx + step][0]
            yield chunk.type, said[min(place, len(said) - 1)][0], named


def scores(said: list[Spoken], heard: list[Spoken], names_speakers: bool = True) -> list[str]:
    totals = Counter(who for words in said for who, _ in words)
    errors, right = Counter(), []
    for true, found in zip(said, heard, strict=True):
        together = list(aligned(true, found))
        right += [who == named for kind, who, named in together if kind == "equal"]
        for side in SIDES:
            own = ([word for word in words if word[0] == side] for words in (true, found))
            errors[side] += sum(
                kind != "equal" and who == side for kind, who, _ in (aligned(*own) if names_speakers else together)
            )
    rates = [f"{errors[who] / totals[who]:.1%}" for who in SIDES]
    return [*rates, f"{np.mean(right):.1%} of {len(right)}" if names_speakers else "names none"]


def true_tracks(scene: Path, folder: Path) -> None:
    """As a folder that `separate` might have written."""
    folder.mkdir(parents=True)
    for track in ("self", "ambient"):
        soundfile.write(folder / f"{track}.flac", read(scene, track), RATE)
    for name, side in ("speech.txt", "wearer"), ("others.txt", "others"):
        (folder / name).write_text("".join(f"{start}\t{stop}\n" for start, stop, *_ in truth(scene)[side]))
    spans = [{"start": 0, "method": "guided"}]
    (folder / "metadata.json").write_text(json.dumps({"rate": RATE, "samples": MINUTE, "spans": spans}))


def accuracy(bench: Bench, scenes: list[Path], folder: Path) -> str:
    spellings = json.loads(Path(hf_hub_download("openai/whisper-base", "normalizer.json")).read_text())
    normalised = EnglishTextNormalizer(spellings)

    def words(lines: Iterable[tuple[str, str]]) -> Spoken:
        return [(who, word) for who, text in lines for word in normalised(text).split()]

    said = [words(lines_in_order(scene, bench.audio)) for scene in scenes]
    for scene in scenes:
        record(folder, folder / "study" / scene.name, [read(scene)])
        true_tracks(scene, folder / "true" / scene.name)
    rows = []
    for name, source in (
        ("`transcribe`", "study"),
        ("`transcribe` on the true tracks", "true"),
    ):
        lines, cost = transcribed(folder / source, whisper(bench))
        bands = dict.fromkeys(line["band"] for line in lines)
        heard = {band: words((line["who"], line["text"]) for line in lines if line["band"] == band) for band in bands}
        rows.append([name, *scores(said, [heard.get(scene.name, []) for scene in scenes]), *figures(cost)])
    texts, cost = peer(bench, "scenes", ([read(scene)] for scene in scenes))
    rows.insert(1, ["The peer", *scores(said, [words([("", text)]) for text in texts], False), *figures(cost)])
    totals = Counter(who for each in said for who, _ in each)
    header = [f"Word errors: {who} ({totals[who]} words)" for who in SIDES]
    return table(["", *header, "Right speaker", "CPU (s)", "Peak memory (MB)"], rows)


def figures(cost: Cost) -> list[str]:
    return [f"{cost.cpu_seconds:.0f}", f"{cost.peak_megabytes:.0f}"]


def background(file: Path | None, minute: int) -> np.ndarray:
    """A minute of one sound from afar, at a level and from a direction of its own, with the microphones' hiss."""
    rng = np.random.default_rng(minute)
    mix = rng.normal(0, 3e-4, (MINUTE, 6)).astype(np.float32)
    if file:
        sound = soundfile.read(file, dtype="float32")[0]
        sound = np.resize(np.roll(sound, rng.integers(len(sound))), MINUTE) / sound.std() * rng.uniform(0.005, 0.05)
        mix += np.stack([np.roll(sound, rng.integers(6)) for _ in range(6)], 1) * [1, 1, 1, 1, 1, 0.02]
    return mix


def hours(bench: Bench, scenes: list[Path]) -> dict[str, Callable[[], Iterator[np.ndarray]]]:
    traffic, music = (min((bench.audio / kind).glob("*.flac")) for kind in ("traffic", "music"))
    talk = {minute: scenes[minute // 5 % len(scenes)] for minute in range(0, 60, 5)}
    return {
        "speech": lambda: (
            read(talk[minute]) if minute in talk else background(traffic, minute) for minute in range(60)
        ),
        "music": lambda: (background(music, minute) for minute in range(60)),
        "silence": lambda: (background(None, minute) for minute in range(60)),
    }


def hourly_cost(bench: Bench, scenes: list[Path], folder: Path) -> str:
    spans = [span for scene in scenes for side in SIDES.values() for span in truth(scene)[side]]
    spoken = 2 * sum(stop - start for start, stop, *_ in spans) / 60
    titles = {
        "speech": f"Traffic, with a reading scene every fifth minute ({spoken:.1f} minutes of speech)",
        "music": "Instrumental music, one piece repeated",
        "silence": "The microphones' hiss",
    }
    rows = []
    for name, minutes in hours(bench, scenes).items():
        record(folder, folder / name, minutes())
        lines, cost = transcribed(folder / name, whisper(bench))
        rows.append([titles[name], sum(len(line["text"].split()) for line in lines), *figures(cost)])
        if name == "speech":
            (text,), cost = peer(bench, name, [minutes()])
            rows.append(["The same, by the peer", len(text.split()), *figures(cost)])
    return table(["An hour of", "Words", "CPU (s)", "Peak memory (MB)"], rows)


def report(bench: Bench) -> str:
    held_out = bench.held_out()
    scenes = reading_scenes(held_out)
    with tempfile.TemporaryDirectory() as name:
        return f"{accuracy(held_out, scenes, Path(name))}\n\n{hourly_cost(held_out, scenes, Path(name))}"
