"""`report --ensemble`: one ensemble of all tuned models' stored trials, and what each adds to it.

Its members and weights are chosen on out-of-fold predictions, so test labels play no part.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grovebench.contracts.errors import InputError
from grovebench.data.splits import shuffle_of_test_rows
from grovebench.fit_request import renumber
from grovebench.hashing import digest
from grovebench.models.identity import TUNED_SUFFIXES
from grovebench.ranking.leaderboard import build_leaderboard
from grovebench.registry import Registry
from grovebench.scoring import (
    SPLIT,
    TUNE_PARAMETERS,
    TUNE_TRIALS,
    Predictions,
    in_table_order,
    score,
)
from grovebench.store import trials as stored
from grovebench.store.database import Database
from grovebench.store.record import EnsembleContribution, RunRecord
from grovebench.store.results_table import TUNING_COLUMNS
from grovebench.tuning.ensemble_selection import select

ENSEMBLE = "ensemble of all"
_SEARCH_COSTS = ["preprocess_seconds", "fit_seconds", "cpu_seconds"]


@dataclass(frozen=True)
class _Member:
    """One model's search on one split: its tuned row, its finished trials, and the labels."""

    name: str
    row: dict[str, Any]
    trials: list[stored.Trial]
    train_target: Any
    tuned_predictions: Predictions


def add_ensemble(record: RunRecord, metrics: Mapping[str, str], registry: Registry) -> RunRecord:
    """`metrics` names the metric that ranks each problem, and that the ensemble is chosen by."""
    others = record.results[record.results["model"] != ENSEMBLE]
    known = record.metadata.metrics
    rows, rows_without, weights, names = [], [], [], {}
    with ExitStack() as stack:
        tuned = _tuned_rows(others)
        databases = {
            folder: stack.enter_context(closing(Database(Path(folder))))
            for folder in tuned["folder"].unique()
        }
        # A split's rows are in the same order for all the models that had the same seed.
        for _, on_split in tuned.groupby([*SPLIT, "seed"], sort=False):
            read = (_read_member(row, databases) for row in on_split.to_dict("records"))
            if not (members := [member for member in read if member]):
                continue
            metric = metrics[members[0].row["problem"]]
            row, weight_by_name = _ensemble_row(members, metric, registry, known)
            rows.append(row)
            weights.append({"task": row["task"], **weight_by_name})
            # Where a model has no trials, the ensemble without it is the ensemble itself.
            without = {}
            for member in members:
                names[member.row["model"]] = member.name
                rest = [other for other in members if other is not member]
                without[member.name] = (
                    _ensemble_row(rest, metric, registry, known)[0] if rest else None
                )
            rows_without.append(without)
    if not rows:
        raise InputError(
            "--ensemble needs stored trials, and these results have none: run the models with "
            "--tune 1 or more, and add --force if their trials were pruned or never stored"
        )

    ensemble_id = digest(ENSEMBLE, sorted(set(tuned["model_id"])))

    def results_with(ensemble_rows: Sequence[dict[str, Any]]) -> pd.DataFrame:
        added = pd.DataFrame(ensemble_rows).assign(model_id=ensemble_id, model_hash=ensemble_id)
        return pd.concat([others, added], ignore_index=True)[others.columns]

    def elo_by_board(ensemble_rows: Sequence[dict[str, Any]]) -> dict[str, tuple[float, Any]]:
        ranked = build_leaderboard(results_with(ensemble_rows), metrics, known)
        return {
            board.name: (elo, board.by_task["task"].unique())
            for board in ranked.boards
            for elo in board.accuracy.loc[board.accuracy["model"] == ENSEMBLE, "elo"]
        }

    task_weights = pd.DataFrame(weights).fillna(0.0).groupby("task").mean()
    contributions, boards = [], elo_by_board(rows)
    for name in dict.fromkeys(names.values()):
        reduced = [each.get(name, row) for row, each in zip(rows, rows_without, strict=True)]
        # On a split where it was the only member, there is no ensemble without it.
        without_it = elo_by_board([row for row in reduced if row]) if any(reduced) else {}
        for board, (elo, tasks) in boards.items():
            loss = elo - without_it[board][0] if board in without_it else math.nan
            weight = task_weights.loc[tasks, name].mean()
            contributions.append(
                EnsembleContribution(
                    board=board, model=name, mean_weight=float(weight), elo_loss=float(loss)
                )
            )
    record.metadata.ensemble = sorted(contributions, key=lambda each: -each.mean_weight)
    remarks = [*record.remarks, *_remarks(others, set(names))]
    return replace(record, results=results_with(rows), remarks=remarks)


