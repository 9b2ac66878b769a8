"""How a pull reports, while it runs and at its end."""

from collections.abc import Callable
from dataclasses import dataclass, field

Progress = Callable[[float | None, str], None]  # the share that is done, if that is known, and what is going on


@dataclass
class PullOutcome:
    """What a pull did."""

    name: str = ""
    store: str = ""
    renamed_from: str = ""  # the folder, if the band has a new name
    copied: int = 0
    bytes: int = 0
    mended: list[int] = field(default_factory=list)
    deletions: int = 0  # that were passed on
    whole: list[int] = field(default_factory=list)  # segments that a deletion took whole, for want of the key
    deletions_not_applied: int = 0
    freed: int = 0
    freed_bytes: int = 0
    problems: dict[int, str] = field(default_factory=dict)
