"""The checks. Each says what it found and how to mend it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from os import PathLike
from unittest import SkipTest

import numpy as np

from grovebench.checking.threads import watched
from grovebench.checking.trial import Rows, Trial, plain_rows
from grovebench.contracts.errors import InputError
from grovebench.contracts.model import Model
from grovebench.execution.messages import Outcome
from grovebench.ranking.caveats import CPU_ALLOWANCE

# Loose enough for single precision, whose sums depend on the size of a batch.
_TOLERANCE = 1e-4
_FEWEST_CROWDED_LOOKS = 5
_USE_DENSE = 'handle that in the model, or give it preprocessor="dense"'


@dataclass(frozen=True)
class Check:
    name: str
    trial: Trial
    examine: Callable[[Trial], None]

    def __call__(self) -> None:
        __tracebackhide__ = True
        try:
            self.examine(self.trial)
        except AssertionError as failure:
            raise AssertionError(f"{self.name}: {failure}") from None

    def __str__(self) -> str:
        return self.name


def checks_of(
    model: str | Model, plugins: Sequence[str | PathLike[str]], time_limit: float
) -> list[Check]:
    trial = Trial(model, plugins, time_limit)
    named: dict[str, Callable[[Trial], None]] = {
        f"{problem}-on-{device}": partial(_runs, problem=problem, device=device)
        for device in trial.recipe.model.devices
        for problem in trial.problems
    }
    named |= {
        "valid-probabilities": _valid_probabilities,
        "categorical-columns": _categorical_columns,
        "missing-values": _missing_values,
        "unseen-levels": _unseen_levels,
        "rare-classes": _rare_classes,
        "same-seed": _same_seed,
        "independent-rows": _independent_rows,
        "thread-limit": _thread_limit,
    }
    return [Check(name, trial, examine) for name, examine in named.items()]


def _fail(found: str, advice: str, details: str = "") -> AssertionError:
    return AssertionError(f"{found}\nTo mend it, {advice}.\n{details}".rstrip())


def _require_ok(outcome: Outcome, when: str, advice: str) -> None:
    if outcome.status != "ok":
        raise _fail(f"{when}: {outcome.error}", advice, outcome.details)


def _plain(trial: Trial, problem: str, device: str) -> Outcome:
    try:
        return trial.plain(problem, device)
    except InputError:
        raise SkipTest("there is no GPU") from None


def _has_bad_probabilities(outcome: Outcome) -> bool:
    return outcome.error.startswith("predict_proba ")


def _working(trial: Trial, *, classes_only: bool = False) -> list[Rows]:
    """The plain tables that the model can do, so that one fault fails one check."""
    problems = [p for p in trial.problems if p != "regression" or not classes_only]
    if not problems:
        raise SkipTest("it does no classification")
    if not (working := [p for p in problems if _plain(trial, p, trial.device).status == "ok"]):
        raise SkipTest("an earlier check must pass first")
    return list(map(plain_rows, working))


def _runs(trial: Trial, problem: str, device: str) -> None:
    outcome = _plain(trial, problem, device)
    if not _has_bad_probabilities(outcome):
        advice = f"fix the error, or take {problem!r} out of the Model's problems"
        if len(trial.recipe.model.devices) > 1:
            advice += f" or {device!r} out of its devices"
        _require_ok(outcome, "on a plain table of numbers", advice)


def _valid_probabilities(trial: Trial) -> None:
    advice = "return a column for each class, from 0 up, with rows that sum to 1"
    for problem in trial.problems:
        if _has_bad_probabilities(outcome := _plain(trial, problem, trial.device)):
            raise _fail(outcome.error, advice)
    for rows in _working(trial, classes_only=True):
        outcome = trial.plain(rows.problem, trial.device)
        if outcome.probabilities is None or outcome.predicted is None:
            raise SkipTest("it has no predict_proba, so it is left off boards that need it")
        chosen = np.take_along_axis(outcome.probabilities, outcome.predicted[:, None], 1)[:, 0]
        # A calibrated model may disagree with itself near the border.
        if (share := np.mean(chosen < outcome.probabilities.max(axis=1) - _TOLERANCE)) > 0.4:
            raise _fail(f"predict is not the likeliest class in {share:.0%} of the rows", advice)


def _categorical_columns(trial: Trial) -> None:
    for rows in _working(trial):
        outcome = trial.plain(rows.problem, trial.device, with_levels=True)
        _require_ok(outcome, "with a categorical column", _USE_DENSE)


def _that_take_levels(trial: Trial) -> list[Rows]:
    return [
        rows.with_levels()
        for rows in _working(trial)
        if trial.plain(rows.problem, trial.device, with_levels=True).status == "ok"
    ]


def _missing_values(trial: Trial) -> None:
    for rows in _that_take_levels(trial) or _working(trial):
        features = rows.features.mask(np.random.default_rng(0).random(rows.features.shape) < 0.15)
        # A column that has gaps in the test rows alone, and one that has nothing else.
        in_training = np.arange(len(features)) < rows.n_train
        features["x2"] = features["x2"].mask(in_training, rows.features["x2"])
        outcome = trial.run(replace(rows, features=features).changed(x3=np.nan), trial.device)
        _require_ok(outcome, "with missing values, and an empty column", _USE_DENSE)


def _unseen_levels(trial: Trial) -> None:
    if not (tables := _that_take_levels(trial)):
        raise SkipTest("an earlier check must pass first")
    for rows in tables:
        colours = rows.features["colour"].copy()
        colours.iloc[rows.n_train :: 4] = "violet"
        outcome = trial.run(rows.changed(colour=colours), trial.device)
        _require_ok(outcome, "with a level that only the test rows have", _USE_DENSE)


def _rare_classes(trial: Trial) -> None:
    advice = "make any inner split cope with it, and answer for all of context.n_classes"
    for rows in _working(trial, classes_only=True):
        target = rows.target.copy() if rows.problem == "multiclass" else rows.target * 0
        target.iloc[[0, -1]] = target.max() + 1
        outcome = trial.run(replace(rows, target=target), trial.device)
        _require_ok(outcome, "with a class of one training row", advice)


def _answers_differ(one: Outcome, other: Outcome, pick: slice) -> bool:
    if one.predicted is None or other.predicted is None:
        return True
    close = partial(np.isclose, rtol=_TOLERANCE, atol=_TOLERANCE)
    same = close(one.predicted[pick], other.predicted)
    if one.probabilities is not None and other.probabilities is not None:
        if not close(one.probabilities[pick], other.probabilities).all():
            return True
        # Rounding can flip a prediction that is all but a tie.
        same |= close(*np.sort(other.probabilities)[:, -2:].T)
    return not same.all()


def _repeats_itself(trial: Trial, rows: Rows) -> bool:
    first, again = trial.plain(rows.problem, trial.device), trial.run(rows, trial.device)
    return not _answers_differ(first, again, slice(None))


def _same_seed(trial: Trial) -> None:
    tables = _working(trial)
    for where in ("in the same worker", "in a new worker"):
        if where == "in a new worker":
            trial.close()
        if not all(_repeats_itself(trial, rows) for rows in tables):
            raise _fail(
                f"a second fit with the same seed, {where}, gave other answers",
                "draw every random number from context.seed, and keep nothing between fits",
            )


def _independent_rows(trial: Trial) -> None:
    advice = "learn all statistics in fit, and put a network in evaluation mode to predict"
    for rows in _working(trial):
        if not _repeats_itself(trial, rows):
            raise SkipTest("same-seed must pass first")
        whole = trial.plain(rows.problem, trial.device)
        for pick, what in ((slice(None, None, -7), "among fewer others"), (slice(1), "alone")):
            outcome = trial.run(rows, trial.device, pick)
            _require_ok(outcome, f"predicting a row {what}", "keep the shape of a short batch")
            if _answers_differ(whole, outcome, pick):
                raise _fail(f"a test row gets another answer {what}", advice)


def _thread_limit(trial: Trial) -> None:
    problem, device = _working(trial)[0].problem, trial.device
    trial.run(plain_rows(problem), device)  # so that the worker has its imports done
    job = partial(trial.run, plain_rows(problem, 2000, 20), device)
    outcome, counts = watched(job, trial.supervisors[device])
    _require_ok(outcome, "on 2,000 rows", "fix the error, or give it a longer time limit")
    n_crowded, n_busy = (sum(count > least for count in counts) for least in (1, 0))
    is_crowded = n_crowded >= max(_FEWEST_CROWDED_LOOKS, n_busy / 3)
    if is_crowded or (outcome.cpu_seconds or 0) > CPU_ALLOWANCE * outcome.seconds + 0.05:
        raise _fail(
            "it kept several threads busy when it was allowed one",
            "size every pool, such as n_jobs, by context.threads",
        )
