"""With a real Whisper tiny, on the built-in scene."""

import os
import pickle
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
import soxr

import neckband
from neckband.cli.progress import Bar
from neckband.study.transcripts import folders, stored
from tests.alsa_rig import file_card
from tests.storage.rig import NOON, new_key, report
from tests.study.transcripts.rig import record, stored_bytes

WEARER_WORDS, OTHER_WORDS = {"coffee": 1.8, "thursday": 8.0, "better": 14.8}, {"afternoon": 0.2, "luggage": 11.3}


@pytest.fixture
def transcribe(cli, model):
    return lambda *args: report(cli, "transcribe", "--model", model, "--language", "en-GB", "-j1", *args)


def record_voice(store, scene, rate=16000, **settings):
    """The wearer alone."""
    voice = soxr.resample(scene.voice, scene.rate, rate)
    turns = [(start / scene.rate, stop / scene.rate) for start, stop in scene.turns]
    record(store, {"self": voice, "ambient": np.zeros_like(voice)}, rate, turns, **settings)


def assert_spoken_by(lines, who, words, time_of):
    for word, second in words.items():
        (line,) = (line for line in lines if word in line["text"].lower())
        assert line["who"] == who
        assert second - 1 < time_of(line) < second + 1.6  # it may begin with the second sentence of its turn


def test_from_the_sound_card_to_search_each_line_has_its_speaker(cli, transcribe, store, scene, tmp_path, monkeypatch):
    settings, key = new_key(tmp_path)
    for name, value in file_card(tmp_path, scene.mix).items():
        monkeypatch.setenv(name, value)
    recipient = settings["age_recipients"][0]
    (tmp_path / "config.toml").write_text(f'segment_seconds = 5\nreserve_mb = 0\nage_recipients = ["{recipient}"]\n')
    assert cli("record", "--device", "mic", "--store", store, "--seconds", 19).code == 0
    assert "--identity" in cli("transcribe", store).err

    (summary,) = transcribe(store, *key)
    lines = report(cli, "search", "--store", store, *key)
    began = np.datetime64(report(cli, "list", "--store", store)["segments"][0]["utc"][:-6])
    for who, words in ("wearer", WEARER_WORDS), ("other", OTHER_WORDS):
        assert_spoken_by(
            lines, who, words, lambda line: (np.datetime64(line["utc"][:-6]) - began).item().total_seconds()
        )
    assert (summary["lines"], round(summary["seconds"])) == (len(lines), 19)
    assert b"coffee" not in stored_bytes(store)
    assert report(cli, "verify", "--store", store)["ok"]
    assert list(store.glob("*/added.words.index.age"))


def test_a_second_run_does_only_what_is_left(cli, transcribe, store, scene):
    record_voice(store, scene, rate=48000, segment_seconds=10)
    assert transcribe(store, "--to", "seg1")[0]["seconds"] == 10
    assert "0:09 of this audio is not transcribed" in cli("search", "--store", store).err
    assert transcribe(store)[0]["earlier_seconds"] == 10
    (line,) = report(cli, "search", "--store", store, "meeting", "half past")  # spoken across the two runs
    assert line["text"].lower().split().count("thursday") == 1
    assert cli("transcribe", store, "--model", "/absent").out.endswith("nothing new; 0:19 was done before\n")


def test_where_the_wearer_was_not_known_no_speaker_is_claimed(cli, transcribe, store, scene):
    record_voice(store, scene, method="mono")
    transcribe(store)
    assert [line["who"] for line in report(cli, "search", "--store", store, "coffee")] == ["unknown"]


def test_silence_noise_and_music_give_no_words_even_if_marked_as_speech(cli, transcribe, store):
    time = np.arange(20 * 16000) / 16000
    pitch = 220 * 2 ** (np.random.default_rng(0).integers(0, 12, 80)[(4 * time).astype(int)] / 12)
    music = sum(np.sin(2 * np.pi * n * pitch * time) / n**2 for n in range(1, 8)) * np.exp(-12 * (time % 0.25)) / 4
    noise = np.random.default_rng(0).normal(0, 0.02, len(time)) * (time > 10)
    record(store, {"self": noise.astype("f"), "ambient": music.astype("f")}, 16000, [(0, 20)], [(0, 20)])
    assert transcribe(store)[0]["seconds"] == 20
    assert cli("search", "--store", store) == (0, "", "No words are on record in that range.\n")


def test_a_damaged_segment_is_named_and_the_rest_is_done(cli, model, store, scene):
    record_voice(store, scene, segment_seconds=7)
    next(store.glob("*/00000002/self.flac")).write_bytes(b"lost")
    result = cli("transcribe", store, "--model", model)
    assert result.code == 1 and "segment 2 is damaged" in result.err
    result = cli("search", "--store", store)
    assert "coffee" in result.out and "better" in result.out and "0:07 of this audio" in result.err


