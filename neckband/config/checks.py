"""Checks of TOML values. Each returns the value as it is to be used, or raises a ValueError that names the cure."""

import json
import re
from collections.abc import Callable, Collection
from pathlib import Path


def literal(value: object) -> str:
    """A value as TOML writes it. JSON's escapes are TOML's too, but for DEL, which no valid value holds."""
    return json.dumps(value, default=str, ensure_ascii=False)


def shown(value: object, spell: Callable[[object], str] = literal) -> str:
    """A value for a message: short, with invisible characters spelled out."""
    text = re.sub(r"(?i)AGE-SECRET-KEY-\w*", "...", spell(value))  # messages go to the journal
    return "".join(c if c.isprintable() else f"<U+{ord(c):04X}>" for c in text[:40]) + "..." * (len(text) > 40)


def suggestion(word: object, valid: Collection[str]) -> str:
    import difflib  # only a mistake needs it

    lowered = {name.lower(): name for name in valid}
    typed = str(word).lower()
    nearest = [name for name in lowered if typed and typed in name] or difflib.get_close_matches(typed, lowered, 1, 0.7)
    if len(nearest) == 1:
        return f"Did you mean {literal(lowered[nearest[0]])}?"
    return f"Use one of: {', '.join(valid)}."


def one_of(*valid: str) -> Callable[[object], str]:
    def check(value: object) -> str:
        if value not in valid:
            raise ValueError(f"{shown(value)} is not valid. {suggestion(value, valid)}")
        return str(value)

    return check


def whole(low: int, high: int) -> Callable[[object], int]:
    def check(value: object) -> int:
        if type(value) is not int:
            raise ValueError(f"{shown(value)} is not a whole number. Use {low} to {high}, without quotes.")
        if not low <= value <= high:
            raise ValueError(f"{shown(value)} is not in {low} to {high}. The nearest is {min(max(value, low), high)}.")
        return value

    return check


def matching(pattern: str, wanted: str) -> Callable[[object], str]:
    def check(value: object) -> str:
        if not isinstance(value, str) or not value.isprintable() or not re.fullmatch(pattern, value):
            raise ValueError(f"{shown(value)} is not {wanted}.")
        return value

    return check


def list_of(item: Callable[[object], object], example: str, least: int = 0) -> Callable[[object], tuple[object, ...]]:
    def check(value: object) -> tuple[object, ...]:
        if not isinstance(value, list | tuple) or len(value) < least:
            raise ValueError(f"{shown(value)} is not a list such as {example}.")
        items = tuple(map(item, value))
        if len(set(items)) < len(items):
            raise ValueError(f"{shown(value)} names an entry twice.")
        return items

    return check


def absolute_path(value: object) -> Path:
    if isinstance(value, Path):
        return value
    return Path(matching("/.*", 'a path that starts with "/"')(value))
