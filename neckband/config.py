"""One typed, validated description of a device. Each key of the TOML file is a field of `Config`."""

import os
import re
import tomllib
from collections.abc import Callable
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Literal

from neckband.checks import absolute_path, list_of, literal, matching, one_of, shown, whole
from neckband.core.times.lengths import parse_length
from neckband.disk import replace_file
from neckband.errors import NeckbandError
from neckband.options import ARITHMETICS, MAX_AIR, METHODS, Arithmetic, Method

SAMPLE_FORMATS = ("S16_LE", "S24_LE", "S24_3LE", "S32_LE")
TRACKS = ("self", "ambient", "body", "raw")
OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
NAME = r"\w([\w .-]{0,62}\w)?"  # of a band; it names a folder in an archive
MOST_SLOTS = 32
LOWEST_RATE, HIGHEST_RATE = 16000, 48000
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
    pass


@dataclass(frozen=True)
class Config:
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
                raise ConfigError(f"{field.name}: {_other_cure(field.name, value) or error}") from None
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


slot = whole(0, MOST_SLOTS - 1)


def body_slot(value: object) -> object:
    if str(value).lower() == "none":
        return None
    if type(value) is not int or value < 0:
        raise ValueError(f'{shown(value)} is not a slot. Give one number without quotes, or "none" for no microphone.')
    return slot(value)


def positive(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value <= 36500:
        cure = "Write it without quotes or a unit." if isinstance(value, str) else "To keep everything, omit the key."
        raise ValueError(f"{shown(value)} is not a number above 0, up to 36500. {cure}")
    return value


def public_keys(value: object) -> tuple[str, ...]:
    keys = value if isinstance(value, list | tuple) else [value]
    for key in keys:
        try:
            import pyrage  # slow to load, seldom needed, and absent on 32-bit ARM
        except ImportError:
            raise ValueError("encryption needs the pyrage package. Run `pip install pyrage`.") from None
        try:
            pyrage.x25519.Recipient.from_str(str(key))
        except pyrage.RecipientError:
            raise ValueError(f'{shown(key)} is not an age public key. `age-keygen -y` prints one, "age1...".') from None
    return tuple(map(str, keys))


def daily_span(value: object) -> tuple[int, int]:
    """The minutes after midnight at which "22:00-07:00" begins and ends."""
    clock = r" *([01]?[0-9]|2[0-3]|24(?=:00)):([0-5][0-9]) *"
    if not isinstance(value, str) or not (found := re.fullmatch(f"{clock}[-–]{clock}", value)):
        raise ValueError(f'{shown(value)} is not a span of the 24-hour clock such as "22:00-07:00".')
    begin, end = (int(found[group]) * 60 + int(found[group + 1]) for group in (1, 3))
    if begin == end:
        raise ValueError(f"{shown(value)} ends when it begins.")
    return begin, end


def span_text(value: object) -> str:
    return "-".join(f"{minutes // 60:02}:{minutes % 60:02}" for minutes in daily_span(value))


def snippet_seconds(value: object) -> tuple[float, float]:
    """How long each snippet of "30s every 12m" is, and how far apart they begin."""
    lengths = [parse_length(part) or parse_length(f"1 {part}") for part in re.split(r"(?i) every ", str(value))]
    if not isinstance(value, str) or len(lengths) != 2 or not (keep := lengths[0]) or not (period := lengths[1]):
        raise ValueError(f'{shown(value)} is not two lengths of time such as "30s every 12m".')
    if not 1 <= keep <= period - 1 or period > 86400:
        raise ValueError(f"{shown(value)} needs at least 1 s of audio and 1 s without, in at most 24 h.")
    return keep, period


def sampling_text(value: object) -> str:
    snippet_seconds(value)
    return " ".join(str(value).split())


def full_scale_level(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 40 <= value <= 180:
        raise ValueError(
            f"{shown(value)} is not a number from 40 to 180, without quotes. "
            "It is a sound level meter's dB SPL minus the band's dBFS: 64 - (-56) = 120, say."
        )
    return value


CHECKS: dict[str, Callable[[object], object]] = {
    "device": matching(r"\S.*", 'one ALSA device, such as "hw:CARD=USB"'),
    "rate": whole(LOWEST_RATE, HIGHEST_RATE),
    "channels": whole(1, MOST_SLOTS),
    "sample_format": one_of(*SAMPLE_FORMATS),
    "air": list_of(slot, "[0, 1, 2, 3, 4]", least=1),
    "body": body_slot,
    "idle": list_of(slot, "[6, 7]"),
    "method": one_of(*METHODS),
    "arithmetic": one_of(*ARITHMETICS),
    "name": matching(NAME, 'a name of up to 64 letters, digits, spaces, ".", "-" and "_", such as "anna"'),
    "store": absolute_path,
    "tracks": list_of(one_of(*TRACKS), '["self", "ambient"]'),
    "sampling": sampling_text,
    "calibration_db": full_scale_level,
    "format": one_of("flac", "opus"),
    "opus_kbps": whole(6, 256),
    "segment_seconds": whole(1, 600),
    "reserve_mb": whole(0, 10**9),
    "when_full": one_of("stop", "delete-oldest"),
    "max_gb": positive,
    "max_days": positive,
    "age_recipients": public_keys,
    "quiet_hours": list_of(span_text, '["22:00-07:00"]'),
    "led": matching(r"[^/.][^/]*", 'the name of a folder in /sys/class/leds, such as "ACT"'),
    "key_device": absolute_path,
    "key_code": whole(1, 767),
}


def _other_cure(key: str, value: object) -> str | None:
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
            from neckband.core.hints import meant_key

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
