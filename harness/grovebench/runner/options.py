"""The options of a run, as the user gave them."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, fields
from os import PathLike

from grovebench.contracts.model import Model

_FLAGS = {"models": "-m", "tasks": "--task", "plugins": "--plugin"}
# They do not change what the command, run afresh, would give.
_NOT_RECORDED = ("suite", "out", "retry_failed", "force", "progress")


@dataclass(frozen=True, kw_only=True)
class Options:
    suite: str
    models: Sequence[str | Model] = ()
    tasks: Sequence[str] = ()
    folds: int | None = None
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
    retry_failed: bool = False
    force: bool = False
    progress: bool = True

    def command_line(self) -> str:
        words = ["grovebench", "run", self.suite]
        for field in fields(self):
            value = getattr(self, field.name)
            if field.name not in _NOT_RECORDED and value != field.default:
                flag = _FLAGS.get(field.name, "--" + field.name.replace("_", "-"))
                for item in value if field.name in _FLAGS else [value]:
                    words += [flag, _word(item)]
        return shlex.join(words)


def _word(value: object) -> str:
    if isinstance(value, Model):
        return value.name
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return os.fspath(value) if isinstance(value, PathLike) else str(value)
