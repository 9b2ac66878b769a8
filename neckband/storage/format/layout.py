"""The names of a store's files and folders."""

import re

from neckband.storage.format.record import Record

OPEN_FOLDER = "open"  # journals, and all other work in progress
INCOMING_FOLDER = f"{OPEN_FOLDER}/incoming"  # what `pull` has copied and not yet checked
DONE_FOLDER = f"{OPEN_FOLDER}/done"  # an empty file for each removal carried out here, not just copied here
REMOVED_FOLDER = "removed"  # what was deleted, moved or expired
CLOCK_FILE = "clock.json"
ADDED_PREFIX = "added."  # of a file that joined a segment or a day after its recording
DAY_NAME = re.compile(r"(\d{4}-[01]\d-[0-3]\d)_(\d{8,})")
DAY_SECONDS = 86400


def segment_name(sequence: int) -> str:
    return f"{sequence:08d}"


def day_name(record: Record) -> str:
    return f"{record.day}_{segment_name(record.sequence)}"


def added_name(name: str, encrypted: bool) -> str:
    return f"{ADDED_PREFIX}{name}{'.age' * encrypted}"
