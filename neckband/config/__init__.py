"""One typed, validated description of a device. Each key of the TOML file is a field of `Config`."""

import os
import re
import tomllib
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from neckband.config.checks import literal, one_of, shown
from neckband.config.values import CHECKS, HIGHEST_RATE, LOWEST_RATE, OPUS_RATES, SAMPLE_FORMATS
from neckband.core.disk import replace_file
from neckband.core.errors import NeckbandError
from neckband.core.options import MAX_AIR, Arithmetic, Method

LARGEST_FILE = 65536  # bytes
SYSTEM_CONFIG = Path("/etc/neckband/config.toml")
EXAMPLE = Path(__file__).with_name("config.example.toml")

I2S_BAND = {"rate": 16000, "sample_format": "S32_LE", "body": 6}  # as wired in docs/hardware.md
PRESETS: dict[str, dict[str, Any]] = {
    "pi5-i2s": {"device": "hw:CARD=sndrpihifiberry", "channels": 8, **I2S_BAND},
    "mchstreamer": {"device": "hw:CARD=TosLink", "channels": 10, **I2S_BAND},
    "respeaker-6mic": {"device": "hw:CARD=seeed8micvoicec", "channels": 8, "sample_format": "S32_LE", "idle": (6, 7)},
    "octo": {"device": "hw:CARD=audioinjectoroc", "channels": 8, "idle": (6, 7)},
    "usb": {"device": "hw:CARD=USB"},
}


class ConfigError(NeckbandError):
    """The config is missing or wrong, which no restart can mend."""


@dataclass(frozen=True)
class Config:
    """A device's settings. An instance is always valid."""

    device: str = "default"
    rate: int | None = None
    channels: int | None = None
    sample_format: str | None = None
    air: tuple[int, ...] = (0, 1, 2, 3, 4)
    body: int | None = 5
    idle: tuple[int, ...] = ()
    method: Method = "guided"
    arithmetic: Arithmetic = "float"
    name: str | None = None
    store: Path = Path("/var/lib/neckband")
    tracks: tuple[str, ...] = ("self", "ambient")
    sampling: str | None = None
    calibration_db: float | None = None
    format: Literal["flac", "opus"] = "flac"
    opus_kbps: int = 28
    segment_seconds: int = 60
    reserve_mb: int = 500
    when_full: Literal["stop", "delete-oldest"] = "stop"
    max_gb: float | None = None
    max_days: float | None = None
    age_recipients: tuple[str, ...] = ()
    quiet_hours: tuple[str, ...] = ()
    led: str | None = None
    key_device: Path | None = None
    key_code: int | None = None

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is None and (field.default is None or field.name == "body"):
                continue
            try:
                object.__setattr__(self, field.name, CHECKS[field.name](value))
            except ValueError as error:
                raise ConfigError(f"{field.name}: {other_cure(field.name, value) or error}") from None
        if conflict := self._conflict():
            raise ConfigError(conflict)
        if self.rate:
            self.check_rate(self.rate)

    @property
    def microphones(self) -> tuple[int, ...]:
        return self.air if self.body is None else (*self.air, self.body)

    @property
    def least_channels(self) -> int:
        return max(self.microphones + self.idle) + 1

    @property
    def one_sided(self) -> bool:
        """Whether the owner wants the wearer's voice or the ambient sound kept off the card."""
        return "raw" not in self.tracks and ("self" in self.tracks) != ("ambient" in self.tracks)

    @property
    def keeps_all_audio(self) -> bool:
        """Whether everything that the microphones hear may reach the card."""
        return bool(self.tracks) and not self.sampling and not self.one_sided

    def check_rate(self, rate: int) -> None:
        """Where the config names no rate, the card's is known only later."""
        if self.format == "opus" and rate not in OPUS_RATES:
            raise ConfigError(f'format: "opus" cannot hold {rate} Hz. Use a rate of 16000, 24000 or 48000, or "flac".')

    def _conflict(self) -> str | None:
        if self.body in self.air:
            return f"body: slot {self.body} is also in air. Give each slot one role."
        if both := set(self.idle) & set(self.microphones):
            return f"idle: slot {min(both)} is also in air or body. Give each slot one role."
        if len(self.air) > MAX_AIR:
            return f"air: at most {MAX_AIR} air microphones can be used."
        if self.channels is not None and self.channels < self.least_channels:
            return f"channels: air, body and idle need {self.least_channels} slots, not {self.channels}."
        if "body" in self.tracks and self.body is None:
            return 'tracks: "body" needs a body microphone. Set body to its slot.'
        if self.one_sided and (self.method != "guided" or self.body is None):
            return (
                "tracks: only the guided method, with a body microphone, tells the wearer from other talkers. "
                'Use it, or store both "self" and "ambient".'
            )
        if self.sampling and not self.tracks:
            return "sampling: there is no audio to sample with tracks = []. Name a track, or remove sampling."
        if self.key_code is not None and self.key_device is None:
            return "key_code: needs key_device, the input device that has the key."
        return None


