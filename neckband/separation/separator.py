"""The one streaming interface, for files, the recorder and Python users alike.

Engines step, and health is judged, at sample numbers that do not depend on how the input was cut, so neither does the
output. The input is kept until its output has gone out. A new rung therefore starts at the very sample where the old
one stopped, whatever their lags.
"""

import copy
import logging
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Protocol, cast

import numpy as np
from numpy.typing import NDArray

from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.core.methods import ABILITIES
from neckband.core.options import ARITHMETICS, MAX_RATE, METHODS, MIN_RATE, Arithmetic, Layout, Method
from neckband.core.tracks import WORKING, Health, Span, Tracks
from neckband.dsp._samples import is_plain
from neckband.separation.backlog import Backlog
from neckband.separation.engine import Engine, Estimate
from neckband.separation.health import HealthMonitor
from neckband.separation.ilrma.options import IlrmaOptions
from neckband.separation.ladder import Choice, Ladder
from neckband.separation.split import split

log = logging.getLogger(__name__)

MOST_CHANNELS = 256  # more is (channel, sample) given by mistake
OPENING_SECONDS, OPENING_SPEECH_SECONDS = 15, 4  # a warm start listens until it has heard either
NOTHING = Tracks(np.zeros(0, np.float32), np.zeros(0, np.float32), np.zeros(0, np.bool_), ())


class Adaptive(Protocol):
    """An engine whose method `adapts`."""

    def save(self) -> bytes: ...
    def restore(self, state: bytes) -> None: ...


class Watchful(Protocol):
    """An engine whose method `watches_body`."""

    body_gives_signal: bool  # by the health monitor, which needs no speech to find a dead sensor


