"""From timed words to the rows that a segment keeps. No I/O and no model."""

import re
from collections.abc import Iterable, Iterator
from difflib import SequenceMatcher

from neckband.storage.format.words import Row, Who
from neckband.study.transcripts.clips import Word
from neckband.study.transcripts.matching import folded

PAUSE_SECONDS = 1.0
LONGEST_SECONDS = 15
SHORTEST_SECONDS = 0.02
ECHO_WORDS = 3  # a shorter line may well be a reply that repeats the wearer
ECHO_SHARE = 0.5  # of a line's characters, in runs of at least ECHO_RUN
ECHO_RUN = 3
SENTENCE_END = re.compile(r"""[.!?…。！？؟।۔։።]["'”’»」』)]*$""")
ABBREVIATION = re.compile(r" (Mr|Mrs|Ms|Dr|St|Prof|[A-Z])\.")
WHITE_SPACE = re.compile(r"\s+")


def sentences(words: Iterable[Word]) -> Iterator[list[Word]]:
    """One speaker's words as lines, each ended by a full stop, a pause or its length."""
    line: list[Word] = []
    for word in words:
        if line and _ends_before(line, word):
            yield line
            line = []
        line.append(word)
    if line:
        yield line


def is_echo(line: list[Word], wearer_words: Iterable[Word]) -> bool:
    """Whether the wearer said much the same at the same time. Their voice leaks into ambient until it is learned."""
    meanwhile = (word for word in wearer_words if line[0].start <= word.middle <= line[-1].stop)
    text, wearer_text = (folded("".join(word.text for word in words)) for words in (line, meanwhile))
    runs = SequenceMatcher(None, text, wearer_text, autojunk=False).get_matching_blocks()
    shared = sum(run.size for run in runs if run.size >= ECHO_RUN)
    return len(line) >= ECHO_WORDS and shared >= ECHO_SHARE * len(text)


def rows_within(lines: Iterable[list[Word]], who: Who, start: float, samples: int, rate: int) -> Iterator[Row]:
    """Of a segment that begins at `start`. Each word goes to the segment that holds its middle, and is deleted with it.

    The row of a line that goes on in a neighbour reaches the very edge, by which a reader knows to join them.
    """
    stop = start + samples / rate
    for line in lines:
        if words := [word for word in line if start <= word.middle < stop]:
            goes_back, goes_on = line[0].middle < start, line[-1].middle >= stop
            first = 0 if goes_back else min(max(round((words[0].start - start) * rate), 1), samples - 1)
            last = max(round((words[-1].stop - start) * rate), first + round(SHORTEST_SECONDS * rate))
            last = samples if goes_on else max(min(last, samples - 1), first + 1)
            text = WHITE_SPACE.sub(" ", "".join(word.text for word in words)).rstrip()
            yield Row(first, last, who, text if goes_back else text.lstrip())


def _ends_before(line: list[Word], word: Word) -> bool:
    last = line[-1]
    is_sentence = bool(SENTENCE_END.search(last.text)) and not ABBREVIATION.fullmatch(last.text)
    return is_sentence or word.start - last.stop > PAUSE_SECONDS or word.stop - line[0].start > LONGEST_SECONDS
