"""The commands that listen in on the running recorder: meters, capture and inspect."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from queue import Empty

import numpy as np

from neckband import pcm
from neckband.arrays import Floats
from neckband.config import Config
from neckband.errors import NeckbandError
from neckband.service.control import Message, Replies
from neckband.service.pause import Pause
from neckband.service.pipeline import Heard, Pipeline
from neckband.service.reader import Form, Gap

MOST_LISTENERS = 24  # half the seats, so that `pause` always finds one
LONGEST_CAPTURE_SECONDS = 600
LONGEST_INSPECTION_SECONDS = 10
PATIENCE_SECONDS = 20
SILENCE_DB = -99


def number(request: Message, most: float, required: bool = True) -> float:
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


def speaking(heard: Heard | None) -> bool | None:
    """None when nothing can tell."""
    if heard and heard.tracks.spans and heard.tracks.spans[-1].status.knows_wearer:
        return bool(heard.tracks.speaking.any())
    return None


class Listening:
    def __init__(self, config: Config, pipeline: Pipeline, pause: Pause, state: Callable[[], str]) -> None:
        self._config, self._pipeline, self._pause, self._state = config, pipeline, pause, state
        self._seats = threading.Semaphore(MOST_LISTENERS)
        self._inspecting = threading.Lock()

    def meters(self, request: Message) -> Replies:
        left = number(request, 1e9, required=False) or np.inf
        roles = dict.fromkeys(self._config.air, "air") | {self._config.body: "body"}
        tracks = None
        with self._stream() as stream:
            for item in stream:
                if isinstance(item, Heard):
                    tracks = item.tracks if item.tracks.spans or not tracks else tracks  # they come in bursts
                    health = self._pipeline.separator.status.health
                    inputs = [
                        {"name": f"{slot} {roles.get(slot, 'idle')}", "health": health.get(slot, "ok")} | level(samples)
                        for slot, samples in enumerate(item.samples.T)
                    ]
                    outputs = [
                        {"name": name, "health": "ok"} | level(getattr(tracks, name)) for name in ("self", "ambient")
                    ]
                    wearer = speaking(Heard(item.samples, tracks))
                    yield {"state": self._state(), "speaking": wearer, "levels": inputs + outputs}
                    left -= len(item.samples) / self._pipeline.form.rate
                elif isinstance(item, Gap):
                    tracks = None
                    yield {"state": self._state(), "speaking": None, "levels": []}
                    left -= item.samples / self._pipeline.form.rate
                if left <= 0:
                    return

    def capture(self, request: Message) -> Replies:
        config, (rate, bits) = self._config, self._pipeline.form
        left = max(round(number(request, LONGEST_CAPTURE_SECONDS) * rate), 1)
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
            for heard in self._sound(stream):
                samples = self._track(heard, track)[:left]
                if form:  # only now, so that a refusal leaves no empty file
                    yield form
                    form = {}
                if len(samples):
                    yield {"data": pcm.pack(pcm.integers(samples, bits), bits // 8)}
                if not (left := left - len(samples)):
                    return

    def inspect(self, request: Message) -> Replies:
        from neckband.capture.measures import measure

        config, rate = self._config, self._pipeline.form.rate
        wanted = max(round(number(request, LONGEST_INSPECTION_SECONDS) * rate), 1)
        if not self._inspecting.acquire(blocking=False):  # it is the one request that costs real CPU and memory
            raise NeckbandError("the recorder is checking its microphones for someone else. Try again in a moment.")
        try:
            blocks = []
            with self._stream() as stream:
                for heard in self._sound(stream):
                    blocks.append(heard.samples[:wanted])
                    if not (wanted := wanted - len(blocks[-1])):
                        break
            measures = measure(np.concatenate(blocks), rate)
        finally:
            self._inspecting.release()
        layout = {"air": config.air, "body": config.body, "idle": config.idle}
        yield {"rate": rate, "channels": blocks[0].shape[1], **layout, "measures": measures}

    def _track(self, heard: Heard, track: str) -> Floats:
        if self._config.one_sided and not all(span.status.knows_wearer for span in heard.tracks.spans):
            raise NeckbandError("the wearer cannot be told from other talkers just now.\nSee `neckband status`.")
        if track == "raw":
            return heard.samples[:, self._config.microphones]
        if track == "body":
            return heard.samples[:, self._config.microphones[-1]]
        return heard.tracks.self if track == "self" else heard.tracks.ambient

    def _sound(self, stream: Iterator[Heard | Gap | Form]) -> Iterator[Heard]:
        for item in stream:
            if reason := self._pause.reason():
                raise NeckbandError(f"the recorder is paused ({reason}), so it does not listen.")
            if isinstance(item, Heard):
                yield item
            elif isinstance(item, Form) or item.cause == "no-card":
                raise NeckbandError("the recorder has no sound card just now.\nSee `neckband status`.")

    @contextlib.contextmanager
    def _stream(self) -> Iterator[Iterator[Heard | Gap | Form]]:
        def items() -> Iterator[Heard | Gap | Form]:
            while not tap.overflowed:
                try:
                    yield tap.queue.get(timeout=PATIENCE_SECONDS)
                except Empty:
                    raise NeckbandError("no sound is arriving.\nSee `neckband status`.") from None
            raise NeckbandError("this side takes the sound more slowly than it comes.\nWrite it to a file with -o.")

        if not self._seats.acquire(blocking=False):
            raise NeckbandError(f"{MOST_LISTENERS} others are listening. Close a `neckband meters` or `capture`.")
        try:
            with self._pipeline.tap() as tap:
                yield items()
        finally:
            self._seats.release()
