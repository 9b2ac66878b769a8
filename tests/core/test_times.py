import contextlib
from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neckband.core.errors import NeckbandError
from neckband.core.times.ranges import Ago, Asked, Number, Wall, parse_range, wall_time

BERLIN = "CET-1CEST,M3.5.0,M10.5.0/3"  # in 2027 its clocks change on 28 March and 31 October


def at(text):
    return datetime.fromisoformat(text).timestamp()


NOW = "2027-03-10T16:00+01:00"  # a Wednesday


@pytest.fixture(autouse=True)
def in_berlin(zone):
    zone(BERLIN)


def parse(start, stop=None, now=NOW):
    """With each edge in UTC."""
    edges = parse_range(start, stop, at(now))
    return Asked(*(wall_time(edge, at(now)) if isinstance(edge, Wall | Ago) else edge for edge in edges))


SPELLINGS = {
    "2027-03-10T14:30+01:00": [
        *("14:30", " 14:30:00 ", "14.30", "2:30pm", "2:30 PM", "2:30\u202fp.m.", "today 14:30", "１４：３０"),
        *("-90m", "−1h30m", "-1.5h", "-1,5 h", "90 minutes ago", "1 hour 30 min ago", "13:30Z", "13:30 UTC"),
        *("2027-03-10T14:30", "2027-03-10 14:30:00?", "2027-03-10T13:30:00.000000+00:00", "2027-03-10t13:30z"),
        *("20270310T143000", "20270310T133000Z", "2027-03-10T08:30-0500", "2027/3/10 14:30", "2027‑03‑10 14:30"),
        *("10 Mar 2027 14:30", "March 10th, 2027 at 2:30 pm", "10 march 14:30", "Wed, 10 Mar 2027 14:30:00 +0100"),
        *("-1h30", "-1H30M", "-90 MIN", "an hour and 30 minutes ago", "weds 14:30", "14:30 on the 10th of March"),
        *("2027-03-10T08:30-05:00", "2027-03-10 08:30:00-05:00", "2027-03-10T03:30:00-10:00", "08:30 UTC-05:00"),
        "Wed, 10 Mar 2027 08:30:00 -0500",
    ],
    "2027-03-09T09:00+01:00": ["yesterday 9am", "Yesterday at 9 AM", "9am yesterday", "tue 09:00", "yesterday, 9:00"],
    "2027-03-09T00:00+01:00": ["yesterday", "2027-03-09", "Tuesday", "tues", "yesterday 12am", "9 Mar", "monday 24:00"],
    "2027-03-10T12:00+01:00": ["noon", "12pm", "12 noon", "12:00 noon", "midday"],
    "2027-03-10T15:00+01:00": ["an hour ago", "one hour ago"],
    "2027-03-10T15:30+01:00": ["half an hour ago", "-29m60s"],
    "2026-12-25T00:00+01:00": ["25.12.2026", "25/12/2026", "12/25/2026", "25.12.", "Fri 25 Dec", "25-Dec-2026"],
    "2026-09-03T09:00+02:00": ["3 Sept 9am", "Sept. 3 2026 9am", "thurs 3. September 09:00", "9am, 3 sep"],
    "2026-09-01T00:00+02:00": ["Sept", "September 2026"],
    "2024-02-29T00:00+01:00": ["29 Feb"],
    "2020-01-01T00:00+01:00": ["20200101", "1.1.2020"],
    "2027-03-03T00:00+01:00": ["last wednesday"],
    "2026-12-24T00:00+01:00": ["24 Dec"],
    "2027-03-10T16:00+01:00": ["now", "-0s"],
}


@pytest.mark.parametrize("meant", SPELLINGS)
def test_times_are_read_as_people_type_them(meant):
    assert {text: parse(text).start for text in SPELLINGS[meant]} == dict.fromkeys(SPELLINGS[meant], at(meant))


def test_numbers_are_segments():
    assert parse("00000012", "#15") == parse("12", "seg15") == (Number(12), Number(15))


@pytest.mark.parametrize("text", ["9", "930", "1207", "2020", "270102", "1798800000"])
def test_a_number_that_could_be_a_time_can_be_refused(text):
    with pytest.raises(NeckbandError, match=f"seg{text}"):
        parse_range(None, text, at(NOW), bare_numbers=False)
    assert parse_range(None, f"segment {text}", at(NOW), bare_numbers=False).stop == Number(int(text))


def test_a_distance_from_now_stays_a_distance():
    assert parse_range("-20m", "+5m", at(NOW)) == (Ago(1200), Ago(900))


