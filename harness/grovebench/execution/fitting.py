"""One job, from rows to predictions, inside a worker."""

import pickle
import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import pandas as pd

from grovebench.contracts.model import Context, Model
from grovebench.execution import gpu, memory
from grovebench.execution.answers import checked_predictions, checked_probabilities
from grovebench.execution.clock import timed
from grovebench.execution.messages import Assignment, Errand, Outcome
from grovebench.execution.meter import Meter
from grovebench.execution.process_state import ProcessState, freeze_libraries
from grovebench.execution.rows import categorical_positions


class Fitter:
    """Runs one job after another, and remembers only which models are warm."""

    def __init__(self) -> None:
        self._state = ProcessState()
        self._warm: set[tuple[str, str]] = set()
        self._frozen_modules = 0

    def run(
        self,
        job: Assignment,
        frames: list[pd.DataFrame],
        meter: Meter,
        on_fitted: Callable[[Any, Any], None] | None = None,
    ) -> Outcome:
        """`frames` has the job's parts, and is emptied as they are used, to free their memory.

        `on_fitted` gets the transformer and the estimator, which are otherwise let go.
        """
        # Unpickled for each job, so that an estimator in a closure starts unfitted.
        model, preprocessor, parameters = pickle.loads(job.pickled_recipe)
        in_search = job.pickled_parameters is not None
        if job.pickled_parameters is not None:
            parameters |= pickle.loads(job.pickled_parameters)
        context = replace(job.context, categorical=categorical_positions(frames[0]))
        device = context.device
        gpu.start(device)
        self._reset(context)
        transformer = preprocessor.build(context)
        self._freeze_new_libraries()
        train = frames.pop(0)
        with meter.on_clock("preprocessing"):
            train, preprocessing = timed(
                device, transformer.fit_transform, train, job.train_target.copy()
            )

        meter.set_up("building the model")
        categorical = getattr(transformer, "categorical_", categorical_positions(train))
        context = replace(context, categorical=tuple(map(int, categorical)))
        self._warm_up(model, job.recipe_hash, context)
        self._reset(context)
        estimator = model.build(context)
        if parameters:
            estimator.set_params(**parameters)
        self._freeze_new_libraries()
        self._reset(context)  # again, for the libraries that `build` imported

        peak_gpu_memory = gpu.watch_memory(device)
        with meter.on_clock("fitting and predicting"):
            _, fitting = timed(device, estimator.fit, train, job.train_target)
            answers = []
            while frames:
                answers.append(_answer(transformer, estimator, frames, context, in_search))
        if on_fitted is not None:
            on_fitted(transformer, estimator)
        return replace(
            answers[-1],
            validation=answers[0] if in_search else None,
            preprocess_seconds=preprocessing.seconds,
            fit_seconds=fitting.seconds,
            cpu_seconds=preprocessing.cpu_seconds
            + fitting.cpu_seconds
            + sum(answer.cpu_seconds or 0 for answer in answers),
            peak_gpu_memory=peak_gpu_memory(),
        )

    def run_errand(self, errand: Errand, meter: Meter) -> Outcome:
        meter.set_up(errand.stage)
        self._reset(errand.context)
        value, lap = timed("cpu", errand.function, *errand.arguments)
        self._freeze_new_libraries()
        meter.floor = memory.settle()  # its imports are no leak
        return Outcome(value=value, fit_seconds=lap.seconds, cpu_seconds=lap.cpu_seconds)

    def _reset(self, context: Context) -> None:
        self._state.reset(context.seed, context.threads)

    def _warm_up(self, model: Model, recipe_hash: str, context: Context) -> None:
        key = recipe_hash, context.problem
        if model.warm_up is not None and key not in self._warm:
            model.warm_up(context)
            self._warm.add(key)

    def _freeze_new_libraries(self) -> None:
        if len(sys.modules) != self._frozen_modules:
            self._frozen_modules = len(sys.modules)
            freeze_libraries()


def _answer(
    transformer: Any, estimator: Any, frames: list[pd.DataFrame], context: Context, in_search: bool
) -> Outcome:
    """Predicts the first of the frames, and lets it go."""
    device, n_rows, n_classes = context.device, len(frames[0]), context.n_classes
    table, transforming = timed(device, transformer.transform, frames.pop(0))
    probabilities, laps = None, []
    if n_classes is not None and hasattr(estimator, "predict_proba"):
        # A copy, in case the first call scales its input in place.
        probabilities, lap = timed(device, estimator.predict_proba, _copy(table))
        probabilities = checked_probabilities(probabilities, n_rows, n_classes)
        laps.append(lap)
    if in_search and probabilities is not None:  # a search averages them, and needs no more
        predicted = probabilities.argmax(axis=1)
    else:
        predicted, lap = timed(device, estimator.predict, table)
        laps.append(lap)
    predicting = max(laps)  # a user would make one of the two calls
    return Outcome(
        predicted=checked_predictions(predicted, n_rows, n_classes),
        probabilities=probabilities,
        predict_seconds=transforming.seconds + predicting.seconds,
        cpu_seconds=transforming.cpu_seconds + predicting.cpu_seconds,
    )


def _copy(table: Any) -> Any:
    return table.copy() if hasattr(table, "copy") else table
