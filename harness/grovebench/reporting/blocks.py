"""The parts of a report, in plain text. Each format escapes that text in its own way."""

import re
from collections.abc import Callable, Iterator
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
    """A table.

    Attributes:
        numeric: The positions of right-aligned columns.
        strong: The positions of bold cells.
        filter_by: What a reader may search its rows for, where the format allows it.
    """

    header: list[str]
    rows: list[list[str]]
    numeric: range = range(0)
    strong: set[tuple[int, int]] = field(default_factory=set)
    filter_by: str = ""

    def column_groups(
        self, width: int, gap: int, measure: Callable[[str], int] = len
    ) -> Iterator[list[int]]:
        """Numbers that are too wide for the page go on in a second table, never cut or wrapped."""
        if self.numeric != range(1, len(self.header)):
            yield list(range(len(self.header)))
            return
        widths = [max(map(measure, column)) for column in zip(self.header, *self.rows, strict=True)]
        group = [0]
        for at in self.numeric:
            if len(group) > 1 and sum(widths[i] + gap for i in group) + widths[at] > width:
                yield group
                group = [0]
            group.append(at)
        yield group


@dataclass(frozen=True)
class Picture:
    """A drawn figure, with the path of its file in the report's folder."""

    path: str
    svg: str
    title: str
    caption: str


Block = Heading | Paragraph | Bullets | Code | Grid | Picture


def printable(text: str) -> str:
    """On one line, and with nothing that a terminal would obey."""
    return _CONTROL.sub(" ", text)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
