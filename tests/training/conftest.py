from importlib.resources import files

import numpy as np
import pytest

from training.corpus import Corpus, read


@pytest.fixture(scope="module")
def corpus():
    """The built-in voice in every part."""
    voice = read(files("neckband.demo") / "voice.flac")[16000:80000]
    noise = np.random.default_rng(0).standard_normal(32000, np.float32)
    pair = np.array([voice, voice + 1e-4 * np.tile(noise, 2)])
    return Corpus([[pair]], [voice], [voice], [voice[:30000]], [noise[:5000]], {"traffic": [noise]}, "")
