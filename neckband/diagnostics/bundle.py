"""One file for a bug report. It holds no audio, no times of speech and no keys."""

import dataclasses
import importlib.metadata
import json
import platform
import re
from pathlib import Path

from neckband.capture import cards
from neckband.diagnostics.doctor import Doctor
from neckband.service import board
from neckband.service.runtime import read_or_empty

PACKAGES = ("neckband", "numpy", "soundfile", "pyalsaaudio", "pyrage", "click")
PRIVATE = {"speaking", "own_seconds", "quiet_hours", "paused", "age_recipients"}  # "paused" may quote the quiet hours
KEYS = re.compile(r"age1\w{8,}|AGE-SECRET-KEY-[\w-]*", re.IGNORECASE)  # a message may quote one from a broken config


def text(doctor: Doctor) -> str:
    installed = {package.name: package.version for package in importlib.metadata.distributions()}
    report = {
        "findings": [finding._asdict() for finding in doctor.findings],
        "versions": {"python": platform.python_version()} | {name: installed.get(name) for name in PACKAGES},
        "system": platform.platform(),
        "model": read_or_empty(Path("/proc/device-tree/model")).rstrip("\0"),
        "board": board.readings(),
        "cards": [card._asdict() for card in cards.cards()],
        "config": doctor.config and dataclasses.asdict(doctor.config),
        "encrypted": doctor.config and bool(doctor.config.age_recipients),
        "status": doctor.status,
        "microphones": doctor.profile,
    }
    return KEYS.sub("(key removed)", json.dumps(_public(report), indent=2, default=str)) + "\n"


def _public(value: object) -> object:
    if isinstance(value, dict):
        return {key: _public(item) for key, item in value.items() if key not in PRIVATE}
    return [_public(item) for item in value] if isinstance(value, list) else value
