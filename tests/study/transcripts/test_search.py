import shutil

import pytest

from tests.storage.rig import NOON, Recording, report
from tests.study.transcripts.rig import index, plant, stored_bytes

TALK = [
    (1, "wearer", "Shall we move the budget meeting?"),
    (4.5, "other", "Yes, to Thursday in Zürich."),
    (7.5, "wearer", "Then I will book the train."),
    (11, "other", "Bring the zebra report along."),
]
ALONE = [(21, "wearer", "Buy bread for Thursday.")]


@pytest.fixture(params=["indexed", "from segments"])
def search(request, cli, store, key):
    """Searches a store of one conversation and one remark. Its lines cross segments."""
    plant(store, 24, TALK + ALONE, name="ada", **key[0])
    if request.param == "indexed":
        index(store, *key[1][1:])
    return lambda *args, at=store: report(cli, "search", "--store", at, *key[1], *args)


def texts(found):
    return [line["text"] for line in found]


def test_a_hit_has_its_time_speaker_and_conversation(search):
    talk, remark = search("THURSDAY")
    assert talk == {
        "band": "ada",
        "utc": "2027-03-10T12:00:04.500000+00:00",
        "clock_sure": True,
        "at": None,
        "seconds": 2.5,
        "who": "other",
        "conversation": "2027-03-10/1",
        "text": "Yes, to Thursday in Zürich.",
    }
    assert (remark["who"], remark["conversation"]) == ("wearer", None)
    assert texts(search("zurich", "yes")) == texts(search("thursday", "--who", "other")) == [talk["text"]]
    assert texts(search("then i will")) == [TALK[2][2]]
    assert search("wearer") == search("2027") == []


def test_no_words_give_the_transcript_of_the_range(search):
    assert texts(search()) == [text for *_, text in TALK + ALONE]
    assert texts(search("--from", "2027-03-10 12:00:09", "--to", "+3s")) == [TALK[2][2], TALK[3][2]]
    assert texts(search("--from", "seg3", "--to", "seg3")) == [TALK[2][2], TALK[3][2]]


def test_words_are_encrypted_when_the_audio_is(cli, search, store, key):
    assert (b"zebra" in stored_bytes(store)) != bool(key[1])
    assert report(cli, "verify", "--store", store)["ok"]
    if key[1]:
        result = cli("search", "--store", store, "zebra")
        assert (result.code, result.out) == (1, "") and "--identity" in result.err


def test_delete_removes_the_words_of_its_range_and_no_others(cli, search, store, key):
    report(cli, "delete", "--store", store, "--from", "2027-03-10 12:00:11", "--to", "+3s", "--yes", *key[1])
    assert texts(search()) == [text for *_, text in TALK[:3] + ALONE]
    assert b"zebra" not in stored_bytes(store)
    assert report(cli, "verify", "--store", store)["ok"]


def test_deleting_a_track_removes_its_speaker(cli, search, store, key):
    report(cli, "delete", "--store", store, "--from", "2027-03-10", "--track", "ambient", "--yes", *key[1])
    assert texts(search()) == [text for _, who, text in TALK + ALONE if who == "wearer"]
    assert b"zebra" not in stored_bytes(store)


def test_delete_needs_no_key_to_remove_words(cli, search, store):
    report(cli, "delete", "--store", store, "--from", "2027-03-10 12:00:11", "--to", "+3s", "--yes")
    assert search("zebra") == search("bring") == []
    assert len(search("bread")) == 1


def test_pull_keeps_the_archives_words_until_it_passes_a_deletion_on(cli, store, key, tmp_path):
    archive = tmp_path / "archive"
    plant(store, 24, TALK + ALONE, name="ada", **key[0])
    assert cli("pull", store, archive).code == 0
    for words in store.rglob("added.*"):  # as if the archive alone had been transcribed
        shutil.move(words, archive / "ada" / words.relative_to(store))
    index(archive / "ada", *key[1][1:])
    assert cli("pull", store, archive).code == 0
    assert len(report(cli, "search", "--store", archive, *key[1], "zebra")) == 1
    report(cli, "delete", "--store", store, "--from", "2027-03-10 12:00:11", "--to", "+3s", "--yes", *key[1])
    assert cli("pull", store, archive).code == 0
    assert report(cli, "search", "--store", archive, *key[1], "zebra") == []
    assert len(report(cli, "search", "--store", archive, *key[1], "bread")) == 1
    assert b"zebra" not in stored_bytes(archive)
    assert report(cli, "verify", "--store", archive)["ok"]


def test_the_index_alone_answers_while_it_is_whole(cli, store, key):
    plant(store, 16, TALK, **key[0])
    index(store, *key[1][1:])
    for words in store.glob("*/*/added.*"):
        words.write_bytes(b"\xff")
    assert len(report(cli, "search", "--store", store, *key[1])) == len(TALK)
    (kept,) = store.glob("*/added.*")
    kept.write_bytes(kept.read_bytes()[:-9])
    result = cli("search", "--store", store, *key[1])
    assert result.code == 1 and "transcribe --force --from seg1" in result.err


def test_new_audio_is_reported_as_not_yet_searched(cli, store):
    plant(store, 16, TALK)
    index(store)
    Recording(store, NOON + 3600).record(8).close()
    for _ in range(2):
        result = cli("search", "--store", store, "zebra")
        assert "zebra" in result.out and "0:08 of this audio is not transcribed" in result.err
        assert not cli("search", "--store", store, "zebra", "--to", "2027-03-10 12:30").err
        index(store)


def test_a_deletion_in_the_folder_before_renumbers_the_days_conversations(cli, store, monkeypatch, zone):
    zone("Asia/Tokyo")  # whose day lies in two folders
    plant(store, 16, TALK, at=NOON + 11 * 3600)
    plant(store, 16, TALK, at=NOON + 13 * 3600)
    index(store)

    def conversations():
        return [line["conversation"] for line in report(cli, "search", "--store", store, "zebra")]

    assert conversations() == ["2027-03-11/1", "2027-03-11/2"]
    report(cli, "delete", "--store", store, "--from", "2027-03-11 08:00:02", "--to", "+13s", "--yes")
    assert conversations() == ["2027-03-11/1"]


def test_a_study_is_searched_band_by_band_and_words_cannot_steer_the_terminal(cli, tmp_path):
    plant(tmp_path / "study/a", 16, TALK, name="ada")
    plant(tmp_path / "study/b", 4, [(1, "other", "zebra \x1b[2J\u202e")], name="bo")
    assert cli("search", "--store", tmp_path / "study", "zebra").out.splitlines() == [
        "ada  2027-03-10 12:00:11  2027-03-10/1   other    Bring the zebra report along.",
        "bo   2027-03-10 12:00:01  -              other    zebra \\x1b[2J\\u202e",
    ]
    assert cli("search", "--store", tmp_path / "study", "giraffe") == (0, "", "No line holds that.\n")
