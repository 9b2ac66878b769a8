"""`neckband report`, as it is typed."""

import io
import json
import random
from datetime import UTC, datetime

import numpy as np
import pytest

import neckband
from neckband.study import reading
from tests.storage.rig import NOON, Recording, new_key, report, signal
from tests.study.rig import AMBIENT_DB, PITCH_HZ, RATE, VOICE_DB, Scripted, rows, say, talk, together

DAY = "2027-03-10"
TWO_TALKS = together(talk(9), talk(90, rounds=2))


def pick(table, *names):
    return [tuple(row[name] for name in names) for row in table]


def test_a_day_has_the_figures_of_its_script(cli, store, key):
    Scripted(store, TWO_TALKS, name="ana", **key[0]).record(120).close()
    (day,) = rows(cli, store, *key[1])
    assert day == {
        **{"band": "ana", "start_utc": f"{DAY}T00:00:00.000Z", "start_local": f"{DAY} 00:00:00", "length_s": 86400},
        **{"recorded_s": 120, "known_s": 120, "worn_s": 120, "wearer_s": 15, "others_s": 20, "voiced_s": 15},
        **{"turns": 5, "f0_hz": PITCH_HZ, "voice_db": VOICE_DB, "ambient_db": AMBIENT_DB, "level_unit": "dBFS"},
        **{"clock_sure": "TRUE", "conversations": 2},
    }
    assert report(cli, "report", "--store", store, *key[1]) == [day | {"clock_sure": True}]


def test_an_encrypted_store_shows_nothing_without_its_key(cli, store, key):
    Scripted(store, TWO_TALKS, **key[0]).record(12).close()
    result = cli("report", "--store", store, "--csv")
    assert (result.code, result.out == "", "--identity" in result.err) == (
        (1, True, True) if key[0] else (0, False, False)
    )


def test_a_turn_that_crosses_segments_and_a_step_of_the_clock_is_one_turn(cli, store):
    Scripted(store, ([(8, 25)], [])).record(14).step_clock(600).record(16).close()
    assert pick(rows(cli, store, "--by", "turn"), "start_utc", "length_s") == [(f"{DAY}T12:00:08.000Z", 17)]
    assert pick(rows(cli, store), "turns", "wearer_s") == [(1, 17)]


def test_time_that_is_not_known_is_not_silence(cli, store):
    Scripted(store, together(talk(0), talk(7200))).record(30, "mono").gap(7170).record(30).record(10, "mono").close()
    hours = rows(cli, store, "--by", "hour")
    assert pick(hours, "recorded_s", "known_s", "wearer_s", "others_s", "turns", "ambient_db", "conversations") == [
        (30, 0, None, None, None, None, None),
        (40, 30, 9, 12, 3, AMBIENT_DB, 1),
    ]
    table = cli("report", "--store", store, "--by", "hour").out
    assert "For 40s of this, who spoke is not known" in table
    assert max(map(len, table.splitlines())) <= 80


def test_hours_are_the_bands_own_and_share_a_turn_between_them(cli, store, zone):
    zone("IST-5:30")
    Scripted(store, ([(8, 14)], []), at=NOON + 1790).record(20).close()
    zone("UTC0")
    assert pick(rows(cli, store, "--by", "hour"), "start_utc", "start_local", "wearer_s", "turns") == [
        (f"{DAY}T11:30:00.000Z", f"{DAY} 17:00:00", 2, 1),
        (f"{DAY}T12:30:00.000Z", f"{DAY} 18:00:00", 4, 0),
    ]


def test_levels_are_averaged_as_energy_and_pitch_by_its_median(cli, store):
    Scripted(store, ([(0, 30)], [])).record(20, pitch_hz=100).record(10, pitch_hz=400, ambient_db=-30).close()
    assert pick(rows(cli, store), "f0_hz", "ambient_db") == [(100, round(10 * np.log10((2e-5 + 1e-3) / 3), 2))]


def test_the_silent_margins_of_a_turn_are_no_talk_but_a_pause_within_it_is(cli, store):
    recording = Scripted(store, ([(0, 5)], []))
    for seconds, voice_db in (0.14, -70), (2, -20), (0.5, -70), (2, -20), (1, -70):
        recording.record(seconds, voice_db=voice_db)
    recording.close()
    assert pick(rows(cli, store, "--by", "turn"), "length_s", "wearer_s", "voice_db") == [
        (5, 4.5, pytest.approx(-20 + 10 * np.log10(4 / 4.5), abs=0.1))
    ]


