"""Joins the records of several folders, and narrows a record to some models and tasks."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path

import pandas as pd

from grovebench.contracts.errors import InputError
from grovebench.models.imported import IMPORTED_FROM, is_imported
from grovebench.scoring import SPLIT, TUNE_METRIC, MetricMetadata
from grovebench.store.amlb_tasks import with_our_splits
from grovebench.store.record import ENSEMBLE, Remark, RunMetadata, RunRecord
from grovebench.store.rescoring import without_overridden_scores

_WHAT_DIFFERS = {"task": "data or splits", "model": "code or settings"}


def merge_records(
    records: Mapping[Path, RunRecord],
    models: Sequence[str] = (),
    tasks: Sequence[str] = (),
    metric: str | None = None,
    updating: Path | None = None,
) -> RunRecord:
    """Join the records, keep the named models and tasks, and drop whatever then no longer holds.

    Tasks join if their data and splits are identical, and models if their ids and settings are.
    Whatever differs under one name gets its folder after that name. If a job is in several
    folders, the first counts. The folder that a report is `updating` keeps its notes, its
    metric and the contributions to its ensemble.
    """
    records = with_our_splits(without_overridden_scores(records))
    leading = records[updating] if updating else next(iter(records.values()))
    metadata = RunMetadata(metric=metric or leading.metadata.metric)
    merged = narrow(_joined_results(records, metadata), models, tasks)
    repeated = merged.duplicated([*SPLIT, "model", "device", "run_seed"])
    for name, n_jobs in merged.loc[repeated, "folder"].value_counts(sort=False).items():
        text = f"An earlier folder has {n_jobs:,} of the jobs in {name}, and counts first."
        metadata.remarks.append(Remark(text))
    results = merged[~repeated].drop(columns="label").reset_index(drop=True)
    if not is_imported(results).any():
        results = results.drop(columns=IMPORTED_FROM, errors="ignore")
    sizes = merged["folder"].value_counts()
    for folder, record in records.items():
        n_kept = sizes.get(str(folder), 0)
        if n_kept or record.results.empty or merged.empty:
            _add_metadata(metadata, record.metadata)
            is_whole = n_kept == len(record.results)
            is_same_board = is_whole and n_kept == len(results)
            _add_board_metadata(
                metadata, record.metadata, folder, is_same_board, folder == updating
            )
            if is_same_board or (is_whole and folder == updating):
                _add_contributions(metadata, record, set(results["model"]))
    metadata.remarks += _remarks_on_identities(merged, metadata)
    names = {*results["model"].unique(), *results["task"].unique()}
    holding = {each.text: each for each in metadata.remarks if names.issuperset(each.about)}
    metadata.remarks = list(holding.values())
    ids = set(results["model_id"].unique())
    metadata.imports = {key: system for key, system in metadata.imports.items() if key in ids}
    hashes = set(results["model_hash"].unique())
    metadata.models = {key: inputs for key, inputs in metadata.models.items() if key in hashes}
    return RunRecord(results, metadata)


def _joined_results(records: Mapping[Path, RunRecord], metadata: RunMetadata) -> pd.DataFrame:
    """All the rows, under their joined names. Adds the metrics and the remarks to `metadata`."""
    merged, remarks = pd.DataFrame(), metadata.remarks
    for folder, record in records.items():
        results = record.results.assign(folder=str(folder), label=record.results["model"])
        if not merged.empty:
            results["task"] = _joined_names("task", results, merged, folder, remarks)
            results["model"] = _joined_names("model", results, merged, folder, remarks)
        merged = results if merged.empty else pd.concat([merged, results], ignore_index=True)
        remarks += _compare_metrics(metadata.metrics, record.metadata.metrics, folder)
        metadata.metrics |= record.metadata.metrics
    return merged.fillna({IMPORTED_FROM: ""})


def _add_metadata(merged: RunMetadata, other: RunMetadata) -> None:
    merged.suites += [suite for suite in other.suites if suite not in merged.suites]
    merged.commands += [command for command in other.commands if command not in merged.commands]
    merged.remarks += other.remarks
    merged.source_files |= other.source_files
    merged.environments |= other.environments
    merged.imports = other.imports | merged.imports
    merged.models |= {key: each for key, each in other.models.items() if key not in merged.models}
    for reference, task in other.tasks.items():
        earlier = merged.tasks.get(reference)
        if earlier is None or not (earlier.origin or (earlier.missing and not task.origin)):
            merged.tasks[reference] = task
        else:  # an older folder has neither facts nor warnings
            merged.tasks[reference] = replace(
                earlier,
                facts=earlier.facts or task.facts,
                warnings=earlier.warnings or task.warnings,
            )


def _add_board_metadata(
    merged: RunMetadata, other: RunMetadata, folder: Path, is_same_board: bool, keep_notes: bool
) -> None:
    """Add what describes the folder's own board, or say that it does not describe this one."""
    if is_same_board or keep_notes:
        merged.notes += [note for note in other.notes if note not in merged.notes]
    elif other.notes:
        text = f"The notes of {folder} describe its own board, and are on its page, not here."
        merged.remarks.append(Remark(text))
    if is_same_board:
        merged.jobs_not_run = max(merged.jobs_not_run, other.jobs_not_run)
    elif other.jobs_not_run:
        text = f"The run in {folder} is unfinished."
        if any(command.budget is not None for command in other.commands):
            text = (
                f"The budget of {folder} ran out. Cheap tasks ran first, so its results lean to "
                "small tables."
            )
        merged.remarks.append(Remark(text))


