"""Predictions, and the scores that follow from them."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grovebench.contracts.errors import one_line
from grovebench.contracts.metric import Metric

# Prefix of the constant predictor's scores, which a failed job carries in place of its own.
CONSTANT = "constant_"
# The columns of the results that together name one split.
SPLIT = ["task", "split_hash", "repeat", "fold"]
# A column of the results, if a job used a GPU's memory.
GPU_MEMORY = "peak_gpu_memory_mb"
# The columns that only tuned rows fill.
TUNE_BASE = "tune_base"
TUNE_METRIC = "tune_metric"
TUNE_TRIALS = "tune_trials"
TUNE_FINISHED = "tune_finished"
TUNE_PARAMETERS = "tune_parameters"
FAILURES = ("failed", "timeout", "memory", "crashed")
STATUSES = ("ok", *FAILURES, "unsupported")


@dataclass(frozen=True, kw_only=True)
class MetricMetadata:
    """What ranking needs of a metric. A run keeps it, so that reports need no plugin.

    `code` is a hash of the code that gave the stored scores, or empty if some are lacking.
    """

    name: str
    higher_is_better: bool
    best: float
    problems: Sequence[str]
    needs_probabilities: bool
    scale_free: bool
    code: str

    @classmethod
    def of(cls, metric: Metric, code: str) -> "MetricMetadata":
        return cls(
            name=metric.name,
            higher_is_better=bool(metric.higher_is_better),
            best=float(metric.best),
            problems=list(metric.problems),
            needs_probabilities=bool(metric.needs_probabilities),
            scale_free=bool(metric.scale_free),
            code=code,
        )


@dataclass(frozen=True)
class Predictions:
    """One job's answers, in the order of the table. Classes are positions in `classes`."""

    rows: NDArray[Any]
    truth: NDArray[Any]
    predicted: NDArray[Any]
    probabilities: NDArray[np.float64] | None
    classes: tuple[Any, ...]
    of_constant: bool = False

    def in_row_order(self) -> "Predictions":
        order = np.argsort(self.rows, kind="stable")
        return replace(
            self,
            rows=self.rows[order],
            truth=self.truth[order],
            predicted=self.predicted[order],
            probabilities=None if self.probabilities is None else self.probabilities[order],
        )


def constant_predictions(
    target: NDArray[Any], classes: tuple[Any, ...], train: NDArray[Any], test: NDArray[Any]
) -> Predictions:
    """The training rows' class shares, or their mean, for every test row."""
    probabilities = None
    if classes:
        shares = np.bincount(target[train], minlength=len(classes)) / len(train)
        predicted = np.full(len(test), shares.argmax())
        probabilities = np.tile(shares, (len(test), 1))
    else:
        predicted = np.full(len(test), target[train].mean())
    return Predictions(test, target[test], predicted, probabilities, classes, of_constant=True)


def score(predictions: Predictions, problem: str, metrics: Iterable[Metric]) -> dict[str, float]:
    """Each metric that suits the problem, by column name; NaN where it is not defined."""
    prefix = CONSTANT if predictions.of_constant else ""
    return {
        prefix + metric.name: _score_one(predictions, metric)
        for metric in metrics
        if problem in metric.problems
    }


def _score_one(predictions: Predictions, metric: Metric) -> float:
    answer = predictions.probabilities if metric.needs_probabilities else predictions.predicted
    if answer is None:
        return math.nan
    try:
        # Copies, so that a metric which works in place cannot alter what is stored.
        return float(metric.score(predictions.truth.copy(), answer.copy()))
    except Exception as error:
        _warn_once(f"the metric {metric.name!r} failed, so its score is empty: {one_line(error)}")
        return math.nan


@cache
def _warn_once(message: str) -> None:
    logging.getLogger("grovebench").warning("%s", message)
