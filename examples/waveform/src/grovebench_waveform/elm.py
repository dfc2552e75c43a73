"""An extreme learning machine."""

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import LogisticRegression


class ExtremeLearningMachine(ClassifierMixin, BaseEstimator):
    """The hidden layer is random and stays so. Only the logistic regression above it learns."""

    def __init__(self, width: int = 300, C: float = 0.1, random_state: int | None = None) -> None:
        self.width = width
        self.C = C
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        random = np.random.default_rng(self.random_state)
        self.weights_ = random.normal(scale=X.shape[1] ** -0.5, size=(X.shape[1], self.width))
        self.biases_ = random.normal(size=self.width)
        self.readout_ = LogisticRegression(C=self.C, max_iter=1000).fit(self._hidden(X), y)
        return self

    def predict_proba(self, X: Any) -> Any:
        return self.readout_.predict_proba(self._hidden(X))

    def predict(self, X: Any) -> Any:
        return self.readout_.predict(self._hidden(X))

    def _hidden(self, X: Any) -> Any:
        return np.tanh(X @ self.weights_ + self.biases_)
