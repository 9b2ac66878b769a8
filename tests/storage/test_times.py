from datetime import datetime

import pytest

from neckband.errors import NeckbandError
from neckband.storage.read.catalog import Range
from neckband.storage.times import parse_range

BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"  # in 2027 its clocks change on 28 March and 31 October


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.fixture
def parse(zone):
    zone(BERLIN)
    return lambda start, stop=None, now="2027-03-10T16:00+01:00": parse_range(start, stop, at(now))  # a Wednesday


SPELLINGS = {
    "2027-03-10T14:30+01:00": [
        *("14:30", " 14:30:00 ", "14.30", "2:30pm", "2:30 PM", "2:30\u202fp.m.", "today 14:30", "１４：３０"),
        *("-90m", "−1h30m", "-1.5h", "-1,5 h", "90 minutes ago", "1 hour 30 min ago", "13:30Z", "13:30 UTC"),
        *("2027-03-10T14:30", "2027-03-10 14:30:00?", "2027-03-10T13:30:00.000000+00:00", "2027-03-10t13:30z"),
        *("20270310T143000", "20270310T133000Z", "2027-03-10T08:30-0500", "2027/3/10 14:30", "2027‑03‑10 14:30"),
        *("10 Mar 2027 14:30", "March 10th, 2027 at 2:30 pm", "10 march 14:30", "Wed, 10 Mar 2027 14:30:00 +0100"),
    ],
    "2027-03-09T09:00+01:00": ["yesterday 9am", "Yesterday at 9 AM", "9am yesterday", "tue 09:00", "yesterday, 9:00"],
    "2027-03-09T00:00+01:00": ["yesterday", "2027-03-09", "Tuesday", "yesterday 12am", "9 Mar", "monday 24:00"],
    "2027-03-10T12:00+01:00": ["noon", "12pm"],
    "2027-03-03T00:00+01:00": ["last wednesday"],
    "2026-12-24T00:00+01:00": ["24 Dec"],
    "2027-03-10T16:00+01:00": ["now", "-0s"],
}


@pytest.mark.parametrize("meant", SPELLINGS)
def test_times_are_read_as_people_type_them(parse, meant):
    assert {text: parse(text).start for text in SPELLINGS[meant]} == dict.fromkeys(SPELLINGS[meant], at(meant))


def test_numbers_are_segments(parse):
    assert parse("00000012", "#15") == Range(first=12, last=15)


@pytest.mark.parametrize("stop", ["13:00", "1pm", "+1h", "yesterday 13:00"])
def test_the_end_counts_from_the_start(parse, stop):
    assert parse("yesterday noon", stop).stop == at("2027-03-09T13:00+01:00")


@pytest.mark.parametrize(("day", "hours"), [("2027-03-27", 24), ("2027-03-28", 23), ("2027-10-31", 25)])
def test_a_day_is_whole_however_long_it_is(parse, day, hours):
    start, stop, *_ = parse(day, day)
    assert stop - start == hours * 3600


def test_yesterday_keeps_its_own_offset_and_a_length_is_elapsed_time(parse):
    now = "2027-03-28T09:00+02:00"
    assert parse("yesterday 9am", now=now).start == at("2027-03-27T09:00+01:00")
    assert parse("-12h", now=now).start == at("2027-03-27T20:00+01:00")


@pytest.mark.parametrize(
    ("start", "stop", "words"),
    [
        ("2027-10-31 02:30", None, r"came twice.*02:30:00\+02:00 or .*02:30:00\+01:00"),
        ("2027-03-28 02:30", None, "never came"),
        ("01/02/2027 14:30", None, "day or the month"),
        ("10.03.2027", None, "day or the month"),
        ("10m", None, "direction"),
        ("5", "+10m", "direction"),
        ("yesterday 23:00", "01:00", "name both"),
        ("9", "3", "not after"),
        *((text, None, "not a time") for text in ("", "25:00", "13pm", "2027-02-30", "-5", "-9999999w", "-1,000s")),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(parse, start, stop, words):
    with pytest.raises(NeckbandError, match=words):
        parse(start, stop)