def _add_contributions(merged: RunMetadata, record: RunRecord, models: set[str]) -> None:
    """A published folder has no trials, so it could not compute them again for a larger board."""
    if merged.ensemble or not record.metadata.ensemble or record.metadata.metric != merged.metric:
        return
    merged.ensemble = record.metadata.ensemble
    if models - set(record.results["model"]):
        text = (
            f"Some models joined this board after the {ENSEMBLE} was built. They play no part in "
            "it, or in the Elo losses of its members."
        )
        merged.remarks.append(Remark(text, [ENSEMBLE]))


def _remarks_on_identities(merged: pd.DataFrame, metadata: RunMetadata) -> list[Remark]:
    remarks = []
    for label, hashes in merged.groupby("model", sort=False)["model_hash"].unique().items():
        # A test catches a built-in that changes without a new version. For others we can only warn.
        files = [metadata.source_files.get(model_hash, ()) for model_hash in hashes]
        if len({frozenset(file.text_hash for file in each) for each in files}) > 1:
            text = f"{label} ran with different code under one version, and counts as one model."
            remarks.append(Remark(text, [label]))
    if merged["folder"].nunique() > 1:
        # Rows of one id that share a label were kept apart for their settings, and have a remark.
        for _, rows in merged.groupby("model_id", sort=False):
            if rows["label"].nunique() > rows.groupby("folder")["label"].nunique().max():
                names = " and ".join(rows["label"].unique())
                text = f"{names} are one model under several labels."
                remarks.append(Remark(text, list(rows["model"].unique())))
    return remarks


def _joined_names(
    kind: str, results: pd.DataFrame, earlier: pd.DataFrame, folder: Path, remarks: list[Remark]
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
        if (match := find_match(rows, others[others[kind].isin(free)])) is not None:
            names[name] = match
        else:
            choices = chain(
                [name, f"{name} ({folder})"], (f"{name} ({folder}, {n})" for n in count(2))
            )
            names[name] = next(choice for choice in choices if choice not in taken | (own - {name}))
            if name in taken:
                text = (
                    f"The {kind} {name} of {folder} has other {_WHAT_DIFFERS[kind]} than its "
                    f"namesake, and stands apart as {names[name]}."
                )
                remarks.append(Remark(text, [names[name]]))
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
        return set(table[["threads", "time_limit"]].fillna(0).itertuples(index=False))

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
) -> list[Remark]:
    both = [(earlier[name], later[name]) for name in earlier if name in later]
    for one, other in both:
        if (one.higher_is_better, one.best) != (other.higher_is_better, other.best):
            raise InputError(
                f"{folder} has another metric named {one.name!r} than an earlier folder"
            )
    changed = [one.name for one, other in both if one.code and other.code not in ("", one.code)]
    if not changed:
        return []
    return [Remark(f"Other code scored {', '.join(changed)} in {folder}, perhaps by another rule.")]


def narrow(results: pd.DataFrame, models: Sequence[str], tasks: Sequence[str]) -> pd.DataFrame:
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
    return results[keep]