@pytest.mark.parametrize(
    ("texts", "start", "stop"),
    [
        (
            ["yesterday 09:00-10:00", "tues 9-10am", "9am to 10am yesterday", "9 Mar 9:00 – 10:00"],
            "09T09:00",
            "09T10:00",
        ),
        (["2027-03-09 09:00-10:00", "yesterday 08:00-09:00 UTC", "tue 09:00:00-10:00:00"], "09T09:00", "09T10:00"),
        (["09:00-10:00", "9.00-10.00", "today 9:00 until 10:00"], "10T09:00", "10T10:00"),
        (["2:30-3:30pm", "14:30-3:30pm"], "10T14:30", "10T15:30"),
        (["11-1pm", "11am-13:00"], "10T11:00", "10T13:00"),
        (["noon-1pm", "12-1pm"], "10T12:00", "10T13:00"),
        (["yesterday 22:00-02:00", "yesterday 10-2am"], "09T22:00", "10T02:00"),
        (["yesterday 9:00-midnight", "yesterday 9:00-24:00"], "09T09:00", "10T00:00"),
    ],
)
def test_two_times_joined_are_a_span_and_not_an_offset(texts, start, stop):
    meant = at(f"2027-03-{start}+01:00"), at(f"2027-03-{stop}+01:00")
    assert {text: parse(text) for text in texts} == dict.fromkeys(texts, meant)


def test_a_program_may_write_its_own_offset(zone):
    zone("EST5")
    assert parse("2027-03-10T03:00-05:00") == (at("2027-03-10T08:00Z"), None)
    with pytest.raises(NeckbandError, match="span or have a UTC offset"):
        parse("2027-03-09 22:00-05:00")


@pytest.mark.parametrize("stop", ["midnight", "12 midnight", "00:00", "24:00", "yesterday midnight"])
def test_midnight_ends_the_day_that_the_range_begins_on(stop):
    assert parse("yesterday 22:00", stop).stop == at("2027-03-10T00:00+01:00")


def test_a_month_is_included_whole():
    assert parse(None, "Sept").stop == at("2026-10-01T00:00+02:00")


WORDS = [
    "9",
    "09:00",
    "23:30",
    "-",
    "+",
    " ",
    "pm",
    "t",
    "m",
    "M",
    "h",
    "ago",
    "tue",
    "Sept",
    "2027-03-09",
    ".",
    "noon",
]
TEXTS = st.none() | st.lists(st.sampled_from(WORDS), max_size=6).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(TEXTS, TEXTS)
def test_any_text_gives_a_forward_range_or_a_message(start, stop):
    with contextlib.suppress(NeckbandError):
        first, last = parse(start, stop)
        assert not (isinstance(first, float) and isinstance(last, float)) or first < last


@pytest.mark.parametrize("stop", ["13:00", "1pm", "+1h", "yesterday 13:00"])
def test_the_end_counts_from_the_start(stop):
    assert parse("yesterday noon", stop).stop == at("2027-03-09T13:00+01:00")


@pytest.mark.parametrize(("day", "hours"), [("2027-03-27", 24), ("2027-03-28", 23), ("2027-10-31", 25)])
def test_a_day_is_whole_however_long_it_is(day, hours):
    start, stop = parse(day, day)
    assert stop - start == hours * 3600


def test_yesterday_keeps_its_own_offset_and_a_length_is_elapsed_time():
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
        ("25.12.26", None, "the year, the day or the month"),
        ("Mon 25 Dec 2026", None, "2026-12-25 is a Friday"),
        ("Tue, 10 Mar 2027 14:30:00 +0100", None, "wrong weekday"),
        (None, "0930", "segment or a time"),
        (None, "-6M", "months"),
        (None, "6 months ago", "months"),
        ("2027-03-09T09:00-10:00", None, "span or have a UTC offset"),
        ("14:30-05:00", None, "ends before it begins"),
        ("12:15-1:30", None, "ends before it begins"),
        ("09:00-10:00", "11:00", "Leave out --to"),
        (None, "09:00-10:00", "Give it as --from"),
        ("10m", None, "direction"),
        ("5", "+10m", "direction"),
        ("yesterday 23:00", "01:00", "name both"),
        ("9", "3", "not after"),
        *(
            (text, None, "not a time")
            for text in (
                "",
                "25:00",
                "13pm",
                "2027-02-30",
                "-5",
                "-9999999w",
                "-1,000s",
                "09:00-10",
                "0900-1000",
                "20271340",
            )
        ),
    ],
)
def test_what_is_unclear_is_refused_with_its_cause(start, stop, words):
    with pytest.raises(NeckbandError, match=words):
        parse(start, stop)