def other_cure(key: str, value: object) -> str | None:
    """For a refused value whose own check would point the wrong way."""
    if value is False and getattr(Config, key) in (None, ()):
        return "false is not valid. To do without it, remove the line."
    if key == "format" and value in SAMPLE_FORMATS:
        return f'{shown(value)} is how the card gives samples. Did you mean the key "sample_format"?'
    if key == "opus_kbps" and type(value) is int and 6000 <= value <= 256_000:
        return f"{value} looks like bits a second. Did you mean {value // 1000}?"
    if key == "rate" and isinstance(value, int | float) and LOWEST_RATE <= value * 1000 <= HIGHEST_RATE:
        return f"{value} looks like kHz. Did you mean {round(value * 1000)}?"
    return None


def config_path() -> Path:
    return Path(os.environ.get("NECKBAND_CONFIG") or SYSTEM_CONFIG)


def load(path: Path | None = None) -> Config:
    """With no path: the device's own config, or the defaults where there is none. A file that is named must exist."""
    file = path or config_path()
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(LARGEST_FILE + 1)
    except OSError as error:
        if path is None and isinstance(error, FileNotFoundError):
            if file == SYSTEM_CONFIG:
                return Config()
            raise ConfigError(f"NECKBAND_CONFIG names {file}, which does not exist. Correct it or unset it.") from None
        raise ConfigError(f"{file}: {error.strerror}. `neckband setup` writes a config.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{file} is not UTF-8 text. Save it as UTF-8.") from None
    return parse(text, str(file))


def parse(text: str, source: str = "config") -> Config:
    if len(text) > LARGEST_FILE:
        raise ConfigError(f"{source} is over {LARGEST_FILE // 1024} KiB, too large for a config. Check the path.")
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        place = re.search(r"at line (\d+)", str(error))
        line = shown(text.split("\n")[int(place[1]) - 1].strip(" \r"), str) if place else "the last value"
        advice = 'Write one key = value a line, text in straight "quotes", and numbers without commas.'
        raise ConfigError(f"{source}: cannot read `{line}`: {str(error)[:120]}.\n{advice}") from None
    try:
        return from_table(table)
    except ConfigError as error:
        raise ConfigError(f"{source}: {error}") from None


def from_table(table: dict[str, Any]) -> Config:
    for key, value in table.items():
        if isinstance(value, dict):
            raise ConfigError(f"{shown(key)} is a [section], and this file has none. Put its keys at the top level.")
        if key not in CHECKS and key != "preset":
            from neckband.config.hints import meant_key

            meant = meant_key(key, ["preset", *CHECKS])
            cure = f'Did you mean "{meant}"?' if meant else "The keys are listed in config.example.toml."
            raise ConfigError(f"unknown key {shown(key)}. {cure}")
    try:
        preset = PRESETS[one_of(*PRESETS)(table.pop("preset"))] if "preset" in table else {}
    except ValueError as error:
        raise ConfigError(f"preset: {error}") from None
    return Config(**preset | table)


def render(config: Config) -> str:
    """The commented example, with each setting that differs from its default filled in."""
    text = EXAMPLE.read_text(encoding="utf-8")
    for field in fields(config):
        value = getattr(config, field.name)
        if value != field.default or field.name in ("device", "air", "body"):
            line = f"{field.name} = {literal('none' if value is None else value)}"
            text = re.sub(rf"(?m)^# {field.name} = .*$", line.replace("\\", r"\\"), text)
    return text


def save(config: Config, path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    replace_file(path, render(config).encode(), 0o644)
