"""The options of a run, as the user gave them."""

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from os import PathLike
from typing import Any

from grovebench.contracts.model import Model
from grovebench.planning import file_options

_FLAGS = {"models": "-m", "tasks": "--task", "plugins": "--plugin"}
# They do not change what the command, run afresh, would give.
_NOT_RECORDED = (
    "suite",
    "data_file",
    "out",
    "retry_failed",
    "force",
    "progress",
    "executor",
    "address",
)


@dataclass(frozen=True, kw_only=True)
class Options:
    suite: str
    data_file: Mapping[str, Any] = field(default_factory=dict)
    models: Sequence[str | Model] = ()
    tasks: Sequence[str] = ()
    folds: int | None = None
    tune: int | None = None
    metric: str | None = None
    out: str | PathLike[str] | None = None
    device: str = "cpu"
    workers: int | None = None
    threads: int = 1
    seed: int = 0
    time_limit: float | None = None
    memory_limit: str | None = None
    plugins: Sequence[str | PathLike[str]] = ()
    openml_server: str | None = None
    shard: str | None = None
    executor: str | None = None
    address: str | None = None
    retry_failed: bool = False
    force: bool = False
    progress: bool = True

    @property
    def about_file(self) -> dict[str, Any]:
        return file_options.checked(self.data_file, as_flags=True)

    def command_line(self, *more: str) -> str:
        words = ["grovebench", "run", self.suite, *file_options.as_words(self.about_file)]
        for option in fields(self):
            value = getattr(self, option.name)
            if option.name not in _NOT_RECORDED and value != option.default:
                flag = _FLAGS.get(option.name, file_options.flag_of(option.name))
                for item in value if option.name in _FLAGS else [value]:
                    words += [flag, _word(item)]
        return shlex.join([*words, *more])


def _word(value: object) -> str:
    if isinstance(value, Model):
        return value.name
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return os.fspath(value) if isinstance(value, PathLike) else str(value)
