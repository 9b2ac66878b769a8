"""The tiers of an export's label files."""

from collections.abc import Sequence
from typing import Any

from neckband.storage.format.record import Span
from neckband.storage.read.catalog import Catalog
from neckband.study.export.joiner import Joiner
from neckband.study.export.labels import Annotation, Label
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
    first = min(joiner.stretches[:1] + joiner.gaps[:1], key=lambda entry: entry["at"])
    return Annotation(tiers, joiner.length / rate, name, list(audio_files), first["utc"])
