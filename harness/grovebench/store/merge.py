"""Joins the records of several folders, and narrows a record to some models and tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import pandas as pd

from grovebench.contracts.errors import InputError
from grovebench.scoring import SPLIT, TUNE_METRIC, MetricMetadata
from grovebench.store.record import RunMetadata, RunRecord

_WHAT_DIFFERS = {"task": "data or splits", "model": "code or settings"}


def merge_records(records: Mapping[Path, RunRecord]) -> RunRecord:
    """Tasks join if their data and splits are identical, and models if their ids and settings are.

    Whatever differs under one name gets its folder after that name. If a job is in several
    folders, the first counts.
    """
    metadata = RunMetadata(metric=next(iter(records.values())).metadata.metric)
    merged = pd.DataFrame()
    remarks: list[str] = []
    for folder, record in records.items():
        results = record.results.assign(folder=str(folder), label=record.results["model"])
        if not merged.empty:
            results["task"] = _joined_names("task", results, merged, folder, remarks)
            results["model"] = _joined_names("model", results, merged, folder, remarks)
        merged = results if merged.empty else pd.concat([merged, results], ignore_index=True)
        remarks += _compare_metrics(metadata.metrics, record.metadata.metrics, folder)
        _add_metadata(metadata, record.metadata)
    remarks += _remarks_on_identities(merged, metadata)
    repeated = merged.duplicated([*SPLIT, "model", "device", "run_seed"])
    for name, n_jobs in merged.loc[repeated, "folder"].value_counts(sort=False).items():
        remarks.append(f"An earlier folder has {n_jobs:,} of the jobs in {name}, and counts first.")
    results = merged[~repeated].drop(columns="label").reset_index(drop=True)
    return RunRecord(results, metadata, remarks)


def _add_metadata(merged: RunMetadata, other: RunMetadata) -> None:
    merged.suites += [suite for suite in other.suites if suite not in merged.suites]
    merged.notes += [note for note in other.notes if note not in merged.notes]
    merged.commands += other.commands
    merged.jobs_not_run += other.jobs_not_run
    merged.ensemble = merged.ensemble or list(other.ensemble)
    merged.metrics |= other.metrics
    merged.source_files |= other.source_files
    for reference, task in other.tasks.items():
        if reference not in merged.tasks or not merged.tasks[reference].origin:
            merged.tasks[reference] = task


def _remarks_on_identities(merged: pd.DataFrame, metadata: RunMetadata) -> list[str]:
    remarks = []
    for label, hashes in merged.groupby("model", sort=False)["model_hash"].unique().items():
        # A test catches a built-in that changes without a new version. For others we can only warn.
        files = [metadata.source_files.get(model_hash, ()) for model_hash in hashes]
        if len({frozenset(file.text_hash for file in each) for each in files}) > 1:
            remarks.append(
                f"{label} ran with different code under one version, and counts as one model."
            )
    if merged["folder"].nunique() > 1:
        # Rows of one id that share a label were kept apart for their settings, and have a remark.
        for _, rows in merged.groupby("model_id", sort=False):
            if rows["label"].nunique() > rows.groupby("folder")["label"].nunique().max():
                names = " and ".join(rows["label"].unique())
                remarks.append(f"{names} are one model under several labels.")
    return remarks


def _joined_names(
    kind: str, results: pd.DataFrame, earlier: pd.DataFrame, folder: Path, remarks: list[str]
) -> pd.Series:
    """Each row's task or model, under the name of the earlier one that it matches, if any."""
    names, taken, own = {}, set(earlier[kind]), set(results[kind])
    # Without this index, each of a thousand tasks would go through all the earlier rows.
    by_data = earlier.groupby("data_hash").indices if kind == "task" else {}
    for name, rows in results.groupby(kind, sort=False):
        others, find_match = earlier, _matching_model
        if kind == "task":
            others = earlier.iloc[by_data.get(rows["data_hash"].iloc[0], [])]
            find_match = _matching_task
        # An earlier name that this folder also uses is reserved for this folder's rows of it.
        free = [other for other in others[kind].unique() if other == name or other not in own]
        names[name] = find_match(rows, others[others[kind].isin(free)])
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


def _matching_task(rows: pd.DataFrame, earlier: pd.DataFrame) -> str | None:
    """`earlier` holds only rows with the same data."""
    matches = earlier[earlier["split_hash"].isin(rows["split_hash"])]
    if matches.empty:  # as between shards, which share the task but none of its splits
        same_task = earlier[earlier["task_ref"] == rows["task_ref"].iloc[0]]
        clashing = same_task.merge(rows[["repeat", "fold"]].drop_duplicates())["task"]
        matches = same_task[~same_task["task"].isin(clashing)]
    return next(
        iter(matches.groupby("task", sort=False)["split_hash"].nunique().nlargest(1).index), None
    )


def _matching_model(rows: pd.DataFrame, earlier: pd.DataFrame) -> str | None:
    def settings(table: pd.DataFrame) -> set[tuple[object, ...]]:
        return set(table[["threads", "time_limit"]].itertuples(index=False))

    def were_tuned_alike(both: pd.DataFrame) -> bool:
        metrics = both.reindex(columns=["problem", TUNE_METRIC]).groupby("problem")[TUNE_METRIC]
        return bool(metrics.nunique().max() <= 1)

    # An earlier join may have put a folder after the label.
    label = rows["label"].iloc[0]
    namesakes = earlier[(earlier["label"] == label) | earlier["label"].str.startswith(f"{label} (")]
    for name, others in namesakes.groupby("model", sort=False):
        # A job's seed follows from the run's seed and its split.
        both = pd.concat([others, rows])
        same_seeds = both.groupby([*SPLIT, "run_seed"])["seed"].nunique().max() == 1
        # An older format's row has no version in its id, but its hash can show the same code.
        same_id, same_hash = (rows[key].isin(others[key]) for key in ("model_id", "model_hash"))
        same_settings = same_seeds and were_tuned_alike(both) and settings(rows) <= settings(others)
        if (same_id | same_hash).all() and same_settings:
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
    if not changed:
        return []
    return [f"Other code scored {', '.join(changed)} in {folder}, perhaps by another rule."]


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
