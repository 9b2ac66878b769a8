"""The measures of one segment: those that it keeps or, if it keeps none, those of its tracks."""

from typing import Any

import numpy as np

from neckband.storage.format.measures import MEASURES_STREAM, ROW, Kind, Rows, rows_of, without
from neckband.storage.format.record import span_of
from neckband.storage.read.segment import Segment


def segment_rows(segment: Segment, identities: list[Any]) -> Rows:
    return rows_of(segment_measures(segment, identities))


def segment_measures(segment: Segment, identities: list[Any]) -> bytes:
    """Raises Damaged if they cannot be read."""
    record = segment.record
    data = segment.note(MEASURES_STREAM, identities)
    if data is None:
        return _measure_tracks(segment, identities) if record.streams else b""
    if record.ended in ("crash", "open"):  # the journal's measures run ahead of its audio
        return without(data, record.samples, 2**32)
    return data


def _measure_tracks(segment: Segment, identities: list[Any]) -> bytes:
    """Measures the stored tracks with the recorder's own code, each segment afresh, so that the range has no effect."""
    record = segment.record
    data = _measure_whole(segment, identities)
    for gap in record.gaps:
        data = without(data, *span_of(gap))
    for erasure in record.erased:
        data = without(data, *span_of(erasure), [erasure["track"]])
    return data


def _measure_whole(segment: Segment, identities: list[Any]) -> bytes:
    from neckband.dsp.measures import Frames, Measurer
    from neckband.storage.write.measure_log import MeasuredBlock, MeasureLog, frame_list

    record, guided = segment.record, segment.record.guided()
    if not guided:
        return np.array([(0, record.samples, np.nan, 0, Kind.NEITHER_KNOWN, 0)], ROW).tobytes()
    stored = segment.audio(("self", "ambient"), identities)
    silence = np.zeros((record.samples, 1), np.float32)
    own, ambient = (stored.get(track, silence)[:, 0] for track in ("self", "ambient"))
    speaking = np.zeros(record.samples, bool)
    for start, stop in segment.turns(identities):
        speaking[start:stop] = True

    parts = sorted([(*span, True) for span in guided] + [(*span, False) for span in record.unguided()])
    measurer, log = Measurer(record.rate), MeasureLog(record.rate)
    pieces = [measurer.process(own[a:b], ambient[a:b], speaking[a:b], known) for a, b, known in parts]
    frames = frame_list(Frames.join([*pieces, measurer.flush()]))
    for start, stop, known in parts:
        log.add(MeasuredBlock(frames, measurer.hop, 0, speaking, known), slice(start, stop))
    data = log.take()

    if "self" not in stored:  # the turns are on record even so, but not how they sounded
        rows = rows_of(data).copy()
        rows["power"][rows["kind"] == Kind.WEARER] = np.nan
        data = rows.tobytes()
    return data if "ambient" in stored else without(data, 0, record.samples, ["ambient"])
