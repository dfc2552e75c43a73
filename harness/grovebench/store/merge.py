"""Joins the records of several folders, and narrows a record to some models and tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from grovebench.contracts.errors import InputError
from grovebench.store.record import Record, RunFacts

_SPLIT = ["task", "split_hash", "repeat", "fold"]


def merge_records(records: Mapping[Path, Record]) -> Record:
    """Tasks join where their data is identical, and models where their recipe and settings are.

    Whatever differs under one name is told apart by its folder. Of a job that is in several
    folders, the first counts.
    """
    facts = RunFacts(metric=next(iter(records.values())).facts.metric)
    merged = pd.DataFrame()
    for folder, record in records.items():
        results = record.results.assign(folder=str(folder))
        if not merged.empty:
            results["task"] = _task_names(results, merged, folder)
            results["model"] = _model_names(results, merged, folder)
        merged = results if merged.empty else pd.concat([merged, results], ignore_index=True)
        other = record.facts
        facts.suites += [suite for suite in other.suites if suite not in facts.suites]
        facts.notes += [note for note in other.notes if note not in facts.notes]
        facts.commands += other.commands
        facts.jobs_not_run += other.jobs_not_run
        facts.metrics = facts.metrics | other.metrics
        for reference, task in other.tasks.items():
            if reference not in facts.tasks or not facts.tasks[reference].origin:
                facts.tasks[reference] = task
    merged = merged.drop_duplicates([*_SPLIT, "model", "device"], ignore_index=True)
    return Record(merged, facts)


def _task_names(results: pd.DataFrame, earlier: pd.DataFrame, folder: Path) -> pd.Series:
    key = ["task", "task_ref", "data_hash"]
    known = list(earlier[key].drop_duplicates().itertuples(index=False))
    by_identity = {(reference, data): name for name, reference, data in known}
    data_by_name = {name: data for name, _, data in known}
    names = {}
    for name, reference, data in results[key].drop_duplicates().itertuples(index=False):
        clashes = data_by_name.get(name, data) != data
        names[name] = by_identity.get((reference, data), f"{name} ({folder})" if clashes else name)
    return results["task"].map(names)


def _model_names(results: pd.DataFrame, earlier: pd.DataFrame, folder: Path) -> pd.Series:
    both = pd.concat([earlier, results])
    settings = both.groupby("model")[["model_hash", "threads", "time_limit"]].nunique()
    # A job's seed follows from the run's seed and its split.
    seeds = both.groupby(["model", *_SPLIT])["seed"].nunique().groupby("model").max()
    differs = (settings.max(axis=1) > 1) | (seeds > 1)
    clashing = results["model"].map(differs) & results["model"].isin(earlier["model"])
    return results["model"].mask(clashing, results["model"] + f" ({folder})")


def narrow(record: Record, models: Sequence[str], tasks: Sequence[str]) -> Record:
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