class Separator:
    """Splits sound into the wearer's speech and the rest. The two tracks sum to the reference, on a grid of `bits`.

    `spare_reference` lets another air microphone stand in for a dead reference. `wary` gives up the body microphone
    at the first sign of a fault, so that less of the wearer's voice passes for ambient. `full_chain` makes mono run all
    three of its stages. After n samples have gone in, at least n − `delay` have come out.
    """

    def __init__(
        self,
        rate: int,
        layout: Layout,
        method: Method = "guided",
        *,
        arithmetic: Arithmetic = "float",
        bits: int = 24,
        spare_reference: bool = False,
        wary: bool = False,
        full_chain: bool = False,
        ilrma: IlrmaOptions | None = None,
    ) -> None:
        if not MIN_RATE <= rate <= MAX_RATE or rate != int(rate):
            raise NeckbandError(f"Cannot separate at {rate} Hz. Resample to between {MIN_RATE} and {MAX_RATE} Hz.")
        _check_choice("method", method, METHODS)
        _check_choice("arithmetic", arithmetic, ARITHMETICS)
        _check_choice("bits", bits, (16, 24))
        self._rate, self._layout, self._bits = int(rate), layout, bits
        self._width = max(layout.channels) + 1
        self._health_monitor = HealthMonitor(self._rate, layout, wary)
        self._ladder = Ladder(
            self._rate, layout, method, arithmetic, spare_reference, full_chain, ilrma or IlrmaOptions()
        )
        self._sensor: Health = "ok"  # the engine's verdict on the body microphone; kept when the engine changes
        self._choice, self.status = self._ladder.choose(self._health_monitor.health, self._sensor, 0)
        self._engine: Engine | None = self._ladder.build(self._choice)
        # No rung may hold samples longer than this, and the lower ones wait for about one window of the monitor.
        lower = self._ladder.build(Choice("mono", layout.air[:1]))
        self.delay = max(engine.lag + engine.block - 1 for engine in (self._engine, lower))
        self._backlog = Backlog(layout.channels, self.delay + self._health_monitor.window)
        self._adaptation = b""
        self._ready: list[Tracks] = []
        self._fed = 0  # samples that the engine has taken
        self._done = 0  # samples that have gone out
        self._check_at = self._health_monitor.window
        self._due = self._check_at  # nothing happens until this many samples have come in

    def process(self, samples: NDArray[np.floating[Any]]) -> Tracks:
        """Takes any number of samples, as (sample, channel) with full scale ±1. Returns those that are ready."""
        rest, backlog = self._checked(samples), self._backlog
        while backlog.end + len(rest) >= self._due:
            count = self._due - backlog.end
            backlog.append(rest[:count])
            rest = rest[count:]
            if backlog.end == self._check_at:
                self._judge()
            self._run()
        backlog.append(rest)
        return self._take()

    def flush(self) -> Tracks:
        """Returns the rest. More samples may follow, as after a gap; what was learned is kept."""
        if self._done < self._backlog.end:
            self._judge()
            self.save()  # before the engine learns from the silence that pushes the rest out
            while self._done < self._backlog.end:
                self._step()
            self._engine, self._fed = None, self._done
            self._due = self._backlog.end + 1
        return self._take()

    def warmed(self, blocks: Iterable[Floats]) -> Iterator[Floats]:
        """Gives back the blocks of a recording, for `process`, after learning the wearer from its opening."""
        rest, opening = iter(blocks), deque[Floats]()
        if ABILITIES[self._choice.rung].adapts:
            listener = copy.deepcopy(self)
            listener._listen(rest, opening)
            self.restore(listener.save())
            del listener
        while opening:
            yield opening.popleft()
        yield from rest

    def _listen(self, blocks: Iterator[Floats], opening: deque[Floats]) -> None:
        """Moves blocks to `opening`. It stops on a whole second, so how they were cut does not matter."""
        heard = speech = 0
        for block in blocks:
            opening.append(block)
            while len(block):
                second, block = np.split(block, [self._rate - heard % self._rate])
                speech += int(np.count_nonzero(self.process(second).speaking))
                heard += len(second)
                enough = heard >= OPENING_SECONDS * self._rate or speech >= OPENING_SPEECH_SECONDS * self._rate
                if enough and heard % self._rate == 0:
                    return

    def step_down(self, reason: str) -> None:
        """Keeps below the present rung until `step_up`: for a caller that finds it too slow."""
        self._ladder.step_down(self.status.rung, reason)
        self._reconsider()

    def step_up(self) -> None:
        """Undoes the last `step_down`."""
        self._ladder.step_up()
        self._reconsider()

    def save(self) -> bytes:
        """What the guided method has learned with every microphone working. Empty if it has not run."""
        if self._engine and self._adapts():
            self._adaptation = cast(Adaptive, self._engine).save()
        return self._adaptation

    def restore(self, state: bytes) -> None:
        """Starts from what `save` gave. Damaged or mismatched state is logged and ignored."""
        self._adaptation = state
        if state and self._engine and self._adapts():
            cast(Adaptive, self._engine).restore(state)

    def _adapts(self) -> bool:
        return ABILITIES[self._choice.rung].adapts and self._choice.channels == self._layout.channels

    def _checked(self, samples: NDArray[Any]) -> Floats:
        """As (sample, channel), held to full scale."""
        samples = np.asarray(samples)
        if samples.ndim == 1:
            samples = samples[:, None]
        if samples.dtype.kind != "f" or samples.ndim != 2 or not self._width <= samples.shape[1] <= MOST_CHANNELS:
            raise NeckbandError(
                f"Got {samples.dtype} samples of shape {samples.shape}. "
                f"Give floats, full scale ±1, as (sample, channel) with at least {self._width} channels."
            )
        if is_plain(samples):
            return samples
        finite = np.isfinite(samples)
        if np.count_nonzero(finite) < finite.size:
            index, channel = np.unravel_index(finite.argmin(), finite.shape)
            seconds = (self._backlog.end + index) / self._rate
            raise NeckbandError(
                f"Channel {channel} holds {samples[index, channel]} at {seconds:.3f} s. "
                "Replace the samples that are not finite numbers, or export the recording again."
            )
        return samples.clip(-1, 1, out=np.empty_like(samples, np.float32))

    def _judge(self) -> None:
        end = self._backlog.end
        if end > (start := self._check_at - self._health_monitor.window):
            self._health_monitor.observe(self._backlog.read(self._layout.channels, start, end))
        self._check_at = end + self._health_monitor.window
        self._reconsider()

    def _reconsider(self) -> None:
        choice, status = self._ladder.choose(self._health_monitor.health, self._sensor, self._backlog.end)
        if (status.rung, status.reason) != (self.status.rung, self.status.reason):
            log.info("Separating with %s%s", status.rung, status.reason and f": {status.reason}")
        self.status = status
        if choice != self._choice:
            self.save()
            self._choice, self._engine, self._fed = choice, None, self._done
            if self._done:  # otherwise the first check of health is still awaited
                self._due = self._backlog.end + 1

    def _run(self) -> None:
        while self._engine is None or self._fed + self._engine.block <= self._backlog.end:
            self._step()
        self._due = min(self._check_at, self._fed + self._engine.block)
        self._backlog.release(min(self._done, self._check_at - self._health_monitor.window))

    def _step(self) -> None:
        """Builds the engine, or runs it for one block. If that fails, steps down."""
        try:
            if self._engine is None:
                self._engine = self._ladder.build(self._choice, self._sensor)
                self.restore(self._adaptation)
                return
            if ABILITIES[self._choice.rung].watches_body and self._layout.body is not None:
                health = self._health_monitor.health[self._layout.body]
                cast(Watchful, self._engine).body_gives_signal = health in WORKING
            block, lag = self._engine.block, self._engine.lag
            estimate = self._engine.step(self._backlog.read(self._choice.channels, self._fed, self._fed + block))
            if estimate.voice.shape != (block,) or not (is_plain(estimate.voice) or np.isfinite(estimate.voice).all()):
                raise ArithmeticError("its output is not a block of finite numbers")
        except Exception as error:
            if ABILITIES[self._choice.rung].height == 0:
                raise
            if self._adapts():
                self._adaptation = b""  # it may be the cause
            self._engine = None
            self._ladder.fail(self._choice.rung, error, self._backlog.end)
            self._reconsider()
            return
        self._emit(estimate, self._fed - lag)
        self._fed += block
        if estimate.body not in (None, self._sensor) and self._fed <= self._backlog.end:  # padding proves nothing
            self._sensor = estimate.body
            self._reconsider()

    def _emit(self, estimate: Estimate, first: int) -> None:
        """Sends out the part of an estimate, which begins at sample `first`, that is new and not padding."""
        start, stop = self._done, min(first + len(estimate.voice), self._backlog.end)
        if start < stop:
            new = slice(start - first, stop - first)
            reference = self._backlog.read(self._choice.channels[:1], start, stop)[0]
            # Where the reference is digital silence, any voice has leaked from nearby frames or other microphones.
            has_sound = reference[0] or reference[-1] or reference.any()
            own, ambient = split(reference, estimate.voice[new] if has_sound else reference, self._bits)
            self._ready.append(Tracks(own, ambient, estimate.speaking[new].copy(), (Span(start, stop, self.status),)))
            self._done = stop

    def _take(self) -> Tracks:
        if not self._ready:
            return NOTHING
        ready, self._ready = self._ready, []
        return Tracks.join(ready) if len(ready) > 1 else ready[0]


def _check_choice(name: str, value: object, valid: tuple[object, ...]) -> None:
    if value not in valid:
        raise NeckbandError(f"{value!r} is no choice for {name}. Use one of {', '.join(map(str, valid))}.")
