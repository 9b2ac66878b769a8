"""Splits a neckband's microphones into the wearer's own speech and the ambient sound.

Each name is imported on first use, so that commands which need no NumPy start quickly.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from neckband.core.errors import NeckbandError
    from neckband.core.options import Layout
    from neckband.core.tracks import Tracks
    from neckband.files.separate import separate, separate_file
    from neckband.separation.ilrma.options import IlrmaOptions
    from neckband.separation.separator import Separator
    from neckband.study.store import Store, open_store, open_study
    from neckband.study.types import Conversation, Measures, Period, Speech, Turn

__all__ = [
    "Conversation",
    "IlrmaOptions",
    "Layout",
    "Measures",
    "NeckbandError",
    "Period",
    "Separator",
    "Speech",
    "Store",
    "Tracks",
    "Turn",
    "open_store",
    "open_study",
    "separate",
    "separate_file",
]

_PUBLIC_MODULES = ("demo", "turns")
_MODULES = {
    "IlrmaOptions": "separation.ilrma.options",
    "Layout": "core.options",
    "NeckbandError": "core.errors",
    "Separator": "separation.separator",
    "Tracks": "core.tracks",
    "separate": "files.separate",
    **dict.fromkeys(("Store", "open_store", "open_study"), "study.store"),
    **dict.fromkeys(("Conversation", "Measures", "Period", "Speech", "Turn"), "study.types"),
    "separate_file": "files.separate",
}


def __getattr__(name: str) -> object:
    if name in _PUBLIC_MODULES:
        return importlib.import_module(f"neckband.{name}")
    if name not in _MODULES:
        raise AttributeError(f"module 'neckband' has no attribute {name!r}")
    return getattr(importlib.import_module(f"neckband.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
