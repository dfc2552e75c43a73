"""Small tasks, each awkward in one way."""

import numpy as np
import pandas as pd

import grovebench


def table(labels, problem="multiclass", **more):
    """`row` names the row, and `signal` gives its class away."""
    codes = pd.factorize(pd.Series(labels))[0]
    features = pd.DataFrame({"row": np.arange(len(labels)), "signal": codes})
    return grovebench.Task(features=features, target=labels, problem=problem, **more)


def holdout(n_train, n_rows):
    return [grovebench.Split(train=np.arange(n_train), test=np.arange(n_train, n_rows))]


def messy(problem):
    random, n = np.random.default_rng(0), 600
    target = random.integers(0, 3, n)
    features = pd.DataFrame(
        {
            "bytes": (target * 100 + 50).astype("uint8"),
            "text": [f"row {at}" for at in range(n)],
            "infinite": random.choice([np.inf, -np.inf, 1.0, 2.0], n),
            "only infinite": np.inf,
            "huge": random.choice([1e308, -1e308, 0.0], n),
            "empty": None,
            "one value": [1.0] + [np.nan] * (n - 1),
            "one level": ["a"] + [None] * (n - 1),
            "flag": random.random(n) < 0.5,
            "date": pd.date_range("2020-01-01", periods=n),
            "nullable": pd.array(random.choice([1, 2, None], n), dtype="Int64"),
        }
    )
    return grovebench.Task(features=features, target=target, problem=problem)


def with_test_labels(labels):
    features = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 3)))
    target = ["a", "b"] * 30 + labels
    return grovebench.Task(
        features=features, target=target, problem="multiclass", splits=holdout(60, 80)
    )


def new_level():
    features = pd.DataFrame({"colour": ["red", "blue"] * 10 + ["amber", "red"]})
    return grovebench.Task(
        features=features, target=[0, 1] * 11, problem="binary", splits=holdout(20, 22)
    )


def large():
    """Just large enough to be streamed. The target weighs each column by its position."""
    random = np.random.default_rng(0)
    features = pd.DataFrame(random.integers(0, 9, (2**16, 128)).astype(float))
    target = features.to_numpy() @ np.arange(128.0)
    features[5] = features[5].astype("category")
    return grovebench.Task(features=features, target=target, problem="regression")


TASKS = {
    "large": large,
    "easy": lambda: table(["no", "yes"] * 30, "binary"),
    "three": lambda: table(["a", "b", "c"] * 20),
    "line": lambda: table(np.arange(60.0), "regression"),
    "sorted": lambda: table(["a"] * 1000 + ["b"] * 1000, "binary"),
    "rare": lambda: table(["a", "c"] * 30 + ["b"] * 2),
    "test-only-class": lambda: table(["a", "c"] * 20 + ["a", "b", "c"], splits=holdout(40, 43)),
    "booleans": lambda: table([True, False] * 20, "binary"),
    "hundreds": lambda: table(list(range(100, 110)) * 10),
    "grouped": lambda: table(["no", "yes"] * 30, "binary", groups=np.arange(60) // 3),
    "messy": lambda: messy("multiclass"),
    "messy-regression": lambda: messy("regression"),
    "labels-one": lambda: with_test_labels(["a"] * 20),
    "labels-two": lambda: with_test_labels(["b", "z"] * 10),
    "new-level": new_level,
    "leaky": lambda: table(
        [0, 1] * 5, "binary", splits=[grovebench.Split(train=range(8), test=[7, 8])]
    ),
}


def name_of(request):
    return request.reference.removeprefix("toy/")


def list_tasks(request):
    """`toy/easy+three` lists two tasks."""
    names = name_of(request).split("+")
    return [grovebench.Listing(reference=f"toy/{name}", name=name) for name in names]


@grovebench.hookimpl
def grovebench_sources():
    return [
        grovebench.Source(
            name="toy", list_tasks=list_tasks, load_task=lambda request: TASKS[name_of(request)]()
        )
    ]
