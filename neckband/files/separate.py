"""Separates recordings that already exist: an array in memory, or files into a folder."""

import contextlib
import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from neckband.capture.files import BLOCK, Name
from neckband.capture.samples import as_floats, depth
from neckband.core.errors import NeckbandError
from neckband.core.output_names import PLOT
from neckband.core.outputs import Outputs, identities, refuse_to_replace
from neckband.core.tracks import Span, Tracks, extend_spans
from neckband.dsp.measures.labels import OtherSpeech
from neckband.files.job import Job
from neckband.files.settings import Progress, Settings, Writing
from neckband.files.sources import Files, Input, Source
from neckband.turns import Turns


class Report(NamedTuple):
    """What was written to one folder."""

    folder: Path
    seconds: float
    turns: list[tuple[float, float]]  # start and stop, in seconds
    methods: list[str]  # those that ran, in order of first use
    notes: list[str]  # what the user should know: damage read around, and why a lesser method ran
    knows_wearer: bool  # throughout


def separate(samples: ArrayLike, rate: int, **settings: Any) -> Tracks:
    """Split (sample, channel), as floats at full scale ±1, int16 or int32. The keywords are those of `Settings`."""
    audio, chosen = as_floats(samples), Settings(**settings)
    blocks = [audio[start : start + BLOCK] for start in range(0, len(audio), BLOCK)]
    job = Job(Input(iter(blocks), rate, audio.shape[1], len(audio), depth(blocks), [], {}), chosen)
    tracks = Tracks.join(job.run())
    for note in job.notes + _reasons(tracks.spans):  # there is no report to carry them
        warnings.warn(note, stacklevel=2)
    return tracks


def separate_file(
    source: Name | Sequence[Name],
    folder: Name,
    *,
    force: bool = False,
    plot: bool = False,
    keep_input: bool = False,
    progress: Progress | None = None,
    **settings: Any,
) -> Report:
    """Write self.flac, ambient.flac, speech.txt, others.txt and metadata.json to `folder`.

    Several sources are the channels of one take, in order. `keep_input` adds the reference microphone as input.flac.
    The other keywords are those of `Settings`.
    """
    files = Files([source] if isinstance(source, str | os.PathLike) else list(source))
    if not files.inputs:
        raise NeckbandError("no file is named. Give at least one.")
    writing = Writing(force, plot, keep_input)
    refuse_to_replace(Path(folder), writing.files, force, identities(files.inputs))
    return separate_into(files, Path(folder), Settings(**settings), writing, progress)


def separate_into(
    source: Source, folder: Path, settings: Settings, writing: Writing, progress: Progress | None
) -> Report:
    with contextlib.ExitStack() as stack:
        sound = source.open(stack)
        job, rate, notes = Job(sound, settings), sound.rate, sound.notes
        force, plot, keep_input, run = writing
        out = stack.enter_context(Outputs(folder, rate, job.bits, force, writing.tracks, sound.mode, run=run))
        out.tags = sound.tags or {}
        if plot:
            from neckband.files.plot import Plot

            picture, picture_path = Plot(rate, job.layout), out.path(PLOT)
            job.blocks = picture.watch(job.blocks)
        turns, others = Turns(), OtherSpeech(rate)
        spans: list[Span] = []
        for tracks in job.run(progress):
            out.write("self", tracks.self)
            out.write("ambient", tracks.ambient)
            if keep_input:
                out.write("input", tracks.self + tracks.ambient)
            out.turns += turns.add(tracks.speaking)
            others.add(tracks)
            extend_spans(spans, tracks.spans)
            if plot:
                picture.add(tracks)
        out.turns += turns.finish()
        out.others = others.finish()
        notes += _reasons(spans)
        out.metadata = sound.metadata | _metadata(job, spans)
        if plot:
            picture.save(picture_path, out.turns)
    in_seconds = [(start / rate, stop / rate) for start, stop in out.turns]
    methods: list[str] = list(dict.fromkeys(span.status.rung for span in spans))
    return Report(folder, spans[-1].stop / rate, in_seconds, methods, notes, out.metadata["knows_wearer"])


def _reasons(spans: Iterable[Span]) -> list[str]:
    return list(dict.fromkeys(span.status.reason for span in spans if span.status.reason))


def _metadata(job: Job, spans: Sequence[Span]) -> dict[str, Any]:
    return {
        "air": job.layout.air,
        "body": job.layout.body,
        "method": job.settings.method,
        "arithmetic": job.settings.arithmetic,
        "gain_db": job.settings.gain_db,
        "knows_wearer": all(span.status.knows_wearer for span in spans),
        "spans": [
            {
                "start": start,
                "stop": stop,
                "method": status.rung,
                "reason": status.reason,
                "health": status.health,
                "knows_wearer": status.knows_wearer,
            }
            for start, stop, status in spans
        ],
        "notes": job.notes,
    }
