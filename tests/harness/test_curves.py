import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import grovebench
from grovebench.registry import Registry
from grovebench.worker.curves import read_curve

X, Y = load_wine(return_X_y=True)


def read(curve):
    return read_curve(SimpleNamespace(learning_curve_=curve), "binary")


def test_a_long_curve_is_thinned_to_json_that_keeps_its_ends_and_its_kept_step():
    values = {f"{n}" * 999: np.arange(100_000, dtype=np.float32) for n in range(9)}
    curve = read({"values": values, "first": 0, "kept": np.int64(777)})
    assert {0, 777, 99_999} <= set(curve["steps"])
    assert curve["values"]["0" * 60] == curve["steps"]
    assert len(json.dumps(curve)) < 12_000


def test_gaps_are_null():
    values = {"a": [1, np.nan, np.inf], "b": pd.Series([2.0], index=[5])}
    assert read({"values": values, "kept": 9}) == {
        "step": "step",
        "steps": [1, 2, 3],
        "values": {"a": [1, None, None], "b": [2, None, None]},
        "kept": None,
    }


def test_a_strange_attribute_is_no_curve():
    class Exits:
        learning_curve_ = property(lambda self: exit(1))

    assert read_curve(Exits(), "binary") is None
    for values in (3, {"a": 3}, {"a": "text"}, {"a": [[1, 2]]}, {"a": []}, {"a": iter([1])}):
        assert read({"values": values}) is None


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_scikit_learns_attributes_are_read():
    network = make_pipeline(StandardScaler(), MLPClassifier(max_iter=3, early_stopping=True))
    curve = read_curve(network.fit(X, Y), "multiclass")
    assert list(curve["values"]) == ["loss_curve_", "validation_scores_"]
    assert curve["steps"] == [1, 2, 3]
    booster = HistGradientBoostingClassifier(max_iter=2, early_stopping=True)
    curve = read_curve(booster.fit(X, Y), "multiclass")
    assert list(curve["values"]) == ["train_score_", "validation_score_"]
    assert curve["steps"] == [0, 1, 2]


@pytest.mark.parametrize(
    "name",
    [
        "lightgbm",
        "xgboost",
        "catboost",
        "soft-tree",
        "soft-tree-em",
        "neural-forest",
        "neural-forest-features",
    ],
)
def test_a_built_in_predicts_with_the_lowest_step_of_its_curve(name):
    limits = {"time_limit": 60, "memory_limit": 2**30}
    context = grovebench.Context(
        problem="multiclass", n_classes=3, seed=0, threads=1, device="cpu", metric="", **limits
    )
    estimator = Registry().models[name].build(context).set_params(patience=2, learning_rate=0.3)
    noisy = np.where(np.arange(len(Y)) % 4, Y, (Y + 1) % 3)
    curve = read_curve(estimator.fit(scale(X), noisy), "multiclass")
    [(label, losses)] = curve["values"].items()
    assert label.startswith("held-out ")
    assert curve["steps"][np.argmin(losses)] == curve["kept"] < curve["steps"][-1]
