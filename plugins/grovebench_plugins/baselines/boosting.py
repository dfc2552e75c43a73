"""scikit-learn's histogram gradient boosting, adapted to tables that it would otherwise reject."""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor


def _prepare_for_binning(booster: Any, X: Any) -> Any:
    """Return `X` with all-missing columns set to 0, so that they can be binned.

    Columns with more categories than bins are also removed from `booster.categorical_features`, so
    that they are treated as numeric.
    """
    if not isinstance(X, np.ndarray):
        return X
    empty = np.isnan(X).all(axis=0)
    if empty.any():
        X = np.where(empty, 0.0, X)
    if isinstance(booster.categorical_features, list):
        booster.categorical_features = [
            column
            for column in booster.categorical_features
            if len(np.unique(X[:, column])) <= booster.max_bins
        ] or None
    return X


class BoostingClassifier(HistGradientBoostingClassifier):
    """Accepts empty columns, columns with many categories, and classes with a single row."""

    def fit(self, X: Any, y: Any) -> Self:
        # Early stopping holds out a stratified sample, which needs two rows of every class.
        if np.unique(y, return_counts=True)[1].min() < 2:
            self.early_stopping = False
        super().fit(_prepare_for_binning(self, X), y)
        return self


class BoostingRegressor(HistGradientBoostingRegressor):
    """Accepts empty columns and columns with many categories."""

    def fit(self, X: Any, y: Any) -> Self:
        super().fit(_prepare_for_binning(self, X), y)
        return self
