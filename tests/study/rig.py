"""Stores whose measures are known exactly: a script of who speaks when goes through the real log and writer."""

import csv
import io
from pathlib import Path

import numpy as np

from neckband.config import Config
from neckband.dsp.measures import Frames
from neckband.storage.format import words
from neckband.storage.format.clock import Clock, boot_seconds
from neckband.storage.read.catalog import Catalog
from neckband.storage.write.added import add_to_segment
from neckband.storage.write.measure_log import MeasuredBlock, MeasureLog, frame_list
from neckband.storage.write.writer import Writer
from tests.storage.rig import NOON, signal

RATE, HOP = 8000, 160
VOICE_DB, AMBIENT_DB, PITCH_HZ = -20.0, -50.0, 120.0


def talk(start, rounds=3):
    """A conversation of 8 s a round, in which the wearer speaks for 3 s and the other for 4 s."""
    starts = [start + 8 * number for number in range(rounds)]
    return [(at, at + 3) for at in starts], [(at + 3.5, at + 7.5) for at in starts]


def together(*scripts):
    return tuple([span for script in scripts for span in script[side]] for side in (0, 1))


def within(times, spans):
    flags = np.zeros(len(times), bool)
    for start, stop in spans:
        flags[slice(*times.searchsorted((start, stop)))] = True
    return flags


class Scripted:
    """One run of a recorder. The script's spans are in seconds from its start. The audio is only noise."""

    def __init__(self, path, script=((), ()), at=NOON, sure=True, **settings):
        self.script, self.position, self.origin = script, 0, boot_seconds()
        self.clock = Clock(at - self.origin, sure)
        self.config = Config(store=Path(path), **{"segment_seconds": 10, "reserve_mb": 0, "tracks": (), **settings})
        self.writer = Writer(self.config, RATE, 16, lambda: self.clock, self._begin_measures)

    def _begin_measures(self, record):
        record.calibration_db = self.config.calibration_db
        return MeasureLog(RATE)

    def record(self, seconds, method="guided", pitch_hz=PITCH_HZ, ambient_db=AMBIENT_DB, audio=True, voice_db=VOICE_DB):
        start, self.position = self.position, self.position + round(seconds * RATE)
        speaking = within(np.arange(start, self.position) / RATE, self.script[0])
        own = speaking[::HOP].astype(np.float32)
        others = within(np.arange(start, self.position, HOP) / RATE, self.script[1])
        ambient = np.full(len(own), 10 ** (ambient_db / 10), np.float32)
        frames = Frames(others, own * pitch_hz, own * 10 ** (voice_db / 10), ambient, np.ones(len(own), np.int8))
        tracks = {track: signal(track, start, self.position) / 2 for track in self.config.tracks if audio}
        facts = MeasuredBlock(frame_list(frames), HOP, 0, speaking, method == "guided")
        self.writer.append(tracks, speaking, method, captured_at=self.origin + start / RATE, facts=facts)
        return self

    def gap(self, seconds, cause="paused"):
        self.writer.gap(samples := round(seconds * RATE), cause, self.origin + self.position / RATE)
        self.position += samples
        return self

    def step_clock(self, seconds):
        self.clock = Clock(self.clock.boot_utc + seconds, True)
        return self

    def close(self):
        self.writer.close()
        return self


def say(store, sequence, *lines):
    """Gives a segment these words: start and stop in its seconds, speaker and text."""
    catalog = Catalog(store)
    data = words.to_bytes(words.Row(round(a * RATE), round(b * RATE), who, text) for a, b, who, text in lines)
    assert add_to_segment(catalog, catalog.segment(sequence), words.WORDS_FILE, data, [])


def rows(cli, store, *options):
    """The report's CSV, with its figures as numbers and its empty cells as None."""

    def figure(text):
        try:
            return float(text)
        except ValueError:
            return text or None

    result = cli("report", "--store", store, "--csv", *options)
    assert result.code == 0, result.err
    return [{name: figure(text) for name, text in row.items()} for row in csv.DictReader(io.StringIO(result.out))]
