"""What passes between the harness and a worker."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from grovebench.contracts.model import Context

if TYPE_CHECKING:
    from numpy.typing import NDArray


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """One job, for a worker that holds the task's features. The test labels stay behind.

    An inner fit of a search also has drawn parameters, and rows on which those are judged.
    """

    recipe_hash: str
    pickled_recipe: bytes
    context: Context
    train_rows: NDArray[Any]
    train_target: NDArray[Any]
    test_rows: NDArray[Any]
    validation_rows: NDArray[Any] | None = None
    pickled_parameters: bytes | None = None

    @property
    def parts(self) -> list[NDArray[Any]]:
        """The training rows, any validation rows, and the test rows."""
        parts = (self.train_rows, self.validation_rows, self.test_rows)
        return [rows for rows in parts if rows is not None]


@dataclass(frozen=True)
class Errand:
    """A call that needs no features, but runs a plugin's code and so belongs in a worker."""

    stage: str
    context: Context
    function: Callable[..., object]
    arguments: tuple[object, ...]


@dataclass(frozen=True, kw_only=True)
class Allowance:
    """The stage that a worker is entering, and the limits that its supervisor must hold it to."""

    stage: str
    on_clock: bool
    seconds: float
    pid: int = 0
    memory_floor: int = 0
    memory_limit: int = 0


@dataclass(kw_only=True)
class Outcome:
    """How a job ended. Classes are still positions among those of the training rows.

    Attributes:
        watched_seconds: The time on the clock as the supervisor saw it, known even of a crash.
        validation: An inner fit's answers for its validation rows.
        value: What an errand returned.
        parameters: What a search chose, as JSON.
    """

    status: str = "ok"
    error: str = ""
    details: str = ""
    predicted: NDArray[Any] | None = None
    probabilities: NDArray[Any] | None = None
    preprocess_seconds: float | None = None
    fit_seconds: float | None = None
    predict_seconds: float | None = None
    cpu_seconds: float | None = None
    peak_memory: int | None = None
    peak_gpu_memory: int | None = None
    worker_reusable: bool = True
    watched_seconds: float = 0.0
    validation: Outcome | None = None
    value: Any = None
    finished_trials: int = 0
    parameters: str = ""

    @property
    def seconds(self) -> float:
        """All the time on the clock."""
        laps = (self.preprocess_seconds, self.fit_seconds, self.predict_seconds)
        return sum(lap or 0 for lap in laps)
