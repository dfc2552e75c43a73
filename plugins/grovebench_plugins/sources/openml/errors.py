"""The two ways in which a download fails."""


class NoAnswerError(Exception):
    """A URL could not be reached, or went silent. It may work the next time."""


class RefusedError(Exception):
    """The server answered that it has no such thing."""
