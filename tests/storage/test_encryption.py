import io
import os
import shutil
import subprocess

import numpy as np
import pytest

from neckband.storage.format.journal import read_journal
from tests.storage.rig import RATE, Recording, new_key, read, records, report, signal


def test_nothing_plain_is_ever_written(store, tmp_path, monkeypatch):
    written, write = [], os.write
    monkeypatch.setattr(os, "write", lambda file, data: written.append(bytes(data)) or write(file, data))

    def leaks(**settings):
        written.clear()
        recording = Recording(store, **settings).record(7)
        recording.writer.save_state(b"adapted")
        recording.crash()
        Recording(store, **settings).close()
        return {mark for mark in (b"fLaC", b"adapted", b"5000,17000", b"5000 17000") if mark in b"".join(written)}

    assert leaks() == {b"fLaC", b"adapted", b"5000,17000"}
    assert leaks(**new_key(tmp_path)[0]) == set()
    assert not any((store / "state").iterdir())


@pytest.mark.parametrize("form", ["flac", "opus"])
def test_the_journals_sizes_do_not_tell_when_the_wearer_spoke(tmp_path, form):
    settings, sizes = new_key(tmp_path)[0], []
    for speaks in (False, True):
        recording = Recording(tmp_path / str(speaks), segment_seconds=60, format=form, **settings)
        tracks = recording.tracks(0, 6 * RATE)
        tracks["self"] *= speaks
        recording.writer.append(tracks, np.full(6 * RATE, speaks), "guided")
        sizes.append(list(map(len, read_journal(next(recording.config.store.glob("open/*")))[1])))
        recording.close()
    assert np.abs(np.subtract(*sizes)).max() < 400  # age pads its header at random


def test_list_and_verify_need_no_key_and_export_needs_the_right_one(cli, tmp_path, store, out):
    settings, right = new_key(tmp_path)
    wrong = new_key(tmp_path)[1]
    Recording(store, **settings).record(7).crash()
    assert "encrypted" in cli("list", "--store", store).out
    assert report(cli, "verify", "--store", store)["segments"] == 2
    assert "--identity" in cli("export", "--store", store, "-o", out).err
    assert "does not open" in cli("export", "--store", store, "-o", out, *wrong).err
    (tmp_path / "public").write_text(settings["age_recipients"][0])
    assert "not an age identity" in cli("export", "--store", store, "-o", out, "-i", tmp_path / "public").err
    assert not out.exists()
    right[1].write_bytes(b"\xef\xbb\xbf" + right[1].read_bytes().replace(b"\n", b" \r\n"))
    report(cli, "export", "--store", store, "-o", out, *wrong, *right)


@pytest.mark.skipif(not (shutil.which("age") and shutil.which("flac")), reason="needs the age and flac programs")
def test_standard_tools_decrypt_closed_and_crashed_segments(tmp_path, store):
    settings, (_, identity) = new_key(tmp_path)
    Recording(store, **settings).record(7.5).crash()
    Recording(store, **settings).close()
    closed, crashed = sorted(store.glob("2027*/*"))

    def run(command, folder):
        env = os.environ | {"KEY": str(identity)}
        return subprocess.run(command, shell=True, cwd=folder, env=env, check=True, capture_output=True).stdout

    assert (read(io.BytesIO(run('age -d -i "$KEY" self.flac.age', closed))) == signal("self", 0, 4 * RATE)).all()
    assert run('age -d -i "$KEY" turns.txt.age', closed) == b"5000 17000\n25000 32000\n"
    joined = """tar -xf pieces.tar --to-command='age -d -i "$KEY"' | tar -xiO self.flac"""
    pcm = run(f"{joined} | flac -dc --force-raw-format --endian=little --sign=signed -", crashed)
    expected = signal("self", 4 * RATE, 4 * RATE + records(store)[1].samples)
    assert (np.frombuffer(pcm, "<i2") / 32768 == expected).all()
