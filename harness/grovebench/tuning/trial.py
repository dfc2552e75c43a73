"""Runs one trial of a search: one configuration, fitted on each of five inner folds."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grovebench.contracts.errors import one_line
from grovebench.data.splits import default_splits
from grovebench.fit_request import FitRequest, FitResult, FunctionCall, renumber
from grovebench.store.trials import EXHAUSTED, Predicted, Trial
from grovebench.tuning.sampling import sample_configuration

INNER_FOLDS = 5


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
    for split in default_splits(strata, context.groups, INNER_FOLDS):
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


def run_trial(
    request: FitRequest, run_in_worker: Callable[[FitRequest | FunctionCall], FitResult]
) -> FitResult:
    """The result's `value` is the `Trial`. The request's time limit is for all its fits together.

    Each inner model predicts the test rows at once, so that none is kept or fitted twice.
    """
    context, trial = request.context, Trial(number=request.trial or 0)

    def run_step(step: FitRequest | FunctionCall, stage: str) -> FitResult:
        result = run_in_worker(step)
        trial.add_cost(result)
        if result.status != "ok":
            trial.fail(stage, result)
        return result

    try:
        folds = list(_inner_folds(request))
    except ValueError as error:
        trial.fail("no inner folds", FitResult(status="failed", error=one_line(error)))
        return _as_result(trial)
    arguments = request.pickled_model, context, trial.number
    sampling = FunctionCall("sampling", context, sample_configuration, arguments)
    configuration = run_step(sampling, "the search space cannot be used").value
    if configuration is None:
        if trial.status == "ok":
            trial.status = EXHAUSTED
        return _as_result(trial)
    trial.parameters = json.dumps(configuration.as_json)

    out_of_fold, test = [], []
    for fold in folds:
        fit = replace(
            fold.request,
            context=replace(fold.request.context, time_limit=context.time_limit / len(folds)),
            pickled_parameters=configuration.pickled,
        )
        result = run_step(fit, "no trial finished")
        if result.validation is None:
            return _as_result(trial)
        out_of_fold.append(_averageable(result.validation, fold, context.n_classes))
        test.append(_averageable(result, fold, context.n_classes))
        trial.has_probabilities &= result.probabilities is not None
    in_request_order = np.argsort(np.concatenate([fold.held_out for fold in folds]))
    trial.out_of_fold = np.concatenate(out_of_fold)[in_request_order]
    trial.test = np.mean(test, axis=0)
    return _as_result(trial)


def _as_result(trial: Trial) -> FitResult:
    return FitResult(status=trial.status, supervised_seconds=trial.seconds_used, value=trial)


def _averageable(result: FitResult, fold: _InnerFold, n_classes: int | None) -> Predicted:
    """Numbers, or a column per class. Without probabilities, the class is one-hot encoded."""
    assert result.predicted is not None
    if n_classes is None:
        return result.predicted
    probabilities = np.zeros((len(result.predicted), n_classes))
    if result.probabilities is None:
        probabilities[np.arange(len(probabilities)), fold.classes[result.predicted]] = 1
    else:
        probabilities[:, fold.classes] = result.probabilities
    return probabilities
