import pytest

from neckband.core.errors import NeckbandError
from neckband.study.transcripts.matching import folded, search_terms


def matches(text, *typed):
    return all(term in folded(text) for term in search_terms(typed))


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("The Meeting, on Thursday.", ["thursday", "MEET"]),
        ("Well, thank you!", ["well thank"]),
        ("I don’t know", ["don't"]),
        ("à l'École", ["ecole"]),
        ("un cafe\u0301", ["CAFÉ"]),
        ("die Straße", ["STRASSE"]),
        ("İstanbul'da ılık", ["istanbul", "ILIK"]),
        ("ο δρόμος", ["ΔΡΟΜΟΣ"]),
        ("Ёлка у Маши", ["елка", "МАШИ"]),
        ("w Łodzi", ["lodzi"]),
        ("明日は会議があります。", ["会議"]),
        ("ｶﾞｲﾄﾞです", ["ガイド"]),
        ("これはiPhoneです", ["iphone"]),
        ("오늘 회의가 있어요", ["회의"]),
        ("والكِتَاب هنا ٣", ["كتاب", "3"]),
        ("הַשָּׁלוֹם", ["שלום"]),
        ("यह किताब है", ["किताब"]),
        ("it costs $5 (net)", ["$5", "(net"]),
    ],
)
def test_words_are_found_as_people_type_them(text, typed):
    assert matches(text, *typed)


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("a fresh start", ["art"]),
        ("thank them and you", ["thank you"]),
        ("bread", ["bread", "coffee"]),
        ("bread", ["b.*d"]),
        ("かき", ["かぎ"]),
        ("काम", ["कम"]),
    ],
)
def test_other_words_are_not(text, typed):
    assert not matches(text, *typed)


def test_punctuation_alone_is_refused_and_does_not_match_everything():
    with pytest.raises(NeckbandError, match="no letters"):
        search_terms(["?!"])
