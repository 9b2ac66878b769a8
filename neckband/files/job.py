"""One recording through the separator: as a stream, or whole for ILRMA."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from neckband.capture import layouts
from neckband.capture.samples import checked
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.core.options import MAX_RATE, MIN_RATE, Layout, listed
from neckband.core.tracks import Span, Status, Tracks
from neckband.files.settings import Progress, Settings
from neckband.files.sources import Input
from neckband.separation.ilrma.options import IlrmaOptions
from neckband.separation.separator import Separator
from neckband.separation.split import split


class Job:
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
