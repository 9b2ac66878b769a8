"""What `export` adds to joining tracks: conversations, single files, pipes and labels."""

import io
import json
import subprocess
import sys
import wave

import numpy as np
import pytest
import soundfile

from tests.storage.rig import NOON, Recording, read, report, signal
from tests.study.rig import RATE, Scripted, say, talk, together

BOTH = ("self", "ambient")
SCRIPT = together(talk(9), talk(70, rounds=2))


@pytest.fixture
def talks(store):
    """Two conversations, then a pause and a stretch of mono."""
    Scripted(store, SCRIPT, tracks=BOTH, name="ana").record(90).gap(2).record(3, "mono").close()
    return store


def spans(path):
    return [tuple(map(float, line.split("\t")[:2])) for line in path.read_text().splitlines()]


def test_a_conversation_is_one_file_that_holds_the_sum_of_the_tracks(cli, talks, out, tmp_path):
    report(cli, "export", "--store", talks, "-o", out, "--conversation", 2)
    assert (spans(out / "speech.txt"), spans(out / "others.txt")) == talk(1, rounds=2)
    for name, form in ("two.wav", "WAV"), ("two.FLAC", "FLAC"):
        report(cli, "export", "--store", talks, "-o", tmp_path / name, "--conversation", "2027-03-10/2")
        np.testing.assert_array_equal(read(tmp_path / name), read(out / "self.flac") + read(out / "ambient.flac"))
        with soundfile.SoundFile(tmp_path / name) as file:
            assert (file.format, file.frames, file.artist) == (form, 17.5 * RATE, "ana")
            assert file.date.startswith("2027-03-10T12:01:09")
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o600
    assert "--force" in cli("export", "--store", talks, "-o", tmp_path / "two.wav").err


def test_a_file_is_not_replaced_beside_labels_that_would_no_longer_match(cli, talks, tmp_path):
    export = "export", "--store", talks, "-o", tmp_path / "talk.wav", "--force", "--conversation"
    report(cli, *export, 1, "--labels", "rttm")
    before = (tmp_path / "talk.wav").read_bytes()
    assert "talk.rttm would not match" in cli(*export, 2).err
    assert (tmp_path / "talk.wav").read_bytes() == before
    report(cli, *export, 2, "--labels", "rttm")
    assert (tmp_path / "talk.wav").read_bytes() != before


def test_a_number_that_two_days_share_is_refused_until_the_day_is_named(cli, store, out):
    Scripted(store, talk(1), tracks=BOTH).record(25).gap(86400).close()
    Scripted(store, talk(1), at=NOON + 86500, tracks=BOTH).record(25).close()
    assert "2027-03-10/1" in cli("export", "--store", store, "-o", out, "--conversation", 1).err
    assert "no conversation 2" in cli("export", "--store", store, "-o", out, "--conversation", 2).err
    (part,) = report(cli, "export", "--store", store, "-o", out, "--conversation", 1, "--from", "2027-03-11")["parts"]
    assert part["stretches"][0]["utc"].startswith("2027-03-11")


@pytest.mark.parametrize("bits", [16, 24])
def test_stdout_gets_a_wav_with_a_true_header_and_no_folder_is_made(store, tmp_path, bits):
    Recording(store, bits=bits).record(1).gap(1, "paused").record(1).close()
    command = [sys.executable, "-m", "neckband", "export", "--store", store, "-o", "-", "--track", "self"]
    piped = subprocess.run(command, cwd=store, capture_output=True, check=True).stdout
    assert wave.open(io.BytesIO(piped)).getnframes() == 3 * RATE  # noqa: SIM115
    expected = signal("self", 0, 3 * RATE, bits) * np.repeat([1, 0, 1], RATE)
    np.testing.assert_array_equal(read(io.BytesIO(piped)), expected)
    assert not (store / "-").exists()


def test_a_folder_takes_wav_and_the_mix(cli, talks, out):
    report(cli, "export", "--store", talks, "-o", out, "--format", "wav", "--track", "mix", "--to", "seg1")
    assert sorted(file.name for file in out.iterdir()) == ["metadata.json", "mix.wav", "others.txt", "speech.txt"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["-o", "x.mp3"], "does not write .mp3"),
        (["-o", "x.wav", "--track", "self", "--track", "ambient"], "one track"),
        (["-o", "x.wav", "--format", "flac"], "Leave out --format"),
        (["-o", "-", "--json"], "audio alone"),
        (["-o", "x", "--conversation", "lunch"], "is not a number"),
        (["-o", "x.wav"], "measures, and no audio"),
        (["-o", "x"], "measures, and no audio"),
    ],
)
def test_what_cannot_be_written_is_refused_and_leaves_nothing(cli, store, tmp_path, monkeypatch, options, words):
    Scripted(store).record(1).close()
    monkeypatch.chdir(tmp_path)
    assert words in cli("export", "--store", store, *options).err
    assert list(tmp_path.iterdir()) == [store]


