"""Turns the jobs of several seeds into one result per model and split."""

from collections.abc import Sequence

import pandas as pd

from grovebench.scoring import CONSTANT, FAILURES

_RESULT_KEY = ["split", "model", "device"]


def is_first_seed(jobs: pd.DataFrame) -> pd.Series:
    """Marks one job for each model, split and device."""
    # Most boards have one seed, and searching them for repeats would slow the ranking down.
    if "run_seed" not in jobs or jobs["run_seed"].nunique() <= 1:
        return pd.Series(True, index=jobs.index)
    return ~jobs.duplicated(_RESULT_KEY)


def with_failures(jobs: pd.DataFrame) -> pd.DataFrame:
    """Adds the columns of `average_over_seeds`, with each job as a result of its own."""
    failed = jobs["status"].isin(FAILURES)
    return jobs.assign(failed_jobs=failed, failed_share=failed.astype(float))


def average_over_seeds(jobs: pd.DataFrame, score_columns: Sequence[str]) -> pd.DataFrame:
    """Returns one row per model and split, whose scores are the means of its finished jobs.

    `failed_jobs` counts the seeds that failed, and `failed_share` is their share of the seeds.
    """
    jobs, first = with_failures(jobs), is_first_seed(jobs)
    if first.all():
        return jobs
    group = jobs.groupby(_RESULT_KEY, sort=False).ngroup()
    finished = ~jobs["failed_jobs"]
    averaged = {
        "failed_jobs": jobs["failed_jobs"].groupby(group).transform("sum"),
        "failed_share": jobs["failed_share"].groupby(group).transform("mean"),
    }
    for name in filter(jobs.__contains__, score_columns):
        scores = jobs[name].astype(float)
        # If a seed without a score were left out, losing a bad score would raise the mean.
        lacks_score = (scores.isna() & finished).groupby(group).transform("any")
        averaged[name] = scores.where(finished).groupby(group).transform("mean").mask(lacks_score)
        if (constant := CONSTANT + name) in jobs:  # Only the failed jobs have this score.
            averaged[constant] = jobs[constant].astype(float).groupby(group).transform("first")
    return jobs.assign(**averaged)[first]


def spread_over_seeds(scores: pd.DataFrame) -> pd.DataFrame:
    """Returns each model's number of seeds, and the standard deviation of its mean score.

    `scores` has each job's `score` and the name of its `metric`. Like the mean score, the
    deviation has a column for each metric if there are several.
    """
    seeds = scores.groupby("model")["run_seed"].nunique()
    seeds_on_split = scores.groupby(["model", "split"])["run_seed"].transform("size")
    # On other splits, the seeds would differ by which splits they had run.
    shared = scores[seeds_on_split == scores["model"].map(seeds)]
    by_task = shared.groupby(["model", "metric", "run_seed", "task"])["score"].mean()
    by_seed = by_task.groupby(["model", "metric", "run_seed"]).mean()
    names = list(scores["metric"].unique())
    spread = by_seed.groupby(["model", "metric"]).std().unstack()
    spread = spread.reindex(index=seeds.index, columns=names)
    table = pd.DataFrame({"seeds": seeds, "seed_std": float("nan")})
    if len(names) == 1:
        return table.assign(seed_std=spread[names[0]])
    return table.join(spread.add_prefix("seed_std_"))
