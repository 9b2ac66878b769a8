"""What a user chooses when separating recordings."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from neckband.core.errors import NeckbandError
from neckband.core.methods import ABILITIES
from neckband.core.options import ARITHMETICS, METHODS, Arithmetic, Method
from neckband.core.output_names import LABELS, METADATA, OTHERS, PLOT
from neckband.separation.ilrma.options import IlrmaOptions

Progress = Callable[[float, float | None], None]  # seconds done, and seconds in all if that is known


@dataclass(frozen=True)
class Settings:
    """The options of `neckband separate`, and the keywords of `separate` and `separate_file`."""

    method: Method = "guided"
    air: Sequence[int] | None = None
    body: int | Literal["none"] | None = None
    arithmetic: Arithmetic = "float"
    gain_db: float = 0
    full_chain: bool = False
    live: bool = False
    ilrma: IlrmaOptions | None = None

    def __post_init__(self) -> None:
        if self.air is not None:  # NumPy's integers would not go into JSON
            object.__setattr__(self, "air", tuple(map(operator.index, self.air)))
        if self.body not in (None, "none"):
            object.__setattr__(self, "body", int(self.body))
        for name, choices in ("method", METHODS), ("arithmetic", ARITHMETICS):
            if getattr(self, name) not in choices:
                raise NeckbandError(f"there is no {name} {getattr(self, name)!r}. Choose from {', '.join(choices)}.")
        if not abs(self.gain_db) <= 200:
            raise NeckbandError(f"a gain of {self.gain_db} dB is out of range. Give one from -200 to 200.")

    @property
    def whole_file(self) -> bool:
        return ABILITIES[self.method].whole_file and not self.live


class Writing(NamedTuple):
    """What goes into an output folder, and how."""

    force: bool = False
    plot: bool = False
    keep_input: bool = False
    run: str = ""  # see `Outputs`

    @property
    def tracks(self) -> list[str]:
        return ["self", "ambient", *["input"] * self.keep_input]

    @property
    def files(self) -> list[str]:
        return [*(f"{track}.flac" for track in self.tracks), LABELS, OTHERS, METADATA, *[PLOT] * self.plot]
