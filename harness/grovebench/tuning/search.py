"""Runs one search. Each inner fit is a request of its own, so a hang costs only its trial."""

import json
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grovebench.contracts.errors import one_line
from grovebench.data.splits import default_splits
from grovebench.fit_request import FitRequest, FitResult, FunctionCall, renumber
from grovebench.tuning.ensemble_selection import Predicted, select
from grovebench.tuning.sampling import Configuration, sample_configurations

_INNER_FOLDS = 5
# Shares of the time limit: what is kept for the selection, and the least that is worth a trial.
_SELECTION_SHARE = 0.05
_LEAST_SHARE_LEFT = 0.01

RunInWorker = Callable[[FitRequest | FunctionCall], FitResult]


def run_search(request: FitRequest, run_in_worker: RunInWorker) -> FitResult:
    """The result of the best trial, which also holds that of the ensemble."""
    return _Search(request, run_in_worker).run()


@dataclass(frozen=True)
class _InnerFold:
    """`held_out` has positions among the job's training rows, and `classes` among its classes."""

    request: FitRequest
    held_out: NDArray[Any]
    classes: NDArray[Any]


def _inner_folds(request: FitRequest) -> Iterator[_InnerFold]:
    """The folds are the same for every model, since all get their training rows in one order."""
    context, target = request.context, request.train_target
    strata = target if context.n_classes else np.zeros(len(target), np.int64)
    for split in default_splits(strata, context.groups, _INNER_FOLDS):
        kept, held_out = np.asarray(split.train), np.asarray(split.test)
        classes = np.unique(strata[kept])
        groups = None if context.groups is None else renumber(context.groups[kept])
        inner_request = replace(
            request,
            context=replace(context, n_classes=context.n_classes and len(classes), groups=groups),
            train_rows=request.train_rows[kept],
            train_target=renumber(target[kept]) if context.n_classes else target[kept],
            validation_rows=request.train_rows[held_out],
        )
        yield _InnerFold(inner_request, held_out, classes)


@dataclass(frozen=True)
class _Trial:
    """The test rows are predicted at once, so that no model has to be kept or fitted twice."""

    configuration: Configuration
    out_of_fold: Predicted
    test: Predicted
    has_probabilities: bool
    predict_seconds: float


