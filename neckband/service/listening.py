"""The commands that listen in on the running recorder: meters, capture and inspect."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from queue import Empty

import numpy as np

from neckband.config import Config
from neckband.core import pcm
from neckband.core.arrays import Floats
from neckband.core.errors import NeckbandError
from neckband.service.control import Message, Replies
from neckband.service.pause import Pause
from neckband.service.pipeline import LiveBlock, Pipeline
from neckband.service.reader import BlockFormat, Interruption

MOST_LISTENERS = 24  # half of the control socket's clients, so that `pause` can always connect
LONGEST_CAPTURE_SECONDS = 600
LONGEST_INSPECTION_SECONDS = 10
PATIENCE_SECONDS = 20
SILENCE_DB = -99


def requested_seconds(request: Message, most: float, required: bool = True) -> float:
    """The request's `seconds`; 0 if it has none and needs none."""
    seconds = request.get("seconds")
    if seconds is None and not required:
        return 0
    if not isinstance(seconds, int | float) or not 0 < seconds <= most:
        raise NeckbandError(f"the length of time must be above 0 s and at most {most:,.0f} s.")
    return seconds


def level(samples: Floats) -> Message:
    peak = float(np.abs(samples).max(initial=0))
    mean = float(samples.std()) if len(samples) else 0  # without any DC offset
    level_db, peak_db = (round(20 * float(np.log10(max(x, 10 ** (SILENCE_DB / 20)))), 1) for x in (mean, peak))
    return {"level_db": level_db, "peak_db": peak_db, "clipping": peak >= pcm.FULL_SCALE}


def speaking(block: LiveBlock | None) -> bool | None:
    """Whether the wearer speaks in this block. None if the method cannot tell."""
    if block and block.tracks.spans and block.tracks.spans[-1].status.knows_wearer:
        return bool(block.tracks.speaking.any())
    return None


class Listening:
    """Answers those three commands from copies of the live stream."""

    def __init__(self, config: Config, pipeline: Pipeline, pause: Pause, state: Callable[[], str]) -> None:
        self._config, self._pipeline, self._pause, self._state = config, pipeline, pause, state
        self._listener_slots = threading.Semaphore(MOST_LISTENERS)
        self._inspecting = threading.Lock()

    def meters(self, request: Message) -> Replies:
        left = requested_seconds(request, 1e9, required=False) or np.inf
        roles = dict.fromkeys(self._config.air, "air") | {self._config.body: "body"}
        tracks = None
        with self._stream() as stream:
            for item in stream:
                if isinstance(item, LiveBlock):
                    tracks = item.tracks if item.tracks.spans or not tracks else tracks  # they come in bursts
                    health = self._pipeline.separator.status.health
                    inputs = [
                        {"name": f"{slot} {roles.get(slot, 'idle')}", "health": health.get(slot, "ok")} | level(samples)
                        for slot, samples in enumerate(item.samples.T)
                    ]
                    outputs = [
                        {"name": name, "health": "ok"} | level(getattr(tracks, name)) for name in ("self", "ambient")
                    ]
                    wearer = speaking(LiveBlock(item.samples, tracks))
                    yield {"state": self._state(), "speaking": wearer, "levels": inputs + outputs}
                    left -= len(item.samples) / self._pipeline.form.rate
                elif isinstance(item, Interruption):
                    tracks = None
                    yield {"state": self._state(), "speaking": None, "levels": []}
                    left -= item.samples / self._pipeline.form.rate
                if left <= 0:
                    return

    def capture(self, request: Message) -> Replies:
        config, (rate, bits) = self._config, self._pipeline.form
        left = max(round(requested_seconds(request, LONGEST_CAPTURE_SECONDS) * rate), 1)
        if config.sampling or not config.tracks:
            setting = "`sampling`" if config.sampling else "`tracks = []`"
            raise NeckbandError(
                f"the config's {setting} keeps this audio from being stored, so it is not given out either.\n"
                "`neckband meters` and `neckband doctor` check the microphones without it."
            )
        track = request.get("track") or ("ambient" if "ambient" in config.tracks else config.tracks[0])
        if track not in config.tracks:
            raise NeckbandError(
                f"the config's `tracks` allows only {' and '.join(config.tracks)}.\n"
                "Choose one with --track, or add it to the config and restart the recorder."
            )
        channels = len(config.microphones) if track == "raw" else 1
        form: Message = {"rate": rate, "bits": bits, "channels": channels, "frames": left}
        with self._stream() as stream:
            for block in self._sound(stream):
                samples = self._track(block, track)[:left]
                if form:  # only now, so that a refusal leaves no empty file
                    yield form
                    form = {}
                if len(samples):
                    yield {"data": pcm.pack(pcm.integers(samples, bits), bits // 8)}
                if not (left := left - len(samples)):
                    return

    def inspect(self, request: Message) -> Replies:
        from neckband.capture.slot_profile import profile_slots

        config, rate = self._config, self._pipeline.form.rate
        wanted = max(round(requested_seconds(request, LONGEST_INSPECTION_SECONDS) * rate), 1)
        if not self._inspecting.acquire(blocking=False):  # it is the one request that costs real CPU and memory
            raise NeckbandError("the recorder is checking its microphones for someone else. Try again in a moment.")
        try:
            blocks = []
            with self._stream() as stream:
                for block in self._sound(stream):
                    blocks.append(block.samples[:wanted])
                    if not (wanted := wanted - len(blocks[-1])):
                        break
            profile = profile_slots(np.concatenate(blocks), rate)
        finally:
            self._inspecting.release()
        layout = {"air": config.air, "body": config.body, "idle": config.idle}
        yield {"rate": rate, "channels": blocks[0].shape[1], **layout, "measures": profile}

    def _track(self, block: LiveBlock, track: str) -> Floats:
        if self._config.one_sided and not all(span.status.knows_wearer for span in block.tracks.spans):
            raise NeckbandError("the wearer cannot be told from other talkers just now.\nSee `neckband status`.")
        if track == "raw":
            return block.samples[:, self._config.microphones]
        if track == "body":
            return block.samples[:, self._config.microphones[-1]]
        return block.tracks.self if track == "self" else block.tracks.ambient

    def _sound(self, stream: Iterator[LiveBlock | Interruption | BlockFormat]) -> Iterator[LiveBlock]:
        for item in stream:
            if reason := self._pause.reason():
                raise NeckbandError(f"the recorder is paused ({reason}), so it does not listen.")
            if isinstance(item, LiveBlock):
                yield item
            elif isinstance(item, BlockFormat) or item.cause == "no-card":
                raise NeckbandError("the recorder has no sound card just now.\nSee `neckband status`.")

    @contextlib.contextmanager
    def _stream(self) -> Iterator[Iterator[LiveBlock | Interruption | BlockFormat]]:
        def items() -> Iterator[LiveBlock | Interruption | BlockFormat]:
            while not listener.overflowed:
                try:
                    yield listener.queue.get(timeout=PATIENCE_SECONDS)
                except Empty:
                    raise NeckbandError("no sound is arriving.\nSee `neckband status`.") from None
            raise NeckbandError("this side takes the sound more slowly than it comes.\nWrite it to a file with -o.")

        if not self._listener_slots.acquire(blocking=False):
            raise NeckbandError(f"{MOST_LISTENERS} others are listening. Close a `neckband meters` or `capture`.")
        try:
            with self._pipeline.listener() as listener:
                yield items()
        finally:
            self._listener_slots.release()
