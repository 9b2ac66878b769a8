"""Takes samples out of one closed segment. What remains keeps its place, and zeros stand where audio was."""

import contextlib
import errno
import io
import sys
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from neckband.core import disk
from neckband.core.errors import NeckbandError
from neckband.storage.format.cutters import CUTTERS
from neckband.storage.format.layout import ADDED_PREFIX
from neckband.storage.format.record import (
    RECORD_FILE,
    TURNS_STREAM,
    VERSION,
    Damaged,
    ListedGap,
    Record,
    Span,
    checksum,
    inside,
    outside,
    span_of,
    turn_lines,
)
from neckband.storage.read.day import read_record
from neckband.storage.read.removals import Cause
from neckband.storage.read.segment import Segment
from neckband.storage.write.added import recipients_of, write_added


class Cut(NamedTuple):
    """Samples to take out of one segment."""

    segment: Segment
    start: int
    stop: int
    tracks: tuple[str, ...]  # none named means everything

    @property
    def stored(self) -> list[Span]:
        """Those of its samples that the segment still holds."""
        record = self.segment.record
        of_tracks = [span for track in self.tracks for span in record.kept_or_measured(track)]
        return inside(of_tracks if self.tracks else record.kept(), self.start, self.stop)

    @property
    def moved(self) -> list[Span]:
        """Those of its samples that were moved to an archive."""
        gaps = (gap for gap in self.segment.record.gaps if gap["cause"] == "moved")
        return inside((span_of(gap) for gap in gaps), self.start, self.stop)

    @property
    def spans(self) -> list[Span]:
        """All the samples that it removes, here or in an archive."""
        spans: list[Span] = []
        for start, stop in sorted(self.stored + self.moved):
            spans += outside([(start, stop)], 0, spans[-1][1] if spans else 0)  # tracks overlap
        return spans

    def spares(self, track: str | None) -> bool:
        """Whether it leaves something of this track or, with none named, of the segment."""
        record = self.segment.record
        if self.tracks and track is None:
            return bool(record.notes) or any(map(self.spares, record.channels))
        held = record.kept_or_measured(track) if track else record.kept()
        return bool(self.tracks and track not in self.tracks) or bool(outside(held, self.start, self.stop))

    @property
    def needs_opening(self) -> bool:
        """Whether a file must be read and written anew, which takes its key."""
        record = self.segment.record
        if not (self.stored and self.spares(None)):
            return False
        return not self.tracks or record.encryption == "age-pieces" or any(map(self.spares, self.tracks))

    def obstacle(self, identities: list[Any]) -> str:
        """Why it cannot be exact: `damaged`, `encrypted`, or nothing. A wrong key raises."""
        segment, record = self.segment, self.segment.record
        if segment.damage:
            return "damaged"
        if not self.needs_opening:
            if identities and self.tracks and self.stored:  # a wrong key would cost the other tracks' measures
                with contextlib.suppress(Damaged):
                    segment.streams(record.notes, identities)
            return ""
        if record.encryption != "none" and not identities:
            return "encrypted"
        try:
            segment.streams(self.stream_names or record.notes, identities)
        except Damaged:
            return "damaged"
        return ""

    def widened(self) -> "Cut":
        """The smallest cut that covers this one and opens no file."""
        in_one_file = self.segment.damage or self.segment.record.encryption == "age-pieces"
        return Cut(self.segment, 0, self.segment.record.samples, () if in_one_file else self.tracks)

    @property
    def stream_names(self) -> list[str]:
        """The names of the streams that it takes from."""
        return [name for name, stream in self.segment.record.streams.items() if stream["track"] in self._own_tracks]

    @property
    def _own_tracks(self) -> list[str]:
        return [track for track in self.segment.record.channels if track in self.tracks or not self.tracks]


