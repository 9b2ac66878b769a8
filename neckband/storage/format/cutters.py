"""How a deletion cuts each kind of note and added file. One that is not listed here is dropped whole."""

from collections.abc import Callable, Collection

from neckband.storage.format import words
from neckband.storage.format.record import MEASURES_STREAM

# Takes a file's plain bytes, the start and stop of the deleted samples, and their tracks (none named means all).
# The stop may lie past the segment's end. What remains keeps its place.
Cutter = Callable[[bytes, int, int, Collection[str]], bytes]


def _cut_measures(data: bytes, start: int, stop: int, tracks: Collection[str]) -> bytes:
    from neckband.storage.format.measures import without  # it loads NumPy, which most deletions do not need

    return without(data, start, stop, tracks)


CUTTERS: dict[str, Cutter] = {MEASURES_STREAM: _cut_measures, words.WORDS_FILE: words.without}