def _is_tuned(results: pd.DataFrame) -> pd.Series:
    """Whether each row is a tuned model's finished job. An ensemble's parameters are a list."""
    parameters = results.reindex(columns=[TUNE_PARAMETERS])[TUNE_PARAMETERS].fillna("").astype(str)
    return parameters.str.startswith("{") & (results["status"] == "ok")


def _tuned_rows(results: pd.DataFrame) -> pd.DataFrame:
    """Those from a database, with one device for each model and split."""
    rows = results[_is_tuned(results) & results.reindex(columns=["job"])["job"].notna()]
    return rows.drop_duplicates([*SPLIT, "seed", "model"])


def _remarks(results: pd.DataFrame, members: set[str]) -> list[str]:
    tuned = results.loc[_is_tuned(results), "model"].unique()
    if not (left_out := [model for model in tuned if model not in members]):
        return []
    return [f"These have no stored trials, and are not in the {ENSEMBLE}: {', '.join(left_out)}."]


def _read_member(row: dict[str, Any], databases: Mapping[str, Database]) -> _Member | None:
    database = databases[row["folder"]]
    if (search := stored.read_search(database, row["job"])) is None:
        return None
    search_id, labels = search
    trials = stored.read_trials(database, search_id, int(row[TUNE_TRIALS]))
    finished = [t for t in stored.within_limit(trials, row["time_limit"]) if t.status == "ok"]
    target = labels if row["problem"] == "regression" else labels.astype(np.int64)
    name = row["model"].replace(TUNED_SUFFIXES[0], "")
    return (
        _Member(name, row, finished, target, database.predictions(row["job"])) if finished else None
    )


def _ensemble_row(
    members: Sequence[_Member], metric_name: str, registry: Registry, stored_metrics: Iterable[str]
) -> tuple[dict[str, Any], dict[str, float]]:
    """The ensemble's result on one split, and the weight of each member in it."""
    first, metric = members[0], registry.metrics[metric_name]
    candidates = [(member.name, trial) for member in members for trial in member.trials]
    if metric.needs_probabilities:
        candidates = [each for each in candidates if each[1].has_probabilities] or candidates
    trials = [trial for _, trial in candidates]
    template = first.tuned_predictions
    truth = renumber(first.train_target) if template.classes else first.train_target
    weights = select(metric, truth, [trial.out_of_fold for trial in trials]).weights
    mean = stored.average(trials, weights)
    order = np.argsort(shuffle_of_test_rows(len(template.rows), first.row["seed"]))
    predictions = in_table_order(mean, order, first.train_target, template)

    row = first.row | {
        name: "" if kind is str else math.nan for name, kind in TUNING_COLUMNS.items()
    }
    row |= dict.fromkeys(["job", "details", "plugin_distribution", "plugin_version"], "")
    row |= dict.fromkeys(stored_metrics, math.nan)  # some of their plugins may not be loaded
    row |= score(predictions, first.row["problem"], registry.metrics.values())
    row |= {name: sum(member.row[name] for member in members) for name in _SEARCH_COSTS}
    row["peak_memory_mb"] = max(member.row["peak_memory_mb"] for member in members)
    row |= {"model": ENSEMBLE, "predict_seconds": mean.predict_seconds}
    weight_by_name = dict.fromkeys((member.name for member in members), 0.0)
    for at, weight in weights.items():
        weight_by_name[candidates[at][0]] += weight
    return row, weight_by_name
