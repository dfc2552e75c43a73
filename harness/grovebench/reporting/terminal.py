"""Prints blocks on the terminal."""

from collections.abc import Iterable

from rich import box
from rich.cells import cell_len
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from grovebench.reporting.blocks import Block, Bullets, Code, Heading, Paragraph, Table, printable

_COLUMN_GAP = 3
_MAX_UNWRAPPED = 24


def print_blocks(blocks: Iterable[Block]) -> None:
    print(render_terminal(blocks), end="")


def render_terminal(blocks: Iterable[Block]) -> str:
    console = Console()
    if not console.is_terminal:
        console.width = 10_000  # Text for a pipe or a file is not wrapped.
    console.begin_capture()
    for position, block in enumerate(blocks):
        match block:
            case Heading():
                if position:
                    console.print()
                console.print(_text(block.text, "bold"))
            case Bullets():
                for item in block.items:
                    console.print(_text(f"- {item}"))
            case Code():
                for line in block.lines:
                    console.print(_text(line))
            case Table():
                groups = block.column_groups(console.width, _COLUMN_GAP, cell_len)
                for part, columns in enumerate(groups):
                    if part:
                        console.print()
                    console.print(_table(block, columns))
            case Paragraph():
                console.print(_text(block.text))
    return console.end_capture()


def _text(text: str, style: str = "") -> Text:
    """Rich would read square brackets in a plain string as markup."""
    return Text(printable(text), style=style)


def _table(table: Table, columns: list[int]) -> RichTable:
    shown = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for column in columns:
        shown.add_column(
            _text(table.header[column]),
            justify="right" if column in table.numeric else "left",
            overflow="fold",
            # Let the headers wrap before a name does.
            no_wrap=column == 0 and all(len(row[0]) <= _MAX_UNWRAPPED for row in table.rows),
        )
    for row, texts in enumerate(table.rows):
        cells = (_text(texts[i], "bold" if (row, i) in table.bold else "") for i in columns)
        shown.add_row(*cells)
    return shown
