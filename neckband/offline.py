"""Separates recordings that already exist: an array in memory, or files into a folder."""

import contextlib
import operator
import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from neckband.arrays import Floats
from neckband.capture import layouts
from neckband.capture.files import BLOCK, PIPE, Name, Recording
from neckband.capture.samples import as_floats, checked, depth
from neckband.core.methods import ABILITIES
from neckband.core.output_names import LABELS, METADATA, OTHERS, PLOT
from neckband.dsp.measures.labels import OtherSpeech
from neckband.errors import NeckbandError
from neckband.options import ARITHMETICS, MAX_RATE, METHODS, MIN_RATE, Arithmetic, Layout, Method, listed
from neckband.outputs import Outputs, identities, refuse_to_replace
from neckband.separation.ilrma.options import IlrmaOptions
from neckband.separation.separator import Separator
from neckband.separation.split import split
from neckband.tracks import Span, Status, Tracks, extend_spans
from neckband.turns import Turns

Progress = Callable[[float, float | None], None]  # seconds done, and seconds in all if that is known


@dataclass(frozen=True)
class Settings:
    """The options of `neckband separate`, and the keywords of `separate` and `separate_file`."""

    method: Method = "guided"
    air: Sequence[int] | None = None
    body: int | Literal["none"] | None = None
    arithmetic: Arithmetic = "float"
    gain_db: float = 0
    full_chain: bool = False
    live: bool = False
    ilrma: IlrmaOptions | None = None

    def __post_init__(self) -> None:
        if self.air is not None:  # NumPy's integers would not go into JSON
            object.__setattr__(self, "air", tuple(map(operator.index, self.air)))
        if self.body not in (None, "none"):
            object.__setattr__(self, "body", int(self.body))
        for name, choices in ("method", METHODS), ("arithmetic", ARITHMETICS):
            if getattr(self, name) not in choices:
                raise NeckbandError(f"there is no {name} {getattr(self, name)!r}. Choose from {', '.join(choices)}.")
        if not abs(self.gain_db) <= 200:
            raise NeckbandError(f"a gain of {self.gain_db} dB is out of range. Give one from -200 to 200.")

    @property
    def whole_file(self) -> bool:
        return ABILITIES[self.method].whole_file and not self.live


class Writing(NamedTuple):
    """What goes into an output folder, and how."""

    force: bool = False
    plot: bool = False
    keep_input: bool = False
    run: str = ""  # see `Outputs`

    @property
    def tracks(self) -> list[str]:
        return ["self", "ambient", *["input"] * self.keep_input]

    @property
    def files(self) -> list[str]:
        return [*(f"{track}.flac" for track in self.tracks), LABELS, OTHERS, METADATA, *[PLOT] * self.plot]


class Input(NamedTuple):
    """Sound that is ready to be read."""

    blocks: Iterator[Floats]
    rate: int
    channels: int
    length: int | None  # samples, if that is known before reading
    bits: int
    notes: list[str]  # complete once the blocks end, as is the metadata
    metadata: dict[str, Any]
    piped: bool = False
    layout: Layout | None = None  # if the source knows it
    mode: int | None = None  # for the output files, as are the tags
    tags: dict[str, str] | None = None


class Source(Protocol):
    """Names a recording. It may be sent to another machine, and so holds no sound."""

    @property
    def label(self) -> str: ...  # for messages
    @property
    def inputs(self) -> Sequence[Name]: ...  # the files that no output may replace
    def absolute(self) -> "Source": ...
    def open(self, stack: contextlib.ExitStack) -> Input: ...


class Files(NamedTuple):
    """One file, or the files of one take."""

    inputs: Sequence[Name]

    @property
    def label(self) -> str:
        """Empty a take, whose messages name the file at fault."""
        return "" if len(self.inputs) > 1 else "the pipe" if self.inputs[0] == PIPE else os.fspath(self.inputs[0])

    def absolute(self) -> "Files":
        return Files([Path(name).absolute() for name in self.inputs])

    def open(self, stack: contextlib.ExitStack) -> Input:
        if any(Path(name).is_dir() for name in self.inputs):
            raise NeckbandError("it is a folder. Name the files in it, as in FOLDER/*.wav.")
        take = stack.enter_context(Recording(self.inputs))
        metadata = {"sources": [Path(name).name for name in self.inputs]}
        return Input(
            take.blocks(), take.rate, take.channels, take.length, take.depth(), take.notes, metadata, take.piped
        )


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
    job = _Job(Input(iter(blocks), rate, audio.shape[1], len(audio), depth(blocks), [], {}), chosen)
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
        job, rate, notes = _Job(sound, settings), sound.rate, sound.notes
        force, plot, keep_input, run = writing
        out = stack.enter_context(Outputs(folder, rate, job.bits, force, writing.tracks, sound.mode, run=run))
        out.tags = sound.tags or {}
        if plot:
            from neckband.plot import Plot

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


