"""Ranks models on each split, then averages within each task, then over tasks."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from grovebench.scoring import CONSTANT, FAILURES, MetricFacts

SPLIT = ["task", "split_hash", "repeat", "fold"]
# Scores this close differ only by the order of a sum, and tie.
_SIGNIFICANT_BITS = 40


@dataclass(frozen=True)
class Accuracy:
    """How well the models of one board did.

    Attributes:
        board: One row a model, best first.
        by_task: One row a task and model: `metric`, `mean`, `std`, `failures` and `wins`.
    """

    board: pd.DataFrame
    by_task: pd.DataFrame
    undefined_splits: int


def chosen_scores(
    results: pd.DataFrame, metrics: Mapping[str, MetricFacts], prefix: str = ""
) -> pd.Series:
    """Each row's score in the metric of its problem."""
    scores = pd.Series(np.nan, index=results.index)
    for problem, metric in metrics.items():
        if prefix + metric.name in results:
            scores = scores.mask(results["problem"] == problem, results[prefix + metric.name])
    return scores


def rank_accuracy(
    results: pd.DataFrame, metrics: Mapping[str, MetricFacts], shown: Mapping[str, MetricFacts]
) -> Accuracy:
    """`results` has one row a model and split. `shown` gives the metrics to average over tasks."""
    sign = _signs(results, metrics)
    failed = results["status"].isin(FAILURES)
    jobs = results[[*SPLIT, "model"]].assign(
        failures=failed,
        metric=results["problem"].map({problem: m.name for problem, m in metrics.items()}),
        shown_metric=results["problem"].map({problem: m.name for problem, m in shown.items()}),
        score=_filled_scores(results, metrics),
        shown=_filled_scores(results, shown),
        sign=sign,
    )
    merit = _rounded(chosen_scores(results, metrics) * sign).mask(failed)
    split = [results[name] for name in SPLIT]
    defined = merit.notna().groupby(split).transform("any") | failed.groupby(split).transform("all")
    # Below every score comes a finished job that has none, and below that a failed job.
    tier = merit.groupby(split).rank(method="dense").fillna(0).mask(failed, -1)
    jobs["rank"] = tier.groupby(split).rank(ascending=False).where(defined)

    by_task = jobs.groupby(["task", "model"], sort=False, as_index=False).agg(
        metric=("metric", "first"),
        shown_metric=("shown_metric", "first"),
        sign=("sign", "first"),
        mean=("score", "mean"),
        std=("score", "std"),
        shown=("shown", "mean"),
        rank=("rank", "mean"),
        failures=("failures", "sum"),
    )
    task_merit = _rounded(by_task["mean"] * by_task["sign"]).mask(by_task["failures"] > 0)
    by_task["wins"] = task_merit == task_merit.groupby(by_task["task"]).transform("max")
    return Accuracy(_board(by_task), by_task, len(jobs.loc[~defined, SPLIT].drop_duplicates()))


def _board(by_task: pd.DataFrame) -> pd.DataFrame:
    board = by_task.groupby("model", sort=False).agg(
        mean_rank=("rank", "mean"),
        wins=("wins", "sum"),
        failures=("failures", "sum"),
        tasks=("task", "size"),
    )
    means = by_task.groupby(["shown_metric", "model"], sort=False)["shown"].mean()
    names = list(by_task["shown_metric"].unique())
    board.insert(1, "mean_score", means[names[0]] if len(names) == 1 else np.nan)
    board.insert(2, "score_metric", names[0] if len(names) == 1 else "")
    if len(names) > 1:  # a mean over unlike metrics would mean nothing
        for name in names:
            board[f"mean_{name}"] = means[name]
    return board.reset_index().sort_values(["mean_rank", "model"], ignore_index=True)


def _filled_scores(results: pd.DataFrame, metrics: Mapping[str, MetricFacts]) -> pd.Series:
    """A job without a score takes the worse of the constant predictor and the worst model."""
    sign = _signs(results, metrics)
    split = [results[name] for name in SPLIT]
    merit = (chosen_scores(results, metrics) * sign).where(results["status"] == "ok")
    constant = (chosen_scores(results, metrics, CONSTANT) * sign).groupby(split).transform("min")
    worst = merit.groupby(split).transform("min")
    # Where finished models have no score, the split defines none, for failed models either.
    undefined = worst.isna() & (results["status"] == "ok").groupby(split).transform("any")
    return merit.fillna(np.fmin(constant, worst).mask(undefined)) * sign


def _signs(results: pd.DataFrame, metrics: Mapping[str, MetricFacts]) -> pd.Series:
    signs = {problem: 1.0 if m.higher_is_better else -1.0 for problem, m in metrics.items()}
    return results["problem"].map(signs)


def _rounded(values: pd.Series) -> pd.Series:
    fraction, exponent = np.frexp(values)
    return np.ldexp(np.round(fraction * 2.0**_SIGNIFICANT_BITS), exponent - _SIGNIFICANT_BITS)
