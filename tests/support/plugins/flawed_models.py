"""A sound model, and one with each flaw that `grovebench check` looks for."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

import grovebench

FITS = []


class Centroids:
    def __init__(self, flaw, context):
        self.flaw, self.context = flaw, context

    def numbers(self, X):
        if self.flaw == "takes-no-levels":
            X.astype(float)
        if self.flaw == "takes-no-gaps":
            assert not X.isna().any(axis=None)
        return np.nan_to_num(X.select_dtypes("number").to_numpy())

    def fit(self, X, y):
        FITS.append(1)
        self.levels, values = set(X.get("colour", ())), self.numbers(X)
        if self.context.problem == "regression":
            assert self.flaw != "no-regression"
            y = np.zeros(len(y))
        if self.flaw == "needs-pairs":
            assert np.unique(y, return_counts=True)[1].min() > 1
        if self.flaw == "greedy" and len(X) > 1000:
            with ThreadPoolExecutor(4) as pool:
                list(pool.map(lambda _: hashlib.sha256(bytes(2**25)), range(16)))
        seeds = {"unseeded": None, "remembers": len(FITS), "seeded-by-process": os.getpid()}
        random = np.random.default_rng(seeds.get(self.flaw, self.context.seed))
        self.centres = np.array([values[y == label].mean(axis=0) for label in np.unique(y)])
        self.centres += random.normal(0, 0.1, self.centres.shape)

    def closeness(self, X):
        if self.flaw == "knows-its-levels":
            assert {level for level in X.get("colour", ()) if level == level} <= self.levels
        values = self.numbers(X)
        if self.flaw == "centres-the-batch":
            values = values - values.mean(axis=0)
        return np.exp(-np.linalg.norm(values[:, None] - self.centres, axis=2))

    def predict(self, X):
        closeness = self.closeness(X)
        if self.flaw == "weighs-the-batch" and self.context.n_classes:
            closeness /= closeness.max(axis=0)
        return closeness.argmax(axis=1) if self.context.n_classes else closeness[:, 0]

    def predict_proba(self, X):
        closeness = self.closeness(X)[:, :: -1 if self.flaw == "swaps-columns" else 1]
        return closeness / (1 if self.flaw == "gives-scores" else closeness.sum(1, keepdims=True))


CAUGHT_BY = {
    "no-regression": "regression-on-cpu",
    "gives-scores": "valid-probabilities",
    "swaps-columns": "valid-probabilities",
    "takes-no-levels": "categorical-columns",
    "takes-no-gaps": "missing-values",
    "knows-its-levels": "unseen-levels",
    "needs-pairs": "rare-classes",
    "unseeded": "same-seed",
    "remembers": "same-seed",
    "seeded-by-process": "same-seed",
    "centres-the-batch": "independent-rows",
    "weighs-the-batch": "independent-rows",
    "greedy": "thread-limit",
}


@grovebench.hookimpl
def grovebench_models():
    return [
        grovebench.Model(name=flaw, build=partial(Centroids, flaw), preprocessor="untouched")
        for flaw in ["sound", *CAUGHT_BY]
    ]