def apply(cut: Cut, cause: Cause, identities: list[Any]) -> None:
    """Carries out a cut that has no `obstacle`. Safe to repeat after a crash."""
    segment = cut.segment
    if segment.damage:
        _commit(segment.path, _emptied(replace(segment.record, ended="deleted"), cause), {})
        return
    record = read_record(segment.location, segment.record.sequence)  # with its time as it was written
    if cut.stored and cut.spares(None):
        _cut_added_files(cut, identities)  # first, so that words never outlive their audio
        rest, files = _rewritten(cut, deepcopy(record), identities)
        if not rest.has_content:  # only notes would have stayed, and they could not be cut
            rest, files = _emptied(record, cause), {}
        _commit(segment.path, rest, files)
    elif cut.stored:
        _commit(segment.path, _emptied(record, cause), {})
    elif cut.moved and cause == "deleted" and not cut.tracks:
        _commit(segment.path, replace(record, gaps=_with_gap(record.gaps, cut.moved, cause)), {})
    else:
        tidy(segment.path, record)


def tidy(folder: Path, record: Record) -> None:
    """Brings a folder's files into line with its record, as a crash or a copy may have left them otherwise."""
    paths = {path.name: path for path in folder.iterdir()}
    changed = False
    for name, expected in record.files.items():
        if (draft := paths.get(f".{name}.new")) and checksum(draft.read_bytes()) == expected:
            paths.pop(draft.name).replace(folder / name)
            changed = True
    for name, path in paths.items():
        if not (name == RECORD_FILE or name in record.files or (record.has_content and name.startswith(ADDED_PREFIX))):
            path.unlink()
            changed = True
    if changed:
        disk.sync_folder(folder)


def _commit(folder: Path, record: Record, files: dict[str, bytes]) -> None:
    """Replacing the record commits the cut. `tidy` cleans up after a crash before or after that step."""
    record.version = VERSION
    with contextlib.suppress(Damaged):  # an earlier cut's committed drafts must be renamed before new ones come
        if files:
            tidy(folder, read_record(str(folder), record.sequence))
    for name, data in files.items():
        disk.write_synced(folder / f".{name}.new", data)
    try:
        disk.replace_file(folder / RECORD_FILE, record.to_bytes())
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT) or files:
            raise
        tidy(folder, record)  # which makes the room
        disk.replace_file(folder / RECORD_FILE, record.to_bytes())
    tidy(folder, record)


def _emptied(record: Record, cause: Cause) -> Record:
    """What was moved keeps its `encryption`, which tells `delete` how finely an archive can cut it."""
    empty = replace(record, methods=[], turns=[], erased=[], recipients=[], streams={}, notes=[], files={})
    empty.gaps = _with_gap(record.gaps, record.kept(), cause)
    return empty if cause == "moved" else replace(empty, encryption="none")


def _with_gap(gaps: list[ListedGap], spans: list[Span], cause: str) -> list[ListedGap]:
    marked = [(*span_of(gap), gap["cause"]) for gap in gaps]
    for span in spans:
        marked = [(*part, why) for start, stop, why in marked for part in outside([(start, stop)], *span)]
        marked.append((*span, cause))
    joined: list[ListedGap] = []
    for start, stop, why in sorted(marked):
        if joined and (joined[-1]["cause"], joined[-1]["at"] + joined[-1]["samples"]) == (why, start):
            joined[-1]["samples"] += stop - start
        else:
            joined.append({"at": start, "samples": stop - start, "cause": why})
    return joined


