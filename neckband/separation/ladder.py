"""Which method runs, on which microphones, and why: the method asked for, then mono, then the plain reference."""

import logging
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from neckband.core.arrays import Floats
from neckband.core.methods import ABILITIES
from neckband.core.options import Arithmetic, Layout, Method
from neckband.core.tracks import WORKING, Health, Rung, Status
from neckband.separation.engine import Engine, Estimate
from neckband.separation.health import WINDOWS_PER_SECOND
from neckband.separation.ilrma.options import IlrmaOptions

log = logging.getLogger(__name__)

FIRST_RETRY, LONGEST_RETRY = 10, 600  # seconds of audio before a rung that failed is tried again; it doubles
SYMPTOMS: dict[Health, str] = {
    "dead": "is dead",
    "stuck": "is stuck at one value",
    "noise": "gives only noise",
    "off-skin": "does not hear the wearer, and seems to be off the skin",
    "hum": "does not hear the wearer, and only hums",
    "rumble": "does not hear the wearer, and only rumbles",
    "hiss": "does not hear the wearer, and only hisses",
    "swapped": "does not hear the wearer, and seems to be swapped with an air microphone",
}
NUMBERS = {2: "two", 3: "three"}


class Choice(NamedTuple):
    """What to run. A change of it starts a new engine."""

    rung: Rung
    channels: tuple[int, ...]  # what the engine hears: the reference first, and the body channel, if any, last


class _Failure(NamedTuple):
    reason: str
    wait: int  # seconds
    until: int  # the sample at which to try again


class Unseparated:
    """The lowest rung: everything is ambient."""

    lag = 0

    def __init__(self, rate: int) -> None:
        self.block = rate // WINDOWS_PER_SECOND

    def step(self, samples: Floats) -> Estimate:
        return Estimate(np.zeros(self.block, np.float32), np.zeros(self.block, np.bool_))


@dataclass
class Ladder:
    """Chooses the rung from the microphones' health, the caller's limits and recent failures, and builds its engine."""

    rate: int
    layout: Layout
    method: Method
    arithmetic: Arithmetic
    spare_reference: bool
    full_chain: bool
    ilrma: IlrmaOptions
    _limits: list[tuple[int, str]] = field(default_factory=list)  # the caller's: (greatest height, reason)
    _failures: dict[Rung, _Failure] = field(default_factory=dict)

    def step_down(self, below: Rung, reason: str) -> None:
        self._limits.append((max(0, ABILITIES[below].height - 1), reason))

    def step_up(self) -> None:
        del self._limits[-1:]

    def fail(self, rung: Rung, error: Exception, position: int) -> None:
        last = self._failures.get(rung)
        again = last is not None and position < last.until + LONGEST_RETRY * self.rate
        wait = min(2 * last.wait, LONGEST_RETRY) if last and again else FIRST_RETRY
        reason = f"the {rung} method failed ({type(error).__name__}: {error})"
        self._failures[rung] = _Failure(reason, wait, position + wait * self.rate)
        log.debug("%s", reason, exc_info=error)

    def choose(self, health: dict[int, Health], sensor: Health, position: int) -> tuple[Choice, Status]:
        """The best method that works at this sample, with the reasons why it is not a better one.

        `health` is what the signals alone show. `sensor` is an engine's verdict on the body sensor. It never takes
        that engine off the ladder, since only it can tell when the sensor recovers.
        """
        body = self.layout.body
        body_gives_signal = body is not None and health[body] in WORKING
        # An engine that must keep a failed reference cannot tell that from a fault of the body sensor.
        has_reference = self.spare_reference or health[self.layout.air[0]] in WORKING
        if body is not None and body_gives_signal and has_reference and sensor != "ok":
            health = health | {body: sensor}
        reasons = [self._symptom(channel, state) for channel, state in health.items() if state not in WORKING]
        air = tuple(channel for channel in self.layout.air if health[channel] in WORKING)
        if (first := self.layout.air[0]) not in air:
            if air and self.spare_reference:
                reasons.append(f"channel {air[0]} is the reference instead")
            else:
                reasons.append(f"the tracks still sum to channel {first}: name a working air microphone first")
                air = (first, *air)
        rung = self._highest_rung(len(air), body_gives_signal, position, reasons)
        channels = (air if body is None else (*air, body)) if ABILITIES[rung].spatial else air[:1]
        with_body = body is not None and health[body] in WORKING
        return Choice(rung, channels), Status(rung, "; ".join(dict.fromkeys(reasons)), air[0], health, with_body)

    def _highest_rung(self, air_count: int, body_gives_signal: bool, position: int, reasons: list[str]) -> Rung:
        """The highest rung that can run. For each that it skips, it adds why to `reasons`."""
        rungs: tuple[Rung, ...] = self.method, "mono"
        for rung in rungs:
            able = ABILITIES[rung]
            if able.spatial and not body_gives_signal:
                if self.layout.body is not None and not able.watches_body:
                    continue
                if air_count < able.air_without_body:
                    needs = f"a body microphone, or {NUMBERS[able.air_without_body]} air microphones"
                    reasons.append(f"the {rung} method needs {needs}")
                    continue
            if not (objection := self._objection(rung, position)):
                return rung
            reasons.append(objection)
        return "unseparated"

    def build(self, choice: Choice, sensor: Health = "ok") -> Engine:
        # Each method is imported only if it runs: start-up counts.
        body = self.layout.body in choice.channels
        match choice.rung:
            case "guided":
                from neckband.separation.guided import Guided

                return Guided(self.rate, len(choice.channels) - body, sensor if body else None)
            case "ilrma":
                from neckband.separation.ilrma.live import LiveIlrma

                count = len(choice.channels)
                return LiveIlrma(self.rate, count, body=body, options=self.ilrma, arithmetic=self.arithmetic)
            case "mono":
                from neckband.separation.mono import Mono

                return Mono(self.rate, self.arithmetic, self.full_chain)
            case "unseparated":
                return Unseparated(self.rate)

    def _symptom(self, channel: int, state: Health) -> str:
        return (
            f"the {'body' if channel == self.layout.body else 'air'} microphone on channel {channel} {SYMPTOMS[state]}"
        )

    def _objection(self, rung: Rung, position: int) -> str:
        for height, reason in self._limits:
            if ABILITIES[rung].height > height:
                return reason or "asked to step down"
        failure = self._failures.get(rung)
        return failure.reason if failure and position < failure.until else ""
