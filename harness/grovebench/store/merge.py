"""Joins the records of several folders, and narrows a record to some models and tasks."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import pandas as pd

from grovebench.contracts.errors import InputError
from grovebench.scoring import SPLIT, TUNE_METRIC, MetricMetadata
from grovebench.store.record import RunMetadata, RunRecord

_WHAT_DIFFERS = {"task": "data or splits", "model": "code or settings"}


def merge_records(records: Mapping[Path, RunRecord]) -> RunRecord:
    """Tasks join where data and splits are identical, and models where code and settings are.

    Whatever differs under one name is told apart by its folder. Of a job that is in several
    folders, the first counts.
    """
    metadata = RunMetadata(metric=next(iter(records.values())).metadata.metric)
    merged = pd.DataFrame()
    remarks: list[str] = []
    for folder, record in records.items():
        results = record.results.assign(folder=str(folder), label=record.results["model"])
        if not merged.empty:
            for kind, find_match in (("task", _matching_task), ("model", _matching_model)):
                results[kind] = _told_apart(results, merged, kind, folder, find_match, remarks)
        merged = results if merged.empty else pd.concat([merged, results], ignore_index=True)
        other = record.metadata
        metadata.suites += [suite for suite in other.suites if suite not in metadata.suites]
        metadata.notes += [note for note in other.notes if note not in metadata.notes]
        metadata.commands += other.commands
        metadata.jobs_not_run += other.jobs_not_run
        remarks += _compare_metrics(metadata.metrics, other.metrics, folder)
        metadata.metrics = metadata.metrics | other.metrics
        for reference, task in other.tasks.items():
            if reference not in metadata.tasks or not metadata.tasks[reference].origin:
                metadata.tasks[reference] = task
    repeated = merged.duplicated([*SPLIT, "model", "device"])
    for name, n_jobs in merged.loc[repeated, "folder"].value_counts(sort=False).items():
        remarks.append(f"An earlier folder has {n_jobs:,} of the jobs in {name}, and counts first.")
    return RunRecord(
        merged[~repeated].drop(columns="label").reset_index(drop=True), metadata, remarks
    )


def _told_apart(
    results: pd.DataFrame,
    earlier: pd.DataFrame,
    kind: str,
    folder: Path,
    find_match: Callable[[pd.DataFrame, pd.DataFrame], str | None],
    remarks: list[str],
) -> pd.Series:
    """Each row's task or model, under the name of the earlier one that it matches, if any."""
    names, taken, own = {}, set(earlier[kind]), set(results[kind])
    # Looked up once, or a thousand tasks would each go through all the earlier rows.
    by_data = earlier.groupby("data_hash").indices if kind == "task" else {}
    for name, rows in results.groupby(kind, sort=False):
        others = earlier
        if kind == "task":
            others = earlier.iloc[by_data.get(rows["data_hash"].iloc[0], [])]
        # A name that this folder also uses belongs to its namesake here.
        namesakes = [other for other in others[kind].unique() if other == name or other not in own]
        names[name] = find_match(rows, others[others[kind].isin(namesakes)])
        if names[name] is None:
            choices = chain(
                [name, f"{name} ({folder})"], (f"{name} ({folder}, {n})" for n in count(2))
            )
            names[name] = next(choice for choice in choices if choice not in taken | (own - {name}))
            if name in taken:
                remarks.append(
                    f"The {kind} {name} of {folder} has other {_WHAT_DIFFERS[kind]} than its "
                    f"namesake, and stands apart as {names[name]}."
                )
    return results[kind].map(names)


def _matching_task(rows: pd.DataFrame, same_data: pd.DataFrame) -> str | None:
    matches = same_data[same_data["split_hash"].isin(rows["split_hash"])]
    if matches.empty:  # as between shards, which share the task but none of its splits
        same_task = same_data[same_data["task_ref"] == rows["task_ref"].iloc[0]]
        clashing = same_task.merge(rows[["repeat", "fold"]].drop_duplicates())["task"]
        matches = same_task[~same_task["task"].isin(clashing)]
    return next(
        iter(matches.groupby("task", sort=False)["split_hash"].nunique().nlargest(1).index), None
    )


def _matching_model(rows: pd.DataFrame, earlier: pd.DataFrame) -> str | None:
    def settings(table: pd.DataFrame) -> set[tuple[object, ...]]:
        return set(table[["model_hash", "threads", "time_limit"]].itertuples(index=False))

    def were_tuned_alike(both: pd.DataFrame) -> bool:
        metrics = both.reindex(columns=["problem", TUNE_METRIC]).groupby("problem")[TUNE_METRIC]
        return bool(metrics.nunique().max() <= 1)

    # An earlier join may have put a folder after the label.
    label = rows["label"].iloc[0]
    namesakes = earlier[(earlier["label"] == label) | earlier["label"].str.startswith(f"{label} (")]
    for name, others in namesakes.groupby("model", sort=False):
        # A job's seed follows from the run's seed and its split.
        both = pd.concat([others, rows])
        same_seeds = both.groupby(SPLIT)["seed"].nunique().max() == 1
        if same_seeds and were_tuned_alike(both) and settings(rows) <= settings(others):
            return str(name)
    return None


def _compare_metrics(
    earlier: Mapping[str, MetricMetadata], later: Mapping[str, MetricMetadata], folder: Path
) -> list[str]:
    both = [(earlier[name], later[name]) for name in earlier if name in later]
    for one, other in both:
        if (one.higher_is_better, one.best) != (other.higher_is_better, other.best):
            raise InputError(
                f"{folder} has another metric named {one.name!r} than an earlier folder"
            )
    changed = [one.name for one, other in both if one.code and other.code not in ("", one.code)]
    return [f"Other code scored {', '.join(changed)} in {folder}, perhaps by another rule."] * bool(
        changed
    )


def narrow(record: RunRecord, models: Sequence[str], tasks: Sequence[str]) -> RunRecord:
    results = record.results
    keep = pd.Series(True, index=results.index)
    for kind, wanted, columns in (
        ("model", models, ["model"]),
        ("task", tasks, ["task", "task_ref"]),
    ):
        for name in wanted:
            if not results[columns].eq(name).any(axis=None):
                raise InputError.unknown(kind, name, results[kind].unique(), "in these results")
        if wanted:
            keep &= results[columns].isin(list(wanted)).any(axis=1)
    return replace(record, results=results[keep].reset_index(drop=True))
