"""How a deletion cuts each kind of note and added file. One that is not listed here is dropped whole."""

from collections.abc import Callable, Collection

# Takes a file's plain bytes, the start and stop of the deleted samples, and their tracks (none named means all).
# The stop may lie past the segment's end. What remains keeps its place.
Cutter = Callable[[bytes, int, int, Collection[str]], bytes]

CUTTERS: dict[str, Cutter] = {}
