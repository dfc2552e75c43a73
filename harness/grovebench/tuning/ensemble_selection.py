"""Selects the best trial and the ensemble, from out-of-fold predictions alone."""

import math
import pickle
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grovebench.contracts.metric import Metric

ENSEMBLE_ROUNDS = 40
Predicted = NDArray[np.float64]


def select(
    pickled_metric: bytes, truth: NDArray[Any], trials: Sequence[Predicted], seconds: float
) -> tuple[int, dict[int, float]]:
    """Caruana's greedy selection with replacement, whose first pick is the best single trial.

    A trial's predictions are numbers, or a column per class. The best of the rounds is kept.
    Returns the position of the best trial, and the ensemble's weights by position.
    """
    deadline = time.monotonic() + seconds
    metric: Metric = pickle.loads(pickled_metric)
    total = np.zeros_like(trials[0])
    picks: list[int] = []
    losses = []
    while not picks or (len(picks) < ENSEMBLE_ROUNDS and len(trials) > 1):
        candidates = []
        for predicted in trials:
            if picks and time.monotonic() > deadline:
                break
            candidates.append(_loss(metric, truth, (total + predicted) / (len(picks) + 1)))
        if len(candidates) < len(trials):
            break
        losses.append(min(candidates))
        picks.append(candidates.index(losses[-1]))
        total += trials[picks[-1]]
    kept = picks[: losses.index(min(losses)) + 1]
    return picks[0], {at: kept.count(at) / len(kept) for at in sorted(set(kept))}


def _loss(metric: Metric, truth: NDArray[Any], predicted: Predicted) -> tuple[float, float]:
    """The squared error breaks ties, since accuracy often ties and AUC may be undefined."""
    if predicted.ndim == 1:
        squared, given = np.mean((predicted - truth) ** 2), predicted
    else:
        of_truth = predicted[np.arange(len(truth)), truth]
        squared = np.mean((predicted**2).sum(axis=1) - 2 * of_truth + 1)
        given = predicted if metric.needs_probabilities else predicted.argmax(axis=1)
    score = float(metric.score(truth.copy(), given))
    loss = math.inf if math.isnan(score) else -score if metric.higher_is_better else score
    # Rounded, so that the mean of two copies of a trial does not pass for better than one.
    return float(f"{loss:.12g}"), float(f"{squared:.12g}")
