"""Chooses the best configuration and the ensemble, from inner predictions alone."""

import math
import pickle
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from grovebench.contracts.metric import Metric

ENSEMBLE_ROUNDS = 40
Answers = NDArray[np.float64]


class Choice(NamedTuple):
    """The weight of each trial that is used, by its position."""

    best: dict[int, float]
    ensemble: dict[int, float]


def choose(
    pickled_metric: bytes, truth: NDArray[Any], trials: Sequence[Answers], seconds: float
) -> Choice:
    """Caruana's greedy selection with replacement, whose first pick is the best single trial.

    A trial's answers are numbers, or a column a class. The best ensemble on the way is kept.
    """
    deadline = time.monotonic() + seconds
    metric: Metric = pickle.loads(pickled_metric)
    total = np.zeros_like(trials[0])
    picks: list[int] = []
    losses = []
    while not picks or (len(picks) < ENSEMBLE_ROUNDS and len(trials) > 1):
        candidates = []
        for answers in trials:
            if picks and time.monotonic() > deadline:
                break
            candidates.append(_loss(metric, truth, (total + answers) / (len(picks) + 1)))
        if len(candidates) < len(trials):
            break
        losses.append(min(candidates))
        picks.append(candidates.index(losses[-1]))
        total += trials[picks[-1]]
    kept = picks[: losses.index(min(losses)) + 1]
    return Choice({picks[0]: 1.0}, {at: kept.count(at) / len(kept) for at in sorted(set(kept))})


def _loss(metric: Metric, truth: NDArray[Any], answers: Answers) -> tuple[float, float]:
    """By the metric, and then by squared error: accuracy often ties, and AUC may be undefined."""
    if answers.ndim == 1:
        squared, given = np.mean((answers - truth) ** 2), answers
    else:
        of_truth = answers[np.arange(len(truth)), truth]
        squared = np.mean((answers**2).sum(axis=1) - 2 * of_truth + 1)
        given = answers if metric.needs_probabilities else answers.argmax(axis=1)
    score = float(metric.score(truth.copy(), given))
    loss = math.inf if math.isnan(score) else -score if metric.higher_is_better else score
    # Rounded, so that the mean of two copies of a trial does not pass for better than one.
    return float(f"{loss:.12g}"), float(f"{squared:.12g}")
