"""The flags that describe a data file, for the commands that take one."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

_FLAGS = {
    "target": (str, "COLUMN", "A data file's target, by name or by position from 0."),
    "problem": (str, "PROBLEM", "binary, multiclass or regression. Default: from the target."),
    "drop": (list[str], "COLUMN", "Leave this column out. Repeatable."),
    "group": (str, "COLUMN", "Keep rows that share its value in one fold."),
    "shape": (str, "28x28", "The shape of one row, if it is an image or a sequence."),
    "categorical": (list[str], "COLUMN", "Read it as labels, exactly as written. Repeatable."),
    "missing": (list[str], "TEXT", "One more way of writing a missing value. Repeatable."),
    "header_row": (int, "N", "The row of the column names, from 1; 0 if there is none."),
    "separator": (str, "CHARACTER", "What separates its cells; tab for a tab."),
    "quote": (str, "double|single|none", "What encloses a cell that has separators."),
    "decimal": (str, ".|,", "The decimal mark."),
    "date_order": (str, "dmy|mdy|ymd", "How to read a date such as 01/02/2024."),
    "encoding": (str, "NAME", "If it is not UTF-8, UTF-16 or Windows-1252."),
    "sheet": (str, "NAME", "The sheet of a workbook."),
}


def takes_data_file(command: Callable[..., None]) -> Callable[..., None]:
    """Shows Typer the flags in place of the command's parameter `data_file`, which gets them."""

    @wraps(command)
    def with_flags(**arguments: Any) -> None:
        command(data_file={key: arguments.pop(key) for key in _FLAGS}, **arguments)

    signature = inspect.signature(command)
    own = [parameter for name, parameter in signature.parameters.items() if name != "data_file"]
    flags = [
        inspect.Parameter(
            key,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[kind | None, Option(metavar=metavar, help=text)],
        )
        for key, (kind, metavar, text) in _FLAGS.items()
    ]
    with_flags.__signature__ = signature.replace(parameters=own + flags)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {p.name: p.annotation for p in own + flags}
    return with_flags
