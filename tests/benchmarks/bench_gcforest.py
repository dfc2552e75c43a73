"""Speed against other libraries, on one thread and with equal numbers of trees.

A case also fails if our accuracy is lower than the other library's.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier

from benchmarks import real_data
from benchmarks.timing import in_turns, seconds
from grovebench_plugins.gcforest import GCForestClassifier
from grovebench_plugins.gcforest.binning import Binner
from grovebench_plugins.gcforest.cascade import class_vector_binner
from grovebench_plugins.gcforest.forest import ForestConfig
from grovebench_plugins.gcforest.scanning import Scanner, Window
from support.forests import EngineForest, fit_context_for

# Seeds alone move an accuracy by about this much.
NOISE = 0.005


@pytest.fixture(params=["letter", "mnist"])
def data(request):
    is_letter = request.param == "letter"
    parts = real_data.letter() if is_letter else real_data.mnist(request.getfixturevalue("mirror"))
    GCForestClassifier(n_trees=2).fit(parts[0][:50], parts[1][:50])
    return parts


def test_one_forest_against_scikit_learn(benchmark, hold_to, data):
    """Our time includes binning."""
    X, y, X_test, y_test = data
    ours, peer = EngineForest(), RandomForestClassifier(random_state=0)
    fits = in_turns(benchmark, lambda: seconds(peer.fit, X, y), lambda: seconds(ours.fit, X, y), 5)
    predictions = [[seconds(each.predict_proba, X_test) for each in (peer, ours)] for _ in range(9)]
    accuracies = [np.mean(each.predict(X_test) == y_test) for each in (ours, peer)]
    hold_to(*accuracies, "accuracy", at_least=1 - NOISE)
    hold_to(*fits, "s to fit", at_least=5)
    hold_to(*np.median(predictions, axis=0), "s to predict", at_least=2)


def test_the_cascade_against_deep_forest(benchmark, hold_to, data):
    """Three levels of two random forests and two of extra trees, with 100 trees each."""
    if not (python := os.environ.get("GROVEBENCH_DEEP_FOREST_PYTHON")):
        pytest.skip("$GROVEBENCH_DEEP_FOREST_PYTHON names no Python that has deep-forest 0.1.7")
    np.savez("data.npz", *data)
    script, figures = Path(__file__).with_name("deep_forest_peer.py"), []

    def both():
        for interpreter, who in ((sys.executable, "ours"), (python, "peer")):
            output = subprocess.check_output([interpreter, script, who, "data.npz", "3"])
            figures.append(json.loads(output.splitlines()[-1]))

    benchmark.pedantic(both)
    ours, peer = figures
    hold_to(ours["accuracy"], peer["accuracy"], "accuracy", at_least=1 - NOISE)
    hold_to(peer["seconds"], ours["seconds"], "s", at_least=4)
    hold_to(ours["memory"], peer["memory"], "MiB", at_most=0.25)


def test_scanning_against_scikit_learn_on_copied_patches(benchmark, hold_to, mirror):
    """A forest of each kind, with 10 trees of depth 16, and each patch's out-of-bag vector."""
    X, y, X_test, y_test = (
        part[:n]
        for part, n in zip(real_data.mnist(mirror), (10000, 10000, 2000, 2000), strict=True)
    )
    window, y_patches = Window.for_shape((28, 28), 14, 3, 1), y.repeat(25)
    limits = {"n_estimators": 10, "max_depth": 16, "bootstrap": True, "oob_score": True}
    peers = [RandomForestClassifier(**limits), ExtraTreesClassifier(max_features=1, **limits)]
    config = ForestConfig(
        n_trees=10, max_depth=16, min_split=2, min_leaf=1, max_features="sqrt", random_features=1
    )
    GCForestClassifier(n_trees=2).fit(X[:50], y[:50])
    fitted = {}

    def copied(images):
        return images[:, window.patch_offsets[:, None] + window.pixel_offsets].reshape(-1, 196)

    def fit_peer():
        patches = np.ascontiguousarray(copied(X))
        for peer in peers:
            peer.fit(patches, y_patches)

    def fit_ours():
        binner, context = Binner.fit(X.reshape(-1, 1)), fit_context_for(y)
        vector_binner = class_vector_binner(context.target)
        scanner, _ = Scanner.fit(
            window, binner.transform(X), binner, vector_binner, context, config, 1.0
        )
        fitted.update(binner=binner, scanner=scanner)

    with pytest.warns(UserWarning, match="do not have OOB scores"):
        figures = in_turns(benchmark, lambda: seconds(fit_peer), lambda: seconds(fit_ours), 1)
    votes = fitted["scanner"].transform(fitted["binner"].transform(X_test), 1)
    theirs = sum(peer.predict_proba(copied(X_test)) for peer in peers)
    accuracies = [
        np.mean(v.reshape(2000, -1, 10).sum(axis=1).argmax(axis=1) == y_test)
        for v in (votes, theirs)
    ]
    hold_to(*accuracies, "accuracy of the patches' vote", at_least=1 - 3 * NOISE)
    hold_to(*figures, "s", at_least=10)


def two_levels(X, y, threads=1):
    model = GCForestClassifier(max_levels=2, n_jobs=threads, random_state=0)
    return seconds(model.fit, X, y)


def test_two_threads_against_one(benchmark, hold_to, data):
    X, y, *_ = data
    figures = in_turns(benchmark, lambda: two_levels(X, y), lambda: two_levels(X, y, 2), 3)
    hold_to(*figures, "s", at_least=1.8)


def test_ten_times_the_rows(benchmark, hold_to, data):
    X, y, *_ = data
    tenth = len(X) // 10
    figures = in_turns(
        benchmark, lambda: two_levels(X, y), lambda: two_levels(X[:tenth], y[:tenth]), 3
    )
    hold_to(*figures, "s", at_most=14)
