"""Who spoke when, in the files that annotation tools open."""

from collections.abc import Callable, Iterator
from typing import NamedTuple
from urllib.parse import quote
from xml.etree import ElementTree

from neckband.core.output_names import TRANSCRIPT_SRT, TRANSCRIPT_TEXT
from neckband.core.terminal import printable
from neckband.study.transcripts.subtitles import Cue, plain_text, srt

Tiers = dict[str, list["Label"]]
SPEAKER_TIERS = ("wearer", "others")
WORD_TIERS = {"wearer": "wearer words", "other": "others words", "unknown": "unknown words"}
AUDIO_TYPES = {"wav": "audio/x-wav"}


class Label(NamedTuple):
    """A span of an exported file, in seconds from its start."""

    start: float
    stop: float
    text: str


class Annotation(NamedTuple):
    """Everything that is labelled in one export."""

    tiers: Tiers
    seconds: float
    recording: str  # a name for it
    audio_files: list[str]
    utc: str  # of its first sample

    @property
    def has_words(self) -> bool:
        return any(tier in self.tiers for tier in WORD_TIERS.values())


def audacity(annotation: Annotation) -> str:
    def text(tier: str, label: Label) -> str:
        return f"{tier.split()[0]}: {printable(label.text)}" if tier in WORD_TIERS.values() else tier

    labels = sorted((*label[:2], text(tier, label)) for tier, labels in annotation.tiers.items() for label in labels)
    return "".join(f"{start:.6f}\t{stop:.6f}\t{text}\n" for start, stop, text in labels)


def rttm(annotation: Annotation) -> str:
    """The format has no place for words, or for time that is not known."""
    recording = "_".join(annotation.recording.split())
    labels = sorted((*label[:2], tier) for tier in SPEAKER_TIERS for label in annotation.tiers[tier])
    return "".join(
        f"SPEAKER {recording} 1 {start:.3f} {stop - start:.3f} <NA> <NA> {tier} <NA> <NA>\n"
        for start, stop, tier in labels
    )


def textgrid(annotation: Annotation) -> str:
    """Praat's long text form, in which a tier's intervals cover the whole time."""

    def quoted(text: str) -> str:
        return '"' + printable(text).replace('"', '""') + '"'

    def extent(start: float, stop: float, indent: int) -> list[str]:
        return [f"{' ' * indent}xmin = {start:.6f}", f"{' ' * indent}xmax = {stop:.6f}"]

    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *extent(0, annotation.seconds, 0)]
    lines += ["tiers? <exists>", f"size = {len(annotation.tiers)}", "item []:"]
    for number, (tier, labels) in enumerate(annotation.tiers.items(), 1):
        intervals = list(_tiled(_apart(labels, annotation.seconds, 6), round(annotation.seconds, 6)))
        lines += [f"    item [{number}]:", '        class = "IntervalTier"', f"        name = {quoted(tier)}"]
        lines += [*extent(0, annotation.seconds, 8), f"        intervals: size = {len(intervals)}"]
        for index, (start, stop, text) in enumerate(intervals, 1):
            lines += [f"        intervals [{index}]:", *extent(start, stop, 12), f"            text = {quoted(text)}"]
    return "\n".join(lines) + "\n"


def eaf(annotation: Annotation) -> str:
    """ELAN's format, version 3.0."""
    add = ElementTree.SubElement
    schema = {
        "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
        "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
    }
    root = ElementTree.Element(
        "ANNOTATION_DOCUMENT", schema, AUTHOR="", DATE=annotation.utc, FORMAT="3.0", VERSION="3.0"
    )
    header = add(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds")
    for name in annotation.audio_files:
        url, kind = f"./{quote(name)}", AUDIO_TYPES.get(name.rpartition(".")[2], "audio/*")
        add(header, "MEDIA_DESCRIPTOR", MEDIA_URL=url, RELATIVE_MEDIA_URL=url, MIME_TYPE=kind)
    slots, count = add(root, "TIME_ORDER"), 0
    tiers = {tier: list(_apart(labels, annotation.seconds, 3)) for tier, labels in annotation.tiers.items()}
    times = sorted((time, tier, *key) for tier in tiers for key, time in _ends(tiers[tier]))
    slot_ids = {tuple(key): f"ts{number}" for number, (_, *key) in enumerate(times, 1)}
    for (time, *_), slot in zip(times, slot_ids.values(), strict=True):
        add(slots, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(round(time * 1000)))
    for tier, labels in tiers.items():
        element = add(root, "TIER", LINGUISTIC_TYPE_REF="default-lt", TIER_ID=tier)
        for index, label in enumerate(labels):
            count += 1
            ends = {"TIME_SLOT_REF1": slot_ids[tier, index, 0], "TIME_SLOT_REF2": slot_ids[tier, index, 1]}
            aligned = add(add(element, "ANNOTATION"), "ALIGNABLE_ANNOTATION", ends, ANNOTATION_ID=f"a{count}")
            add(aligned, "ANNOTATION_VALUE").text = printable(label.text)
    add(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(count)
    add(root, "LINGUISTIC_TYPE", GRAPHIC_REFERENCES="false", LINGUISTIC_TYPE_ID="default-lt", TIME_ALIGNABLE="true")
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'


def _ends(labels: list[Label]) -> Iterator[tuple[tuple[int, int], float]]:
    for index, label in enumerate(labels):
        yield (index, 0), label.start
        yield (index, 1), label.stop


def _apart(labels: list[Label], seconds: float, decimals: int) -> Iterator[Label]:
    """Rounded, and trimmed so that none overlaps the one before, which neither Praat nor ELAN allows in a tier."""
    reached = 0.0
    for start, stop, text in sorted(labels):
        start, stop = max(round(start, decimals), reached), round(min(stop, seconds), decimals)
        if start < stop:
            yield Label(start, reached := stop, text)


def _tiled(labels: Iterator[Label], seconds: float) -> Iterator[Label]:
    reached = 0.0
    for label in labels:
        if reached < label.start:
            yield Label(reached, label.start, "")
        yield label
        reached = label.stop
    if reached < seconds:
        yield Label(reached, seconds, "")


def _cues(annotation: Annotation) -> list[Cue]:
    return [
        Cue(*label[:2], who, label.text) for who, tier in WORD_TIERS.items() for label in annotation.tiers.get(tier, [])
    ]


class Format(NamedTuple):
    """One kind of label file."""

    name: str  # in a folder
    ending: str  # after the stem of an audio file that it lies beside
    write: Callable[[Annotation], str]


FORMATS = {
    "srt": Format(TRANSCRIPT_SRT, ".srt", lambda annotation: srt(_cues(annotation))),
    "txt": Format(TRANSCRIPT_TEXT, ".txt", lambda annotation: plain_text(_cues(annotation))),
    "audacity": Format("labels.txt", ".labels.txt", audacity),
    "textgrid": Format("labels.TextGrid", ".TextGrid", textgrid),
    "eaf": Format("labels.eaf", ".eaf", eaf),
    "rttm": Format("labels.rttm", ".rttm", rttm),
}
TRANSCRIPTS = ("srt", "txt")
