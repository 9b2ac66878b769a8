"""What a user may choose about ILRMA. Importing this needs no NumPy."""

from dataclasses import dataclass
from typing import Literal

from neckband.core.errors import NeckbandError

LIMITS = {
    "frame": (32, 65536),
    "hop": (8, 32768),
    "iterations": (1, 100_000),
    "bases": (1, 1000),
    "wearer_sources": (1, 2),
}


@dataclass(frozen=True)
class IlrmaOptions:
    """ILRMA's settings. None stands for the default, which depends on the rate and on whether the run is live."""

    frame: int | None = None  # samples
    hop: int | None = None  # samples
    iterations: int | None = None  # in all for a whole file; live, each time that the window moves
    bases: int | None = None  # for each source, or in all when they are shared
    source_model: Literal["shared", "per-source"] = "per-source"
    wearer_sources: int | None = None  # the 1 or 2 strongest in the body channel; None picks the second by its rhythm
    wiener: bool = True

    def __post_init__(self) -> None:
        for name, (least, most) in LIMITS.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int) and least <= value <= most):
                raise NeckbandError(f"ILRMA's {name} must be a whole number from {least} to {most}, not {value!r}.")
        if self.source_model not in ("shared", "per-source"):
            raise NeckbandError(f"ILRMA's source model is shared or per-source, not {self.source_model!r}.")
        if self.frame and self.hop and (self.frame % self.hop or self.frame == self.hop):
            raise NeckbandError(
                f"ILRMA's hop ({self.hop}) must divide its frame ({self.frame}) at least twice. "
                f"Try --frame {2 * self.hop} --hop {self.hop}."
            )
        if self.frame and not self.hop and self.frame % 2:
            raise NeckbandError(f"ILRMA's hop is half its frame, which must be even. Try --frame {self.frame + 1}.")


DEFAULTS = IlrmaOptions()
