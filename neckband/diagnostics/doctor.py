"""Runs every check. While the service holds the card, it asks the service to listen."""

import dataclasses
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from neckband.capture.alsa import AlsaSource
from neckband.capture.cards import CardError
from neckband.capture.slot_profile import SlotProfile, profile_slots
from neckband.config import Config, ConfigError, config_path, load
from neckband.config.values import LOWEST_RATE
from neckband.core.errors import NeckbandError
from neckband.diagnostics import machine, microphones
from neckband.diagnostics.findings import Finding, fault, from_message, note, ok
from neckband.service import board, client
from neckband.storage.write import libopus

LISTEN_SECONDS, LISTENS = 4, 3  # it listens again only while it has not heard the wearer
RESTART = "Run `sudo systemctl restart neckband`."


class Doctor:
    """One examination of a device. It keeps what it learned, for a bug report."""

    def __init__(self, config_file: Path | None, overrides: dict[str, Any], ask_to_speak: Callable[[], None]) -> None:
        self._config_file, self._overrides, self._ask_to_speak = config_file, overrides, ask_to_speak
        self.config: Config | None = None
        self.status: dict[str, Any] | None = None  # of the service, if it runs
        self.profile: SlotProfile | None = None
        self.findings: list[Finding] = []
        self._locked_out = False
        self._rate = LOWEST_RATE

    @property
    def faults(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.level == "fault"]

    def examine(self) -> Iterator[Finding]:
        for finding in self._checks():
            self.findings.append(finding)
            yield finding

    def _checks(self) -> Iterator[Finding]:
        yield self._check_config()
        yield self._check_service()
        config, status = self.config, self.status
        if config:
            yield from self._check_sound(config)
            yield machine.disk(config, bool(status and status["store"]["path"] == str(config.store)))
        else:
            yield note("card", "not checked, nor are the microphones, disk and CPU: the config is broken")
        yield machine.clock(bool(config and config.quiet_hours))
        yield machine.simd()
        if config and status and status["block_deadline_ms"] and status["method"]["wanted"] == config.method:
            yield machine.cpu(config, status["load"], status["too_slow"])
        elif config:
            yield machine.cpu(config, machine.trial_load(config, config.rate or self._rate))
        if throttled := machine.board(board.readings()):
            yield throttled
        if status and not self.faults:  # what only a running service can know, such as overruns
            for problem in status["problems"]:
                yield fault("service", "degraded service", problem, "`journalctl -u neckband` says more.")

    def _check_config(self) -> Finding:
        path = self._config_file or config_path()
        try:
            self.config = dataclasses.replace(load(self._config_file), **self._overrides)
            if self.config.format == "opus":
                libopus.library()
        except ConfigError as error:
            return from_message("config", "broken config", error, "Mend that, or move the file away and run setup.")
        if os.path.exists(path):  # noqa: PTH110
            return ok("config", str(path))
        return note("config", f"there is no {path}, so the defaults are checked.", "`sudo neckband setup` writes one.")

    def _check_service(self) -> Finding:
        try:
            self.status = client.ask("status")
        except client.Down as down:
            return note(
                "service", f"not running: {down.why.splitlines()[0]}", "`sudo systemctl start neckband` starts it."
            )
        except NeckbandError as error:
            self._locked_out = True
            name = "no permission" if isinstance(error, client.NoAccess) else "hung service"
            return from_message("service", name, error)
        return ok("service", self.status["state"])

    def _check_sound(self, config: Config) -> Iterator[Finding]:
        if self._locked_out:
            yield note("card", "not checked, nor are the microphones: the service holds the card")
        elif self.status and self.status["paused"]:
            yield note(
                "card", "not checked, nor are the microphones: the recorder is paused.", "Run `neckband resume`."
            )
        elif self.status and self.status["card"]["device"] == config.device:
            yield from self._through_service(config, self.status["card"])
        else:
            if self.status:
                yield note("service", f"it uses {self.status['card']['device']}, not {config.device}.", RESTART)
            yield from self._through_card(config)

    def _through_service(self, config: Config, card: dict[str, Any]) -> Iterator[Finding]:
        if card["error"]:
            yield from_message("card", card["error"]["kind"], card["error"]["message"])
            return
        yield self._card(config, card["channels"], card["rate"], card["track_rate"], card["sample_format"])
        if [channel["slot"] for channel in (self.status or {})["channels"]] != list(config.microphones):
            yield note("service", "it runs with another channel map than the config's.", RESTART)
        try:
            yield from self._listen(config, lambda: client.ask("inspect", seconds=LISTEN_SECONDS)["measures"])
        except NeckbandError as error:
            yield note("map", f"the microphones were not checked: {' '.join(str(error).split())}")

    def _through_card(self, config: Config) -> Iterator[Finding]:
        try:
            with AlsaSource(config) as source:
                yield self._card(config, source.channels, source.card_rate, source.rate, source.sample_format)
                yield from self._listen(config, lambda: profile_slots(source.record(LISTEN_SECONDS), source.rate))
        except NeckbandError as error:
            kind = error.kind if isinstance(error, CardError) else "no ALSA"
            yield from_message("card", kind, error, "Install libasound2-dev, then install neckband again.")

    def _card(self, config: Config, channels: int, card_rate: int, rate: int, sample_format: str) -> Finding:
        self._rate = rate
        resampled = f", resampled to {rate} Hz" * (rate != card_rate)
        return ok("card", f"{config.device}, {channels} slots, {card_rate} Hz, {sample_format}{resampled}")

    def _listen(self, config: Config, listen: Callable[[], SlotProfile]) -> Iterator[Finding]:
        self._ask_to_speak()
        verdicts = []
        for _ in range(LISTENS):
            self.profile = listen()
            verdicts.append(verdict := microphones.judge(self.profile, config))
            if not any(finding.check == "body" and finding.level != "ok" for finding in verdict):
                break
        else:  # the wearer was never heard, and one listen alone may mislead
            verdict = sorted(verdicts, key=lambda each: sum(finding.level == "fault" for finding in each))[LISTENS // 2]
        yield from verdict
        yield machine.mixer(config.device, any(finding.fault.startswith("dead") for finding in verdict))