def test_turns_are_taken_only_where_the_wearer_is_known(cli, store, out):
    Recording(store).record(2.5, "mono").record(2.5).close()
    (part,) = report(cli, "export", "--store", store, "-o", out, "--turns")["parts"]
    np.testing.assert_array_equal(read(out / "self.flac"), signal("self", 25000, 37000))
    assert (part["knows_wearer"], [gap["cause"] for gap in part["gaps"]]) == (True, ["wearer-unknown"])
    assert (
        "known to be the wearer's" in cli("export", "--store", store, "-o", out, "--turns", "-f", "--to", "seg1+2s").err
    )
    report(cli, "export", "--store", store, "-o", out, "-f")
    metadata = json.loads((out / "metadata.json").read_text())
    assert [each["knows_wearer"] for each in (metadata, *metadata["methods"])] == [False, False, True]


def test_the_time_between_snippets_is_one_gap_that_keeps_its_labels(cli, store, out):
    Scripted(store, talk(0), tracks=BOTH).record(2).record(25, audio=False).record(2).close()
    (part,) = report(cli, "export", "--store", store, "-o", out)["parts"]
    assert [(gap["cause"], gap["seconds"]) for gap in part["gaps"]] == [("measures-only", 25)]
    assert spans(out / "others.txt") == talk(0)[1]
    assert (
        report(cli, "export", "--store", store, "-o", out, "-f", "--max-gap", "1s")["parts"][0]["samples"] == 5 * RATE
    )


def test_labels_need_no_audio(cli, store, tmp_path):
    Scripted(store, talk(0)).record(30).close()
    report(cli, "export", "--store", store, "-o", tmp_path / "day.rttm")
    assert len((tmp_path / "day.rttm").read_text().splitlines()) == 6


def exported(cli, store, out, form):
    report(cli, "export", "--store", store, "-o", out, "--labels", form)
    return str(*out.glob("labels.*"))


def test_praat_and_praatio_read_the_textgrid(cli, talks, out):
    textgrid, parselmouth = pytest.importorskip("praatio.textgrid"), pytest.importorskip("parselmouth")
    grid = textgrid.openTextgrid(path := exported(cli, talks, out, "textgrid"), includeEmptyIntervals=False)
    tiers = [[entry[:2] for entry in grid.getTier(name).entries] for name in ("wearer", "others", "unknown")]
    assert tiers == [*SCRIPT, [(90, 95)]]
    assert parselmouth.praat.call(parselmouth.read(path), "Count intervals where", 2, "is equal to", "speech") == 5


def test_pympi_reads_the_eaf(cli, talks, out):
    document = pytest.importorskip("pympi").Eaf(exported(cli, talks, out, "eaf"))
    for name, truth in zip(("wearer", "others"), SCRIPT, strict=True):
        assert [(a / 1000, b / 1000) for a, b, _ in document.get_annotation_data_for_tier(name)] == truth
    assert [media["RELATIVE_MEDIA_URL"] for media in document.get_linked_files()] == ["./self.flac", "./ambient.flac"]


def test_pyannote_reads_the_rttm(cli, talks, tmp_path):
    load_rttm = pytest.importorskip("pyannote.database.util").load_rttm
    speakers = load_rttm(exported(cli, talks, tmp_path / "my day", "rttm"))["my_day"]
    assert tuple([tuple(span) for span in speakers.label_timeline(name)] for name in ("wearer", "others")) == SCRIPT


def test_the_words_go_into_transcripts_and_label_files_at_their_places(cli, talks, out, tmp_path):
    textgrid, pympi = pytest.importorskip("praatio.textgrid"), pytest.importorskip("pympi")
    assert "transcribe" in cli("export", "--store", talks, "-o", tmp_path / "x.srt").err
    say(talks, 1, (9, 10, "wearer", 'Zoë said "a'))
    say(talks, 2, (0, 2, "wearer", ' < b"'), (2.5, 6, "other", "Did she?"))
    report(cli, "export", "--store", talks, "-o", out, "--conversation", 1, "--labels", "textgrid", "--labels", "eaf")
    grid = textgrid.openTextgrid(str(out / "labels.TextGrid"), includeEmptyIntervals=False)
    assert tuple(*grid.getTier("wearer words").entries) == (1, 4, 'Zoë said "a < b"')
    assert pympi.Eaf(str(out / "labels.eaf")).get_annotation_data_for_tier("others words") == [(4500, 8000, "Did she?")]
    assert "00:00:04,500 --> 00:00:08,000\nother: Did she?" in (out / "transcript.srt").read_text()
    report(cli, "export", "--store", talks, "-o", tmp_path / "own.wav", "--track", "self", "--labels", "txt")
    assert ["Zoë" in line for line in (tmp_path / "own.txt").read_text().splitlines()] == [True]
