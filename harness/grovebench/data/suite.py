"""Suites: a built-in name, a TOML file, one reference or one data file."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from grovebench.contracts.errors import InputError
from grovebench.data import protocol
from grovebench.data.protocol import Protocol, read_protocol
from grovebench.planning import file_options, limits

BUILT_IN = Path(__file__).parent.parent / "suites"
DEFAULT_SUITE = "quick"
_DATA_SUFFIX = re.compile(r"\.(csv|tsv|txt|data|parquet|pq|arff|xlsx|xlsm)(\.gz)?$", re.IGNORECASE)


@dataclass(frozen=True)
class Entry:
    """One line of a suite's tasks. With a name, the reference stands for a single task.

    A data file has `options`: its path as `file`, and what the user has said about it.
    """

    ref: str
    name: str | None = None
    options: Mapping[str, Any] = field(default_factory=dict, hash=False)
    protocol: Protocol = field(default_factory=Protocol)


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


def find_suite(text: str, about_file: Mapping[str, Any] | None = None) -> Suite:
    known, path = built_in_suites(), Path(text)
    is_suite = text in known or text.lower().endswith(".toml")
    if not is_suite and (path.is_file() or _DATA_SUFFIX.search(text)):
        # By name alone, since the reference is published, and the file may move.
        entry = Entry(
            f"{file_options.SOURCE}/{path.name}", None, {"file": text, **(about_file or {})}
        )
        return Suite(name=_DATA_SUFFIX.sub("", path.name), tasks=(entry,))
    for key in about_file or ():
        raise InputError(f"{file_options.flag_of(key)} is for a data file, and {text} is not one")
    if is_suite:
        return read_suite(known.get(text, path))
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
        return _suite_from(table, path)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _suite_from(table: Mapping[str, Any], path: Path) -> Suite:
    readers: dict[str, Any] = {
        "tasks": lambda key, value: tuple(_entry(task, path.parent) for task in _list(key, value)),
        "models": lambda key, value: tuple(_text("a model", model) for model in _list(key, value)),
        "folds": limits.whole_number,
        "time_limit": limits.seconds,
        "memory_limit": limits.size_in_bytes,
    }
    _refuse_unknown_keys(table, [known.name for known in fields(Suite)])
    values = {key: readers.get(key, _text)(key, value) for key, value in table.items()}
    if not values.get("tasks"):
        raise InputError('it lists no tasks; add a line such as tasks = ["sklearn/iris"]')
    first_with: dict[str, Entry] = {}
    for entry in values["tasks"]:
        if first_with.setdefault(entry.ref, entry).options != entry.options:
            raise InputError(f"two tasks read {entry.options['file']}; give each its own name")
        if first_with[entry.ref].protocol != entry.protocol:
            raise InputError(f"{entry.ref} is listed twice, with other test rows or another shape")
    return Suite(**{"name": path.stem, **values})


def _entry(value: object, folder: Path) -> Entry:
    if not isinstance(value, dict):
        value = {"ref": _text('a task, such as "openml/t/31",', value)}
    if "file" in value:
        return _file_entry(value, folder)
    if "ref" not in value:
        raise InputError("a task has no ref, and no file")
    if _DATA_SUFFIX.search(ref := _text("a task's ref", value["ref"])) and (folder / ref).exists():
        raise InputError(f'write a data file as {{ file = "{ref}", target = "..." }}')
    _refuse_unknown_keys(value, ["ref", "name", *protocol.KEYS], "in a task")
    return Entry(ref, _name(value), protocol=read_protocol(value))


def _file_entry(table: dict[str, Any], folder: Path) -> Entry:
    """Paths start at the suite's own folder."""
    _refuse_unknown_keys(
        table, ["file", "name", *file_options.READERS, *protocol.KEYS], "in a task"
    )
    file, name = _text("a task's file", table["file"]), _name(table)
    about_file = {key: value for key, value in table.items() if key in file_options.READERS}
    options = {"file": file, **file_options.checked(about_file, as_flags=False)}
    for key in options.keys() & {"file", "test_file"}:
        options[key] = str(folder / Path(options[key]).expanduser())
    # The file's source checks its shape, and can say which columns to drop.
    splitting = replace(read_protocol(table), shape=None)
    return Entry(f"{file_options.SOURCE}/{name or file}", name, options, splitting)


def _name(task: Mapping[str, Any]) -> str | None:
    return _text("a task's name", task["name"]) if "name" in task else None


def _refuse_unknown_keys(table: Iterable[str], valid: list[str], where: str = "") -> None:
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
