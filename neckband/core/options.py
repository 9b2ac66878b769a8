"""What a user chooses: the method, its arithmetic, and which channel holds which microphone. Needs no NumPy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from neckband.core.errors import NeckbandError

Method = Literal["guided", "ilrma", "mono"]
Arithmetic = Literal["float", "fixed"]
METHODS: tuple[Method, ...] = get_args(Method)
ARITHMETICS: tuple[Arithmetic, ...] = get_args(Arithmetic)

MIN_RATE, MAX_RATE = 8000, 96000  # Hz
MAX_AIR = 7
NECKBAND_CHANNELS = 6  # five air microphones, then the body one


@dataclass(frozen=True)
class Layout:
    """Channel numbers, from 0. The first air microphone is the reference."""

    air: tuple[int, ...]
    body: int | None

    def __post_init__(self) -> None:
        object.__setattr__(self, "air", tuple(self.air))
        if not 1 <= len(self.air) <= MAX_AIR:
            raise NeckbandError(f"{len(self.air)} air microphones are named. Name from 1 to {MAX_AIR}.")
        for channel in self.channels:
            if channel < 0:
                raise NeckbandError(f"There is no channel {channel}. Channels count from 0.")
            if self.channels.count(channel) > 1:
                raise NeckbandError(f"Channel {channel} is named twice. Name each channel once, as air or as body.")

    @property
    def channels(self) -> tuple[int, ...]:
        return self.air if self.body is None else (*self.air, self.body)

    @classmethod
    def of(cls, count: int, air: Sequence[int] | None = None, body: int | Literal["none"] | None = None) -> "Layout":
        """The layout of `count` channels. None means not given."""
        last = count - 1
        for name, channels in ("--air", air or ()), ("--body", [body] if isinstance(body, int) else ()):
            for channel in channels:
                if not 0 <= channel <= last:
                    valid = f"a channel from 0 to {last}" if last else "0, the only channel"
                    raise NeckbandError(f"{name} names channel {channel}, which the input does not have. Use {valid}.")
        if count == 1:
            air, body = (0,) if air is None else air, "none" if body is None else body
        elif count == NECKBAND_CHANNELS:
            if body is None and last not in (air or ()):
                body = last
            if air is None:
                air = _others(count, body if isinstance(body, int) else last)
        if air is None or body is None:
            raise NeckbandError(_advice(count, air, body))
        return cls(tuple(air), None if body == "none" else body)


def _others(count: int, body: int | str) -> list[int]:
    return [channel for channel in range(count) if channel != body][:MAX_AIR]


def listed(channels: Iterable[int]) -> str:
    return ",".join(map(str, channels))


def spelled(air: Iterable[int], body: int | str | None) -> str:
    """As options on the command line."""
    return f"--air {listed(air)} --body {'none' if body is None else body}"


def _advice(count: int, air: Sequence[int] | None, body: int | str | None) -> str:
    if body is None:
        # A card with more slots than a neckband has microphones leaves the last ones idle.
        free = [channel for channel in range(min(count, NECKBAND_CHANNELS)) if channel not in (air or ())]
        body = free[-1] if free else "none"
    air = air or _others(min(count, NECKBAND_CHANNELS), body)
    without_body = "" if body == "none" else f", or with no body microphone {spelled(air, 'none')}"
    return (
        f"Cannot tell which of the {count} channels holds which microphone: give both --air and --body.\n"
        f"For example {spelled(air, body)}{without_body}."
    )