class _Job:
    """Refuses what it can before any work is done; `run` does the work."""

    def __init__(self, sound: Input, settings: Settings) -> None:
        blocks, rate, channels, length, bits, notes = sound[:6]
        if sound.layout and settings.air is None and settings.body is None:
            air, body = sound.layout.air, sound.layout.body
            settings = replace(settings, air=air, body="none" if body is None else body)
        if not MIN_RATE <= rate <= MAX_RATE or rate % 1:
            raise NeckbandError(f"its rate is {rate} Hz. Resample it to between {MIN_RATE} and {MAX_RATE} Hz.")
        self.rate, self.settings, self.notes, self._length = int(rate), settings, notes, length
        self.bits = 24 if settings.gain_db else bits
        try:
            self.layout = Layout.of(channels, settings.air, settings.body)
        except NeckbandError:
            if settings.air is None and settings.body is None and not sound.piped:  # a pipe is not kept waiting
                measures = layouts.look(blocks, self.rate)
                if measures and (advice := layouts.advice(measures)):
                    raise NeckbandError(advice) from None
            raise
        self.blocks = checked(blocks, self.rate, self.layout, settings.gain_db, endless=sound.piped)
        if settings.body is None and self.layout.body is not None:
            self.blocks = layouts.with_body_checked(self.blocks, self.rate, self.layout.body, notes)

    def run(self, progress: Progress | None = None) -> Iterator[Tracks]:
        def tell(samples: float) -> None:
            if progress:
                progress(samples / self.rate, max(self._length, samples) / self.rate if self._length else None)

        tell(0)
        whole = self.settings.whole_file and len(self.layout.channels) > 1
        return self._whole(tell) if whole else self._streamed(self.blocks, tell)

    def _streamed(self, blocks: Iterable[Floats], tell: Callable[[float], None]) -> Iterator[Tracks]:
        chosen, done = self.settings, 0
        separator = Separator(
            self.rate,
            self.layout,
            chosen.method,
            arithmetic=chosen.arithmetic,
            bits=self.bits,
            full_chain=chosen.full_chain,
            ilrma=chosen.ilrma,
        )
        for block in blocks if chosen.live else separator.warmed(blocks):
            yield separator.process(block)
            tell(done := done + len(block))
        yield separator.flush()

    def _whole(self, tell: Callable[[float], None]) -> Iterator[Tracks]:
        from neckband.separation.ilrma.whole import check_fits, separate_whole

        options, layout, blocks = self.settings.ilrma or IlrmaOptions(), self.layout, []
        check_fits(self._length or 1, len(layout.channels), self.rate, options)
        length = 0
        for block in self.blocks:
            blocks.append(block)
            length += len(block)
            if length > (self._length or 0):
                check_fits(length, len(layout.channels), self.rate, options)
                tell(length)
        samples = np.concatenate([block.T[list(layout.channels)] for block in blocks], axis=1)
        self._length = length
        moves = dict(zip(layout.channels, np.ptp(samples, axis=1) > 0, strict=True))
        dead, working = ([channel for channel in moves if moves[channel] == state] for state in (False, True))
        if len(working) < 2 or layout.air[0] in dead:  # the ladder knows what still works
            yield from self._streamed(blocks, tell)
            return
        blocks.clear()
        if dead:
            samples = samples[list(moves.values())]
        estimate = separate_whole(
            samples,
            self.rate,
            body=layout.body in working,
            options=options,
            arithmetic=self.settings.arithmetic,
            progress=lambda share: tell(share * length),
            microphones=1,
        )
        reason = f"ILRMA ran without channel {listed(dead)}, which is dead." if dead else ""
        status = Status(
            "ilrma", reason, layout.air[0], {channel: "dead" if channel in dead else "ok" for channel in moves}
        )
        yield Tracks(*split(samples[0], estimate.voices[0], self.bits), estimate.speaking, (Span(0, length, status),))


def _reasons(spans: Iterable[Span]) -> list[str]:
    return list(dict.fromkeys(span.status.reason for span in spans if span.status.reason))


def _metadata(job: _Job, spans: Sequence[Span]) -> dict[str, Any]:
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
