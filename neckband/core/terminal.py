"""Text from outside (names, tags, recognised words), made safe to print."""

import re

# Control characters, line separators, the marks that reorder a line, and bytes of a name that were not UTF-8.
UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: object) -> str:
    """One line that cannot steer a terminal: such characters are spelled out, as in \\x1b. Every script is kept."""
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def printable_lines(text: object) -> str:
    """The same for a message of several lines."""
    return "\n".join(map(printable, str(text).split("\n")))
