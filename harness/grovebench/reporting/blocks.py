"""The parts of a report, in plain text. Each format escapes that text in its own way."""

import re
from dataclasses import dataclass, field

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Paragraph:
    text: str


@dataclass(frozen=True)
class Bullets:
    items: list[str]


@dataclass(frozen=True)
class Code:
    lines: list[str]


@dataclass(frozen=True)
class Grid:
    """`numeric` and `strong` hold the positions of right-aligned columns and of bold cells."""

    header: list[str]
    rows: list[list[str]]
    numeric: range = range(0)
    strong: set[tuple[int, int]] = field(default_factory=set)


Block = Heading | Paragraph | Bullets | Code | Grid


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return _CONTROL.sub(" ", text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
