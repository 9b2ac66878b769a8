import json
import os
import pty
import signal
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from neckband.files.batch import tasks_for
from tests import planted
from tests.capture.test_files import save, wav_bytes
from tests.cluster_rig import cluster  # noqa: F401
from tests.planted import MIX, with_slot
from tests.service.rig import eventually

SHORT = MIX[16000:56000]
NECKBAND = [sys.executable, "-m", "neckband", "separate"]


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tracks(folder="out"):
    return np.array([soundfile.read(f"{folder}/{name}.flac")[0] for name in ("self", "ambient")])


def endless_wav(path):
    """Ten hours, nearly all of it a hole in the file."""
    size = 10 * 3600 * 16000 * 12
    with Path(path).open("wb") as file:
        file.write(wav_bytes(MIX, claimed=size % 2**32))
        file.truncate(44 + size)
    return path


def test_lossless_forms_a_pipe_and_a_file_for_each_microphone_give_the_same_tracks(cli):
    assert cli("separate", save("plain.wav", SHORT), "-o", "out").code == 0
    assert tracks()[0].any()
    assert np.array_equal(tracks().sum(axis=0), SHORT[:, 0])
    for arguments in (
        [save("é è.flac", SHORT, "PCM_24")],
        [save("float.wav", SHORT, "FLOAT")],
        [save("dump.w64", planted.dump(SHORT), "PCM_32"), "--air", "0, 1, 2, 3, 4", "--body", "5"],
        [save("reversed.aiff", SHORT[:, ::-1]), "--air", "5,4,3,2,1", "--body", "0"],
        ["--join", *(save(f"Tr{slot}.wav", SHORT[:, slot], "PCM_24") for slot in range(6))],
        ["-"],
    ):
        assert cli("separate", *arguments, "-o", "other", "--force", stdin=wav_bytes(SHORT)).code == 0
        assert np.array_equal(tracks("other"), tracks())
        assert Path("other/speech.txt").read_text() == Path("out/speech.txt").read_text()


@pytest.mark.parametrize("rate", [8000, 11025, 22050, 44100, 48000, 96000])
def test_24_bit_tracks_sum_to_the_reference_at_any_rate(cli, rate):
    samples = np.fft.irfft(np.fft.rfft(SHORT[:32000], axis=0), 2 * rate, axis=0) * rate / 16000
    soundfile.write("a.wav", samples, rate, "PCM_24")
    assert "by guided" in cli("separate", "a.wav", "-o", "out").out
    assert soundfile.info("out/self.flac").samplerate == rate
    assert np.array_equal(tracks().sum(axis=0), soundfile.read("a.wav")[0][:, 0])


@pytest.mark.parametrize(
    "options",
    [
        "--method mono",
        "--method mono --full-chain",
        "--method mono --arithmetic fixed",
        "--method ilrma --live",
        "--method ilrma --iterations 3 --arithmetic fixed",
        "--method ilrma --iterations 3 --body none",
        "--method ilrma --iterations 3 --frame 512 --hop 256 --bases 12 --source-model shared --wearer-sources 2",
    ],
)
def test_each_method_runs_as_asked_and_loses_nothing(cli, options):
    code, out, _ = cli("separate", save("a.wav", SHORT), "-o", "out", *options.split())
    assert code == 0
    assert f"by {options.split()[1]}," in out
    assert "other talkers" in out
    assert np.array_equal(tracks().sum(axis=0), SHORT[:, 0])


def test_each_ilrma_option_reaches_the_method(cli):
    options = "--wiener --no-wiener --frame=768 --hop=128 --iterations=3 --bases=7 --source-model=shared"
    results = set()
    for option in [*options.split(), "--wearer-sources=1", "--live"]:
        cli("separate", save("a.wav", SHORT), "-fo", "out", "--method=ilrma", "--iterations=2", option)
        results.add(tracks().tobytes())
    assert len(results) == 9


def test_a_float_file_past_full_scale_is_refused_with_a_gain_that_works(cli):
    samples = np.concatenate([SHORT * 4, SHORT * 20])
    err = cli("separate", save("a.wav", samples, "FLOAT"), "-o", "out").err
    gain = err.split("--gain ")[1].split()[0]
    assert cli("separate", "a.wav", "-o", "out", "--gain", gain).code == 0
    assert np.abs(tracks().sum(axis=0) - samples[:, 0] * 10 ** (int(gain) / 20)).max() <= 2**-23


