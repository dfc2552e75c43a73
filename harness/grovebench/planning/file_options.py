"""What a command or a suite file may say about a data file. The `file` source acts on it."""

import re
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any

from grovebench.contracts.errors import InputError
from grovebench.contracts.task import PROBLEMS
from grovebench.planning import limits

SOURCE = "file"


def _word(name: str, value: object) -> str:
    """A number too, since a column can be given by its position."""
    if isinstance(value, bool) or not isinstance(value, str | Integral):
        raise InputError(f"{name} must be text or a whole number, not {value!r}")
    return str(value)


def _words(name: str, value: object) -> tuple[str, ...]:
    return tuple(_word(name, v) for v in (value if isinstance(value, list | tuple) else [value]))


def _one_of(valid: tuple[str, ...], name: str, value: object) -> str:
    if (word := _word(name, value).lower()) not in valid:
        raise InputError(f"{name} must be {' or '.join(map(repr, valid))}, not {value!r}")
    return word


def _separator(name: str, value: object) -> str:
    character = {"tab": "\t", r"\t": "\t"}.get(word := _word(name, value), word)
    if len(character) != 1 or character in '"\r\n':
        raise InputError(f"{name} must be one character, or tab, not {value!r}")
    return character


def _shape(name: str, value: object) -> tuple[int, ...]:
    text = "x".join(_words(name, value))
    if not re.fullmatch(r"[1-9]\d*( *[x×] *[1-9]\d*)*", text, re.IGNORECASE):
        raise InputError(f"{name} must be sizes such as 28x28, not {value!r}")
    return tuple(map(int, re.findall(r"\d+", text)))


READERS: Mapping[str, Callable[[str, object], Any]] = {
    "target": _word,
    "problem": partial(_one_of, PROBLEMS),
    "drop": _words,
    "group": _word,
    "shape": _shape,
    "fold_column": _word,
    "test_file": _word,
    "categorical": _words,
    "missing": _words,
    "header_row": partial(limits.whole_number, least=0),
    "separator": _separator,
    "quote": partial(_one_of, ("double", "single", "none")),
    "decimal": partial(_one_of, (".", ",")),
    "date_order": partial(_one_of, ("dmy", "mdy", "ymd")),
    "encoding": _word,
    "sheet": _word,
}


def checked(given: Mapping[str, object], *, as_flags: bool) -> dict[str, Any]:
    """Without those that are None. `as_flags` says how a message is to spell their names."""
    options = {
        key: READERS[key](flag_of(key) if as_flags else key, value)
        for key, value in given.items()
        if value is not None
    }
    if "fold_column" in options and "test_file" in options:
        raise InputError("a task has a fold_column or a test_file, not both")
    return options


def flag_of(key: str) -> str:
    return "--" + key.replace("_", "-")


def as_words(options: Mapping[str, Any]) -> list[str]:
    words = []
    for key, value in options.items():
        if key == "shape":
            value = "x".join(map(str, value))
        if key == "separator":
            value = value.replace("\t", "tab")
        for item in value if isinstance(value, tuple) else [value]:
            words += [flag_of(key), str(item)]
    return words
