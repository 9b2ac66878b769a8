"""Finds the clips that are worth giving to Whisper, which invents words for coughs, music and silence."""

from collections.abc import Iterator

import numpy as np
from faster_whisper.vad import VadOptions, get_speech_timestamps

from neckband.core.arrays import Floats
from neckband.study.transcripts.clips import RATE, WINDOW_SECONDS, Clip

PEAK = 0.5
MOST_GAIN = 30
SILERO = VadOptions(
    threshold=0.4,
    min_speech_duration_ms=90,
    max_speech_duration_s=WINDOW_SECONDS - 1,
    min_silence_duration_ms=700,
    speech_pad_ms=300,
)


def clips_in(samples: Floats, start: float) -> Iterator[Clip]:
    """The speech that the Silero detector hears in audio that begins at `start`."""
    if samples.any():
        for found in get_speech_timestamps(_levelled(samples), SILERO):
            yield Clip(start + found["start"] / RATE, _levelled(samples[found["start"] : found["end"]]))


def _levelled(samples: Floats) -> Floats:
    """Both models were trained on audio at a listener's level, and a far voice is stored well below that."""
    return samples * np.float32(PEAK / max(float(np.abs(samples).max()), PEAK / MOST_GAIN))
