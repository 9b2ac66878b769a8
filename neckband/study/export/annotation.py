"""The tiers of an export's label files."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from typing import Any

from neckband.storage.format.record import Span
from neckband.storage.format.words import TRACKS
from neckband.storage.read.catalog import Catalog, Range
from neckband.study.export.joiner import Joiner
from neckband.study.export.labels import WORD_TIERS, Annotation, Label
from neckband.study.export.plan import MIX
from neckband.study.transcripts.reading import lines
from neckband.turns import merged


def annotate(
    catalog: Catalog, joiner: Joiner, identities: list[Any], name: str, audio_files: Sequence[str]
) -> Annotation:
    rate = joiner.part.rate

    def labels(spans: list[Span], text: str) -> list[Label]:
        return [Label(start / rate, stop / rate, text) for start, stop in merged(spans)]

    edges = [0, *(edge for span in merged(joiner.known) for edge in span), joiner.length]
    unknown = [(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True) if start < stop]
    tiers = {
        "wearer": labels(joiner.wearer, "speech"),
        "others": labels(joiner.others, "speech"),
        "unknown": labels(unknown, "unknown"),  # so that a gap is not taken for silence
    }
    for who, label in _words(catalog, joiner, identities):
        tiers.setdefault(WORD_TIERS[who], []).append(label)
    first = min(joiner.stretches[:1] + joiner.gaps[:1], key=lambda entry: entry["at"])
    return Annotation(tiers, joiner.length / rate, name, list(audio_files), first["utc"])


def _words(catalog: Catalog, joiner: Joiner, identities: list[Any]) -> Iterator[tuple[str, Label]]:
    """The lines that can be heard in the export. Whoever leaves a side's track out does not get its words."""
    placed, tracks, rate = joiner.placements, set(joiner.part.channels), joiner.part.rate
    if not placed:
        return
    has_all = not tracks or bool(tracks & {MIX, "raw"})
    starts, stops = [(each.sequence, each.start) for each in placed], [(each.sequence, each.stop) for each in placed]
    for line in lines(catalog, Range(first=placed[0].sequence, last=placed[-1].sequence), identities):
        begin, end = (line.segment, line.start), (line.last_segment, line.stop)
        first, last = bisect_right(stops, begin), bisect_left(starts, end) - 1
        if first <= last and (has_all or tracks.issuperset(TRACKS[line.who])):
            start = max(begin, starts[first])[1] + placed[first].shift
            stop = min(end, stops[last])[1] + placed[last].shift
            yield line.who, Label(start / rate, stop / rate, line.text)
