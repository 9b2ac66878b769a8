"""What lies beside the audio: the recorder's notes, and files that are added later."""

import shutil

import numpy as np
import pytest

from neckband.storage.format.cutters import CUTTERS
from neckband.storage.read.catalog import Catalog
from neckband.storage.write.added import add_to_day, add_to_segment
from tests.storage.rig import RATE, Recording, contents, identities_of, new_key, records, report
from tests.storage.test_format import FORMAT_1

STEP = 1000  # samples to each letter of a note


class Letters:
    name = "letters"

    def __init__(self, _record):
        self._gained = b""

    def add(self, facts, part):
        self._gained += facts * ((part.stop - part.start) // STEP)

    def take(self, last):
        gained, self._gained = self._gained, b""
        return gained

    def most_bytes(self, samples):
        return samples // STEP


def blank(data, start, stop, tracks):
    mark = b"t" if tracks else b"."
    return b"".join(mark if start <= index * STEP < stop else bytes([letter]) for index, letter in enumerate(data))


@pytest.fixture
def identities(key):
    return identities_of(key[1])


def notes(store, identities):
    return [segment.note("letters", identities) for segment in Catalog(store).segments()]


def test_notes_survive_a_crash_and_are_as_private_as_the_audio(cli, store, key, identities):
    Recording(store, notes=Letters, **key[0]).record(7.5, facts=b"Q").crash()
    assert notes(store, identities) == [b"Q" * 32, b"Q" * 24]
    Recording(store).close()
    assert notes(store, identities) == [b"Q" * 32, b"Q" * 24]
    assert any(b"QQQQQQQQ" in data for data in contents(store).values() if data) != bool(identities)
    assert report(cli, "verify", "--store", store)["ok"]


def test_a_segment_may_hold_notes_and_no_audio(cli, store, key, identities):
    recording = Recording(store, notes=Letters, **key[0]).record(1, facts=b"a")
    recording.writer.append({}, np.zeros(3 * RATE, bool), "guided", facts=b"b")
    recording.crash()
    assert [(list(record.channels), record.samples) for record in records(store)] == [
        (["self", "ambient"], RATE),
        ([], 3 * RATE),
    ]
    assert notes(store, identities) == [b"a" * 8, b"b" * 24]
    assert "measures only" in cli("list", "--store", store).out
    assert report(cli, "delete", "--store", store, "--from", "seg2", "--yes")["seconds"] == 3
    assert notes(store, identities)[1] is None


@pytest.mark.parametrize(("options", "mark"), [((), b"."), (("--track", "self"), b"t")])
def test_a_deletion_cuts_what_it_can_and_drops_the_rest(cli, store, key, identities, monkeypatch, options, mark):
    monkeypatch.setitem(CUTTERS, "letters", blank)
    Recording(store, notes=Letters, **key[0]).record(4, facts=b"a").close()
    catalog = Catalog(store)
    (segment,), (day,) = catalog.segments(), catalog.days()
    for name in ("letters", "unknown"):
        assert add_to_segment(catalog, segment, name, b"b" * 32, identities)
    assert add_to_day(catalog, day, "cache", b"c", identities, stamp := catalog.removal_stamp())
    assert (day.cache("cache", identities), dict(day.added("unknown", identities))) == (b"c", {1: b"b" * 32})
    times = "--from", "2027-03-10 12:00:01", "--to", "+1s"
    report(cli, "delete", "--store", store, *times, "--yes", *options, *key[1])
    (cut,) = catalog.segments()
    assert cut.note("letters", identities) == b"a" * 8 + mark * 8 + b"a" * 16
    assert cut.added("letters", identities) == b"b" * 8 + mark * 8 + b"b" * 16
    assert (cut.added("unknown", identities), day.cache("cache", identities)) == (None, None)
    assert not add_to_segment(catalog, segment, "letters", b"made before the deletion", identities)
    assert not add_to_day(catalog, day, "cache", b"made before the deletion", identities, stamp)
    assert report(cli, "verify", "--store", store)["ok"]


def test_a_wrong_key_takes_nothing_from_a_segment_of_notes(cli, tmp_path, store):
    recording = Recording(store, notes=Letters, **new_key(tmp_path)[0])
    recording.writer.append({}, np.zeros(3 * RATE, bool), "guided", facts=b"b", captured_at=recording.origin)
    before = contents(recording.close().config.store)
    assert "does not open" in cli("delete", "--store", store, "--from", "seg1+1s", "--yes", *new_key(tmp_path)[1]).err
    assert contents(store) == before


def test_words_that_cannot_be_read_are_dropped_by_a_cut(cli, store):
    Recording(store).record(4).close()
    (words := next(store.glob("*/00000001")) / "added.words.tsv").write_bytes(b"torn")
    report(cli, "delete", "--store", store, "--from", "seg1+1s", "--yes")
    assert not words.exists() or b"torn" not in words.read_bytes()


@pytest.mark.skipif(not shutil.which("rsync"), reason="needs rsync")
@pytest.mark.parametrize("options", [(), ("--free",)])
def test_notes_that_only_the_band_could_cut_are_fetched_again(cli, tmp_path, store, monkeypatch, options):
    monkeypatch.setitem(CUTTERS, "letters", blank)
    settings, keys = new_key(tmp_path)
    Recording(store, name="anna", notes=Letters, **settings).record(4, facts=b"a").close()
    report(cli, "pull", store, tmp_path / "archive")
    report(cli, "delete", "--store", store, "--from", "seg1", "--track", "self", "--yes", *keys)
    report(cli, "pull", store, tmp_path / "archive", *options)
    assert notes(tmp_path / "archive/anna", identities_of(keys)) == [b"t" * 32]


def test_a_file_added_to_format_1_is_encrypted_to_the_keys_that_open_it(store):
    pyrage = pytest.importorskip("pyrage")
    from neckband.storage.format.encryption import read_identities

    catalog = Catalog(shutil.copytree(FORMAT_1 / "encrypted", store))
    right, wrong = read_identities(FORMAT_1 / "identity.txt"), [pyrage.x25519.Identity.generate()]
    for segment in list(catalog.segments())[:2]:
        assert add_to_segment(catalog, segment, "words", b"secret", wrong + right)
        assert segment.added("words", right) == b"secret"
        with pytest.raises(Exception, match="does not open"):
            segment.added("words", wrong)
