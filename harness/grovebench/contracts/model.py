"""Recipes for estimators and transformers, and the context that they are built in."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from grovebench.contracts.errors import require_among
from grovebench.contracts.task import PROBLEMS

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

DEVICES = ("cpu", "cuda")
SearchSpace = Mapping[str, Any] | Sequence[Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True, eq=False)
class Context:
    """What a model or a preprocessor may know of its job.

    Attributes:
        n_classes: The number of classes in the training rows; None for regression.
        time_limit: Seconds for preprocessing, fitting and predicting together.
        memory_limit: Bytes that the job may add to its worker.
        metric: The name of the metric that the run ranks by.
        shape: The shape of one row, if it is an image or a sequence.
        categorical: Positions of the categorical columns in the table that will be fitted.
        groups: A group number for each training row, if the task has groups.
    """

    problem: str
    n_classes: int | None
    seed: int
    threads: int
    device: str
    time_limit: float
    memory_limit: int
    metric: str
    shape: tuple[int, ...] | None = None
    categorical: tuple[int, ...] = ()
    groups: NDArray[np.int64] | None = None


@dataclass(frozen=True, kw_only=True)
class Preprocessor:
    """Builds a scikit-learn transformer, which is fitted on a job's training rows.

    Attributes:
        version: Change it to run the jobs again for a reason that the source does not show.
    """

    name: str
    build: Callable[[Context], Any]
    description: str = ""
    version: str | None = None


@dataclass(frozen=True, kw_only=True)
class Model:
    """Builds an estimator with `fit`, `predict` and, optionally, `predict_proba`.

    Attributes:
        build: Called for each job, off the clock. Put heavy imports inside it.
        version: Change it to run the jobs again for a reason that the source does not show.
        requires: Distributions that the model wraps. A new version of one runs the jobs again.
        warm_up: Called once a worker and problem, off the clock, to compile or load.
        search_space: Gives what `--tune` draws from, as for scikit-learn's `ParameterSampler`:
            for each name that `set_params` takes, a list of values or a SciPy distribution.
    """

    name: str
    build: Callable[[Context], Any]
    preprocessor: str = "dense"
    problems: tuple[str, ...] = PROBLEMS
    devices: tuple[str, ...] = ("cpu",)
    description: str = ""
    version: str | None = None
    requires: tuple[str, ...] = ()
    warm_up: Callable[[Context], object] | None = None
    search_space: Callable[[Context], SearchSpace] | None = None

    def __post_init__(self) -> None:
        require_among("problem", self.problems, PROBLEMS)
        require_among("device", self.devices, DEVICES)
