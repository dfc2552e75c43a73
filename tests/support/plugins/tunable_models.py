"""Models with search spaces, and a task whose labels mean nothing."""

import ctypes
import os
import time

import numpy as np
import pandas as pd
from toy_models import meet_another_job, note

import grovebench


class Knobs:
    """Predicts `signal` plus `shift`, after doing what `deed` says."""

    def __init__(self, context):
        self.context, self.deed, self.shift, self.other = context, "", 10.0, 0

    def set_params(self, **parameters):
        vars(self).update(parameters)
        return self

    def fit(self, X, y):
        note(
            "fit",
            rows=list(map(int, X["row"])),
            groups=self.context.groups,
            shift=self.shift,
            other=self.other,
        )
        deeds = {
            "hang": lambda: ctypes.PyDLL(None).sleep(600),
            "segfault": lambda: ctypes.string_at(0),
            "raise": lambda: 1 / 0,
            "meet": meet_another_job if self.context.time_limit < 3600 else lambda: None,
            "only-numbers": lambda: 1 / (self.context.problem == "regression"),
            "until-mended": lambda: os.environ["TOY_MENDED"],
            "nap": lambda: time.sleep(0.04),
        }
        deeds.get(self.deed, lambda: None)()
        return self

    def predict(self, X):
        if self.context.n_classes:
            return np.zeros(len(X))
        return X["signal"].to_numpy() + self.shift


def knobs(name, space):
    return grovebench.Model(
        name=name, build=Knobs, preprocessor="untouched", search_space=lambda context: space
    )


def noise(request):
    random = np.random.default_rng(0)
    features = pd.DataFrame(random.normal(size=(1000, 6)))
    labels = (features[0] > features[0].median()).to_numpy()
    if request.reference.endswith("shuffled"):
        labels = random.permutation(labels)
    return grovebench.Task(features=features, target=labels, problem="binary")


@grovebench.hookimpl
def grovebench_models():
    return [
        knobs("shifts", {"shift": [-3.0, 1.0, 7.0]}),
        knobs("many-shifts", {"shift": list(np.arange(100.0)), "other": [1, 2]}),
        knobs("unlucky", [{"deed": ["hang", "segfault", "raise"]}, {"shift": [0.0]}]),
        knobs("mendable", {"deed": ["", "until-mended"]}),
        knobs("broken-space", {"shift": 3}),
    ]


@grovebench.hookimpl
def grovebench_sources():
    return [
        grovebench.Source(
            name="labels",
            list_tasks=lambda asked: [grovebench.Listing(reference=asked.reference, name="labels")],
            load_task=noise,
        )
    ]