def test_nan_in_a_channel_that_is_not_used_does_no_harm(cli):
    path = save("a.wav", with_slot(6, np.nan, planted.dump(SHORT)), "FLOAT")
    assert cli("separate", path, "-o", "out", "--air", "0,1,2,3,4", "--body", "5").code == 0


def written(name, data):
    Path(name).write_bytes(data)
    return name


def with_one(value):
    samples = SHORT.copy()
    samples[36000, 3] = value
    return save("a.wav", samples, "FLOAT")


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (lambda: "absent.wav", "", "absent.wav: cannot open it: No such file"),
        (lambda: ".", "", "it is a folder"),
        (lambda: written("a.wav", b""), "", "it is empty"),
        (lambda: written("a.wav", b"a shopping list\n" * 99), "", "it is not audio"),
        (lambda: save("a.wav", SHORT[:0]), "", "no samples"),
        (lambda: save("a.wav", SHORT[:100]), "", "too short"),
        (lambda: save("a.wav", SHORT[:100]), "--method ilrma", "too short"),
        (lambda: save("a.wav", SHORT, rate=192000), "", "192000 Hz"),
        (lambda: with_one(np.nan), "", "channel 3 holds NaN or infinity at 2.250 s"),
        (lambda: with_one(-np.inf), "--method ilrma", "channel 3 holds NaN or infinity"),
        (lambda: save("a.wav", SHORT[:, :2]), "", "Try --air 0,1 --body none"),
        (lambda: save("a.wav", SHORT[:, [0, 5]]), "", "--air 0 --body 1"),
        (lambda: save("a.wav", np.roll(planted.dump(SHORT), 2, 1)), "", "idle: 0,1. Try --air 2,3,4,5,6 --body 7"),
        (lambda: save("a.wav", SHORT[:, ::-1]), "", "channel 0 is plainly the body"),
        (lambda: save("a.wav", SHORT[:, ::-1]), "--method ilrma", "channel 0 is plainly the body"),
        (lambda: save("a.wav", SHORT), "--body 6", "channel 6"),
        (lambda: save("a.wav", SHORT), "--air 0,1 --body 1", "named twice"),
        (lambda: save("a.wav", SHORT), "--air left", "not a list of channels"),
        (lambda: save("a.wav", SHORT), "--bases 4", "needs --method ilrma"),
        (lambda: save("a.wav", SHORT), "--method ilrma --frame 512 --hop 300", "hop"),
        (lambda: "-", "--cluster unused", "cannot go with a pipe"),
        (lambda: endless_wav("a.wav"), "--method ilrma", "--live"),
    ],
)
def test_bad_input_gets_a_clear_error_and_leaves_nothing(cli, make, options, words):
    code, out, err = cli("separate", make(), "-o", "out", *options.split())
    assert code != 0
    assert words in err
    assert len(err.splitlines()) <= 2
    assert not out
    assert not Path("out").exists()


def test_naming_the_body_overrules_the_check(cli):
    assert cli("separate", save("a.wav", SHORT[:, ::-1]), "-o", "out", "--body", "5").code == 0


def test_force_never_replaces_the_input(cli):
    before = Path(save("self.flac", SHORT[:, 0])).read_bytes()
    assert "would replace this input" in cli("separate", "self.flac", "-o", ".", "--force").err
    assert Path("self.flac").read_bytes() == before


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_force_never_replaces_another_input_of_the_batch(cli, jobs):
    Path("out/a").mkdir(parents=True)
    before = Path(save("out/a/self.flac", SHORT[:, 1])).read_bytes()
    Path("link.flac").symlink_to("out/a/self.flac")
    code, out, err = cli("separate", save("a.wav", SHORT), "link.flac", "-fo", "out", "-j", jobs)
    assert (code, "would replace this input" in err, "out/link" in out) == (1, True, True)
    assert Path("out/a/self.flac").read_bytes() == before


def test_force_removes_the_plot_of_earlier_tracks_but_no_strangers(cli):
    Path("plot.png").touch()
    assert cli("separate", save("a.wav", SHORT), "-fo", ".").code == 0
    assert Path("plot.png").exists()
    assert cli("separate", "a.wav", "-fo", ".").code == 0
    assert not Path("plot.png").exists()


@pytest.mark.parametrize("options", [[], ["--join"], ["--force"]])
def test_control_characters_in_names_never_reach_the_terminal(cli, options):
    good, cut, bad = (f"{name}\x1b]0;x\x07\x9b\nfake.wav" for name in ("good", "cut", "bad"))
    names = save(good, SHORT), written(cut, wav_bytes(SHORT)[:-999]), written(bad, b"no")
    for _ in range(2):  # the second time, the outputs exist
        _, out, err = cli("separate", *names, "-o", "out\x1b", "-j1", *options)
        assert err
        assert all(line.isprintable() and not line.startswith("fake") for line in (out + err).split("\n"))


