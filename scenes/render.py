"""Render scenes from real recordings: python -m scenes.render OUT --audio DIR [--seed N] [--kinds crowd,walk].

Each scene is a folder of 16 kHz files: mix.wav (air microphones 0-4, then the body microphone) and
the truth at air microphone 0, self.wav and ambient.wav. Voices, the wearer's body signal and noises
are real. Rooms, the band's geometry, movement and what leaks into the body microphone are modelled.
"""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import soundfile as sf
from scipy.ndimage import uniform_filter
from scipy.signal import butter, istft, oaconvolve, resample_poly, sosfilt, stft

from scenes.acoustics import band, images, response, unit, yaw

RATE = 16000


@dataclass(frozen=True)
class Kind:
    """A place, and how the wearer behaves in it."""

    sources: tuple[tuple[str, float, float], ...]  # audio folder, distance (m), level (dB)
    snr: float  # wearer's speech, while speaking, against the ambient sound at microphone 0
    rt60: float
    first_word: float = 1.5
    moving: bool = False
    pause: tuple[float, float] = (2, 6)  # seconds between the wearer's turns
    whisper: bool = False


KINDS = {
    "crowd": Kind((("babble", 2.0, 0),) * 6, 0, 0.25),
    "conversation": Kind((("talkers", 1.0, 0),) + (("cafe", 2.3, -16),) * 4, 3, 0.45),
    "street": Kind((("traffic", 2.3, 0),) * 6, -5, 0.15),
    "workshop": Kind((("machinery", 1.5, 0), ("machinery", 2.2, -4), ("events", 2.0, -2)), -5, 0.5),
    "music": Kind((("music", 2.0, 0), ("talkers", 1.8, -5)), 0, 0.35, first_word=0.0),
    "walk": Kind((("traffic", 2.3, -3),) * 3 + (("talkers", 1.0, 0),), 0, 0.2, moving=True),
    "lecture": Kind((("talkers", 2.2, 0), ("events", 2.0, -12)), 3, 0.55, first_word=28.0),
    "quiet": Kind((("cafe", 2.3, 0), ("events", 2.0, 0)), 15, 0.35),
}
STYLES: dict[str, dict[str, Any]] = {
    "normal": {},
    "monologue": {"pause": (0.1, 0.4), "first_word": 0.0},
    "whisper": {"whisper": True},
}


def rms(x: np.ndarray) -> float:
    return float(np.sqrt(np.mean(x**2)))


