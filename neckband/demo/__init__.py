"""The built-in scene and its truth: three remarks on a station platform. scenes/demo.py makes it.

The voices are Piper text-to-speech (en_US-john-medium and en_GB-cori-high); everything else is modelled.
"""

from pathlib import Path
from typing import NamedTuple

import soundfile

from neckband.core.arrays import Floats

MIX, VOICE, TURNS = (Path(__file__).with_name(name) for name in ("mix.flac", "voice.flac", "turns.txt"))


class Scene(NamedTuple):
    """The built-in recording, with the true tracks and turns."""

    mix: Floats  # (sample, channel): five air microphones, then the body one
    voice: Floats  # the wearer at the reference microphone
    ambient: Floats  # the rest of the reference microphone
    rate: int
    turns: list[tuple[int, int]]  # start and stop, in samples


def load() -> Scene:
    mix, rate = soundfile.read(MIX, dtype="float32")
    voice, _ = soundfile.read(VOICE, dtype="float32")
    turns = [(int(start), int(stop)) for start, stop in map(str.split, TURNS.read_text().splitlines())]
    return Scene(mix, voice, mix[:, 0] - voice, rate, turns)
