"""Download errors. Their class names are stored in the cache's `.failure` entries."""


class NoAnswerError(Exception):
    """A URL could not be reached, timed out or kept failing. A later attempt may succeed."""


class RefusedError(Exception):
    """The server answered, but the item is unknown, private or of an unsupported type."""