def test_calibrated_levels_are_never_mixed_with_others(cli, store):
    Scripted(store, talk(0)).record(10).close()
    Scripted(store, talk(0), at=NOON + 60, calibration_db=110).record(10).close()
    assert set(pick(rows(cli, store), "level_unit", "voice_db", "ambient_db")) == {
        ("dBFS", -20, -50),
        ("dB SPL", 90, 60),
    }


def test_a_range_cuts_the_figures_but_renumbers_no_conversation(cli, store):
    Scripted(store, TWO_TALKS).record(120).close()
    within = "--from", f"{DAY} 12:01:31", "--to", "+4s"
    assert pick(rows(cli, store, *within), "recorded_s", "wearer_s", "others_s") == [(4, 2, 1.5)]
    assert pick(rows(cli, store, "--by", "turn", *within), "length_s") == [(2,)]
    second = rows(cli, store, "--by", "conversation")[1]
    assert (second["conversation"], second["length_s"], second["exchanges"]) == (2, 15.5, 3)
    for wanted in within, ("--from", "seg10", "--to", "seg10"):
        assert rows(cli, store, "--by", "conversation", *wanted) == [second]


def test_a_conversation_over_midnight_belongs_to_its_first_day(cli, store):
    Scripted(store, TWO_TALKS, at=NOON + 43180).record(120).close()
    both = rows(cli, store, "--by", "conversation")
    assert pick(both, "day", "conversation", "length_s") == [(DAY, 1, 23.5), ("2027-03-11", 1, 15.5)]
    assert rows(cli, store, "--by", "conversation", "--from", "2027-03-11") == both[1:]


def test_how_the_store_is_read_in_stretches_changes_nothing(cli, store, monkeypatch):
    rng = random.Random(1)
    script = together(*(talk(at + rng.randrange(40), rng.randint(1, 4)) for at in range(0, 500, 75)))
    Scripted(store, script, at=NOON - 200, segment_seconds=20).record(300).gap(3).record(240).close()
    whole = [rows(cli, store, "--by", by) for by in ("hour", "conversation", "turn")]
    monkeypatch.setattr(reading, "STRETCH_SECONDS", 1)
    assert len(list(reading.StretchReader(neckband.open_store(store).catalog, reading.EVERYTHING, []))) > 2
    assert [rows(cli, store, "--by", by) for by in ("hour", "conversation", "turn")] == whole


def test_delete_removes_the_measures_of_its_range_alone(cli, store, key):
    Scripted(store, TWO_TALKS, **key[0]).record(120).close()
    report(cli, "delete", "--store", store, "--from", "seg1+8.2s", "--to", "seg4+3.2s", "--yes", *key[1])
    assert pick(rows(cli, store, *key[1]), "recorded_s", "wearer_s", "others_s", "conversations") == [(95, 6, 8, 1)]
    assert report(cli, "verify", "--store", store)["ok"]


@pytest.mark.parametrize(("track", "left"), [("self", (None, 12, None, -50)), ("ambient", (9, None, 120, None))])
def test_deleting_a_track_makes_its_side_unknown(cli, store, track, left):
    Scripted(store, talk(0), tracks=("self", "ambient")).record(30).close()
    report(cli, "delete", "--store", store, "--from", "seg1", "--track", track, "--yes")
    assert pick(rows(cli, store), "wearer_s", "others_s", "f0_hz", "ambient_db") == [left]


@pytest.mark.parametrize("tracks", [(), ("ambient",)])
def test_deleting_a_track_takes_its_measures_where_it_has_no_audio(cli, store, key, tracks):
    Scripted(store, talk(0), tracks=tracks, **key[0]).record(30).close()
    delete = "delete", "--store", store, "--from", "seg1+4s", "--to", "seg3+1s", "--track", "self", "--yes", *key[1]
    assert report(cli, *delete)["seconds"] == 17
    assert pick(rows(cli, store, "--by", "turn", *key[1]), "wearer_s") == [(3,)]
    assert pick(rows(cli, store, *key[1]), "recorded_s", "ambient_db") == [(30, -50)]
    assert "nothing was deleted" in cli(*delete).err
    assert report(cli, "verify", "--store", store)["ok"]


def test_a_wrong_key_costs_no_measures_of_the_other_track(cli, store, tmp_path):
    Scripted(store, talk(0), **new_key(tmp_path)[0]).record(10).close()
    result = cli("delete", "--store", store, "--from", "seg1", "--track", "self", "--yes", *new_key(tmp_path)[1])
    assert "does not open" in result.err


