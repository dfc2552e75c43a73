"""Four small tasks that never change, as the source `pinned`."""

import numpy as np
import pandas as pd

import grovebench

N_ROWS, N_TRAIN = 132, 120


def numbers(n_columns):
    """From the legacy generator, whose stream NumPy promises to keep."""
    return np.random.RandomState(n_columns).randint(-50, 50, (N_ROWS, n_columns)) / 16


def table(problem):
    values = numbers(6)
    signal = values[:, 0] + values[:, 1] * (values[:, 2] > 0) + values[:, 5] / 2
    features = pd.DataFrame(values[:, :4], columns=list("abcd"))
    features["d"] = features["d"].mask(values[:, 4] > 2)
    features["colour"] = np.where(values[:, 2] > 0, "red", np.resize(["blue", "green"], N_ROWS))
    targets = {"binary": signal > 0, "multiclass": np.digitize(signal, [-1, 1])}
    return {"features": features, "target": targets.get(problem, signal), "problem": problem}


def images():
    values, target = numbers(64), np.arange(N_ROWS) % 2
    values[:, 16:32] += target[:, None]
    features = pd.DataFrame(values)
    return {"features": features, "target": target, "problem": "binary", "shape": (8, 8)}


def load_task(request):
    name = request.reference.removeprefix("pinned/")
    split = grovebench.Split(train=np.arange(N_TRAIN), test=np.arange(N_TRAIN, N_ROWS))
    return grovebench.Task(**images() if name == "images" else table(name), splits=[split])


def list_tasks(request):
    names = ["binary", "multiclass", "regression", "images"]
    return [grovebench.Listing(reference=f"pinned/{name}", name=name) for name in names]


@grovebench.hookimpl
def grovebench_sources():
    return [grovebench.Source(name="pinned", list_tasks=list_tasks, load_task=load_task)]
