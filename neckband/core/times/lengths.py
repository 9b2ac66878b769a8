"""Lengths of time: 90s, 20 min, 1h30, half an hour."""

import re

from neckband.core.times.spelling import tidy

UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
PART = r"(\d+(?:[.,]\d+)?) ?(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?) ?"
REWRITES = {
    r"^half an? ": "0.5 ",
    r"^(an?|one) ": "1 ",
    r",? and |, ": " ",
    r"(?<=\dh)([0-5]\d)$": r"\1m",
    r"(?<=\dm)([0-5]\d)$": r"\1s",
}


def parse_length(typed: str) -> float | None:
    """In seconds, or None if the text is not clearly a length."""
    text = tidy(typed)
    for pattern, replacement in REWRITES.items():
        text = re.sub(pattern, replacement, text)
    unclear_comma = re.search(r",\d{3}", text)  # 1,500 may be 1500 or 1.5
    if not re.fullmatch(f"(?:{PART})+", text) or unclear_comma or may_mean_months(typed):
        return None
    return sum(float(number.replace(",", ".")) * UNIT_SECONDS[unit[0]] for number, unit in re.findall(PART, text))


def may_mean_months(typed: str) -> bool:
    """Many tools read 6M as six months. After hours, as in 1H30M, it can only be minutes."""
    return bool(re.match(r"[^hH]*\d\s*M(?![iI])", typed)) or "month" in typed.lower()
