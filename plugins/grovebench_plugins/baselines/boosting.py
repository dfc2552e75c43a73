"""scikit-learn's histogram boosting, for the tables that it would refuse."""

from typing import Any, Self

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor


def _fit_for_binning(booster: Any, X: Any) -> Any:
    """Take a column with more levels than bins as numeric, and an empty one as constant."""
    if not isinstance(X, np.ndarray):
        return X
    empty = np.isnan(X).all(axis=0)
    if empty.any():
        X = np.where(empty, 0.0, X)
    if isinstance(booster.categorical_features, list):
        booster.categorical_features = [
            at
            for at in booster.categorical_features
            if len(np.unique(X[:, at])) <= booster.max_bins
        ] or None
    return X


class BoostingClassifier(HistGradientBoostingClassifier):
    def fit(self, X: Any, y: Any) -> Self:
        # Early stopping holds out a stratified sample, which a class of one row cannot give.
        if np.unique(y, return_counts=True)[1].min() < 2:
            self.early_stopping = False
        super().fit(_fit_for_binning(self, X), y)
        return self


class BoostingRegressor(HistGradientBoostingRegressor):
    def fit(self, X: Any, y: Any) -> Self:
        super().fit(_fit_for_binning(self, X), y)
        return self
