"""A reporter turns a run's results into text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, kw_only=True)
class Reporter:
    """An output format, which `grovebench report --format` selects by name.

    Attributes:
        render: Takes the object that `grovebench.load` returns, and returns the text to print.
        description: A line for `grovebench list`.
    """

    name: str
    render: Callable[[Any], str]
    description: str = ""