def test_a_cluster_that_loses_a_worker_in_mid_run_gives_the_local_result(cli, cluster):  # noqa: F811
    def files(top):
        return {path.relative_to(top): path.is_dir() or path.read_bytes() for path in Path(top).rglob("*")}

    def is_writing(worker):
        return any("self.flac" in file.path for file in psutil.Process(worker.pid).open_files())

    psutil = pytest.importorskip("psutil")  # Dask brings it
    names = [save(f"{shift}.wav", np.roll(np.tile(MIX, (3, 1)), shift, axis=0)) for shift in (0, 5000, 9000)]
    with subprocess.Popen([*NECKBAND, *names, "-o", "far", "--cluster", cluster.address]) as process:
        eventually(lambda: next(filter(is_writing, cluster.workers), None)).kill()
    assert process.returncode == 0
    assert cli("separate", *names, "-o", "near", "-j1").code == 0
    assert files("far") == files("near")
    assert "exists" in cli("separate", *names, "-o", "far", "--cluster", cluster.address).err


def test_files_of_one_name_get_folders_of_their_own():
    names = ["x/mon/mix.wav", "x/tue/mix.wav", "x/mon/a.wav", "x/mon/A.flac", "x/b.wav", "./x/b.wav"]
    folders = [str(task.folder) for task in tasks_for(names, Path("out"))]
    assert folders == ["out/mon/mix", "out/tue/mix", "out/mon/a.wav", "out/mon/A.flac", "out/b"]


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_one_bad_file_does_not_stop_the_rest(jobs):
    names = [save("a.wav", SHORT), written("bad.wav", b"no"), save("c.flac", SHORT)]
    result = subprocess.run([*NECKBAND, *names, "-o", "out", "--jobs", jobs], capture_output=True, text=True)
    assert result.returncode == 1
    assert "bad.wav: it is not audio" in result.stderr
    assert "1 of 3 files failed" in result.stderr
    assert sorted(os.listdir("out")) == ["a", "c"]  # noqa: PTH208
    assert np.array_equal(tracks("out/a"), tracks("out/c"))


@pytest.mark.parametrize(("number", "count"), [(signal.SIGINT, 1), (signal.SIGTERM, 1), (signal.SIGTERM, 2)])
def test_a_signal_leaves_no_output_and_the_bar_shows_until_then(number, count):
    names = [endless_wav(f"{index}.wav") for index in range(count)]
    screen, terminal = pty.openpty()
    with subprocess.Popen([*NECKBAND, *names, "-o", "out", "-j2"], stderr=terminal, preexec_fn=hear_ctrl_c) as process:
        try:
            eventually(lambda: len(list(Path("out").rglob("self.flac"))) == count)
            assert b"] " in os.read(screen, 9999)
        finally:
            process.send_signal(number)
    os.close(screen), os.close(terminal)
    assert process.returncode == 128 + number
    assert not list(Path("out").rglob("*"))


def hear_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it


def test_ctrl_c_keeps_what_a_pipe_has_brought():
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*NECKBAND, "-", "-o", "out"], preexec_fn=hear_ctrl_c, **pipes) as process:
        process.stdin.write(wav_bytes(MIX, claimed=2**31))
        process.send_signal(signal.SIGINT)
        process.communicate()
    assert process.returncode == 0
    assert np.array_equal(tracks().sum(axis=0), MIX[:, 0])


@pytest.mark.parametrize(("samples", "panels"), [(SHORT, 4), (SHORT[:, 0], 3)])
def test_plot_draws_a_panel_for_each_signal_and_marks_the_turns(cli, samples, panels):
    image = pytest.importorskip("matplotlib.image")
    assert cli("separate", save("a.wav", samples), "-o", "out", "--plot").code == 0
    assert struct.unpack(">I", Path("out/plot.png").read_bytes()[20:24])[0] // 165 == panels
    is_mark = (np.rint(image.imread("out/plot.png")[..., :3] * 255) == (0x2E, 0xE6, 0xA8)).all(axis=2)
    assert np.count_nonzero(np.diff((is_mark.sum(axis=1) > 100).astype(int)) == 1) == panels
    assert json.loads(Path("out/metadata.json").read_text())["samples"] == len(samples)
