"""pull, from a path. test_pull_ssh.py has what differs over ssh."""

import json
import shutil
import subprocess

import pytest

from neckband.storage.pull import checking
from neckband.storage.pull.receive import Receiver
from tests.storage.rig import NOON, RATE, Recording, assert_accounted_for, contents, gaps, new_key, records, report
from tests.storage.test_format import FORMAT_1

pytestmark = pytest.mark.skipif(not shutil.which("rsync"), reason="needs rsync")


@pytest.fixture
def archive(tmp_path):
    return tmp_path / "archive"


def band(store, **settings):
    return Recording(store, **{"name": "anna", **settings})


def files(store):
    return {record.sequence: record.files for record in records(store)}


def flip(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def test_a_pull_copies_all_then_only_what_is_new_and_leaves_the_band_alone(cli, store, archive, out, key):
    recording = band(store, **key[0]).record(10)
    (store / "pause.json").touch()
    before = contents(store)
    assert report(cli, "pull", store, archive)["copied"] == 2
    assert contents(store) == before
    assert files(archive / "anna") == files(store)  # the open segment too
    recording.record(5).close()
    assert report(cli, "pull", store, archive)["copied"] == 2
    assert "nothing new" in cli("pull", store, archive).out
    assert assert_accounted_for(cli, archive / "anna", out, 15 * RATE, *key[1]) == []
    assert not (archive / "anna/pause.json").exists()
    assert not any(path.stat().st_mode & 0o007 for path in [archive, *archive.rglob("*")])


@pytest.mark.parametrize("cloned", [False, True])
def test_bands_of_one_name_never_share_a_folder_even_from_one_cloned_card(cli, tmp_path, store, archive, cloned):
    band(store).record(1).close()
    other = shutil.copytree(store, tmp_path / "other") if cloned else tmp_path / "other"
    for path, seconds in ((store, 9), (other, 5), (store, 1), (other, 9)):
        band(path).record(seconds).close()
        expected = files(path)
        pulled = report(cli, "pull", path, archive, "--free")["store"]
        assert all(files(pulled)[number] == each for number, each in expected.items() if each)
    listed = report(cli, "list", "--store", archive)["stores"]
    assert len({each["name"] for each in listed}) == 2
    assert [each["ok"] for each in report(cli, "verify", "--store", archive)["stores"]] == [True, True]
    assert "holds 2 stores" in cli("delete", "--store", archive, "--from", "seg1", "--yes").err


def test_a_renamed_band_takes_its_earlier_recordings_along_only_if_asked(cli, store, archive):
    band(store, name="anna").record(1).close()
    assert report(cli, "pull", store, archive)["renamed_from"] == ""
    band(store, name="Zoë K").record(1).close()
    refused = cli("pull", store, archive, "--free")
    assert refused.code and "--rename" in refused.err
    assert [folder.name for folder in archive.iterdir()] == ["anna"]
    assert report(cli, "list", "--store", archive / "anna")["name"] == "anna"
    pulled = report(cli, "pull", store, archive, "--rename")
    assert (pulled["copied"], pulled["renamed_from"]) == (1, str(archive / "anna"))
    assert [folder.name for folder in archive.iterdir()] == ["Zoë K"]


def test_a_band_that_is_emptied_for_its_next_wearer_gets_a_folder_of_its_own(cli, store, archive):
    for name in ("anna", "ben"):
        band(store, name=name).record(1).close()
        report(cli, "pull", store, archive, "--free")
        shutil.rmtree(store)
    assert [len(records(archive / name)) for name in ("anna", "ben")] == [1, 1]


def test_commands_say_where_the_other_copy_is(cli, store, archive, out):
    band(store).record(4).close()
    report(cli, "pull", store, archive)
    assert "band keeps" in cli("delete", "--store", archive, "--to", "seg1+1s", "--yes").out
    assert "band keeps" not in cli("delete", "--store", store, "--to", "seg1+1s", "--yes").out
    report(cli, "pull", store, archive, "--free")
    assert "in the archive" in cli("export", "--store", store, "-o", out).err
    assert "moved" in cli("report", "--store", store).out
    assert "No words are on record" in cli("search", "--store", store).err


def test_free_leaves_a_gap_that_says_moved_and_the_archive_keeps_the_audio(cli, store, archive, out, key):
    recording = band(store, **key[0]).record(10)
    assert report(cli, "pull", store, archive, "--free")["freed"] == 2
    assert gaps(store) == [("moved", 4 * RATE)] * 2
    recording.record(3).close()
    assert report(cli, "pull", store, archive, "--free")["freed"] == 2
    assert not any(store.rglob("*.flac*"))
    assert report(cli, "verify", "--store", store)["ok"]
    assert assert_accounted_for(cli, archive / "anna", out, 13 * RATE, *key[1]) == []


@pytest.mark.parametrize("free", [(), ("--free",)])
def test_a_deletion_is_passed_on_exactly_even_after_the_audio_was_moved(cli, store, archive, out, key, free):
    band(store, **key[0]).record(16).close()
    report(cli, "pull", store, archive, *free)
    plan = report(cli, "delete", "--store", store, "--from", "2027-03-10 12:00:03", "--to", "+6s", "--yes", *key[1])
    assert report(cli, "pull", store, archive)["deletions"] == 1
    (gap,) = assert_accounted_for(cli, archive / "anna", out, 16 * RATE, *key[1])
    expected = (0, 12) if free and key[0] else (3, 6)  # no key is where the audio is
    assert (gap["at"] / RATE, gap["seconds"], gap["cause"], plan["seconds"]) == (*expected, "deleted", expected[1])


def test_a_cut_that_the_band_finishes_later_gives_the_archive_back_what_stays(
    cli, tmp_path, store, archive, monkeypatch
):
    settings, keys = new_key(tmp_path)
    band(store, **settings).record(4).close()
    deletion = "delete", "--store", store, "--from", "2027-03-10 12:00:03", "--yes", *keys
    with monkeypatch.context() as patch:
        patch.setattr("neckband.storage.remove.cut._commit", lambda *_: (store / "absent").stat())
        assert cli(*deletion).code == 1
    said = cli("pull", store, archive, "--free").out
    assert ("Segment 1 went whole" in said, "stays on the band until" in said) == (True, True)
    report(cli, *deletion)
    report(cli, "pull", store, archive)
    assert gaps(archive / "anna") == [("deleted", RATE)]


def test_what_expired_stays_in_the_archive_until_the_wearer_deletes_it(cli, store, archive, out):
    recording = band(store, max_gb=0.0004).record(9)  # a segment is 0.13 MB
    report(cli, "pull", store, archive)
    recording.record(23).close()
    report(cli, "pull", store, archive)
    (gap,) = assert_accounted_for(cli, archive / "anna", out, 32 * RATE)
    assert (gap["cause"], gap["at"] >= 8 * RATE) == ("expired", True)
    assert "next pull" in cli("delete", "--store", store, "--from", "2027-03-10 12:00:01", "--to", "+1s", "--yes").out
    report(cli, "pull", store, archive)
    assert gaps(archive / "anna") == [("deleted", RATE)]


def test_what_was_deleted_in_the_archive_never_comes_back(cli, store, archive, out):
    recording = band(store).record(7.5)
    report(cli, "pull", store, archive)
    deleted = report(cli, "delete", "--store", archive, "--from", "2027-03-10 12:00:03", "--yes")["seconds"]
    flip(next(archive.glob("anna/*/00000001/self.flac")))
    recording.record(4.5).close()
    report(cli, "pull", store, archive, "--free")
    (gap,) = assert_accounted_for(cli, archive / "anna", out, 12 * RATE)
    assert (gap["at"], gap["seconds"]) == (3 * RATE, deleted)


@pytest.mark.parametrize("victim", ["00000001/self.flac", "00000002/record.json", "00000001", "00000003", ""])
def test_a_damaged_copy_is_found_and_mended(cli, store, archive, out, victim):
    band(store).record(10).close()
    report(cli, "pull", store, archive)
    path = next(archive.glob("anna/2027*")) / victim
    shutil.rmtree(path) if path.is_dir() else flip(path)
    assert cli("verify", "--store", archive).code == 1
    assert report(cli, "pull", store, archive)["mended"]
    assert assert_accounted_for(cli, archive / "anna", out, 10 * RATE) == []


def test_each_pull_checks_the_next_part_and_free_checks_all_that_it_frees(cli, store, archive, out, monkeypatch):
    monkeypatch.setattr(checking, "CHECKING_SECONDS", 0)
    monkeypatch.setattr(checking, "LEAST_CHECKED", 2)
    band(store, segment_seconds=1).record(9).close()
    report(cli, "pull", store, archive)
    for number in (3, 9):
        flip(next(archive.glob(f"anna/*/0000000{number}/self.flac")))
    mended = [report(cli, "pull", store, archive, *options)["mended"] for options in ((), (), ("--free",))]
    assert mended == [[], [3], [9]]
    assert assert_accounted_for(cli, archive / "anna", out, 9 * RATE) == []


def test_a_loss_that_the_band_cannot_make_good_is_not_hidden(cli, store, archive):
    band(store).record(10).close()
    report(cli, "pull", store, archive, "--free")
    shutil.rmtree(*archive.glob("anna/*/00000002"))
    result = cli("pull", store, archive, "--check")
    assert (result.code, "segment 2: is missing" in result.out) == (1, True)
    assert cli("verify", "--store", archive).code == 1


def test_damage_on_the_band_is_copied_reported_and_never_freed(cli, store, archive):
    band(store).record(10).close()
    flip(next(store.glob("*/00000002/self.flac")))
    result = cli("pull", store, archive, "--free", "--json")
    assert (result.code, [each["segment"] for each in json.loads(result.out)["problems"]]) == (1, [2])
    assert [bool(record.files) for record in records(store)] == [False, True, False]
    assert any(archive.glob("anna/*/00000002/ambient.flac"))


def test_a_pull_that_is_cut_short_goes_on_where_it_stopped(cli, store, archive, out, monkeypatch):
    band(store, segment_seconds=1).record(6).close()
    place = Receiver._place

    def failing(self, segment, *rest):
        if segment.record.sequence == 5:
            raise OSError("the disk was unplugged")
        return place(self, segment, *rest)

    with monkeypatch.context() as patch:
        patch.setattr(Receiver, "_place", failing)
        assert cli("pull", store, archive, "--free").code == 1
    assert gaps(store) == []
    assert report(cli, "pull", store, archive)["copied"] == 2
    assert assert_accounted_for(cli, archive / "anna", out, 6 * RATE) == []


def test_the_archive_follows_a_clock_that_is_set_later(cli, store, archive, out):
    recording = band(store, at=30, sure=False).record(9)
    report(cli, "pull", store, archive, "--free")
    recording.step_clock(NOON - 30).record(3).close()
    report(cli, "pull", store, archive)
    assert not any(archive.glob("anna/1970*"))
    assert assert_accounted_for(cli, archive / "anna", out, 12 * RATE, "--from", "2027-03-10 11:00") == []


def test_added_files_go_along_and_outlast_mending_and_freeing(cli, store, archive):
    band(store).record(8).close()
    report(cli, "pull", store, archive)
    next(store.glob("*/00000001")).joinpath("added.words").write_text("on the band")
    next(archive.glob("anna/*/00000002")).joinpath("added.words").write_text("in the archive")
    flip(next(archive.glob("anna/*/00000002/self.flac")))
    report(cli, "pull", store, archive, "--free")
    assert [path.read_text() for path in sorted(archive.rglob("added.*"))] == ["on the band", "in the archive"]


@pytest.mark.parametrize("name", ["plain", "encrypted"])
def test_a_store_of_format_1_is_pulled_whole_and_keeps_its_folder_when_upgraded(cli, store, archive, name):
    shutil.copytree(FORMAT_1 / name, store)
    report(cli, "pull", store, archive)
    assert records(archive / "store") == records(store)
    band(store).record(1).close()
    report(cli, "pull", store, archive)
    assert [folder.name for folder in archive.iterdir()] == ["anna"]
    assert records(archive / "anna") == records(store)


def test_an_archive_made_by_rsync_is_taken_over_without_loss(cli, store, archive, out):
    recording = band(store).record(10)
    subprocess.run(["rsync", "-a", "--ignore-existing", "--exclude=open/", f"{store}/", archive], check=True)
    recording.record(5).close()
    report(cli, "delete", "--store", store, "--to", "seg2", "--yes")  # to make room
    assert "itself a store" in cli("pull", store, archive).err
    (study := archive.with_name("study")).mkdir()
    archive.rename(study / "anna")
    assert "took nothing" in cli("pull", store, study, "--free").out
    assert assert_accounted_for(cli, study / "anna", out, 15 * RATE) == []


def test_a_copy_that_kept_what_the_band_deleted_for_room_is_pulled_whole(cli, tmp_path, store, archive, out):
    band(store).record(10).close()
    for _ in range(2):
        subprocess.run(["rsync", "-a", "--ignore-existing", "--exclude=open/", f"{store}/", tmp_path / "c"], check=True)
        cli("delete", "--store", store, "--to", "seg2", "--yes")
    report(cli, "pull", tmp_path / "c", archive, "--free")
    assert assert_accounted_for(cli, archive / "anna", out, 10 * RATE) == []


def test_a_store_is_never_its_own_archive(cli, archive):
    band(archive / "anna").record(5).close()
    before = contents(archive)
    assert "same store" in cli("pull", archive / "anna", archive, "--free").err
    assert contents(archive) == before


@pytest.mark.parametrize(
    ("source", "words"), [("absent", "cannot copy"), (".", "not a store"), ("band::module", "is not HOST:")]
)
def test_a_source_that_is_no_store_is_refused(cli, tmp_path, archive, monkeypatch, source, words):
    monkeypatch.chdir(tmp_path)
    result = cli("pull", source, archive)
    assert (result.code, words in result.err, archive.exists()) == (1, True, False)