def speaking_rms(x: np.ndarray) -> float:
    power = np.mean(x[: len(x) // 512 * 512].reshape(-1, 512) ** 2, 1)
    return float(np.sqrt(power[power > power.max() * 1e-3].mean()))


def filtered(x: np.ndarray, hz: float, kind: str) -> np.ndarray:
    return sosfilt(butter(2, hz, kind, fs=RATE, output="sos"), x)


def ambient_signal(audio: Path, folder: str, length: int, rng: np.random.Generator) -> np.ndarray:
    if folder == "babble":
        return sum(ambient_signal(audio, "talkers", length, rng) for _ in range(3)) / np.sqrt(3)
    files = sorted((audio / folder).glob("*.flac"))
    clips: list[np.ndarray] = []
    while sum(map(len, clips)) < length:
        x = sf.read(files[rng.integers(len(files))])[0]
        x = resample_poly(x, 100, int(rng.integers(93, 108)))  # so that no two copies are coherent
        clips.append(x[0 if clips else rng.integers(len(x)) :] / rms(x))
    return np.concatenate(clips)[:length]


def hiss_like(x: np.ndarray, length: int, rng: np.random.Generator) -> np.ndarray:
    """Noise with the spectrum of the quietest tenth of x."""
    power = np.abs(stft(x, nperseg=256)[2][:, 2:-2]) ** 2
    floor = power[:, np.argsort(power.sum(0))[: power.shape[1] // 10]].mean(1, keepdims=True)
    white = stft(rng.normal(size=length), nperseg=256)[2]
    return istft(white * np.sqrt(floor / np.mean(np.abs(white) ** 2)), nperseg=256)[1][:length]


def whispered(pair: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Both sensors' spectral envelopes on one shared noise excitation: speech with no pitch."""
    envelope = np.sqrt(np.abs(uniform_filter(np.abs(stft(pair, nperseg=256)[2]) ** 2, (1, 7, 2))))
    breath = stft(rng.normal(size=pair.shape[1]), nperseg=256)[2]
    return filtered(istft(envelope * breath, nperseg=256)[1][:, : pair.shape[1]], 500, "high")


def wearer_signal(file: Path, kind: Kind, length: int, rng: np.random.Generator) -> np.ndarray:
    """(air/body, sample): one person's recording, said again at other speeds, with pauses."""
    pair = sf.read(file)[0].T
    if kind.whisper:
        pair = whispered(pair, rng)
    out, present = np.zeros((2, length)), np.zeros(length)
    at = int(kind.first_word * RATE)
    while at < length - RATE:
        turn = resample_poly(pair, 100, int(rng.integers(92, 109)), axis=1)[:, : length - at]
        ramp = np.arange(turn.shape[1]) / 400
        span = slice(at, at + len(ramp))
        present[span] = np.minimum(1, np.minimum(ramp, ramp[::-1]))
        out[:, span] = turn * present[span]
        at += len(ramp) + int(rng.uniform(*kind.pause) * RATE)
    # The sensor hisses in the pauses too; without this its hiss alone would tell when the wearer speaks.
    out[1] += hiss_like(pair[1], length, rng) * np.sqrt(1.3 - present**2)
    return out


def along(x: np.ndarray, responses: list[np.ndarray]) -> np.ndarray:
    """Convolve with responses spread evenly over time, cross-fading from each to the next."""
    out = np.zeros((len(responses[0]), len(x) + responses[0].shape[1]))
    place = np.linspace(0, len(responses) - 1, len(x))
    for i, h in enumerate(responses):
        weight = np.maximum(0, 1 - np.abs(place - i))
        span = np.flatnonzero(weight)
        part = oaconvolve((x * weight)[None, span], h, axes=1)
        out[:, span[0] : span[0] + part.shape[1]] += part
    return filtered(out[:, : len(x)], 60, "high")


def body_artefacts(length: int, moving: bool, rng: np.random.Generator) -> np.ndarray:
    """Footsteps and collar rubs, which only the body microphone hears, relative to speech at 1."""
    out = np.zeros(length)
    if moving:
        t = np.arange(RATE // 5) / RATE
        for at in np.arange(0.2, length / RATE - 0.4, 0.55):
            at = int((at + rng.uniform(0, 0.05)) * RATE)
            out[at : at + len(t)] += 2.5 * np.exp(-t / 0.03) * np.sin(2 * np.pi * rng.uniform(45, 90) * t)
    for _ in range(length // RATE // (5 if moving else 15)):
        size = int(rng.uniform(0.1, 0.5) * RATE)
        at = rng.integers(length - size)
        rub = filtered(rng.laplace(size=size), rng.uniform(400, 2000), "low")
        out[at : at + size] += rng.uniform(0.2, 0.6) * rub / rms(rub) * np.hanning(size)
    return out


def render(
    kind: Kind,
    wearer: Path,
    audio: Path,
    seconds: float,
    rng: np.random.Generator,
    voice_of: Callable[[Path, Kind, int, np.random.Generator], np.ndarray] = wearer_signal,
    sound_of: Callable[[Path, str, int, np.random.Generator], np.ndarray] = ambient_signal,
) -> list[np.ndarray]:
    """The mix, as (sample, channel), then the true self and ambient tracks."""
    length = int(seconds * RATE)
    size = rng.uniform([5.6, 5.6, 2.6], [7.0, 6.5, 3.2])
    centre = np.array([size[0] / 2, size[1] / 2, 1.45]) + rng.uniform(-0.2, 0.2, 3)
    mics = band(rng.uniform(32, 45), rng.uniform(-30, -10))
    poses = int(seconds) + 1 if kind.moving else 1
    heading = rng.uniform(0, 360) + np.cumsum(rng.normal(0, 15, poses))

    def heard(x: np.ndarray, places: list[np.ndarray], headings: np.ndarray) -> np.ndarray:
        responses = []
        for place, turn in zip(places, headings, strict=True):
            where, gains = images(size, kind.rt60, centre + place)
            responses.append(response(RATE, mics, (where - centre) @ yaw(turn), gains, kind.rt60))
        return along(x, responses)

    # The head turns while the band stays on the shoulders: a little when still, a lot when walking.
    head = np.clip(rng.normal(0, 20 if kind.moving else 5, poses if kind.moving else 9), -50, 50)
    headings = np.resize(heading, len(head))
    voice, body = voice_of(wearer, kind, length, rng)
    own = heard(voice, [0.12 * unit(h + t, 20) for h, t in zip(headings, head, strict=True)], headings)
    ambient = np.zeros_like(own)
    for i, (folder, distance, level) in enumerate(kind.sources):
        place = distance * unit(heading[0] + 360 * i / len(kind.sources), rng.uniform(-5, 10))
        sound = heard(sound_of(audio, folder, length, rng), [place] * poses, heading)
        ambient += sound / rms(sound) * 10 ** (level / 20)

    own /= speaking_rms(own[0])
    ambient *= 10 ** (-kind.snr / 20) / rms(ambient[0])
    ambient += rng.normal(0, 10 ** (-45 / 20), ambient.shape)
    own *= (trim := 10 ** (rng.uniform(-1.5, 1.5, (5, 1)) / 20))
    ambient *= trim
    # Delay the body signal as the modelled air path delays the voice, less the head start it has in tissue.
    body = np.roll(body, RATE // 125 // 3 + int(rng.integers(0, 6))) / speaking_rms(body)
    leak = filtered(ambient[1] + ambient[0], rng.uniform(800, 2000), "low") / 2
    body += leak * 10 ** (-rng.uniform(15, 25) / 20) + body_artefacts(length, kind.moving, rng)
    body += rng.normal(0, 10 ** (-45 / 20), length)
    gain = rng.uniform(0.3, 0.8) / np.abs(own + ambient).max()
    mix = np.vstack([(own + ambient) * gain, body * rng.uniform(0.1, 0.8) / np.abs(body).max()])
    return [mix.T, own[0] * gain, ambient[0] * gain]


def write_scene(folder: Path, tracks: list[np.ndarray]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for stem, track in zip(("mix", "self", "ambient"), tracks, strict=True):
        sf.write(folder / f"{stem}.wav", track, RATE, "PCM_16")


def write_scenes(
    out: Path, audio: Path, seed: int = 0, seconds: float = 40, style: str = "normal", kinds: Iterable[str] = KINDS
) -> None:
    wearers = sorted((audio / "wearers").glob("*.flac"))
    order = np.random.default_rng(seed).permutation(len(wearers))
    for name in kinds:
        index = list(KINDS).index(name)
        rng = np.random.default_rng([seed, index])
        kind = replace(KINDS[name], **STYLES[style])
        tracks = render(kind, wearers[order[index % len(order)]], audio, seconds, rng)
        write_scene(out / f"{name}-{seed}", tracks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--audio", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=40)
    parser.add_argument("--kinds", default=",".join(KINDS))
    parser.add_argument("--style", choices=STYLES, default="normal")
    args = parser.parse_args()
    write_scenes(args.out, args.audio, args.seed, args.seconds, args.style, args.kinds.split(","))


if __name__ == "__main__":
    main()
