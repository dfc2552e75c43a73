"""What several commands have in common."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from grovebench.reporting.blocks import printable

SOMETHING_FAILED = 1
BAD_INPUT = 2
INTERRUPTED = 130

SUITE_HELP = "A built-in suite, a .toml file, a reference such as openml/t/31, or a data file."
Plugins = Annotated[
    list[Path] | None,
    typer.Option("--plugin", metavar="FILE.py", help="Load a plugin from a file. Repeatable."),
]
Tasks = Annotated[
    list[str] | None,
    typer.Option(
        "--task", metavar="NAME", help="Only this task, by name or reference. Repeatable."
    ),
]
OpenmlServer = Annotated[
    str | None, typer.Option(metavar="URL", help="OpenML's XML API, or that of a mirror.")
]


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)
