"""Render everyday scenes: python -m scenes.life OUT --audio DIR [--seed N] [--kinds chat,murmur].

Each is a minute of give and take with one partner, as scenes.render writes a scene, with truth.json beside it:
the wearer's events, the partner's speech, the words where they are known, and when the body sensor fails.
A murmur's body signal is from a real NAM microphone and its sound in the air is modelled. For read
sentences and vocal sounds (sneezes, coughs) it is the other way round.
"""

import argparse
import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import soundfile as sf
from scipy.ndimage import binary_closing, uniform_filter, uniform_filter1d
from scipy.signal import istft, stft

from scenes.render import RATE, Kind, ambient_signal, filtered, hiss_like, render, rms, speaking_rms, write_scene

SECONDS, FAULT_AT = 60, 20
Rng = np.random.Generator

CAFE = Kind((("partner", 1.0, 0),) + (("cafe", 2.3, -20),) * 4, 8, 0.45)
STREET = Kind((("partner", 0.8, 0),) + (("traffic", 2.3, -8),) * 5, 2, 0.15)
ROOM = Kind((("partner", 1.5, 0), ("traffic", 2.3, -20)), 14, 0.4)
CLOSE = Kind((("partner", 0.4, 0), ("talkers", 1.5, -8)), 0, 0.4)


@dataclass(frozen=True)
class Life:
    """One kind of everyday scene."""

    place: Kind
    says: str = "speech"  # what fills the wearer's turns, after two opening sentences
    fault: str = ""


LIVES = {
    "chat": Life(CAFE),
    "chat-street": Life(STREET),
    "reading": Life(CAFE, "reading"),
    "reading-street": Life(STREET, "reading"),
    "murmur": Life(ROOM, "murmur"),
    "vocal": Life(CAFE, "vocal"),
    "off-skin": Life(CAFE, fault="off-skin"),
    "hum": Life(STREET, fault="hum"),
    "hiss": Life(ROOM, fault="hiss"),
    "taken-off": Life(CLOSE, "nothing", "off-skin"),
}


def with_fault(mix: np.ndarray, fault: str, at: int, rng: Rng) -> np.ndarray:
    """From sample `at`, the body sensor hangs in the air, hums, or gives only its own hiss."""
    time = np.arange(len(mix)) / RATE
    broken = {
        "off-skin": np.tanh(filtered(np.roll(mix[:, 1], 2) + mix[:, 2], 1500, "low")) / 8,
        "hum": sum(0.04 / n * np.sin(2 * np.pi * 50 * n * time) for n in (1, 2, 3, 5, 7)),
        "hiss": 0,
    }[fault] + rng.normal(0, 8e-4, len(mix))
    return np.c_[mix[:, :-1], np.r_[mix[:at, -1], broken[at:]]]


def spectra(x: np.ndarray) -> np.ndarray:
    return stft(x, nperseg=256)[2]


def sound(x: np.ndarray, length: int) -> np.ndarray:
    return istft(x, nperseg=256)[1][:length]


