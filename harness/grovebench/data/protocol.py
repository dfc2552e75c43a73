"""What a suite may lay down for a task: a shape, and test rows as a paper chose them."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from grovebench.contracts.errors import InputError
from grovebench.planning import file_options, limits

KEYS = ("shape", "test_rows", "repeats")
_TEST_ROWS = re.compile(r"(first|last|random) +([1-9]\d*)")


@dataclass(frozen=True)
class Protocol:
    """`which` test rows is `first`, `last` or `random`, or empty to keep the task's own splits."""

    shape: tuple[int, ...] | None = None
    which: str = ""
    n_test: int = 0
    repeats: int = 1

    def checked_shape(self, n_columns: int) -> tuple[int, ...] | None:
        if self.shape is not None and math.prod(self.shape) != n_columns:
            raise InputError(
                f"the suite's shape {'x'.join(map(str, self.shape))} holds "
                f"{math.prod(self.shape):,} values, but the task has {n_columns:,} columns"
            )
        return self.shape

    @property
    def origin(self) -> str:
        rows = f"the {self.which} {self.n_test:,} rows"
        if self.which == "random":
            rows = f"{self.n_test:,} rows in a fixed random draw"
        return f"tested on {rows}" + f", {self.repeats} times" * (self.repeats > 1)


def read_protocol(task: Mapping[str, Any]) -> Protocol:
    shape = file_options.READERS["shape"]("shape", task["shape"]) if "shape" in task else None
    if "test_rows" not in task:
        if "repeats" in task:
            raise InputError("repeats needs test_rows; a task's own splits are used as they are")
        return Protocol(shape)
    for key in task.keys() & {"fold_column", "test_file"}:
        raise InputError(f"a task has test_rows or a {key}, not both")
    if not (found := _TEST_ROWS.fullmatch(str(task["test_rows"]).strip().lower())):
        raise InputError(
            'test_rows must be such as "last 4000", "first 4000" or "random 4000", '
            f"not {task['test_rows']!r}"
        )
    repeats = limits.whole_number("repeats", task.get("repeats", 1))
    return Protocol(shape, found[1], int(found[2]), repeats)
