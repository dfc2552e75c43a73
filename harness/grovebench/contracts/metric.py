"""A metric scores one job's predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from grovebench.contracts.errors import require_among
from grovebench.contracts.task import PROBLEMS

DEFAULT_METRICS = {"binary": "accuracy", "multiclass": "accuracy", "regression": "rmse"}


@dataclass(frozen=True, kw_only=True)
class Metric:
    """A named score, which becomes a column of the results.

    Attributes:
        score: Takes the true and the predicted values of the test rows, as NumPy arrays, and
            returns a float, or NaN where these rows cannot define it. Classes come as positions
            among the task's classes.
        higher_is_better: Whether a larger score is a better one.
        best: The score of a perfect prediction.
        problems: The kinds of task that it can score.
        needs_probabilities: If true, `score` gets a rows by classes matrix as the prediction.
        scale_free: Whether a regression score is free of the target's unit, so that it may be
            averaged over tasks.
        description: A line for `grovebench list`.
    """

    name: str
    score: Callable[[Any, Any], float]
    higher_is_better: bool
    best: float
    problems: tuple[str, ...] = PROBLEMS
    needs_probabilities: bool = False
    scale_free: bool = False
    description: str = ""

    def __post_init__(self) -> None:
        require_among("problem", self.problems, PROBLEMS)
