"""Suites: a built-in name, a TOML file, or one reference."""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from grovebench.contracts.errors import InputError
from grovebench.planning import limits

BUILT_IN = Path(__file__).parent.parent / "suites"
DEFAULT_SUITE = "quick"


@dataclass(frozen=True)
class Entry:
    """One line of a suite's tasks. With a name, the reference stands for a single task."""

    ref: str
    name: str | None = None


@dataclass(frozen=True, kw_only=True)
class Suite:
    name: str
    tasks: tuple[Entry, ...]
    description: str = ""
    models: tuple[str, ...] = ()
    metric: str | None = None
    folds: int | None = None
    time_limit: float | None = None
    memory_limit: int | None = None

    @property
    def default_folder(self) -> Path:
        return Path("runs", re.sub(r"[^\w.-]+", "-", self.name).strip(".-") or "suite")


def built_in_suites() -> dict[str, Path]:
    return {path.stem: path for path in sorted(BUILT_IN.glob("*.toml"))}


def find_suite(text: str) -> Suite:
    known = built_in_suites()
    if text in known:
        return read_suite(known[text])
    if text.lower().endswith(".toml"):
        return read_suite(Path(text))
    if Path(text).is_file():
        raise InputError(f"{text} is not a suite: a suite file's name ends in .toml")
    if "/" in text:
        return Suite(name=text, tasks=(Entry(text),))
    raise InputError.unknown("suite", text, known)


def read_suite(path: Path) -> Suite:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"cannot read the suite {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8, as TOML must be; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    try:
        return _suite_from(table, default_name=path.stem)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _suite_from(table: Mapping[str, Any], default_name: str) -> Suite:
    readers: dict[str, Any] = {
        "tasks": lambda key, value: tuple(map(_entry, _list(key, value))),
        "models": lambda key, value: tuple(_text("a model", model) for model in _list(key, value)),
        "folds": limits.whole_number,
        "time_limit": limits.seconds,
        "memory_limit": limits.size_in_bytes,
    }
    _refuse_unknown_keys(table, Suite)
    values = {key: readers.get(key, _text)(key, value) for key, value in table.items()}
    if not values.get("tasks"):
        raise InputError('it lists no tasks; add a line such as tasks = ["sklearn/iris"]')
    return Suite(**{"name": default_name, **values})


def _entry(value: object) -> Entry:
    if not isinstance(value, dict):
        return Entry(_text('a task, such as "openml/t/31",', value))
    _refuse_unknown_keys(value, Entry, "in a task")
    if "ref" not in value:
        raise InputError("a task has no ref")
    return Entry(**{key: _text(f"a task's {key}", text) for key, text in value.items()})


def _refuse_unknown_keys(table: Mapping[str, Any], record: type, where: str = "") -> None:
    valid = [field.name for field in fields(record)]
    for key in table:
        if key not in valid:
            raise InputError.unknown("key", key, valid, where)


def _list(name: str, value: object) -> list[Any]:
    if not isinstance(value, list):
        raise InputError(f"{name} must be a list in square brackets, not {value!r}")
    return value


def _text(name: str, value: object) -> str:
    if not isinstance(value, str):
        raise InputError(f"{name} must be text in quotes, not {value!r}")
    return value.strip()