def test_folders_that_separate_wrote(cli, transcribe, scene, tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "PIECE_SECONDS", 10)
    soundfile.write(tmp_path / "mix.wav", scene.mix, scene.rate)
    out = tmp_path / "out" / "take"
    neckband.separate_file(tmp_path / "mix.wav", out)
    (out / "others.txt").unlink(missing_ok=True)  # as in the first release
    (out / "self.flac").chmod(0o600)
    assert transcribe(out.parent)[0]["band"] == "take"
    lines = report(cli, "search", "--store", out)
    for who, words in ("wearer", WEARER_WORDS), ("other", OTHER_WORDS):
        assert_spoken_by(lines, who, words, lambda line: line["at"])
    written = [out / "transcript.txt", out / "transcript.srt", *(out / "words").iterdir()]
    assert {file.stat().st_mode & 0o777 for file in written} == {0o600}
    assert all("luggage" in file.read_text() for file in written[:2])

    written[0].write_text("corrected by hand")
    assert transcribe(out)[0]["seconds"] == 0
    assert written[0].read_text() == "corrected by hand"
    soundfile.write(tmp_path / "mix.wav", scene.mix[: scene.rate], scene.rate)
    neckband.separate_file(tmp_path / "mix.wav", out, force=True)
    assert b"luggage" not in stored_bytes(out)
    assert report(cli, "search", "--store", out) == []


def test_a_cluster_that_loses_a_worker_gives_the_local_words(
    cli,
    transcribe,
    cluster,
    store,
    scene,
    tmp_path,
    monkeypatch,
):
    import distributed

    monkeypatch.setattr(stored, "PIECE_SECONDS", 7)
    settings, key = new_key(tmp_path)
    record_voice(store, scene, segment_seconds=7, **settings)
    shutil.copytree(store, local := tmp_path / "local" / store.name)
    sent, send = [], distributed.Client.map
    monkeypatch.setattr(distributed.Client, "map", lambda *a, **k: sent.append(pickle.dumps(a[1:])) or send(*a, **k))
    with monkeypatch.context() as patch:  # the first sign of progress comes while each worker is within a piece
        patch.setattr(Bar, "show", lambda *_: cluster.workers[0].kill())
        patch.chdir(tmp_path)
        transcribe(store.relative_to(tmp_path), "--cluster", cluster.address, "-i", key[1].name)
    assert cluster.workers[0].wait(10) == -9
    assert sent and b"AGE-SECRET-KEY" not in b"".join(sent)
    transcribe(local, *key, "-j2")
    remote_lines, local_lines = (report(cli, "search", "--store", each, *key) for each in (store, local))
    assert remote_lines == local_lines and len(local_lines) >= 3
    assert report(cli, "verify", "--store", store)["ok"]


def test_a_model_from_the_hubs_cache_opens_no_connection(model, store, scene, tmp_path):
    cached = tmp_path / "hub" / "models--someone--whisper"
    (cached / "refs").mkdir(parents=True)
    (cached / "refs" / "main").write_text(commit := "0" * 40)
    (cached / "snapshots").mkdir()
    (cached / "snapshots" / commit).symlink_to(model)
    record_voice(store, scene)
    env = {name: value for name, value in os.environ.items() if "TELEMETRY" not in name}
    trace = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect", "-o", tmp_path / "trace"]
    command = [sys.executable, "-m", "neckband", "transcribe", store, "--model", "someone/whisper"]
    subprocess.run(
        [*trace, *command], env=env | {"HF_HUB_CACHE": str(cached.parent), "HOME": str(tmp_path)}, check=True
    )
    assert b"coffee" in stored_bytes(store)
    assert "AF_INET" not in (tmp_path / "trace").read_text()
    assert {path.name for path in tmp_path.iterdir()} == {"hub", "trace", store.name}  # telemetry would leave an id


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--model", "huge"], "not a folder or a model"),
        (["--model", "./absent"], "there is no folder"),
        (["--model", "."], "ct2-transformers-converter"),
        (["--model", "someone/absent"], "cannot be downloaded"),
        (["--language", "klingon"], "no language 'klingon'"),
        (["--identity", "absent.key"], "cannot read the key absent.key"),
        (["--from", "2020-01-01", "--to", "2020-01-02"], "no closed segment"),
    ],
)
def test_what_cannot_work_is_refused_with_its_cure(cli, model, store, options, message, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    record(store, {"self": np.zeros(8000, "f"), "ambient": np.zeros(8000, "f")}, 8000, at=NOON)
    result = cli("transcribe", store, "--model", model, *options)
    assert result.code == 1 and message in result.err
    assert len(result.err.partition("neckband: ")[2].splitlines()) <= 2


def test_an_audio_file_is_pointed_to_separate(cli, tmp_path):
    (tmp_path / "take.wav").touch()
    assert "neckband separate FILE" in cli("transcribe", tmp_path / "take.wav").err


def test_search_loads_neither_the_model_nor_numpy():
    code = "import sys, neckband.cli.search; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout.split()
    assert not {"numpy", "faster_whisper", "distributed"} & set(loaded)
