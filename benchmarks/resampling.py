"""Resampling a card.

Tones go from a test card through ALSA to 16 kHz, by the recorder and by ALSA's own converter, which `plughw:` uses when
no other is installed. Every tone above 8 kHz should vanish: the alias is the worst of 32, spread from 8.05 kHz to
near the card's limit. The cost is [counted on ARM](#on-the-cortex-a53-counts-and-estimates).
"""

import os
import tempfile
from contextlib import closing
from pathlib import Path
from unittest import mock

import numpy as np

from benchmarks.bench import Bench, table
from neckband.capture.alsa import AlsaSource, decode, open_pcm
from neckband.config import Config
from tests.alsa_rig import file_card

RATE, SLOTS = 16000, 8
KEPT_HZ = (1000, 7000, 7500)


def by_recorder() -> np.ndarray:
    with AlsaSource(Config("plugmic", RATE, SLOTS, "S32_LE", air=tuple(range(SLOTS - 1)), body=SLOTS - 1)) as source:
        return source.record(1)


def by_alsa() -> np.ndarray:
    with closing(open_pcm("plugmic", SLOTS, RATE, "S32_LE")) as pcm:
        return decode(b"".join(pcm.read()[1] for _ in range(4)), "S32_LE", SLOTS)


def gains_db(capture, card_rate: int, frequencies: np.ndarray) -> np.ndarray:
    tones = np.sin(2 * np.pi * np.outer(np.arange(card_rate) / card_rate, np.resize(frequencies, SLOTS).round())) / 2
    with tempfile.TemporaryDirectory() as folder:
        environment = file_card(Path(folder), np.tile(tones, (4, 1)), card_rate, "S32_LE")
        with Path(environment["ALSA_CONFIG_PATH"]).open("a") as config:
            config.write(f"\npcm.plugmic {{ type plug slave {{ pcm mic rate {card_rate} }} }}")
        with mock.patch.dict(os.environ, environment):
            heard = capture()
    return 10 * np.log10(8 * np.mean(heard[len(heard) // 4 :] ** 2, axis=0) + 1e-20)[: len(frequencies)]


def report(bench: Bench) -> str:
    rows = []
    for card_rate in 48000, 44100:
        above = np.linspace(8050, 0.49 * card_rate, 4 * SLOTS).reshape(-1, SLOTS)
        for label, capture in ("The recorder", by_recorder), ("ALSA", by_alsa):
            alias = max(gains_db(capture, card_rate, frequencies).max() for frequencies in above)
            kept = gains_db(capture, card_rate, np.array(KEPT_HZ))
            rows.append([f"{card_rate} Hz", label, *(f"{round(gain, 1) + 0:.1f}" for gain in [alias, *kept])])
    return table(["Card", "", "Worst alias (dB)", *(f"At {hz / 1000:g} kHz (dB)" for hz in KEPT_HZ)], rows)
