"""A source turns references, such as `openml/t/31`, into tasks."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from grovebench.contracts.task import Task


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a source is asked for.

    Attributes:
        reference: The whole reference, which starts with the source's name and a slash.
        options: The run's settings for sources: `openml_server`, and those of a data file.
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
class Source:
    """Answers the references that start with `name/`.

    Either function may raise `InputError` to refuse the command. Any other exception marks the
    task as missing, and the rest of the suite runs.
    """

    name: str
    list_tasks: Callable[[Request], Iterable[Listing]]
    load_task: Callable[[Request], Task]
    description: str = ""
