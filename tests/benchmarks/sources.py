"""`many/iris` has a thousand splits. `large/N` is N tables of 40 MB, and `million/rows` 800 MB.

`small/N` is N tables of 100 rows.
"""

import pickle
from concurrent.futures import Future
from contextlib import nullcontext

import numpy as np
import pandas as pd

import grovebench
from grovebench.fit_request import FitResult, FunctionCall
from grovebench.store.trials import Trial


def iris_with_many_splits():
    from sklearn.datasets import load_iris
    from sklearn.model_selection import RepeatedStratifiedKFold

    X, y = load_iris(return_X_y=True, as_frame=True)
    folds = RepeatedStratifiedKFold(n_splits=10, n_repeats=100, random_state=0)
    return X, y, list(folds.split(X, y))


def load_many(request):
    X, y, splits = iris_with_many_splits()
    numbered = [grovebench.Split(train=a, test=b, fold=at) for at, (a, b) in enumerate(splits)]
    return grovebench.Task(features=X, target=y, problem="multiclass", splits=numbered)


def list_large(request):
    source, count = request.reference.split("/")
    return [
        grovebench.Listing(reference=f"{source}/{at}", name=str(at)) for at in range(int(count))
    ]


def load_large(request):
    source, number = request.reference.split("/")
    size = (50_000, 100) if source == "large" else (100, 4)
    features = pd.DataFrame(np.random.default_rng(int(number)).random(size))
    return grovebench.Task(features=features, target=features[0] > 0.5, problem="binary")


@grovebench.hookimpl
def grovebench_sources():
    iris = grovebench.Listing(reference="many/iris", name="iris")
    rows = grovebench.Listing(reference="million/rows", name="rows")
    return [
        grovebench.Source(name="many", list_tasks=lambda request: [iris], load_task=load_many),
        grovebench.Source(name="large", list_tasks=list_large, load_task=load_large),
        grovebench.Source(name="small", list_tasks=list_large, load_task=load_large),
        grovebench.Source(
            name="million", list_tasks=lambda request: [rows], load_task=load_million
        ),
    ]


def load_million(request):
    features = pd.DataFrame(np.random.default_rng(0).random((100, 1_000_000)).T, copy=False)
    return grovebench.Task(features=features, target=features[0] > 0.5, problem="binary")


def answer(request):
    if isinstance(request, FunctionCall):  # a search's selection
        return FitResult(value=request.function(*request.arguments))
    seeds = [request.context.seed, int(request.model_hash, 16), request.trial or 0]
    out_of_fold, test = (
        np.random.default_rng(seeds).dirichlet([1] * request.context.n_classes, len(rows))
        for rows in request.row_sets
    )
    times = dict.fromkeys(["preprocess_seconds", "fit_seconds", "predict_seconds"], 0.1)
    if request.trial is None:
        return FitResult(predicted=test.argmax(1), probabilities=test, **times)
    return FitResult(value=Trial(number=request.trial, out_of_fold=out_of_fold, test=test, **times))


class Canned:
    """A cluster of 16 workers that answer at once, with made-up predictions."""

    def start(self, open_session):
        pass

    def slots(self, backlog):
        return {str(at): ("ready", "") for at in range(16)}

    def submit(self, job, table_key, table_pieces):
        request = pickle.loads(pickle.dumps(job))
        result = answer(request)
        result.machine = "canned"
        future = Future()
        future.set_result(pickle.loads(pickle.dumps(result)))
        return future

    def cancel(self):
        pass


@grovebench.hookimpl
def grovebench_executors():
    return [grovebench.Executor(name="canned", connect=lambda address: nullcontext(Canned()))]
