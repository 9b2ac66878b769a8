import json
import shutil
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path

import numpy as np
import pytest

import neckband
from neckband.core.pieces import run_pieces
from neckband.files import stored
from neckband.storage.read.catalog import EVERYTHING, Catalog
from neckband.storage.read.keys import Keys
from tests.cluster_rig import cluster  # noqa: F401
from tests.planted import MIX
from tests.storage.rig import NOON, Recording, new_key, read

RATE = 16000


class Band(Recording):
    """Stores the demo scene's microphones."""

    def __init__(self, path, channels=range(6), **settings):
        super().__init__(path, rate=RATE, **{"tracks": ("raw",), "segment_seconds": 2, **settings})
        self.channels = list(channels)

    def tracks(self, start, stop):
        return {"raw": MIX[np.arange(start, stop) % len(MIX)][:, self.channels]}


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def summed(folder):
    return read(Path(folder, "self.flac")) + read(Path(folder, "ambient.flac"))


def metadata(folder):
    return json.loads(Path(folder, "metadata.json").read_text())


def stretches(folder):
    """The place, length and time of each, in seconds."""
    listed = metadata(folder)["stretches"]
    times = (round(datetime.fromisoformat(each["utc"]).timestamp() - NOON, 3) for each in listed)
    return [(each["at"] / RATE, each["samples"] / RATE, time) for each, time in zip(listed, times, strict=True)]


def test_a_store_gives_the_tracks_that_its_microphones_give_with_their_time(cli, tmp_path):
    Band(tmp_path / "store", name="anna").record(5).close()
    assert cli("separate", "store", "-o", "out")[::2] == (0, "")
    assert np.array_equal(read("out/self.flac"), neckband.separate(MIX[: 5 * RATE], RATE).self)
    assert (stretches("out"), metadata("out")["band"]) == ([(0, 5, 0)], "anna")
    assert Path("out/self.flac").stat().st_mode & 0o777 == 0o600


def test_a_short_gap_is_silence_and_a_long_one_begins_another_folder(cli, tmp_path):
    Band(tmp_path / "store").record(3).gap(1, "overrun").record(1).gap(100, "paused").record(2).close()
    assert "silence fills 1.00 s" in cli("separate", "store", "-o", "out").err
    first, second = sorted(Path("out").iterdir())
    assert (stretches(first), stretches(second)) == ([(0, 3, 0), (4, 1, 4)], [(0, 2, 105)])
    assert np.array_equal(summed(first), MIX[: 5 * RATE, 0] * (np.arange(5 * RATE) // RATE != 3))
    assert second.name.startswith(f"{datetime.fromtimestamp(NOON + 105):%Y-%m-%d_%H%M%S}_seg")


def test_a_range_is_taken_to_the_sample(cli, tmp_path):
    Band(tmp_path / "store").record(6).close()
    assert cli("separate", "store", "-o", "out", "--from", "2027-03-10T12:00:01Z", "--to", "+4s").code == 0
    assert np.array_equal(summed("out"), MIX[RATE : 5 * RATE, 0])
    assert stretches("out") == [(0, 4, 1)]


@pytest.mark.parametrize(("channels", "body", "expected"), [([0, 1, 5], 5, 2), ([0, 1, 2, 3, 4, 1], None, None)])
def test_the_store_knows_which_channel_is_the_body(cli, tmp_path, channels, body, expected):
    Band(tmp_path / "store", channels, body=body).record(1).close()
    assert cli("separate", "store", "-o", "out").code == 0
    assert metadata("out")["body"] == expected


def test_a_damaged_segment_is_silence_with_a_note_and_moves_nothing(cli, tmp_path):
    Band(tmp_path / "store").record(6).close()
    sorted(Path("store").rglob("raw.flac"))[1].write_bytes(b"worn")
    assert "segment 2 is damaged" in cli("separate", "store", "-o", "out").err
    assert stretches("out") == [(0, 2, 0), (4, 2, 4)]
    assert np.array_equal(summed("out")[4 * RATE :], MIX[4 * RATE : 6 * RATE, 0])


def test_the_raw_track_of_format_1_is_read_with_its_layout(monkeypatch):
    monkeypatch.setattr(stored, "SHORTEST_SECONDS", 0)
    (take,) = stored.takes_in(Catalog(Path(__file__).parents[1] / "storage/format-1/plain"), EVERYTHING, Keys())
    take.first.streams.pop("raw-8.flac")  # no band has over eight microphones
    sound = take.open(ExitStack())
    assert sound.layout.body == 7
    assert sum(map(len, sound.blocks)) == sound.length > 0


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("plain -o out", "no raw track"), ("raw -o raw/out", "inside the store"), ("raw plain -o out", "it is a folder")],
)
def test_what_cannot_be_done_is_said(cli, tmp_path, arguments, words):
    Recording(tmp_path / "plain").record(1).close()
    Band(tmp_path / "raw").record(1).close()
    code, _, err = cli("separate", *arguments.split())
    assert (code, words in err, Path("out").exists()) == (1, True, False)


def test_a_worker_that_does_not_share_the_output_folder_writes_nothing(cli, monkeypatch):
    def on_another_machine(work, pieces, *_):
        shutil.rmtree("out")
        yield from run_pieces(work, pieces)

    monkeypatch.setattr("neckband.files.batch.run_pieces", on_another_machine)
    assert "a worker cannot see" in cli("separate", neckband.demo.MIX, "-o", "out", "--cluster", "unused").err
    assert not Path("out").exists()


def test_a_cluster_gives_the_local_result_and_is_sent_no_key(cli, tmp_path, cluster, monkeypatch):  # noqa: F811
    from distributed.comm import tcp

    async def spy(*arguments, original=tcp.to_frames, **options):
        frames = await original(*arguments, **options)
        sent.extend(map(bytes, frames))
        return frames

    settings, identity = new_key(tmp_path)
    sent = []
    for name in "anna", "ben":
        Band(tmp_path / "study" / name, **settings).record(3).close()
    assert "--identity" in cli("separate", "study", "-o", "near", "-j1").err
    assert cli("separate", "study", "-o", "near", *identity, "-j2").code == 0
    monkeypatch.setattr(tcp, "to_frames", spy)
    assert cli("separate", "study", "-o", "far", *identity, "--cluster", cluster.address).code == 0
    near, far = (
        {path.relative_to(top): path.read_bytes() for path in Path(top).rglob("*.*")} for top in ("near", "far")
    )
    assert near == far
    assert {path.parts[0] for path in far} == {"anna", "ben"}
    assert identity[1].name.encode() in b"".join(sent)
    assert b"AGE-SECRET-KEY" not in b"".join(sent)
