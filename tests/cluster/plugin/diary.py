"""A task, and a model that writes down its jobs in `$TEST_NOTES` and waits where it is told to."""

import hashlib
import json
import os
import subprocess
import time
import uuid
from pathlib import Path

import centroids
import numpy as np
import pandas as pd

import grovebench

NAP_SECONDS = 10


def notes():
    return Path(os.environ["TEST_NOTES"])


def note(event, job, **facts):
    facts |= {"job": job, "time": time.time(), "slurm_job": os.environ.get("SLURM_JOB_ID")}
    draft = notes() / uuid.uuid4().hex
    draft.write_text(json.dumps(facts))
    draft.rename(draft.with_suffix(f".{event}"))


def wait_if_held(job):
    for hold in (notes() / f"hold-{job}", notes() / "hold-any"):
        if hold.exists():
            holding = hold.rename(notes() / "holding")
            with subprocess.Popen(["sleep", "600"]) as child:
                note("held", job, pids=[os.getpid(), child.pid])
                while holding.exists():
                    time.sleep(0.05)
                child.kill()
            return


class Diarist:
    def __init__(self, context):
        self.seed = context.seed

    def fit(self, X, y):
        # A model is not told its fold, but each fold has other rows.
        job = hashlib.sha256(X.to_numpy().tobytes()).hexdigest()[:12]
        note("began", job)
        wait_if_held(job)
        if (notes() / "nap").exists():
            time.sleep(NAP_SECONDS)
        self.centres = centroids.find(X.to_numpy(), np.asarray(y), self.seed)
        note("ended", job)
        return self

    def predict_proba(self, X):
        return centroids.probabilities(X.to_numpy(), self.centres)

    def predict(self, X):
        return self.predict_proba(X).argmax(axis=1)


class Untouched:
    def fit_transform(self, X, y):
        return X

    def transform(self, X):
        return X


def load_task(request):
    """`blobs/6` has six splits."""
    random, count = np.random.default_rng(0), int(request.reference.removeprefix("blobs/"))
    labels = np.arange(300) % 3
    features = pd.DataFrame(random.normal(labels[:, None], size=(300, 4)))
    orders = [random.permutation(300) for _ in range(count)]
    splits = [
        grovebench.Split(train=rows[:200], test=rows[200:], fold=fold)
        for fold, rows in enumerate(orders)
    ]
    return grovebench.Task(features=features, target=labels, problem="multiclass", splits=splits)


def list_tasks(request):
    return [grovebench.Listing(reference=request.reference, name="blobs")]


@grovebench.hookimpl
def grovebench_sources():
    return [grovebench.Source(name="blobs", list_tasks=list_tasks, load_task=load_task)]


@grovebench.hookimpl
def grovebench_preprocessors():
    """`untouched` is `none` without the seconds that scikit-learn takes to import."""
    return [grovebench.Preprocessor(name="untouched", build=lambda context: Untouched())]


@grovebench.hookimpl
def grovebench_models():
    return [grovebench.Model(name="diarist", build=Diarist, preprocessor="untouched")]
