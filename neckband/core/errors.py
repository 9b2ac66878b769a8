class NeckbandError(Exception):
    """A failure that the user can mend. The message, one or two lines, names the cause and the next step."""
