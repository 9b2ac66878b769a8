"""A store with a week of scripted measures, written far faster than it could be recorded. It has no audio files."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from neckband.config import Config
from neckband.dsp.measures import Frames
from neckband.storage.format.encryption import encrypt
from neckband.storage.format.layout import DAY_SECONDS, day_name, segment_name
from neckband.storage.format.measures import MEASURES_STREAM, Kind, rows_of, spans
from neckband.storage.format.record import RECORD_FILE, checksum
from neckband.storage.read.catalog import Catalog
from neckband.storage.write.measure_log import MeasuredBlock, MeasureLog, frame_list
from neckband.storage.write.writer import Writer

RATE, HOP, MINUTES = 16000, 320, 1440
FRAME_RATE = RATE // HOP
WAKES, SLEEPS = 7 * 3600, 23 * 3600


def day_of_measures(rng: np.random.Generator, nonstop: bool = False) -> list[bytes]:
    """Of each minute. While awake: conversations, lectures and quiet by turns. Or one conversation that never ends."""
    speaks = np.zeros((2, DAY_SECONDS * FRAME_RATE), bool)
    noise_db = np.full(speaks.shape[1], -68.0)
    at, end = (0, DAY_SECONDS) if nonstop else (WAKES, SLEEPS)
    while at < end:
        doing = "talk" if nonstop else rng.choice(["talk", "lecture", "quiet"], p=[0.45, 0.1, 0.45])
        until, side = min(at + rng.uniform(60, 1500), end), 1
        noise_db[int(at * FRAME_RATE) : int(until * FRAME_RATE)] = rng.uniform(-62, -40)
        while at < until and doing != "quiet":
            length = rng.uniform(0.5, 6)
            speaks[side, int(at * FRAME_RATE) : int((at + length) * FRAME_RATE)] = True
            at += length + rng.uniform(0.2, 1.5)
            side = 1 if doing == "lecture" else side ^ (rng.random() < 0.7)
        at = until + 40 * (not nonstop)
    minutes = zip(*(np.split(each, MINUTES) for each in (*speaks, noise_db)), strict=True)
    return [_minute(rng, *minute) for minute in minutes]


def _minute(rng: np.random.Generator, own: np.ndarray, others: np.ndarray, noise_db: np.ndarray) -> bytes:
    pitch = own * (rng.random(len(own)) < 0.7) * rng.normal(180, 25, len(own))
    ambient = 10 ** ((noise_db + rng.normal(0, 1.5)) / 10) + 3e-5 * others
    frames = Frames(others, pitch, own * 3e-3, ambient, np.ones(len(own), np.int8))
    log = MeasureLog(RATE)
    log.add(MeasuredBlock(frame_list(frames), HOP, 0, np.repeat(own, HOP), True), slice(0, 60 * RATE))
    return log.take()


def write_days(store: Path, days: list[list[bytes]], recipients: tuple[str, ...] = (), name: str = "band") -> None:
    """They end at the last midnight. Each record is that of a real minute with both tracks, but for its own facts."""
    with Writer(Config(store=store, name=name, age_recipients=recipients), RATE, 16) as writer:
        writer.append(
            dict.fromkeys(("self", "ambient"), np.zeros(60 * RATE, np.float32)), None, "guided", "", ["ok"] * 6
        )
    (real,) = Catalog(store).segments()
    real.path.parent.rename(store / "open" / "real")
    template = replace(real.record, clock_sure=True, ended="full-length", notes=[MEASURES_STREAM], utc_offset=0)
    origin, file = (time.time() // DAY_SECONDS - len(days)) * DAY_SECONDS, MEASURES_STREAM + ".age" * bool(recipients)
    for index, measures in enumerate(minute for day in days for minute in day):
        stored = encrypt(measures, recipients) if recipients else measures
        record = replace(template, sequence=index + 1, first_sample=index * template.samples, utc=origin + 60 * index)
        record.boot_seconds, record.files = 60.0 * index, template.files | {file: checksum(stored)}
        record.turns = [] if recipients else spans(rows_of(measures), Kind.WEARER)
        if index % MINUTES == 0:
            (day := store / day_name(record)).mkdir()
        (path := day / segment_name(record.sequence)).mkdir()
        (path / RECORD_FILE).write_bytes(record.to_bytes())
        (path / file).write_bytes(stored)
