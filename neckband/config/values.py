"""What each key of the config may hold."""

import re
from collections.abc import Callable

from neckband.config.checks import absolute_path, list_of, matching, one_of, shown, whole
from neckband.core.options import ARITHMETICS, METHODS
from neckband.core.times.lengths import parse_length

SAMPLE_FORMATS = ("S16_LE", "S24_LE", "S24_3LE", "S32_LE")
TRACKS = ("self", "ambient", "body", "raw")
OPUS_RATES = (8000, 12000, 16000, 24000, 48000)
NAME = r"\w([\w .-]{0,62}\w)?"  # of a band; it names a folder in an archive
MOST_SLOTS = 32
LOWEST_RATE, HIGHEST_RATE = 16000, 48000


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
