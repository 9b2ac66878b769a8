"""Free space, and how fast recording uses it."""

import os
from pathlib import Path

from neckband.config import Config

FLAC_RATIO = {"self": 0.3, "ambient": 0.7, "body": 0.6, "raw": 0.7 * 6}  # of one channel's PCM, on the test scenes
NOTES_BYTES_PER_SECOND = 300  # the record and the measures of a minute, in whole blocks of the disk
RESERVED_INODES = 100
RESUME_SEGMENTS = 3  # the room needed to go on after a full disk: with less it would stop and start
WHY_HOPELESS = (
    "the disk is full, and would be even without the recordings, so none is deleted. "
    "Lower reserve_mb, or remove other files"
)


def free_bytes(config: Config) -> int:
    """What is left above the reserve, which is negative once that is broken into."""
    path = next(folder for folder in (config.store, *config.store.absolute().parents) if folder.exists())
    disk = os.statvfs(path)
    if disk.f_files and disk.f_favail < RESERVED_INODES:
        return -1
    return disk.f_bavail * disk.f_frsize - round(config.reserve_mb * 1e6)


def bytes_per_second(config: Config, rate: int, bits: int) -> float:
    """An estimate, for use until there are recordings to go by."""
    return NOTES_BYTES_PER_SECOND + sum(
        config.opus_kbps * 125 if config.format == "opus" and track != "raw" else rate * bits / 8 * FLAC_RATIO[track]
        for track in config.tracks
    )


def room_to_resume(config: Config, rate: int, bits: int) -> float:
    return RESUME_SEGMENTS * config.segment_seconds * bytes_per_second(config, rate, bits)


def can_make_room(config: Config) -> bool:
    """Whether removing recordings could bring the free space above the reserve."""
    lacking = -free_bytes(config)
    for day in sorted(config.store.glob("[0-9]*_[0-9]*")):
        if lacking < 0:
            break
        lacking -= folder_bytes(day)
    return lacking < 0


def folder_bytes(folder: str | Path) -> int:
    with os.scandir(folder) as entries:
        return sum(folder_bytes(entry.path) if entry.is_dir() else entry.stat().st_size for entry in entries)
