"""The trials of searches, which are stored one by one with their predictions."""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grovebench.contracts.errors import InputError
from grovebench.fit_request import FitResult
from grovebench.store.connection import FILE_NAME, Connection
from grovebench.store.folder import has_database, open_for_run

# The status of a trial whose number is beyond the size of its search space.
EXHAUSTED = "exhausted"
# The share of a search's time limit that its trials may use. The rest is for the selection.
TRIALS_SHARE = 0.95
_MOST_OUTPUT = 8192

Predicted = NDArray[np.float64]


@dataclass(kw_only=True)
class Trial:
    """One configuration's cost and predictions.

    Predictions are numbers or a column per class, with rows and classes as in the `FitRequest`.

    Attributes:
        failed_stage: What a tuned model's error starts with, if none of its trials finished.
        seconds_used: What counts towards the time limit, which includes predicting the test rows.
        fastest_fit: The seconds of its quickest inner fit.
    """

    number: int
    status: str = "ok"
    failed_stage: str = ""
    error: str = ""
    details: str = ""
    output: str = ""
    parameters: str = "{}"
    seconds_used: float = 0.0
    fastest_fit: float = math.inf
    preprocess_seconds: float = 0.0
    fit_seconds: float = 0.0
    predict_seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_memory: int = 0
    peak_gpu_memory: int = 0
    machine: str = ""
    has_probabilities: bool = True
    out_of_fold: Any = None
    test: Any = None

    def add_cost(self, result: FitResult) -> None:
        self.output = (self.output + result.output)[-_MOST_OUTPUT:]
        self.seconds_used += max(result.supervised_seconds, result.seconds)
        self.peak_memory = max(self.peak_memory, result.peak_memory or 0)
        self.peak_gpu_memory = max(self.peak_gpu_memory, result.peak_gpu_memory or 0)
        self.cpu_seconds += result.cpu_seconds or 0
        if result.status != "ok":
            self.fit_seconds += result.supervised_seconds
            return
        self.preprocess_seconds += result.preprocess_seconds or 0
        self.fit_seconds += result.fit_seconds or 0
        if result.validation is not None:
            self.fit_seconds += result.validation.seconds
            self.predict_seconds += result.predict_seconds or 0
            self.fastest_fit = min(self.fastest_fit, result.seconds)

    def fail(self, stage: str, cause: FitResult) -> None:
        self.status, self.error, self.details = cause.status, cause.error, cause.details
        self.failed_stage = stage


def average(trials: Sequence[Trial], weights: Mapping[int, float]) -> FitResult:
    """The weighted mean of the test predictions of the trials at those positions."""
    members = [trials[at] for at in weights]
    mean = np.average([trial.test for trial in members], 0, list(weights.values()))
    has_probabilities = mean.ndim == 2 and all(trial.has_probabilities for trial in members)
    return FitResult(
        predicted=mean if mean.ndim == 1 else mean.argmax(axis=1),
        probabilities=mean.clip(0, 1) if has_probabilities else None,
        predict_seconds=sum(trial.predict_seconds for trial in members),
    )


def joined_output(trials: Sequence[Trial]) -> str:
    """What a search printed, cut like a single job's output."""
    text = "".join(f"[trial {trial.number}]\n{trial.output}" for trial in trials if trial.output)
    return text if len(text) <= _MOST_OUTPUT else f"[cut]\n{text[-_MOST_OUTPUT:]}"


def within_limit(trials: Sequence[Trial], time_limit: float) -> list[Trial]:
    """Trials that ran side by side may together have passed the limit. The later ones are cut."""
    kept: list[Trial] = []
    seconds = 0.0
    for trial in trials:
        seconds += trial.seconds_used
        if kept and seconds > TRIALS_SHARE * time_limit:
            break
        kept.append(trial)
    return kept


def add_trial(
    database: Connection, search: str, trial: Trial, memory_limit: int, labels: NDArray[Any]
) -> None:
    """`labels` are those of the training rows, in the request's order and the task's numbering."""
    summary = dict(vars(trial))
    arrays = [summary.pop("out_of_fold"), summary.pop("test")]
    blobs = [None if array is None else array.astype("<f8").tobytes() for array in arrays]
    summary["columns"] = None if trial.test is None else trial.test.shape[1:]
    with database.transaction() as cursor:
        cursor.execute(
            "INSERT OR REPLACE INTO trials VALUES (?, ?, ?, ?, ?, ?, ?)",
            (search, trial.number, trial.status, memory_limit, json.dumps(summary), *blobs),
        )
        cursor.execute(
            "INSERT OR IGNORE INTO search_labels VALUES (?, ?)",
            (search, labels.astype("<f8").tobytes()),
        )


def trial_statuses(database: Connection, search: str) -> dict[int, tuple[str, int]]:
    """The status and memory limit of each stored trial, by its number."""
    query = "SELECT number, status, memory_limit FROM trials WHERE search = ?"
    return {number: (status, limit) for number, status, limit in database.select(query, search)}


def failed_trials(database: Connection) -> list[Any]:
    """The search, number, status and memory limit of each, in the order of their numbers."""
    query = "SELECT search, number, status, memory_limit FROM trials WHERE status NOT IN ('ok', ?)"
    return database.select(f"{query} ORDER BY number", EXHAUSTED) if database.format() >= 3 else []


def delete_trials(database: Connection, searches: Iterable[str]) -> None:
    with database.transaction() as cursor:
        cursor.executemany("DELETE FROM trials WHERE search = ?", ([each] for each in searches))


def read_trials(
    database: Connection, search: str, count: int, *, with_predictions: bool = True
) -> list[Trial]:
    """Those of the first `count` trials that are stored, in order."""
    blobs = "out_of_fold, test" if with_predictions else "NULL, NULL"
    query = f"SELECT summary, {blobs} FROM trials WHERE search = ? AND number < ? ORDER BY number"
    trials = []
    try:
        for text, out_of_fold, test in database.select(query, search, count):
            summary = json.loads(text)
            columns = summary.pop("columns")
            trials.append(Trial(**summary))
            if test is not None:
                trials[-1].out_of_fold = np.frombuffer(out_of_fold, "<f8").reshape(-1, *columns)
                trials[-1].test = np.frombuffer(test, "<f8").reshape(-1, *columns)
    except (ValueError, TypeError, LookupError) as error:
        raise InputError(f"{database.path} has a damaged trial; prune deletes it") from error
    return trials


def read_search(database: Connection, job: str) -> tuple[str, Predicted] | None:
    """The id and the training labels of a tuned job's search, if its trials are stored."""
    query = "SELECT search, labels FROM searches JOIN search_labels USING (search) WHERE job = ?"
    rows = database.select(query, job) if database.format() >= 3 else []
    return (rows[0][0], np.frombuffer(rows[0][1], "<f8")) if rows else None


def drop_predictions(folder: Path) -> int:
    """Delete the stored trials, and return how many bytes that freed."""
    if not has_database(folder):
        raise InputError(f"{folder} has no {FILE_NAME}, so it holds no trials")
    with open_for_run(folder) as database:
        size = database.path.stat().st_size
        with database.transaction() as cursor:
            cursor.execute("DELETE FROM trials")
            cursor.execute("DELETE FROM search_labels")
        database.select("VACUUM")
        return max(0, size - database.path.stat().st_size)
