"""One search. Each inner fit goes to the supervisor by itself, so a hang costs only its trial."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np
import pandas as pd

from grovebench.contracts.errors import one_line
from grovebench.execution.messages import Assignment, Errand, Outcome
from grovebench.execution.rows import categorical_positions
from grovebench.execution.supervisor import Supervisor
from grovebench.tuning.choosing import Answers, Choice, choose
from grovebench.tuning.drawing import Configuration, draw
from grovebench.tuning.inner_folds import InnerFold, inner_folds

# Shares of the time limit: what is kept for choosing, and the least that is worth another trial.
_FOR_CHOOSING = 0.05
_LEAST_LEFT = 0.01


@dataclass(frozen=True)
class Search:
    n_outcomes: ClassVar[int] = 2
    job: Assignment
    n_trials: int
    pickled_metric: bytes

    def run(self, supervisor: Supervisor, features: pd.DataFrame, data_hash: str) -> list[Outcome]:
        """The best configuration's outcome, and the ensemble's."""
        searcher = _Searcher(self, lambda order: supervisor.run(order, features, data_hash))
        return searcher.run(categorical_positions(features))


@dataclass(frozen=True)
class _Trial:
    """The test rows are predicted at once, so that no model has to be kept or fitted twice."""

    configuration: Configuration
    inner: Answers
    test: Answers
    has_probabilities: bool
    predict_seconds: float


@dataclass
class _Account:
    """`spent` is held to the time limit. It also has the predictions that were not chosen."""

    spent: float = 0.0
    preprocess_seconds: float = 0.0
    fit_seconds: float = 0.0
    cpu_seconds: float = 0.0
    peak_memory: int = 0
    peak_gpu_memory: int = 0
    fastest_fit: float = math.inf
    failures: list[Outcome] = field(default_factory=list)

    def add(self, outcome: Outcome) -> None:
        self.spent += max(outcome.watched_seconds, outcome.seconds)
        self.peak_memory = max(self.peak_memory, outcome.peak_memory or 0)
        self.peak_gpu_memory = max(self.peak_gpu_memory, outcome.peak_gpu_memory or 0)
        self.cpu_seconds += outcome.cpu_seconds or 0
        if outcome.status != "ok":
            self.fit_seconds += outcome.watched_seconds
            self.failures.append(outcome)
            return
        self.preprocess_seconds += outcome.preprocess_seconds or 0
        self.fit_seconds += outcome.fit_seconds or 0
        if outcome.validation is not None:
            self.fit_seconds += outcome.validation.seconds
            self.fastest_fit = min(self.fastest_fit, outcome.seconds)


class _Searcher:
    def __init__(self, search: Search, perform: Callable[[Assignment | Errand], Outcome]) -> None:
        self._search = search
        self._job = search.job
        self._perform = perform
        self._account = _Account()

    def run(self, categorical: tuple[int, ...]) -> list[Outcome]:
        job, account = self._job, self._account
        try:
            folds = list(inner_folds(job))
        except ValueError as error:
            return self._failed(Outcome(status="failed", error=one_line(error)), "no inner folds")
        context = replace(job.context, categorical=categorical)
        drawn = self._errand("drawing", draw, job.pickled_recipe, context, self._search.n_trials)
        if drawn.status != "ok":
            return self._failed(drawn, "the search space cannot be used")
        trials: list[_Trial] = []
        for configuration in drawn.value:
            left = context.time_limit * (1 - _FOR_CHOOSING) - account.spent
            too_little = left < _LEAST_LEFT * context.time_limit
            if too_little or (trials and left < account.fastest_fit * len(folds)):
                break
            if trial := self._try(configuration, folds, left / len(folds)):
                trials.append(trial)
        if not trials:
            late = Outcome(status="timeout", error="drawing them took up the time limit")
            return self._failed(next(iter(account.failures), late), "no trial finished")
        chosen = self._errand(
            "choosing",
            choose,
            self._search.pickled_metric,
            job.train_target,
            [trial.inner for trial in trials],
            (context.time_limit - account.spent) / 2,
        )
        if chosen.status != "ok":
            return self._failed(chosen, "the trials cannot be scored")
        choice: Choice = chosen.value
        members = [
            {"weight": round(weight, 6), "parameters": trials[at].configuration.shown}
            for at, weight in choice.ensemble.items()
        ]
        [best] = choice.best
        return [
            self._mixed(trials, choice.best, trials[best].configuration.shown),
            self._mixed(trials, choice.ensemble, members),
        ]

    def _errand(self, stage: str, function: Callable[..., object], *arguments: object) -> Outcome:
        outcome = self._perform(Errand(stage, self._job.context, function, arguments))
        self._account.add(outcome)
        return outcome

    def _try(
        self, configuration: Configuration, folds: Sequence[InnerFold], seconds_a_fit: float
    ) -> _Trial | None:
        inner, test, outcomes = [], [], []
        for fold in folds:
            context = replace(fold.assignment.context, time_limit=seconds_a_fit)
            outcome = self._perform(
                replace(fold.assignment, context=context, pickled_parameters=configuration.pickled)
            )
            self._account.add(outcome)
            if outcome.validation is None:
                return None
            inner.append(fold.answers(outcome.validation))
            test.append(fold.answers(outcome))
            outcomes.append(outcome)
        in_job_order = np.argsort(np.concatenate([fold.held_out for fold in folds]))
        return _Trial(
            configuration,
            inner=np.concatenate(inner)[in_job_order],
            test=np.mean(test, axis=0),
            has_probabilities=all(outcome.probabilities is not None for outcome in outcomes),
            predict_seconds=sum(outcome.predict_seconds or 0 for outcome in outcomes),
        )

    def _mixed(
        self, trials: Sequence[_Trial], weights: Mapping[int, float], parameters: object
    ) -> Outcome:
        account, members = self._account, [trials[at] for at in weights]
        answers = np.average([trial.test for trial in members], 0, list(weights.values()))
        has_probabilities = all(trial.has_probabilities for trial in members)
        return Outcome(
            predicted=answers if answers.ndim == 1 else answers.argmax(axis=1),
            probabilities=answers.clip(0, 1) if has_probabilities else None,
            preprocess_seconds=account.preprocess_seconds,
            fit_seconds=account.fit_seconds,
            predict_seconds=sum(trial.predict_seconds for trial in members),
            cpu_seconds=account.cpu_seconds,
            peak_memory=account.peak_memory,
            peak_gpu_memory=account.peak_gpu_memory or None,
            details="".join(f"a trial failed: {failure.error}\n" for failure in account.failures),
            finished_trials=len(trials),
            parameters=json.dumps(parameters),
        )

    def _failed(self, cause: Outcome, what: str) -> list[Outcome]:
        outcome = Outcome(
            status=cause.status,
            error=f"{what}: {cause.error}",
            details=cause.details,
            peak_memory=self._account.peak_memory,
            watched_seconds=self._account.spent,
        )
        return [outcome] * Search.n_outcomes
