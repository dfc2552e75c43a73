import math

import numpy as np
import pytest
from sklearn import metrics

from grovebench_plugins import scores


@pytest.mark.parametrize("seed", range(12))
def test_classification_scores_equal_scikit_learns(seed):
    random = np.random.default_rng(seed)
    n_classes = 2 + seed % 4
    truth = np.concatenate([np.arange(n_classes), random.integers(0, n_classes, 40)])
    weights = random.integers(1, 4, (len(truth), n_classes))  # few values, so many ties
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    predicted = probabilities.argmax(axis=1)
    for_auc = probabilities[:, 1] if n_classes == 2 else probabilities
    assert scores.accuracy(truth, predicted) == metrics.accuracy_score(truth, predicted)
    assert scores.balanced_accuracy(truth, predicted) == pytest.approx(
        metrics.balanced_accuracy_score(truth, predicted)
    )
    assert scores.roc_auc(truth, probabilities) == pytest.approx(
        metrics.roc_auc_score(truth, for_auc, multi_class="ovr")
    )
    assert scores.log_loss(truth, probabilities) == pytest.approx(
        metrics.log_loss(truth, probabilities)
    )


@pytest.mark.parametrize("seed", range(5))
def test_regression_scores_equal_scikit_learns(seed):
    truth, said = np.random.default_rng(seed).normal(5, 10.0**seed, (2, 30))
    assert scores.rmse(truth, said) == pytest.approx(metrics.root_mean_squared_error(truth, said))
    assert scores.mae(truth, said) == pytest.approx(metrics.mean_absolute_error(truth, said))
    assert scores.r2(truth, said) == pytest.approx(metrics.r2_score(truth, said))


def test_what_the_rows_cannot_define_is_nan():
    assert math.isnan(scores.roc_auc(np.array([0, 0]), np.full((2, 2), 0.5)))
    assert math.isnan(scores.r2(np.full(3, 0.1), np.arange(3.0)))
