"""Whether a line holds the words that were searched for, whatever their case, accents and punctuation."""

import re
import unicodedata
from collections.abc import Iterable

from neckband.core.errors import NeckbandError

# Marks that people leave out when they type: Latin, Greek and Cyrillic accents, and Hebrew and Arabic vowels.
# In other scripts a mark is part of the letter.
OPTIONAL_MARKS = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c7\u0640\u064b-\u065f\u0670]")
PLAIN_LETTERS = {"ı": "i", "ø": "o", "ł": "l", "đ": "d", "æ": "ae", "œ": "oe", "ʼ": " "}
FIRST_UNSPACED = "\u0590"  # scripts from Hebrew on join prefixes to a word, or write no spaces at all
# Where a word begins with no space before it, as in $5 and これはiPhone.
HIDDEN_START = re.compile(rf"(?<=[^\s\w]|[{FIRST_UNSPACED}-\U0010ffff])(?=[^\W{FIRST_UNSPACED}-\U0010ffff])")


class _Characters(dict[int, str]):
    """A table for str.translate, filled as characters are met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if category == "Cf" or OPTIONAL_MARKS.match(character):
            plain = ""
        elif character.isspace() or category[0] in "PC":
            plain = " "
        else:
            digit = unicodedata.decimal(character, None)
            plain = PLAIN_LETTERS.get(character, character) if digit is None else str(digit)
        self[code] = plain
        return plain


_CHARACTERS = _Characters()


def folded(text: str) -> str:
    """In the form in which texts are compared, with one space before each word."""
    plain = unicodedata.normalize("NFKD", text).casefold().translate(_CHARACTERS)
    return "".join(f" {word}" for word in HIDDEN_START.sub(" ", unicodedata.normalize("NFC", plain)).split())


def search_terms(typed: Iterable[str]) -> list[str]:
    """What a folded line must hold, all of it. A term is a word or a phrase, and matches the start of a word."""
    terms = []
    for each in filter(str.strip, typed):
        if not (term := folded(each)):
            raise NeckbandError(f"{each!r} has no letters or digits, and punctuation is not searched. Give a word.")
        terms.append(term if term[1].isalnum() and term[1] < FIRST_UNSPACED else term[1:])
    return terms