def piece(pair: np.ndarray, seconds: float, rng: Rng) -> np.ndarray:
    size = min(int(seconds * RATE), pair.shape[1] // 2)
    level = uniform_filter1d(pair[0] ** 2, size)[size // 2 : -size // 2]
    start = rng.choice(np.flatnonzero(level >= np.quantile(level, 0.7)))
    ramp = np.arange(size) / 500
    return pair[:, start : start + size] * np.minimum(1, np.minimum(ramp, ramp[::-1]))


def through_tissue(air: np.ndarray, pair: np.ndarray, rng: Rng) -> np.ndarray:
    """With the mean response of this wearer's sensor, and a phase that wanders more as the frequency rises."""
    air = air / speaking_rms(air)
    in_air, in_body = uniform_filter1d(np.mean(np.abs(spectra(pair)) ** 2, 2), 5)
    x = spectra(air)
    wander = 10 * uniform_filter(rng.normal(size=x.shape), (5, 20)) * np.minimum(3, 0.3 + np.arange(129)[:, None] / 13)
    return np.array([air, sound(x * np.sqrt(in_body / in_air)[:, None] * np.exp(1j * wander), len(air))])


def murmured(body: np.ndarray, rng: Rng) -> np.ndarray:
    envelope = np.sqrt(uniform_filter(np.abs(spectra(body)) ** 2, (7, 2)).clip(0))
    air = filtered(sound(envelope * spectra(rng.normal(size=len(body))), len(body)), 600, "high")
    return np.array([air / speaking_rms(air) * gain(-rng.uniform(10, 20)), body / speaking_rms(body) * gain(-10)])


def gain(decibels: float) -> float:
    return 10 ** (decibels / 20)


def spoken_spans(x: np.ndarray, at: int) -> list[list[float]]:
    power = uniform_filter1d(x**2, 320)[::160]
    speaks = binary_closing(np.pad(power > 1e-3 * power.max(), 30), np.ones(30))
    return ((np.flatnonzero(np.diff(speaks)) - 29).reshape(-1, 2) / 100 + at / RATE).round(2).tolist()


class Dialogue:
    """The dry voices of the wearer and a partner who take turns, with the truth about them."""

    def __init__(self, life: Life, wearer: Path, audio: Path, rng: Rng) -> None:
        pair = sf.read(wearer)[0].T
        self.pair, self.audio, self.rng = pair / np.array([[speaking_rms(x)] for x in pair]), audio, rng
        length = SECONDS * RATE
        self.own, self.partner, self.real = np.zeros((2, length)), np.zeros(length), np.zeros(length)
        self.truth: dict[str, Any] = {"wearer": [], "others": [], "words": {"wearer": "", "others": ""}}
        readers = sorted({file.name.split("-")[0] for file in (audio / "readers").glob("*.flac")})
        self.lines = {
            who: cycle(sorted((audio / "readers").glob(f"{reader}-*.flac")))
            for who, reader in zip(("wearer", "others"), rng.choice(readers, 2, replace=False), strict=True)
        }
        at = RATE
        for _ in range(2):
            at = self.say("reading" if life.says == "reading" else "speech", at) + RATE // 2
        while at < length:
            start, at = at, self.reply(at)
            if life.says == "speech" and at < length:
                for moment in np.arange(start + RATE, at - RATE, 2.5 * RATE):
                    self.say("aside", int(moment))
            at += int(rng.uniform(-0.2, 0.6) * RATE)
            for _ in range({"murmur": 3, "vocal": 2, "nothing": 0}.get(life.says, 1)):
                at = self.say(life.says, at) + int(rng.choice([0.3, 0.6, 3]) * RATE)
        self.own[1] += hiss_like(self.pair[1], length, rng) * np.sqrt(1.3 - self.real)

    def any_of(self, folder: str) -> np.ndarray:
        files = sorted((self.audio / folder).glob("*.flac"))
        return np.trim_zeros(sf.read(files[self.rng.choice(len(files))])[0])

    def line(self, who: str, at: int) -> np.ndarray:
        file = next(self.lines[who])
        x = sf.read(file)[0]
        if at + len(x) <= len(self.partner):
            self.truth["words"][who] += file.with_suffix(".txt").read_text().strip() + " "
        return x

    def say(self, kind: str, at: int) -> int:
        rng, pair = self.rng, self.pair
        makers: dict[str, Callable[[], np.ndarray]] = {
            "speech": lambda: piece(pair, rng.uniform(2, 5), rng) * gain(rng.uniform(-3, 3)),
            "aside": lambda: piece(pair, rng.uniform(0.2, 0.5), rng) * gain(-rng.uniform(6, 14)),
            "reading": lambda: through_tissue(self.line("wearer", at), pair, rng),
            "vocal": lambda: through_tissue(self.any_of("vocal"), pair, rng),
            "murmur": lambda: murmured(self.any_of("murmurs"), rng),
        }
        event = makers[kind]()
        stop = at + event.shape[1]
        if stop <= len(self.partner):
            self.own[:, at:stop] += event
            self.real[at:stop] = kind == "speech"
            self.truth["wearer"].append([at / RATE, stop / RATE, kind])
        return stop

    def reply(self, at: int) -> int:
        x = self.line("others", at)
        if at + len(x) <= len(self.partner):
            self.partner[at : at + len(x)] += x / rms(x)
            self.truth["others"] += spoken_spans(x, at)
        return at + len(x)


def scene(life: Life, wearer: Path, audio: Path, rng: Rng) -> tuple[list[np.ndarray], dict[str, Any]]:
    talk = Dialogue(life, wearer, audio, rng)

    def sound_of(audio: Path, folder: str, length: int, rng: Rng) -> np.ndarray:
        return talk.partner if folder == "partner" else ambient_signal(audio, folder, length, rng)

    mix, own, ambient = render(life.place, wearer, audio, SECONDS, rng, lambda *_: talk.own, sound_of)
    if life.fault:
        mix, talk.truth["fault"] = with_fault(mix, life.fault, FAULT_AT * RATE, rng), FAULT_AT
    if life.place is CLOSE:  # a second talker never stops
        del talk.truth["others"]
    return [mix, own, ambient], talk.truth


def write_lives(out: Path, audio: Path, seed: int = 0, kinds: Iterable[str] = LIVES) -> None:
    wearers = sorted((audio / "wearers").glob("*.flac"))
    for name in kinds:
        rng = np.random.default_rng([seed, 100 + list(LIVES).index(name)])
        tracks, truth = scene(LIVES[name], wearers[rng.choice(len(wearers))], audio, rng)
        write_scene(folder := out / f"{name}-{seed}", tracks)
        (folder / "truth.json").write_text(json.dumps(truth))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--audio", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--kinds", default=",".join(LIVES))
    args = parser.parse_args()
    write_lives(args.out, args.audio, args.seed, args.kinds.split(","))


if __name__ == "__main__":
    main()
