"""Transcripts as SubRip subtitles and as plain text."""

from collections.abc import Iterable
from typing import NamedTuple

from neckband.core.terminal import printable

# Players read <i> and {\an8} as markup, and SubRip has no escapes. These look the same, and are only text.
NOT_MARKUP = str.maketrans("<>{}\\", "‹›｛｝＼")


class Cue(NamedTuple):
    """A line of a transcript, in seconds from the start of an audio file."""

    start: float
    stop: float
    who: str
    text: str


def srt(cues: Iterable[Cue]) -> str:
    return "".join(
        f"{number}\n{_stamp(start)} --> {_stamp(stop)}\n{who}: {printable(text).translate(NOT_MARKUP)}\n\n"
        for number, (start, stop, who, text) in enumerate(sorted(cues), 1)
    )


def plain_text(cues: Iterable[Cue]) -> str:
    return "".join(f"{_stamp(start)[:-4]}  {who:<7}  {printable(text)}\n" for start, _, who, text in sorted(cues))


def _stamp(seconds: float) -> str:
    whole, milliseconds = divmod(round(max(seconds, 0) * 1000), 1000)
    return f"{whole // 3600:02}:{whole // 60 % 60:02}:{whole % 60:02},{milliseconds:03}"
