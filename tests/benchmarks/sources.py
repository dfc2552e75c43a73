"""`many/iris` has a thousand splits. `large/N` is N tables of 40 MB."""

import numpy as np
import pandas as pd

import grovebench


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
    count = int(request.reference.removeprefix("large/"))
    return [grovebench.Listing(reference=f"large/{at}", name=str(at)) for at in range(count)]


def load_large(request):
    random = np.random.default_rng(int(request.reference.removeprefix("large/")))
    features = pd.DataFrame(random.random((50_000, 100)))
    return grovebench.Task(features=features, target=features[0] > 0.5, problem="binary")


@grovebench.hookimpl
def grovebench_sources():
    iris = grovebench.Listing(reference="many/iris", name="iris")
    return [
        grovebench.Source(name="many", list_tasks=lambda request: [iris], load_task=load_many),
        grovebench.Source(name="large", list_tasks=list_large, load_task=load_large),
    ]