def _rewritten(cut: Cut, record: Record, identities: list[Any]) -> tuple[Record, dict[str, bytes]]:
    """The record after the cut, and the files that change."""
    segment = cut.segment
    plain = _cut_streams(cut, record, identities) | _cut_notes(cut, record, identities)
    if cut.tracks:
        for track in dict.fromkeys(cut.tracks):
            spans = inside(segment.record.kept_or_measured(track), cut.start, cut.stop)
            record.erased += [{"at": start, "samples": stop - start, "track": track} for start, stop in spans]
    else:
        record.gaps = _with_gap(record.gaps, cut.stored, "deleted")
    names = [*record.streams, *record.notes]
    takes_turns = not cut.tracks or "self" in cut.tracks
    if record.encryption == "none":
        record.turns = outside(record.turns, cut.start, cut.stop) if takes_turns else record.turns
        files = plain
    else:
        if takes_turns or record.encryption == "age-pieces":
            with contextlib.suppress(Damaged, NeckbandError):  # without the key they go whole
                turns = segment.turns(identities)
                plain[TURNS_STREAM] = turn_lines(outside(turns, cut.start, cut.stop) if takes_turns else turns)
        if record.encryption == "age-pieces":
            plain |= segment.streams([name for name in names if name not in plain], identities)
        names = [f"{name}.age" for name in names + [TURNS_STREAM] * (TURNS_STREAM in plain or not takes_turns)]
        files = _encrypted(plain, segment, identities)
        record.encryption = "age"
    record.files = {name: facts for name, facts in record.files.items() if name in names}
    record.files |= {name: checksum(data) for name, data in files.items()}
    return record, files


def _cut_streams(cut: Cut, record: Record, identities: list[Any]) -> dict[str, bytes]:
    """Always as FLAC: to encode Opus a second time would change the samples that stay."""
    changed, streams = {}, {}
    for name, stream in record.streams.items():
        if name not in cut.stream_names:
            streams[name] = stream
        elif cut.spares(stream["track"]):
            flac_name = f"{name.rpartition('.')[0]}.flac"
            changed[flac_name] = _silenced(cut, name, identities)
            streams[flac_name] = {**stream, "samples": record.samples}
    record.streams = streams
    return changed


def _silenced(cut: Cut, name: str, identities: list[Any]) -> bytes:
    import soundfile

    from neckband.core import pcm

    segment, record = cut.segment, cut.segment.record
    is_opus = name.endswith(".opus")
    samples = segment.decoded(name, segment.streams([name], identities)[name], "float32" if is_opus else "int32")
    samples[cut.start : cut.stop] = 0
    whole = pcm.integers(samples, record.bits) if is_opus else samples
    soundfile.write(flac := io.BytesIO(), whole, record.rate, f"PCM_{record.bits}", format="FLAC")
    return flac.getvalue()


def _cut_notes(cut: Cut, record: Record, identities: list[Any]) -> dict[str, bytes]:
    changed = {}
    for name in filter(CUTTERS.__contains__, record.notes):
        with contextlib.suppress(Damaged, NeckbandError):  # what cannot be read goes whole
            changed[name] = _cut_data(cut, name, cut.segment.streams([name], identities)[name])
    record.notes = list(changed)
    return changed


def _cut_added_files(cut: Cut, identities: list[Any]) -> None:
    segment = cut.segment
    for path in sorted(segment.path.glob(f"{ADDED_PREFIX}*")):
        name = path.name.removeprefix(ADDED_PREFIX).removesuffix(".age")
        with contextlib.suppress(Damaged, NeckbandError):  # what cannot be read goes whole
            if name in CUTTERS and (data := segment.added(name, identities)) is not None:
                write_added(segment.path, name, _cut_data(cut, name, data), recipients_of(segment, identities))
                continue
        path.unlink(missing_ok=True)


def _cut_data(cut: Cut, name: str, data: bytes) -> bytes:
    stop = sys.maxsize if cut.stop == cut.segment.record.samples else cut.stop  # after a crash notes may run on
    return CUTTERS[name](data, cut.start, stop, cut.tracks)


def _encrypted(plain: dict[str, bytes], segment: Segment, identities: list[Any]) -> dict[str, bytes]:
    if not plain:
        return {}
    from neckband.storage.format.encryption import encrypt

    recipients = recipients_of(segment, identities)
    return {f"{name}.age": encrypt(data, recipients) for name, data in plain.items()}
