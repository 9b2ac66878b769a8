import json
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import soundfile

import neckband
from neckband import IlrmaOptions, NeckbandError
from tests.planted import MIX, with_slot

SHORT = MIX[16000:56000]


def test_importing_the_package_does_not_import_numpy():
    program = "import neckband, sys; neckband.Layout, neckband.IlrmaOptions; assert 'numpy' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert all(getattr(neckband, name).__name__ == name for name in dir(neckband))


def test_the_modules_that_the_manual_names_need_no_import_of_their_own():
    program = "import neckband; neckband.turns.Turns, neckband.demo.load"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_an_array_in_any_type_gives_the_tracks_that_its_file_gives(tmp_path):
    integers = np.rint(SHORT * 32768).astype(np.int16)
    soundfile.write(tmp_path / "a.wav", integers, 16000)
    report = neckband.separate_file(tmp_path / "a.wav", tmp_path / "out")
    assert (report.seconds, report.methods, report.notes) == (2.5, ["guided"], [])
    written = soundfile.read(tmp_path / "out" / "self.flac")[0]
    assert written.any()
    for samples in SHORT, SHORT.astype(float), np.asfortranarray(SHORT), integers, integers.astype(np.int32) << 16:
        tracks = neckband.separate(samples, 16000)
        assert np.array_equal(tracks.self, written)
        assert np.array_equal(tracks.self + tracks.ambient, SHORT[:, 0])


@pytest.mark.parametrize(
    ("samples", "settings", "cause"),
    [
        (SHORT.T, {}, r"\(sample, channel\)"),
        (SHORT.astype(np.int64), {}, "int64"),
        (SHORT * 32768, {}, "past full scale"),
        (SHORT[:0], {}, "no samples"),
        (SHORT, {"method": "best"}, "Choose from guided"),
        (SHORT, {"gain_db": float("nan")}, "out of range"),
    ],
)
def test_a_wrong_call_is_explained(samples, settings, cause):
    with pytest.raises(NeckbandError, match=cause):
        neckband.separate(samples, 16000, **settings)


@pytest.mark.parametrize(
    ("samples", "rung", "reason"),
    [(with_slot(2, 0, SHORT), "ilrma", "without channel 2"), (SHORT[:, 0], "mono", "two air microphones")],
    ids=["dead air", "one channel"],
)
def test_whole_file_ilrma_uses_what_works_and_says_so(samples, rung, reason):
    with pytest.warns(UserWarning, match=reason):
        (span,) = neckband.separate(samples, 16000, method="ilrma", ilrma=IlrmaOptions(iterations=2)).spans
    assert span.status.rung == rung
    assert span.status.reason
    assert reason in span.status.reason


def test_a_fall_to_a_lower_method_is_a_warning():
    with pytest.warns(UserWarning, match="needs a body microphone"):
        neckband.separate(SHORT[:, 0], 16000)


def test_a_doubtful_body_channel_is_not_passed_over_in_silence():
    with pytest.warns(UserWarning, match="channel 5 sounds like an air microphone"):
        neckband.separate(with_slot(5, np.roll(MIX[:, 2], 3)), 16000)


def test_the_metadata_says_when_the_wearer_is_not_known(tmp_path):
    soundfile.write(tmp_path / "a.wav", with_slot(5, 0, SHORT), 16000)
    report = neckband.separate_file(tmp_path / "a.wav", tmp_path / "out", air=np.arange(5), body=np.int64(5))
    metadata = json.loads((tmp_path / "out" / "metadata.json").read_text())
    assert metadata["knows_wearer"] is False
    assert metadata["spans"][-1]["health"]["5"] == "dead"
    assert metadata["notes"] == report.notes != []


def test_a_long_file_streams_in_the_memory_of_a_short_one(tmp_path):
    def peak(repeats):
        soundfile.write(tmp_path / "a.wav", np.tile(MIX[:, 0], repeats), 16000)
        tracemalloc.start()
        neckband.separate_file(tmp_path / "a.wav", tmp_path / "out", force=True)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(1) + 200_000 > peak(10)
