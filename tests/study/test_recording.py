"""Measures, `tracks = []` and `sampling` through the real recorder."""

import json

import numpy as np
import pytest

import neckband
from neckband.config import Config
from neckband.service.sampling import Sampler
from neckband.storage.format.journal import read_journal, unpack
from neckband.storage.format.measures import ROW
from neckband.storage.format.record import MEASURES_STREAM
from neckband.storage.read.catalog import Catalog
from neckband.study.measuring import segment_rows
from tests.alsa_rig import file_card
from tests.service.rig import Service
from tests.storage.rig import NOON, Board
from tests.study.rig import rows

SECONDS, RATE = 12, 16000


def recorded(folder, scene, config):
    folder.mkdir(exist_ok=True)
    service = Service(folder, scene.mix, config)
    service.env |= file_card(folder, scene.mix)
    result = service.run("record", "--seconds", SECONDS)
    assert result.returncode == 0, result.stderr
    return service


@pytest.fixture(scope="module")
def plain(tmp_path_factory, scene):
    return recorded(tmp_path_factory.mktemp("plain"), scene, "segment_seconds = 5")


def figures(cli, store):
    """Summed, since the recording may cross midnight."""
    days = rows(cli, store)
    return [round(sum(day[name] for day in days), 2) for name in ("recorded_s", "wearer_s", "others_s", "turns")]


def test_the_report_agrees_with_the_export_and_with_the_true_voice(plain, scene):
    (part,) = json.loads(plain.run("export", "-o", plain.folder / "out", "--json").stdout)["parts"]
    turns = list(neckband.open_store(plain.store).turns())
    labelled = np.loadtxt(plain.folder / "out" / "speech.txt", usecols=(0, 1), ndmin=2)
    assert len(turns) == part["turns"]
    assert [turn.length_s for turn in turns] == pytest.approx(np.diff(labelled)[:, 0], abs=1e-5)
    longest = max(range(len(turns)), key=lambda index: turns[index].length_s)
    voice = scene.voice[slice(*(labelled[longest] * RATE).astype(int))]
    assert turns[longest].voice_db == pytest.approx(
        10 * np.log10(voice @ voice / RATE / turns[longest].wearer_s), abs=1
    )
    true_seconds = sum(stop - start for start, stop in scene.turns if start < SECONDS * RATE) / RATE
    assert sum(turn.wearer_s for turn in turns) == pytest.approx(true_seconds, rel=0.1)
    assert 0.3 < turns[longest].voiced_s / turns[longest].length_s <= 1


def test_stored_tracks_measure_as_they_did_live(plain):
    segment = Catalog(plain.store).segment(1)
    live = segment_rows(segment, [])
    segment.record.notes = []
    again = segment_rows(segment, [])
    for kind in set(live["kind"]):
        ours, theirs = (rows[rows["kind"] == kind] for rows in (live, again))
        seconds = [(rows["stop"] - rows["start"]) / RATE for rows in (ours, theirs)]
        assert seconds[1].sum() == pytest.approx(seconds[0].sum(), abs=0.5)
        assert theirs["power"] @ seconds[1] == pytest.approx(ours["power"] @ seconds[0], rel=0.02, nan_ok=True)


def test_with_no_tracks_the_same_is_measured_and_no_audio_is_stored(cli, tmp_path, scene, plain):
    store = recorded(tmp_path, scene, "tracks = []\ncalibration_db = 120").store
    assert figures(cli, store) == figures(cli, plain.store)
    assert rows(cli, store)[0]["ambient_db"] == pytest.approx(rows(cli, plain.store)[0]["ambient_db"] + 120, abs=0.02)
    assert {path.name for path in store.glob("*/0*/*")} == {"record.json", MEASURES_STREAM}
    assert next(store.rglob(MEASURES_STREAM)).stat().st_size < 12 * SECONDS * ROW.itemsize


def test_with_no_tracks_the_journal_holds_only_measures_and_capture_gives_nothing(tmp_path, scene):
    with Service(tmp_path, scene.mix, "tracks = []", speed=2) as service:
        service.wait_for(lambda _: any(path.stat().st_size > 8192 for path in service.store.glob("open/*.journal")))
        refusal = service.run("capture", "--seconds", 1)
        assert (refusal.stdout, "tracks = []" in refusal.stderr) == ("", True)
    pieces = [piece for path in service.store.glob("open/*.journal") for piece in read_journal(path)[1] if piece]
    assert {name for piece in pieces for name, _ in unpack(piece)} == {MEASURES_STREAM}


def test_sampling_keeps_audio_of_the_snippets_alone_and_measures_throughout(cli, tmp_path, scene, plain):
    store = recorded(tmp_path, scene, 'sampling = "1.5s every 5s"').store
    assert figures(cli, store) == figures(cli, plain.store)
    snippets = [scene.mix[start * RATE : start * RATE + 24000, 0] for start in (0, 5, 10)]
    np.testing.assert_array_equal([block.samples for block in neckband.open_store(store).audio()], snippets)


def test_gaps_count_towards_the_period_and_a_restart_begins_no_early_snippet(store, monkeypatch):
    config, board = Config(store=store, sampling="2s every 10s"), Board(monkeypatch)

    def kept(sampler, seconds):
        return [(part.start, part.stop) for part, keeps in sampler.parts(seconds) if keeps]

    sampler = Sampler(config, rate=1)
    assert kept(sampler, 11) == [(0, 2), (10, 11)]
    sampler.skip(8)
    assert kept(sampler, 5) == [(1, 3)]
    board.record(store, 2).seconds += 3
    assert kept(Sampler(config, rate=1), 10) == [(5, 7)]
    board.reboot(NOON)
    assert kept(Sampler(config, rate=1), 10) == [(0, 2)]
