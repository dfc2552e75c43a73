"""Preprocesses, fits and predicts for one request."""

import pickle
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from grovebench.contracts.model import Context
from grovebench.fit_request import FitRequest, FitResult, FunctionCall
from grovebench.worker import memory
from grovebench.worker.curves import read_curve
from grovebench.worker.prediction_checks import checked_predictions, checked_probabilities
from grovebench.worker.process_state import ProcessState
from grovebench.worker.resources import ResourceTracker, timed
from grovebench.worker.rows import categorical_positions


class Fitter:
    """Runs one request after another, and remembers only which models it has warmed up."""

    def __init__(self) -> None:
        self._state = ProcessState()
        self._warmed_up: set[tuple[str, str]] = set()

    def fit_and_predict(
        self,
        request: FitRequest,
        frames: list[pd.DataFrame],
        tracker: ResourceTracker,
        on_fitted: Callable[[Any, Any], None] | None = None,
    ) -> FitResult:
        """`frames` holds the request's row sets, and is emptied on the way to free their memory.

        `on_fitted` gets the fitted transformer and estimator, which are otherwise discarded.
        """
        # The model is unpickled for each job, so that an estimator in a closure starts unfitted.
        model, preprocessor, parameters = pickle.loads(request.pickled_model)
        is_inner_fit = request.validation_rows is not None
        if request.pickled_parameters is not None:
            parameters |= pickle.loads(request.pickled_parameters)
        context, device = request.context, request.context.device
        if device == "cuda":
            import torch

            torch.zeros(1, device="cuda")  # CUDA starts up here, before any timing
        self._state.reset(context)
        transformer = preprocessor.build(context)
        self._state.exclude_imports_from_gc()
        train = frames.pop(0)
        with tracker.timed_stage("preprocessing"):
            train, preprocessing = tracker.timed(
                transformer.fit_transform, train, request.train_target.copy()
            )

        tracker.start_untimed_stage("building the model")
        tracker.carry_memory_over()
        categorical = getattr(transformer, "categorical_", categorical_positions(train))
        context = replace(context, categorical=tuple(map(int, categorical)))
        if model.warm_up and (request.model_hash, context.problem) not in self._warmed_up:
            model.warm_up(context)
            self._warmed_up.add((request.model_hash, context.problem))
        self._state.reset(context)
        estimator = model.build(context)
        if parameters:
            estimator.set_params(**parameters)
        self._state.exclude_imports_from_gc()
        self._state.reset(context)  # again, for the libraries that `build` imported

        read_gpu_peak = _track_gpu_memory(device)
        with tracker.timed_stage("fitting and predicting"):
            _, fitting = tracker.timed(estimator.fit, train, request.train_target)
            predictions = []
            while frames:
                predictions.append(
                    _predict(transformer, estimator, frames, context, tracker, is_inner_fit)
                )
        tracker.start_untimed_stage("cleaning up")
        if on_fitted is not None:
            on_fitted(transformer, estimator)
        predicting_cpu_seconds = sum(each.cpu_seconds or 0 for each in predictions)
        return replace(
            predictions[-1],
            validation=predictions[0] if is_inner_fit else None,
            preprocess_seconds=preprocessing.seconds,
            fit_seconds=fitting.seconds,
            cpu_seconds=preprocessing.cpu_seconds + fitting.cpu_seconds + predicting_cpu_seconds,
            peak_gpu_memory=read_gpu_peak(),
            curve=read_curve(estimator, context.problem),
        )

    def call(self, call: FunctionCall, tracker: ResourceTracker) -> FitResult:
        tracker.start_untimed_stage(call.stage)
        self._state.reset(call.context)
        value, duration = timed("cpu", call.function, *call.arguments)
        self._state.exclude_imports_from_gc()
        tracker.memory_baseline = memory.release_unused()  # what it imported is not a leak
        return FitResult(
            value=value, fit_seconds=duration.seconds, cpu_seconds=duration.cpu_seconds
        )


def _predict(
    transformer: Any,
    estimator: Any,
    frames: list[pd.DataFrame],
    context: Context,
    tracker: ResourceTracker,
    is_inner_fit: bool,
) -> FitResult:
    """Remove the first of the frames, and predict its rows."""
    n_rows, n_classes = len(frames[0]), context.n_classes
    table, transforming = tracker.timed(transformer.transform, frames.pop(0))
    probabilities, durations = None, []
    if n_classes is not None and hasattr(estimator, "predict_proba"):
        # This call gets a copy, in case it scales its input in place.
        probabilities, duration = tracker.timed(estimator.predict_proba, _copy(table))
        probabilities = checked_probabilities(probabilities, n_rows, n_classes)
        durations.append(duration)
    if is_inner_fit and probabilities is not None:  # a search needs only the probabilities
        predicted = probabilities.argmax(axis=1)
    else:
        predicted, duration = tracker.timed(estimator.predict, table)
        durations.append(duration)
    predicting = max(durations)  # a user would make only one of the two calls
    return FitResult(
        predicted=checked_predictions(predicted, n_rows, n_classes),
        probabilities=probabilities,
        predict_seconds=transforming.seconds + predicting.seconds,
        cpu_seconds=transforming.cpu_seconds + predicting.cpu_seconds,
    )


def _copy(table: Any) -> Any:
    return table.copy() if hasattr(table, "copy") else table


def _track_gpu_memory(device: str) -> Callable[[], int | None]:
    """Return a function that gives the most bytes that torch has added since now, if any."""
    if device != "cuda":
        return lambda: None
    cuda = sys.modules["torch"].cuda
    cuda.reset_peak_memory_stats()
    baseline = cuda.memory_allocated()
    return lambda: int(cuda.max_memory_allocated() - baseline) or None
