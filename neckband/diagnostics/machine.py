"""Checks of the board itself: mixer, disk, clock and CPU."""

import contextlib
import os
import re
import shutil
import time
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from neckband import demo
from neckband.capture import cards
from neckband.config import Config
from neckband.core.options import Layout
from neckband.diagnostics.findings import Finding, fault, note, ok
from neckband.separation.separator import Separator
from neckband.service.clock_memory import ClockMemory
from neckband.service.pace import TOO_SLOW
from neckband.storage.format.clock import EARLIEST_UTC, hardware_clocks
from neckband.storage.format.layout import DAY_SECONDS
from neckband.storage.write.mounts import NoDisk, check_mounted
from neckband.storage.write.space import can_make_room

MOUNTS = Path("/proc/self/mountinfo")
TRIAL_SECONDS = 3  # of audio; also the most wall time that the trial takes


def mixer(device: str, something_is_dead: bool) -> Finding:
    """Cards often have unused inputs switched off, so that is a fault only when a microphone is silent."""
    card = re.match(r"\w+:(?:CARD=)?(\w+)", device)
    control, library = f"hw:{card[1]}" if card else device, cards.library()
    try:
        names = Counter(library.mixers(device=control))
    except library.ALSAAudioError:
        return ok("mixer", "the card has none")
    muted = []
    for name, count in names.items():
        for index in range(count):
            with contextlib.suppress(library.ALSAAudioError):  # it has no capture switch
                if not all(library.Mixer(name, index, device=control).getrec()):
                    muted.append(name)
    if not muted:
        return ok("mixer", "no input is muted")
    detail = f"capture is off for {', '.join(dict.fromkeys(muted))}"
    if not something_is_dead:
        return ok("mixer", f"{detail}, which no microphone needs")
    cure = f"Run `alsamixer -D {control} -V capture`, press Space on that control, then `sudo alsactl store`."
    return fault("mixer", "muted input", f"{detail}.", cure)


def disk(config: Config, service_writes_there: bool) -> Finding:
    try:
        check_mounted(config.store)
    except NoDisk as error:
        return fault(
            "disk", "no disk", f"{error.strerror}.", "`lsblk -f` lists the disks; `sudo mount -a` mounts them."
        )
    place = next(folder for folder in (config.store, *config.store.parents) if os.path.exists(folder))  # noqa: PTH110
    if os.statvfs(place).f_flag & os.ST_RDONLY:
        cure = "Look in `dmesg`: a failing SD card turns read-only. Copy the recordings off and replace it."
        return fault("disk", "read-only disk", f"{place} is mounted read-only.", cure)
    if not place.is_dir():
        return fault("disk", "broken config", f"{place} is not a folder.", "Set `store` in the config to a folder.")
    free_mb = shutil.disk_usage(place).free / 1e6
    if free_mb <= config.reserve_mb and (config.when_full == "stop" or not can_make_room(config)):
        detail = f"{config.store} has {free_mb:,.0f} MB free, and {config.reserve_mb:,} MB are kept in reserve."
        cure = 'Move recordings to a laptop with `neckband pull --free`, or set when_full = "delete-oldest".'
        if not can_make_room(config):
            cure = "Even with no recordings it would be full. Lower `reserve_mb` in the config, or remove other files."
        return fault("disk", "full disk", detail, cure)
    if not service_writes_there and not os.access(place, os.W_OK | os.X_OK):
        cure = "Run `sudo adduser $USER neckband` and log in again, or set `store` to a folder of your own."
        return fault("disk", "no permission", f"you may not write to {place}.", cure)
    detail = f"{config.store}, {max(0, free_mb - config.reserve_mb) / 1000:,.1f} GB above the reserve"
    if (kind := file_system(place)) in ("exfat", "vfat"):
        risk = f"{kind} has no journal, so a power cut can damage earlier recordings."
        return note("disk", f"{detail}. {risk}", "Format the disk as ext4 for a band that runs until its battery ends.")
    return ok("disk", detail)


def file_system(place: Path) -> str:
    """Its type, such as "ext4"."""
    device = place.stat().st_dev
    row = rf"(?m)^\d+ \d+ {os.major(device)}:{os.minor(device)} .* - (\S+)"
    found = re.search(row, MOUNTS.read_text(errors="replace") if MOUNTS.exists() else "")
    return found[1] if found else ""


def clock(has_quiet_hours: bool) -> Finding:
    """Away from a network an unconfirmed clock is normal, so it is a fault only if it is wrong or stops recording."""
    now = time.strftime("%Y-%m-%d %H:%M %Z")
    cure = "Join a network and run `sudo timedatectl set-ntp true`, or fit a real-time clock."
    if ClockMemory().read().sure:
        return ok("clock", now)
    if unused := [name for name, utc in hardware_clocks().items() if name != "rtc0" and utc > EARLIEST_UTC]:
        cure = f"Linux sets its time from rtc0, not {unused[0]}. On a Pi 5, add `dtparam=rtc=off` to config.txt."
    if time.time() < max(EARLIEST_UTC, Path(__file__).stat().st_mtime - DAY_SECONDS):
        return fault("clock", "unset clock", f"it says {now}, before this program was installed.", cure)
    if has_quiet_hours:
        return fault("clock", "unset clock", f"nothing has confirmed {now}, so quiet hours keep it paused.", cure)
    return note("clock", f"{now}, but not confirmed since boot, so times are marked unsure.", cure)


def simd() -> Finding:
    from neckband.dsp import _guided

    if (path := _guided.simd()) != "generic":
        return ok("simd", path)
    return note("simd", "generic: the kernels use no vector instructions.", "Use an x86-64, or an ARM with NEON.")


def board(readings: dict[str, Any]) -> Finding | None:
    if not readings["throttled"]:
        return None
    cure = "Use a stronger power supply or a shorter cable, and let the board cool."
    return fault("board", "throttled board", "the supply's voltage is low, or the firmware is slowing the CPU.", cure)


def cpu(config: Config, load: float, stepped_down: bool = False) -> Finding:
    if load <= TOO_SLOW and not stepped_down:
        return ok("cpu", f"{config.method} takes {load:.1%} of one core")
    detail = f"{config.method} needs {load:.0%} of one core, and may take {TOO_SLOW:.0%}."
    if stepped_down:
        detail = f"the recorder has stepped down from {config.method}."
    cure = 'Stop other programs (see `top`), set rate = 16000, or set method = "mono" in the config.'
    return fault("cpu", "too slow a CPU", detail, cure)


def trial_load(config: Config, rate: int) -> float:
    """Wall seconds for each second of the built-in wearer's speech, at this rate and with as many microphones."""
    scene, count = demo.load(), len(config.air)
    times = scene.turns[0][0] - scene.rate + np.arange((TRIAL_SECONDS + 1) * rate) * scene.rate // rate
    samples = scene.mix[times][:, [*(slot % 5 for slot in range(count)), 5]]
    layout = Layout(tuple(range(count)), None if config.body is None else count)
    separator = Separator(rate, layout, config.method, arithmetic=config.arithmetic)
    separator.process(samples[:rate])  # the first second pays for imports and cold caches
    start, seconds = time.perf_counter(), 0
    while seconds < TRIAL_SECONDS and time.perf_counter() - start < TRIAL_SECONDS:
        seconds += 1
        separator.process(samples[seconds * rate :][:rate])
    return (time.perf_counter() - start) / seconds
