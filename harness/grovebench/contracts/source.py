"""A source turns references, such as `openml/t/31`, into tasks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from grovebench.contracts.errors import InputError
from grovebench.contracts.task import Task


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a source is asked for.

    Attributes:
        reference: The whole reference, which starts with the source's name and a slash.
        options: The value of each `SourceOption` that was given, by name.
    """

    reference: str
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Listing:
    """One task, as far as it is known without loading it.

    Attributes:
        reference: The reference that loads this task alone.
        name: The data set's name.
        needs_download: If true, a dry run does not load the task.
        n_splits: How many splits the task brings, for a dry run's count of jobs.
    """

    reference: str
    name: str
    needs_download: bool = False
    n_splits: int | None = None


@dataclass(frozen=True, kw_only=True)
class SourceOption:
    """A setting of a source. It becomes a flag, and an argument of `grovebench.run`.

    Attributes:
        name: The argument's name. The flag has hyphens in place of its underscores.
        description: The flag's help.
        metavar: What the help calls its value.
        repeatable: If true, it may be given several times, and its value is a tuple.
        parse: Converts one value. For a bad one it raises `ValueError("must be ...")`.
        environment_variable: Gives the value if the option is not given.
    """

    name: str
    description: str = ""
    metavar: str = "TEXT"
    repeatable: bool = False
    parse: Callable[[Any], Any] = str
    environment_variable: str | None = None


@dataclass(frozen=True, kw_only=True)
class Source:
    """Provides the tasks whose references start with `name/`.

    Either function may raise `InputError` to refuse the command. Any other exception marks the
    task as missing, and the rest of the suite runs.

    Attributes:
        list_tasks: Returns a listing for each task of a reference, without loading any.
        load_task: Returns one task. It is called twice, and must give the same task both times.
        description: A line for `grovebench list`.
        options: The settings that it takes.
    """

    name: str
    list_tasks: Callable[[Request], Iterable[Listing]]
    load_task: Callable[[Request], Task]
    description: str = ""
    options: tuple[SourceOption, ...] = ()


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def read_option(option: SourceOption, value: object, spelling: str) -> Any:
    """`spelling` is the flag or key by which the user gave the value."""
    try:
        if not option.repeatable:
            return option.parse(value)
        return tuple(map(option.parse, value if isinstance(value, list | tuple) else [value]))
    except ValueError as error:
        raise InputError(f"{spelling} {error}, not {value!r}") from None
