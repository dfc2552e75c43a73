"""The built-in metrics, in NumPy. They equal scikit-learn's, without its checks on every call."""

import math
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

Values = NDArray[Any]
_SMALLEST_PROBABILITY = 1e-15


def accuracy(truth: Values, predicted: Values) -> float:
    return float(np.mean(truth == predicted))


def balanced_accuracy(truth: Values, predicted: Values) -> float:
    rows = np.bincount(truth)
    right = np.bincount(truth, weights=truth == predicted)
    return float(np.mean(right[rows > 0] / rows[rows > 0]))


def roc_auc(truth: Values, probabilities: Values) -> float:
    """One class against the rest, by the rank-sum formula, averaged over the classes."""
    n_classes = probabilities.shape[1]
    positives = np.bincount(truth, minlength=n_classes)
    if not positives.all():
        return math.nan
    ranks = pd.DataFrame(probabilities).rank().to_numpy()
    rank_sums = np.bincount(truth, weights=ranks[np.arange(len(truth)), truth])
    areas = (rank_sums - positives * (positives + 1) / 2) / (positives * (len(truth) - positives))
    return float(areas[1] if n_classes == 2 else areas.mean())


def log_loss(truth: Values, probabilities: Values) -> float:
    of_truth = probabilities[np.arange(len(truth)), truth]
    return float(-np.log(np.clip(of_truth, _SMALLEST_PROBABILITY, 1)).mean()) + 0.0


def rmse(truth: Values, predicted: Values) -> float:
    return math.sqrt(np.mean((truth - predicted) ** 2))


def mae(truth: Values, predicted: Values) -> float:
    return float(np.mean(np.abs(truth - predicted)))


def r2(truth: Values, predicted: Values) -> float:
    if truth.min() == truth.max():
        return math.nan
    return float(1 - np.mean((truth - predicted) ** 2) / truth.var())
