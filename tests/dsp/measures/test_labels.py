from importlib.resources import files

import numpy as np
import soundfile

from neckband import separate_file
from neckband.core.tracks import Span, Status, Tracks
from neckband.dsp.measures.labels import OtherSpeech

VOICE = soundfile.read(str(files("neckband.demo") / "voice.flac"), 60001, 24000, dtype="float32")[0]


def found(*rungs):
    """With someone speaking in the ambient track throughout, and each method running for an equal share."""
    edges, others = np.linspace(0, len(VOICE), len(rungs) + 1).astype(int).tolist(), OtherSpeech(16000)
    spans = tuple(Span(*edges[i : i + 2], Status(rung, "", 0, {})) for i, rung in enumerate(rungs))
    others.add(Tracks(0 * VOICE, VOICE, VOICE > 9, spans))
    return others.finish()


def test_speech_is_listed_only_where_the_method_follows_the_wearer():
    stretches = found("mono", "guided")
    assert len(VOICE) // 2 <= stretches[0][0] < stretches[-1][1] <= len(VOICE)
    assert found("mono", "ilrma") is None


def test_separate_writes_a_talker_beside_a_silent_wearer_to_others_txt(tmp_path):
    rng = np.random.default_rng(0)
    talk = np.r_[np.zeros(32000), VOICE]
    mix = np.c_[*(np.roll(talk, delay) for delay in (0, 3, 5, 2, -1)), 0.01 * talk] + rng.normal(
        0, 1e-3, (len(talk), 6)
    )
    soundfile.write(tmp_path / "mix.wav", mix, 16000)
    separate_file(tmp_path / "mix.wav", tmp_path / "out")
    stretches = np.loadtxt(tmp_path / "out/others.txt", usecols=(0, 1), ndmin=2)
    assert stretches.min() > 1.8 and np.diff(stretches).sum() > 2.5
