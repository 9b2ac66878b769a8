"""The stores in format-N/ are as old as their format. Every release must open them: never write them anew."""

import shutil
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest

from neckband.core.errors import NeckbandError
from neckband.storage.format import measures, words
from neckband.storage.format.journal import Journal
from neckband.storage.format.record import VERSION, Record, checked_json
from neckband.storage.read.catalog import Catalog
from tests.storage.rig import RATE, STRIDES, Recording, contents, identities_of, read, records, report

FORMAT_1, FORMAT_2 = (Path(__file__).with_name(f"format-{number}") for number in (1, 2))


def ramp(track, start, stop, bits=16, channels=1):
    """What the fixture holds."""
    steps = np.arange(start, stop)[:, None] * (1 + list(STRIDES).index(track)) + np.arange(channels)
    return np.squeeze((steps % 8192 - 4096) / 2 ** (bits - 1)).astype(np.float32)


def test_the_plain_store_of_format_1_opens_whole(cli, out):
    store = FORMAT_1 / "plain"
    assert report(cli, "verify", "--store", store)["segments"] == 9
    listed = report(cli, "list", "--store", store)["segments"]
    assert (listed[0]["utc"], listed[0]["clock_sure"]) == ("2027-03-10T12:00:00.000000+00:00", True)
    assert [record["ended"] for record in listed[-3:]] == ["stopped", "crash", "open"]
    (part,) = report(cli, "export", "--store", store, "-o", out)["parts"]
    assert [gap["cause"] for gap in part["gaps"]] == ["overrun", "paused", "deleted", *["stopped"] * 3, "crash"]
    assert [method["method"] for method in part["methods"]] == ["guided", "mono", "guided"]
    assert (out / "speech.txt").read_text().startswith("0.625000\t2.000000\tspeech\n3.125000\t4.000000\tspeech\n")
    for track in ("self", "ambient"):
        heard = read(out / f"{track}.flac")
        assert len(heard) == 10 * RATE + 8192
        for origin, start, stop, bits in (
            (0, 0, 16000, 16),
            (0, 24000, 32000, 16),
            (5 * RATE, 0, 400, 24),
            (8 * RATE, 0, 8192, 16),
            (10 * RATE, 0, 8192, 16),
        ):
            np.testing.assert_array_equal(heard[origin + start : origin + stop], ramp(track, start, stop, bits))
        assert np.abs(heard[6 * RATE : 7 * RATE]).max() > 0.01  # the Opus segment
    np.testing.assert_array_equal(read(out / "raw.w64")[5 * RATE :][:400], ramp("raw", 0, 400, 24, 9))


def test_the_encrypted_store_of_format_1_opens_whole(cli, out):
    store = FORMAT_1 / "encrypted"
    assert report(cli, "verify", "--store", store)["segments"] == 3
    pytest.importorskip("pyrage")
    report(cli, "export", "--store", store, "-o", out, "--identity", FORMAT_1 / "identity.txt")
    heard = read(out / "self.flac")
    for second, length in ((0, RATE), (2, 8192), (4, 8192)):
        np.testing.assert_array_equal(heard[second * RATE :][:length], ramp("self", 0, length))
    turns = [line.split()[:2] for line in (out / "speech.txt").read_text().splitlines()]
    assert turns == [["0.625000", "1.000000"], ["2.625000", "3.024000"], ["4.625000", "5.024000"]]


@pytest.mark.parametrize("name", ["plain", "encrypted"])
def test_the_stores_of_format_2_open_whole(cli, name):
    store, keys = FORMAT_2 / name, ("--identity", FORMAT_1 / "identity.txt") * (name == "encrypted")
    if keys:
        pytest.importorskip("pyrage")
    assert report(cli, "verify", "--store", store)["segments"] == 6
    listed = report(cli, "list", "--store", store)
    assert (listed["name"], listed["oldest"], listed["segments"][0]["utc_offset"]) == ("anna", 2, 3600)
    assert [gap["cause"] for gap in listed["gaps"]] == ["moved", "deleted", "paused", "stopped", "stopped"]
    _, cut, one_sided, _, measures_only, still_open = Catalog(store).segments()
    identities = identities_of(keys)
    for segment, track, start, stop in (
        (cut, "self", 4000, 8000),
        (one_sided, "ambient", 0, 8000),
        (still_open, "self", 0, 0),
    ):
        record = segment.record
        expected = ramp(track, record.first_sample, record.first_sample + record.samples)
        expected[start:stop] = 0
        np.testing.assert_array_equal(segment.audio([track], identities)[track][:, 0], expected)
    assert list(map(tuple, cut.turns(identities))) == [(2000, 4000), (8000, 12000)]
    assert [row.text for row in words.from_bytes(cut.added(words.WORDS_FILE, identities))] == ["kept"]
    for segment in (cut, measures_only, still_open):
        rows = measures.rows_of(segment.note(measures.MEASURES_STREAM, identities))
        assert rows[rows["kind"] == measures.Kind.WEARER]["start"][0] == 2000
    assert not measures_only.record.streams


@pytest.mark.parametrize("fixture", [each / name for each in (FORMAT_1, FORMAT_2) for name in ("plain", "encrypted")])
def test_a_recorder_carries_on_in_a_store_of_any_format(cli, store, fixture):
    before = records(shutil.copytree(fixture, store))
    Recording(store).record(1).close()
    assert [record.files for record in records(store)[:-1]] == [record.files for record in before]
    assert report(cli, "verify", "--store", store)["open"] == 0


def test_a_record_may_gain_members_or_lack_new_ones():
    record = records(FORMAT_1 / "encrypted")[0]
    assert (record.version, record.store, record.utc_offset) == (1, "", None)
    assert Record.from_bytes(checked_json(record.as_json() | {"novelty": 1})) == record


def test_every_record_names_its_store_software_and_zone(cli, store, zone):
    zone("JST-9")
    Recording(store, name="anna").record(5).gap(1, "paused").close()
    Recording(store, name="Anna K").record(1).close()
    listed = report(cli, "list", "--store", store)
    facts = {(record["store"], record["software"], record["utc_offset"]) for record in listed["segments"]}
    assert (listed["name"], facts) == ("Anna K", {(listed["id"], version("neckband"), 9 * 3600)})


@pytest.mark.parametrize("newer", ["store-*.json", "*/00000002/record.json", "open/*.journal", "journal's mark"])
def test_a_newer_format_is_refused_and_left_untouched(cli, store, newer):
    Recording(store).record(11).crash()
    (path,) = store.glob(newer if "*" in newer else "open/*.journal")
    if path.suffix == ".json":
        path.write_bytes(checked_json({"version": VERSION + 1, "shape": "unknown"}))
    elif "*" in newer:
        journal = Journal(path)
        journal.append(replace(records(store)[0], version=VERSION + 1), b"", sync=False)
        journal.close()
    else:
        path.write_bytes(b"NBJ2" + path.read_bytes()[4:])
    before = contents(store)
    with pytest.raises(NeckbandError, match="later release"):
        Recording(store)
    for command in ["list"], ["verify"], ["delete", "--from", "seg1", "--yes"]:
        result = cli(*command, "--store", store)
        assert (result.code, "later release" in result.err, "delete" in result.err) == (1, True, False)
    assert contents(store) == before
