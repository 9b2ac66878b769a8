"""What the parsers of lengths, days and times of day share."""

import re
import unicodedata


class Unclear(Exception):
    """The text has two readings, or contradicts itself. The message follows the quoted text."""


def tidy(text: str) -> str:
    """In lower case, with one kind of dash and single spaces."""
    text = re.sub("[‐-―−]", "-", unicodedata.normalize("NFKC", text).lower())
    return " ".join(re.sub(r"([ap])\.m\.?", r"\1m", text).split()).rstrip("?")  # `list` marks unsure times with ?
