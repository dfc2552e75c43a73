"""Ranks models on each split, then averages within each task."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypeVar, cast

import numpy as np
import pandas as pd

from grovebench.scoring import CONSTANT, FAILURES, MetricMetadata

Numbers = TypeVar("Numbers")


@dataclass(frozen=True)
class Accuracy:
    """How well the models of one board did.

    In both tables `merit` is the score with higher better, and `error` its distance from the best
    possible.

    Attributes:
        jobs: One row a split and model.
        by_task: One row a task and model.
    """

    jobs: pd.DataFrame
    by_task: pd.DataFrame
    undefined_splits: int


def chosen_scores(
    results: pd.DataFrame, metrics: Mapping[str, MetricMetadata], prefix: str = ""
) -> pd.Series:
    """Each row's score in the metric of its problem."""
    scores = pd.Series(np.nan, index=results.index)
    for problem, metric in metrics.items():
        if prefix + metric.name in results:
            scores = scores.mask(results["problem"] == problem, results[prefix + metric.name])
    return scores


def rank_accuracy(
    results: pd.DataFrame,
    metrics: Mapping[str, MetricMetadata],
    shown: Mapping[str, MetricMetadata],
) -> Accuracy:
    """`results` has one row a model and split. `shown` gives the metrics to average over tasks."""
    split = results["split"]
    sign = _signs(results, metrics)
    failed = results["status"].isin(FAILURES)
    own = rounded(chosen_scores(results, metrics) * sign).mask(failed)
    defined = own.notna().groupby(split).transform("any") | failed.groupby(split).transform("all")
    # Below every score comes a finished job that has none, and below that a failed job.
    tier = own.groupby(split).rank(method="dense").fillna(0).mask(failed, -1)
    score = _filled_scores(results, metrics)
    best = _by_problem(results, {problem: m.best for problem, m in metrics.items()})
    error = (score - best.where(np.isfinite(best), 0)).abs()
    least_error = error.groupby(split).transform("min")
    jobs = results[["task", "split", "model", "problem", "n_train", "n_test"]].assign(
        rank=tier.groupby(split).rank(ascending=False).where(defined),
        score=score,
        shown=score if shown == metrics else _filled_scores(results, shown),
        merit=score * sign,
        error=error,
        improvability=(1 - least_error / error)
        .mask(error == least_error, 0)
        .where(np.isfinite(best)),
        failures=failed,
        imputed=failed | (own.isna() & defined),
    )

    groups = jobs.groupby(["task", "model"], sort=False)
    by_task = groups[["rank", "shown", "merit", "error", "improvability", "imputed"]].mean()
    by_task = by_task.assign(
        mean=groups["score"].mean(), std=groups["score"].std(), failures=groups["failures"].sum()
    ).reset_index()
    problems = by_task["task"].map(jobs.drop_duplicates("task").set_index("task")["problem"])
    for column, chosen in (("metric", metrics), ("shown_metric", shown)):
        by_task[column] = problems.map({problem: m.name for problem, m in chosen.items()})
    task_merit = rounded(by_task["merit"]).mask(by_task["failures"] > 0)
    by_task["wins"] = task_merit == task_merit.groupby(by_task["task"]).transform("max")
    return Accuracy(jobs, by_task, split[~defined].nunique())


def rounded(values: Numbers, bits: int = 40) -> Numbers:
    """Scores this close differ only by the order of a sum, and tie."""
    fraction, exponent = np.frexp(cast(pd.Series, values))
    return cast(Numbers, np.ldexp(np.round(fraction * 2.0**bits), exponent - bits))


def _filled_scores(results: pd.DataFrame, metrics: Mapping[str, MetricMetadata]) -> pd.Series:
    """A job without a score takes the worse of the constant predictor and the worst model."""
    sign = _signs(results, metrics)
    split, finished = results["split"], results["status"] == "ok"
    merit = (chosen_scores(results, metrics) * sign).where(finished)
    constant = (chosen_scores(results, metrics, CONSTANT) * sign).groupby(split).transform("min")
    worst = merit.groupby(split).transform("min")
    # Where finished models have no score, the split defines none, for failed models either.
    undefined = worst.isna() & finished.groupby(split).transform("any")
    return merit.fillna(np.fmin(constant, worst).mask(undefined)) * sign


def _signs(results: pd.DataFrame, metrics: Mapping[str, MetricMetadata]) -> pd.Series:
    signs = {problem: 1.0 if m.higher_is_better else -1.0 for problem, m in metrics.items()}
    return _by_problem(results, signs)


def _by_problem(results: pd.DataFrame, values: Mapping[str, float]) -> pd.Series:
    """`map` would take a tenth of a large board's time."""
    cases = [results["problem"] == problem for problem in values]
    return pd.Series(np.select(cases, list(values.values())), index=results.index)
