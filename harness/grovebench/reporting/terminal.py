"""Blocks on the terminal."""

from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table
from rich.text import Text

from grovebench.reporting.blocks import Block, Bullets, Code, Grid, Heading, Paragraph, printable

_COLUMN_GAP = 3
_LONGEST_UNBROKEN = 24


def print_blocks(blocks: Iterable[Block]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # a pipe or a file has no edge to wrap at
    for at, block in enumerate(blocks):
        match block:
            case Heading():
                if at:
                    console.print()
                console.print(_text(block.text, "bold"))
            case Bullets():
                for item in block.items:
                    console.print(_text(f"- {item}"))
            case Code():
                for line in block.lines:
                    console.print(_text(line))
            case Grid():
                groups = block.column_groups(console.width, _COLUMN_GAP, cell_len)
                for part, columns in enumerate(groups):
                    if part:
                        console.print()
                    console.print(_table(block, columns))
            case Paragraph():
                console.print(_text(block.text))


def _text(text: str, style: str = "") -> Text:
    """Rich would read square brackets in a plain string as markup."""
    return Text(printable(text), style=style)


def _table(grid: Grid, columns: list[int]) -> Table:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for at in columns:
        table.add_column(
            _text(grid.header[at]),
            justify="right" if at in grid.numeric else "left",
            overflow="fold",
            # Let the headers wrap before a name does.
            no_wrap=at == 0 and all(len(texts[0]) <= _LONGEST_UNBROKEN for texts in grid.rows),
        )
    for row, texts in enumerate(grid.rows):
        table.add_row(*(_text(texts[at], "bold" * ((row, at) in grid.strong)) for at in columns))
    return table
