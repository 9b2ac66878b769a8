"""The recorder: card → reader → pipeline → storing → store, a thread each, with bounded queues between."""

import contextlib
import logging
import signal
import threading
import time
from collections.abc import Callable
from queue import Empty, Full, SimpleQueue

from neckband.config import Config
from neckband.core.errors import NeckbandError
from neckband.service import system
from neckband.service.control import Control, Message, Replies
from neckband.service.listening import Listening, requested_seconds
from neckband.service.panel import Key, Led, Light
from neckband.service.pause import Pause
from neckband.service.pipeline import Pipeline
from neckband.service.reader import Reader
from neckband.service.status import StatusReporter
from neckband.service.storing import Storing
from neckband.service.wording import spoken
from neckband.storage.write import libopus

log = logging.getLogger(__name__)

TICK_SECONDS = 2
LAST_READ_SECONDS = 2  # how long a stop waits for a card that has gone quiet
LONGEST_PAUSE_SECONDS = 366 * 86400
LIGHTS: dict[str, Light] = {"recording": "on", "paused": "off"}
STOP_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


class Recorder:
    """Starts and supervises the threads, and answers `status`, `pause` and `resume`."""

    def __init__(self, config: Config, seconds: float | None = None) -> None:
        system.keep_memory_small()
        system.forbid_core_dumps()
        # Swap matters only if the store is encrypted or leaves audio out. Otherwise the disk holds it all anyway.
        may_swap = not system.keep_memory_private() and bool(config.age_recipients or not config.keeps_all_audio)
        self._config, self._seconds = config, seconds
        if config.format == "opus":
            libopus.library()  # so that its absence stops the start, and not the first segment
        self._pause = Pause(config)
        self._reader = Reader(config, self._pause, seconds)
        self._storing = Storing(config, self._reader.form)
        state = self._storing.writer.load_state() or b""
        self._pipeline = Pipeline(config, self._reader.form, state, self._storing.queue)
        self._led = Led(config.led) if config.led else None
        self._key = Key(config.key_device, config.key_code, self._toggle) if config.key_device else None
        parts = [part for part in (self._led, self._key) if part]
        self._reporter = StatusReporter(
            config, self._reader, self._pipeline, self._storing, self._pause, parts, may_swap
        )
        self._wake: SimpleQueue[None] = SimpleQueue()  # unlike an Event, safe in a signal handler
        self._failure: BaseException | None = None
        self._finished = threading.Event()
        self._stop_asked_at: float | None = None

    def run(self, control: Control) -> None:
        listening = Listening(self._config, self._pipeline, self._pause, self._reporter.state)
        control.serve(
            {"status": self._status, "pause": self._begin_pause, "resume": self._resume}
            | {"meters": listening.meters, "capture": listening.capture, "inspect": listening.inspect}
        )
        handlers = {stop: signal.getsignal(stop) for stop in STOP_SIGNALS}
        try:
            for stop, handler in handlers.items():
                if handler != signal.SIG_IGN:  # as under nohup
                    signal.signal(stop, self._ask_to_stop)
            self._supervise()
        finally:
            for stop, handler in handlers.items():
                signal.signal(stop, handler)
        self._pause.save_time_left()
        if self._led:
            self._led.show("blinking" if self._failure else "off")
        if self._failure:
            raise self._failure
        if self._seconds and not self._stop_asked_at:
            control.why_stopped = f"it finished the {spoken(self._seconds)} that were asked for"
            if not self._storing.writer.status.storing:
                raise NeckbandError(self._storing.writer.status.why)
        log.info("stopped")

    def _supervise(self) -> None:
        self._spawn("storing", lambda: self._storing.run(lambda: self._failure is not None), self._finished.set)
        self._spawn("pipeline", lambda: self._pipeline.run(self._reader.queue), lambda: self._storing.queue.put(None))
        self._spawn("reader", self._reader.run, lambda: self._reader.queue.put(None))
        if self._key:
            self._spawn("key", self._key.listen)
        stored = " and ".join(self._config.tracks) or "measures alone"
        log.info("%s: %s into %s", self._config.device, stored, self._config.store)
        if self._reporter.swap_problem:
            log.warning(self._reporter.swap_problem)
        system.notify("READY=1")
        told = ""
        while not self._finished.is_set():
            self._pause.tick()
            state = self._reporter.state()
            if state != told:
                system.notify(f"STATUS={state}")
                log.info("%s%s", state, f" ({reason})" if (reason := self._pause.reason()) else "")
                told = state
            if self._led:
                mute = state == "recording" and self._reader.is_mute
                self._led.show("blinking" if mute else LIGHTS.get(state, "blinking"))
            if not self._pipeline.stuck:
                system.notify("WATCHDOG=1")
            if self._stop_asked_at:
                self._wind_down(time.monotonic() - self._stop_asked_at)
            with contextlib.suppress(Empty):
                self._wake.get(timeout=TICK_SECONDS)

    def _wind_down(self, waited: float) -> None:
        system.notify("STOPPING=1")
        self._reader.stop.set()
        if waited >= LAST_READ_SECONDS:
            with contextlib.suppress(Full):
                self._reader.queue.put_nowait(None)

    def _spawn(self, name: str, work: Callable[[], None], then: Callable[[], None] = lambda: None) -> None:
        """Runs `work` in a thread. `then` ends the next stage, and runs even after a failure, once that is recorded."""

        def guarded() -> None:
            signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)  # one would break off a read from the card
            try:
                work()
            except BaseException as error:
                self._failure = self._failure or error
            then()
            self._wake.put(None)

        threading.Thread(target=guarded, name=name, daemon=True).start()

    def _ask_to_stop(self, *_: object) -> None:
        self._stop_asked_at = self._stop_asked_at or time.monotonic()
        self._wake.put(None)

    def _status(self, request: Message) -> Replies:
        yield self._reporter.status()

    def _begin_pause(self, request: Message) -> Replies:
        seconds = requested_seconds(request, LONGEST_PAUSE_SECONDS, required=False)
        self._switch(lambda: self._pause.begin(seconds), "paused")
        yield {"paused": self._pause.reason()}

    def _resume(self, request: Message) -> Replies:
        self._switch(self._pause.finish, "resumed")
        yield {"paused": self._pause.reason()}

    def _toggle(self) -> None:
        try:
            if self._pause.reason():
                self._switch(self._pause.finish, "resumed")
            else:
                self._switch(lambda: self._pause.begin(None), "paused")
        except NeckbandError as error:
            log.warning("%s", error)

    def _switch(self, change: Callable[[], None], done: str) -> None:
        try:
            change()
        except NeckbandError as error:
            raise NeckbandError(f"{done}, but only until a restart.\n{error}") from None
        finally:
            self._wake.put(None)  # for the LED
