"""A single forest from gcForest's engine, with a scikit-learn-like interface."""

import numpy as np

from grovebench_plugins.gcforest.binning import Binner
from grovebench_plugins.gcforest.examples import Target
from grovebench_plugins.gcforest.forest import FitContext, grow_forest
from grovebench_plugins.gcforest.holdout import Holdout
from grovebench_plugins.gcforest.samples import layout_for_prediction, layout_for_training
from grovebench_plugins.gcforest.splitting import TreeParams


def fit_context_for(y, seed=0, threads=1, folds=None):
    """Integer targets are treated as classes, and floats as a regression target."""
    random = np.random.default_rng(seed)
    target = Target(np.zeros(len(y), int), y, 0)
    if y.dtype.kind == "i":
        target = Target(y, np.zeros(0), int(y.max()) + 1)
    return FitContext(
        target, Holdout.split(target.labels, None, folds, None, random), random, threads
    )


class EngineForest:
    def __init__(
        self, n_trees=100, seed=0, threads=1, max_features=None, random_thresholds=False, **limits
    ):
        self.n_trees, self.seed, self.threads = n_trees, seed, threads
        self.max_features, self.random_thresholds = max_features, random_thresholds
        self.limits = {"max_depth": 10**6, "min_split": 2, "min_leaf": 1} | limits

    def fit(self, X, y):
        params = TreeParams(
            self.max_features or int(X.shape[1] ** 0.5), self.random_thresholds, **self.limits
        )
        self.binner = Binner.fit(X, self.threads)
        samples = layout_for_training(self.binner.transform(X, self.threads))
        context = fit_context_for(y, self.seed, self.threads)
        self.forest, self.held_out = grow_forest(
            samples, self.binner.positions, context, params, self.n_trees
        )
        return self

    def predict_proba(self, X):
        rows = layout_for_prediction(self.binner.transform(X, self.threads))
        return self.forest.class_vectors(rows, self.threads)[:, 0]

    def predict(self, X):
        outputs = self.predict_proba(X)
        return outputs.argmax(axis=1) if self.forest.trees.n_classes else outputs[:, 0]