class _Search:
    def __init__(self, request: FitRequest, run_in_worker: RunInWorker) -> None:
        self._request = request
        self._run_in_worker = run_in_worker
        # Everything counts towards the time limit, including test predictions that go unused.
        self._seconds_used = 0.0
        self._preprocess_seconds = self._fit_seconds = self._cpu_seconds = 0.0
        self._peak_memory = self._peak_gpu_memory = 0
        self._fastest_fit = math.inf
        self._failures: list[FitResult] = []

    def run(self) -> FitResult:
        request, context = self._request, self._request.context
        try:
            folds = list(_inner_folds(request))
        except ValueError as error:
            return self._fail("no inner folds", FitResult(status="failed", error=one_line(error)))
        arguments = request.pickled_model, context, request.n_trials
        sampled = self._run(FunctionCall("sampling", context, sample_configurations, arguments))
        if sampled.status != "ok":
            return self._fail("the search space cannot be used", sampled)

        trials: list[_Trial] = []
        for configuration in sampled.value:
            left = context.time_limit * (1 - _SELECTION_SHARE) - self._seconds_used
            too_little = left < _LEAST_SHARE_LEFT * context.time_limit
            if too_little or (trials and left < self._fastest_fit * len(folds)):
                break
            if trial := self._run_trial(configuration, folds, left / len(folds)):
                trials.append(trial)
        if not trials:
            late = FitResult(status="timeout", error="sampling them took up the time limit")
            return self._fail("no trial finished", next(iter(self._failures), late))
        return self._select(trials)

    def _run_trial(
        self, configuration: Configuration, folds: Sequence[_InnerFold], seconds_per_fit: float
    ) -> _Trial | None:
        out_of_fold, test, results = [], [], []
        for fold in folds:
            context = replace(fold.request.context, time_limit=seconds_per_fit)
            result = self._run(
                replace(fold.request, context=context, pickled_parameters=configuration.pickled)
            )
            if result.validation is None:
                return None
            out_of_fold.append(self._averageable(result.validation, fold))
            test.append(self._averageable(result, fold))
            results.append(result)
        in_job_order = np.argsort(np.concatenate([fold.held_out for fold in folds]))
        return _Trial(
            configuration,
            out_of_fold=np.concatenate(out_of_fold)[in_job_order],
            test=np.mean(test, axis=0),
            has_probabilities=all(result.probabilities is not None for result in results),
            predict_seconds=sum(result.predict_seconds or 0 for result in results),
        )

    def _averageable(self, result: FitResult, fold: _InnerFold) -> Predicted:
        """Numbers, or a column for each of the job's classes. Without probabilities it votes."""
        assert result.predicted is not None
        if (n_classes := self._request.context.n_classes) is None:
            return result.predicted
        probabilities = np.zeros((len(result.predicted), n_classes))
        if result.probabilities is None:
            probabilities[np.arange(len(probabilities)), fold.classes[result.predicted]] = 1
        else:
            probabilities[:, fold.classes] = result.probabilities
        return probabilities

    def _select(self, trials: Sequence[_Trial]) -> FitResult:
        request = self._request
        seconds = (request.context.time_limit - self._seconds_used) / 2
        out_of_fold = [trial.out_of_fold for trial in trials]
        arguments = request.pickled_metric, request.train_target, out_of_fold, seconds
        selected = self._run(FunctionCall("selecting", request.context, select, arguments))
        if selected.status != "ok":
            return self._fail("the trials cannot be scored", selected)
        best, weights = selected.value
        members = [
            {"weight": round(weight, 6), "parameters": trials[at].configuration.as_json}
            for at, weight in weights.items()
        ]
        result = self._average(trials, {best: 1.0}, trials[best].configuration.as_json)
        result.ensemble = self._average(trials, weights, members)
        return result

    def _run(self, request: FitRequest | FunctionCall) -> FitResult:
        """Run the request in the worker, and add its cost to that of the search."""
        result = self._run_in_worker(request)
        self._seconds_used += max(result.supervised_seconds, result.seconds)
        self._peak_memory = max(self._peak_memory, result.peak_memory or 0)
        self._peak_gpu_memory = max(self._peak_gpu_memory, result.peak_gpu_memory or 0)
        self._cpu_seconds += result.cpu_seconds or 0
        if result.status != "ok":
            self._fit_seconds += result.supervised_seconds
            self._failures.append(result)
            return result
        self._preprocess_seconds += result.preprocess_seconds or 0
        self._fit_seconds += result.fit_seconds or 0
        if result.validation is not None:
            self._fit_seconds += result.validation.seconds
            self._fastest_fit = min(self._fastest_fit, result.seconds)
        return result

    def _average(
        self, trials: Sequence[_Trial], weights: Mapping[int, float], parameters: object
    ) -> FitResult:
        members = [trials[at] for at in weights]
        mean = np.average([trial.test for trial in members], 0, list(weights.values()))
        has_probabilities = all(trial.has_probabilities for trial in members)
        return FitResult(
            predicted=mean if mean.ndim == 1 else mean.argmax(axis=1),
            probabilities=mean.clip(0, 1) if has_probabilities else None,
            preprocess_seconds=self._preprocess_seconds,
            fit_seconds=self._fit_seconds,
            predict_seconds=sum(trial.predict_seconds for trial in members),
            cpu_seconds=self._cpu_seconds,
            peak_memory=self._peak_memory,
            peak_gpu_memory=self._peak_gpu_memory or None,
            details="".join(f"a trial failed: {failure.error}\n" for failure in self._failures),
            finished_trials=len(trials),
            parameters=json.dumps(parameters),
        )

    def _fail(self, what: str, cause: FitResult) -> FitResult:
        return FitResult(
            status=cause.status,
            error=f"{what}: {cause.error}",
            details=cause.details,
            peak_memory=self._peak_memory,
            supervised_seconds=self._seconds_used,
        )