def test_a_report_reads_no_audio_and_says_what_is_damaged(cli, store):
    Scripted(store, talk(0), tracks=("self", "ambient")).record(30).close()
    for file in store.rglob("*.flac"):
        file.unlink()
    assert pick(rows(cli, store), "recorded_s") == [(30,)]
    next(store.glob("*/00000002/measures.bin")).write_bytes(b"rot")
    result = cli("report", "--store", store, "--json")
    assert (result.code, json.loads(result.out)[0]["recorded_s"]) == (1, 20)
    assert "1 damaged segment, from 2" in result.err


def test_the_open_segment_is_reported_too(cli, store, key):
    running = Scripted(store, talk(0), segment_seconds=60, **key[0]).record(7)
    assert pick(rows(cli, store, *key[1]), "recorded_s", "wearer_s") == [(6, 3)]
    running.close()


def test_segments_with_no_measures_are_measured_from_their_tracks(cli, store):
    Recording(store, tracks=("self",)).record(5).close()
    (day,) = rows(cli, store)
    level = 10 * np.log10(np.mean(signal("self", 5000, 17000) ** 2))
    assert (day["wearer_s"], day["turns"], day["others_s"], day["ambient_db"]) == (3, 2, None, None)
    assert day["voice_db"] == pytest.approx(level, abs=0.3)


def test_a_study_opens_in_pandas_and_its_names_are_no_formulas(cli, tmp_path):
    pandas = pytest.importorskip("pandas")
    for folder, method in (("=1+1", "guided"), ('Zoë, "Z"', "mono")):
        Scripted(tmp_path / "made", talk(0)).record(30, method).close()
        for identity in (tmp_path / "made").glob("*.json"):
            identity.unlink()  # a store from before stores had names goes by its folder's
        (tmp_path / "study").mkdir(exist_ok=True)
        (tmp_path / "made").rename(tmp_path / "study" / folder)
    printed = cli("report", "--store", tmp_path / "study", "--csv").out
    frame = pandas.read_csv(io.BytesIO(printed.encode()), parse_dates=["start_utc"])
    assert frame.band.tolist() == ["'=1+1", 'Zoë, "Z"']
    assert (frame.wearer_s.mean(), frame.clock_sure.dtype, frame.start_utc[0].day) == (9, bool, 10)


def test_each_turn_carries_its_words_as_text(cli, store):
    Scripted(store, talk(0), tracks=("self", "ambient")).record(30).close()
    say(store, 1, (0, 1, "wearer", "=1+1,"), (1, 3, "wearer", 'she said "é"'), (4, 7, "other", "No."))
    say(store, 2, (6, 9, "wearer", "Bye."))
    assert pick(rows(cli, store, "--by", "turn"), "text") == [('\'=1+1, she said "é"',), (None,), ("Bye.",)]


@pytest.mark.parametrize(
    ("options", "words"),
    [(["--csv", "--json"], "Choose one"), (["--audio"], "is for --html"), (["--by", "week"], "not one of")],
)
def test_options_that_do_not_go_together_are_refused(cli, store, options, words):
    result = cli("report", "--store", store, *options)
    assert (result.code, words in result.err) == (2, True)


def test_python_gets_typed_turns_measures_and_audio(store, key):
    Scripted(store, TWO_TALKS, tracks=("self", "ambient"), **key[0]).record(40).gap(5).record(5).close()
    opened = neckband.open_store(store, identities=key[1][1:])
    turn = next(opened.turns())
    assert (turn.start, turn.length_s, turn.f0_hz) == (datetime(2027, 3, 10, 12, 0, 9, tzinfo=UTC), 3, PITCH_HZ)
    assert sum(len(block.samples) for block in opened.audio(turn)) == 3 * RATE
    assert [speech.stop.second for speech in opened.others(turn.start, "+10s")] == [16]
    assert [(hour.recorded_s, hour.wearer_s) for hour in opened.measures()] == [(45, 9)]
    (conversation,) = opened.conversations()
    heard = np.concatenate([block.samples for block in opened.audio(conversation, track="self")])
    np.testing.assert_allclose(heard, signal("self", 8 * RATE, round(33.5 * RATE)) / 2, atol=2**-15)
    assert [block.start.second for block in opened.audio(f"{DAY} 12:00:35")] == [35, 45]
    with pytest.raises(neckband.NeckbandError, match="no track 'voice'"):
        opened.audio(track="voice")
