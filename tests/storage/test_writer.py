import os
import shutil
import stat
import subprocess

import numpy as np
import pytest
import soundfile

from neckband.core.errors import NeckbandError
from neckband.storage.read.catalog import Catalog
from tests.storage.rig import RATE, Recording, assert_accounted_for, gaps, read, records, report, signal


@pytest.mark.parametrize("block", [37, 4096, 100_000])
def test_segments_are_gapless_however_the_input_is_cut(cli, store, out, key, block):
    Recording(store, **key[0]).record(9.3, block=block).close()
    assert [record.samples for record in records(store)] == [32000, 32000, 10400]
    assert assert_accounted_for(cli, store, out, 74400, *key[1]) == []
    assert (out / "speech.txt").read_text().splitlines()[1] == "3.125000\t4.625000\tspeech"  # across a join


@pytest.mark.parametrize("bits", [16, 24])
def test_any_player_reads_the_stored_files_exactly(store, bits):
    Recording(store, bits=bits).record(6).close()
    files = sorted(store.glob("2027-03-10_*/*/ambient.flac"))
    np.testing.assert_array_equal(np.concatenate([read(file) for file in files]), signal("ambient", 0, 6 * RATE, bits))


def test_the_record_tells_methods_turns_gaps_and_endings(store):
    recording = Recording(store).record(1, health=["ok"]).record(1, "mono", why="no body", health=["dead"])
    recording.gap(0.5, "overrun").gap(2, "paused").gap(3, "paused").record(4).close()
    first, gap, last = records(store)
    assert first.methods == [
        {"at": 0, "method": "guided", "why": "", "health": ["ok"], "knows_wearer": True},
        {"at": 8000, "method": "mono", "why": "no body", "health": ["dead"], "knows_wearer": False},
    ]
    assert first.turns == [[5000, 16000]]
    assert gaps(store) == [("overrun", 4000), ("paused", 40000)]
    assert [first.ended, gap.ended, last.ended] == ["overrun", "resumed", "stopped"]
    assert last.first_sample == 60000
    assert last.utc - first.utc == pytest.approx(7.5, abs=1e-5)
    assert recording.writer.status[-3:] == (48000, 44000, 2)


def test_a_gap_of_days_is_kept_in_few_records(store):
    Recording(store).gap(30 * 3600, "no-card").close()
    assert len(records(store)) == 30
    assert sum(samples for _, samples in gaps(store)) == 30 * 3600 * RATE


def test_only_the_tracks_asked_for_are_stored(store):
    Recording(store, tracks=("self", "body")).record(1).close()
    assert {file.name for file in store.glob("*/*/*")} == {"self.flac", "body.flac", "record.json"}


@pytest.mark.parametrize("track", ["self", "ambient"])
@pytest.mark.parametrize("method", ["guided", "ilrma", "mono", "unseparated"])
def test_one_side_alone_is_never_stored_while_the_wearer_is_unknown(store, track, method):
    recording = Recording(store, tracks=(track,)).record(1).record(2, method, knows_wearer=method != "guided")
    assert not recording.writer.status.storing
    assert recording.record(1).writer.status.storing
    recording.close()
    assert [(record.samples, bool(record.files)) for record in records(store)] == [(8000, 1), (16000, 0), (8000, 1)]
    assert gaps(store) == [("privacy", 16000)]


@pytest.mark.parametrize("umask", [0, 0o077])
def test_files_are_private_to_the_user_and_group(store, umask):
    before = os.umask(umask)
    try:
        recording = Recording(store).record(6)
        recording.writer.save_state(b"state")
    finally:
        os.umask(before)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode)) for path in [store, *store.rglob("*")]}
    assert modes == {(True, 0o770), (False, 0o640)}
    recording.close()


def test_two_recorders_cannot_share_a_store(store, monkeypatch):
    monkeypatch.setattr("neckband.storage.write.lock.PATIENCE_SECONDS", 0)
    first = Recording(store)
    with pytest.raises(NeckbandError, match="another recorder"):
        Recording(store)
    first.close()
    Recording(store).close()


def test_the_adaptation_state_outlives_the_recorder(store):
    recording = Recording(store)
    assert recording.writer.load_state() is None
    recording.writer.save_state(b"learned")
    recording.close()
    assert Recording(store).close().writer.load_state() == b"learned"


def test_sixteen_raw_channels_come_back_exactly(cli, store, out):
    Recording(store, tracks=("self", "ambient", "raw"), raw_channels=16, bits=24, format="opus").record(2).close()
    report(cli, "export", "--store", store, "-o", out)
    np.testing.assert_array_equal(read(out / "raw.w64"), signal("raw", 0, 2 * RATE, 24, 16))


@pytest.mark.parametrize("rate", [8000, 48000])
def test_opus_keeps_the_length_and_the_sound_through_a_crash(cli, store, out, rate):
    tone = (0.5 * np.sin(np.arange(round(7.2 * rate)) * 2 * np.pi * 440 / rate)).astype(np.float32)
    recording = Recording(store, rate=rate, format="opus", tracks=("body",))
    recording.writer.append({"body": tone}, None, "guided")
    recording.crash()
    Recording(store).close()
    assert [soundfile.info(file).subtype for file in store.rglob("*.opus")] == ["OPUS", "OPUS"]
    report(cli, "export", "--store", store, "-o", out)
    heard = read(out / "body.flac")
    assert len(heard) > 6.6 * rate
    assert np.std(heard - tone[: len(heard)]) < 0.2 * np.std(tone)


def test_opus_refuses_a_rate_that_it_cannot_hold(store):
    with pytest.raises(NeckbandError, match="44100 Hz"):
        Recording(store, rate=44100, format="opus")


def test_file_handles_do_not_pile_up(store):
    recording = Recording(store, segment_seconds=1).record(2)
    before = len(os.listdir("/proc/self/fd"))  # noqa: PTH208
    for _ in range(5):
        recording.gap(2, "overrun").record(2)
    assert len(os.listdir("/proc/self/fd")) <= before  # noqa: PTH208
    recording.close()


@pytest.mark.skipif(not shutil.which("flac"), reason="needs the flac program")
def test_the_reference_decoder_accepts_closed_and_recovered_files(store):
    Recording(store).record(7).crash()
    Recording(store).close()
    assert [segment.record.ended for segment in Catalog(store).segments()] == ["full-length", "crash"]
    subprocess.run(["flac", "--silent", "--test", *store.rglob("*.flac")], check=True)
