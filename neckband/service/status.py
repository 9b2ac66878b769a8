"""The recorder's account of itself, worked out only when someone asks."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

from neckband.capture.slots import is_constant
from neckband.config import Config
from neckband.service import board
from neckband.service.control import Message
from neckband.service.listening import level, speaking
from neckband.service.panel import Key, Led
from neckband.service.pause import Pause
from neckband.service.pipeline import STUCK_SECONDS, LiveBlock, Pipeline
from neckband.service.reader import Reader
from neckband.service.runtime import read_or_empty
from neckband.service.storing import Storing
from neckband.service.wording import spoken
from neckband.storage.format.clock import boot_seconds

RECENT_SECONDS = 300  # for which an overrun counts against health
STALL_SECONDS = 5
FEW_HOURS = 1
MUTE_CARD = "the sound card gives no sound. Check the microphones' power and cables, and run `neckband doctor`."
MAY_SWAP = "memory cannot be locked, so sound may reach swap. Run it as the service, or `sudo swapoff -a`."


class StatusReporter:
    """Gathers the state and the problems of the recorder's parts."""

    def __init__(
        self,
        config: Config,
        reader: Reader,
        pipeline: Pipeline,
        storing: Storing,
        pause: Pause,
        panel: Sequence[Led | Key],
        may_swap: bool,
    ) -> None:
        self._config, self._reader, self._pipeline, self._storing = config, reader, pipeline, storing
        self._pause, self._panel = pause, panel
        self._started_at = boot_seconds()
        self.swap_problem = MAY_SWAP if may_swap and "\n" in read_or_empty(Path("/proc/swaps")) else None

    def state(self) -> str:
        if self._pause.reason():
            return "paused"
        if self._reader.error:
            return "waiting for card"
        return "recording" if self._storing.writer.status.storing and not self._pipeline.stuck else "not storing"

    def status(self) -> Message:
        config, pace, storing = self._config, self._pipeline.pace, self._storing
        separation, readings = self._pipeline.separator.status, board.readings()
        problems = [problem.replace("\n", " ") for problem in self._problems(bool(readings["throttled"])) if problem]
        return {
            "health": "degraded" if problems else "healthy",
            "state": self.state(),
            "problems": problems,
            "uptime_seconds": round(boot_seconds() - self._started_at, 1),
            "paused": self._pause.reason(),
            "card": self._card(),
            "method": {"wanted": config.method, "used": separation.rung, "why": separation.reason},
            "channels": list(self._channels()),
            "speaking": speaking(self._latest_block()),
            "load": round(pace.load, 4),
            "too_slow": pace.steps_down > 0,
            "worst_block_ms": round(1000 * max(pace.recent.copy()), 1),
            "block_deadline_ms": round(1000 * pace.block_seconds, 1),
            "overruns": self._reader.overruns,
            "gaps": storing.gaps,
            "gap_seconds": round(storing.gap_seconds, 3),
            "last_gap": storing.last_gap,
            "store": self._store(),
            "clock_sure": self._pause.clock_sure,
            "board": readings,
        }

    def _latest_block(self) -> LiveBlock | None:
        return None if self._pause.reason() else self._pipeline.latest

    def _problems(self, throttled: bool) -> Iterator[str | None]:
        store, separation = self._storing.writer.status, self._pipeline.separator.status
        yield str(self._reader.error or "")
        yield MUTE_CARD if self._reader.is_mute else None
        yield store.why
        if self._storing.stalled_seconds > STALL_SECONDS:
            yield f"the disk has not answered for {spoken(self._storing.stalled_seconds)}. Look in `dmesg`."
        elif self._pipeline.stuck:
            yield f"no sound has arrived for over {spoken(STUCK_SECONDS)}. Look in `dmesg`."
        if store.storing and store.hours_left < FEW_HOURS and self._config.when_full == "stop":
            yield "the store has room for less than an hour. Collect it with `neckband pull --free`."
        yield separation.reason
        if clipping := [str(slot) for slot, health in separation.health.items() if health == "clipping"]:
            yield f"clipping in slot {', '.join(clipping)}. Lower the gain with `alsamixer`."
        if (since := boot_seconds() - self._reader.last_overrun) < RECENT_SECONDS:
            yield f"the sound card overran {spoken(since)} ago. Look for a slow disk, or a program that takes the CPU."
        if throttled:
            yield "the board is throttled. Check its power supply and cooling."
        yield self.swap_problem
        yield from (part.problem for part in self._panel)

    def _card(self) -> Message:
        source, error = self._reader.source, self._reader.error
        return {
            "device": self._config.device,
            "rate": source and source.card_rate,
            "track_rate": source and source.rate,
            "channels": source and source.channels,
            "sample_format": source and source.sample_format,
            "rotation": source.aligner.rotation if source else 0,
            "error": error and {"kind": error.kind, "message": str(error)},
        }

    def _channels(self) -> Iterator[Message]:
        block, separation = self._latest_block(), self._pipeline.separator.status
        for slot in self._config.microphones:
            role = "body" if slot == self._config.body else "reference" if slot == separation.reference else "air"
            reading = level(block.samples[:, slot]) if block else {"level_db": None, "peak_db": None, "clipping": False}
            health = separation.health[slot] if block else "unknown"
            if block and self._reader.is_mute and is_constant(block.samples[:, slot]):
                health = "dead"  # the separator finds a fault only where another channel carries signal
            yield {"slot": slot, "role": role, "health": health, **reading}

    def _store(self) -> Message:
        config, store = self._config, self._storing.writer.status
        return {
            "path": str(config.store),
            "free_bytes": store.free_bytes,
            "hours_left": round(store.hours_left, 1) if math.isfinite(store.hours_left) else None,
            "error": store.why or None,
            "tracks": config.tracks,
            "sampling": config.sampling,
            "format": config.format,
            "encrypted": bool(config.age_recipients),
        }
