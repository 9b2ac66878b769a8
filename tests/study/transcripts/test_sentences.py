from itertools import pairwise

from hypothesis import given, settings
from hypothesis import strategies as st

from neckband.storage.format.words import from_bytes, to_bytes
from neckband.study.transcripts.clips import Word
from neckband.study.transcripts.reading import Page, joined
from neckband.study.transcripts.sentences import is_echo, rows_within, sentences

RATE = 1000


def spoken(texts, start=0.0):
    return [Word(start + 0.4 * n, start + 0.4 * (n + 1), text) for n, text in enumerate(texts)]


def texts(lines):
    return ["".join(word.text for word in line).strip() for line in lines]


def test_a_line_ends_at_a_full_stop_a_pause_or_its_length():
    words = spoken([" Ask", " Dr.", " Lee.", ' "Why?"', " So"]) + spoken([" then"], 9) + spoken(["晴れ。", "雨"], 20)
    assert texts(sentences(words)) == ["Ask Dr. Lee.", '"Why?"', "So", "then", "晴れ。", "雨"]
    assert [len(line) for line in sentences(spoken([" on"] * 50))] == [37, 13]


def test_the_wearers_words_heard_again_in_ambient_are_an_echo_and_an_overlap_or_a_reply_is_not():
    wearer = spoken([" We", " leave", " on", " Thursday", " morning."], 10)
    assert is_echo(spoken([" Believe", " on", " thirsty", " morning"], 10.4), wearer)
    assert not is_echo(spoken([" Sorry,", " is", " this", " seat", " free?"], 10.2), wearer)
    assert not is_echo(spoken([" On", " Thursday", " morning?"], 11.9), wearer)


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.lists(st.sampled_from([" one", " two.", " três,", "語", "。終", " a\tb\n"]), min_size=1, max_size=40),
    st.sets(st.integers(1, 19), max_size=8),
)
def test_each_word_is_kept_with_its_audio_and_lines_are_whole_again_when_read(words, cuts):
    lines = list(sentences(spoken(words, 0.3)))
    pages = []
    for number, (start, stop) in enumerate(pairwise([0, *sorted(cuts), 20])):
        samples = (stop - start) * RATE
        rows = from_bytes(to_bytes(rows_within(lines, "wearer", start, samples, RATE)))
        own = [word.text for line in lines for word in line if start <= word.middle < stop]
        assert "".join("".join(row.text for row in rows).split()) == "".join("".join(own).split())
        assert all(0 <= row.start < row.stop <= samples for row in rows)
        pages.append(Page(rows, number, start, True, RATE, samples))
    read = list(joined(pages))
    assert ["".join(line.text.split()) for line in read] == ["".join(text.split()) for text in texts(lines)]
    assert all(abs(line.utc - words[0].start) < 0.21 for line, words in zip(read, lines, strict=True))
