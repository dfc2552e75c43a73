"""`report --ensemble`: one ensemble of all tuned models' stored trials, and what each adds to it.

Its members and weights are chosen on out-of-fold predictions, so test labels play no part.
"""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grovebench.contracts.errors import InputError
from grovebench.contracts.metric import Metric
from grovebench.data.splits import shuffle_of_test_rows
from grovebench.fit_request import renumber
from grovebench.hashing import digest
from grovebench.models.identity import TUNED_SUFFIXES
from grovebench.ranking.leaderboard import Leaderboard, build_leaderboard
from grovebench.registry import Registry
from grovebench.scoring import (
    SPLIT,
    TUNE_FINISHED,
    TUNE_TRIALS,
    Predictions,
    in_table_order,
    score,
)
from grovebench.store import trials as stored
from grovebench.store.database import Database
from grovebench.store.record import ENSEMBLE, EnsembleContribution, Remark, RunRecord
from grovebench.store.results_table import TUNING_COLUMNS
from grovebench.tuning.ensemble_selection import select

_SEARCH_COSTS = ["preprocess_seconds", "fit_seconds", "cpu_seconds"]


@dataclass(frozen=True)
class _Member:
    """One model's search on one split: its tuned row, its finished trials, and the labels."""

    name: str
    row: dict[str, Any]
    trials: list[stored.Trial]
    train_target: Any
    tuned_predictions: Predictions


@dataclass(frozen=True)
class _SplitEnsemble:
    """The ensemble's row on one split, each member's weight, and its row without each member."""

    row: dict[str, Any]
    weights: dict[str, float]
    rows_without: dict[str, dict[str, Any] | None]


def add_ensemble(record: RunRecord, metrics: Mapping[str, str], registry: Registry) -> RunRecord:
    """`metrics` names the metric that ranks each problem, and that the ensemble is chosen by."""
    others, known = record.results[record.results["model"] != ENSEMBLE], record.metadata.metrics
    tuned, splits, without_trials = _tuned_rows(others), [], set()
    with ExitStack() as stack:
        open_database = cache(lambda folder: stack.enter_context(closing(Database(Path(folder)))))
        # A split's rows are in the same order for all the models that had the same seed.
        for _, on_split in tuned.groupby([*SPLIT, "seed"], sort=False):
            members, failed_row = [], None
            for row in on_split.to_dict("records"):
                if row["status"] != "ok":
                    failed_row = _as_ensemble_row(row)
                elif member := _read_member(row, open_database):
                    members.append(member)
                else:
                    without_trials.add(row["model"])
            metric = registry.metrics[metrics[on_split["problem"].iloc[0]]]
            build = partial(_ensemble_row, metric=metric, registry=registry, stored_metrics=known)
            if members:
                rows_without = {}
                for member in members:
                    rest = [other for other in members if other is not member]
                    rows_without[member.name] = build(rest)[0] if rest else failed_row
                splits.append(_SplitEnsemble(*build(members), rows_without))
            elif failed_row:  # every search failed, so the ensemble does too
                splits.append(_SplitEnsemble(failed_row, {}, {}))
    if not any(split.weights for split in splits):
        raise InputError(_why_no_ensemble(without_trials))

    ensemble_id = digest(ENSEMBLE, sorted(set(tuned["model_id"])))

    def results_with(rows: Iterable[dict[str, Any]]) -> pd.DataFrame:
        added = pd.DataFrame(rows).assign(model_id=ensemble_id, model_hash=ensemble_id)
        return pd.concat([others, added], ignore_index=True)[others.columns]

    record.metadata.ensemble = _contributions(
        splits, lambda rows: build_leaderboard(results_with(rows), metrics, known)
    )
    # The remarks on an ensemble that a folder already had do not describe this one.
    record.metadata.remarks = [r for r in record.metadata.remarks if ENSEMBLE not in r.about]
    if without_trials:
        names = ", ".join(sorted(without_trials))
        text = f"Where their trials are not stored, these are not in the {ENSEMBLE}: {names}."
        record.metadata.remarks.append(Remark(text, [ENSEMBLE]))
    return replace(record, results=results_with(split.row for split in splits))


def _contributions(
    splits: Sequence[_SplitEnsemble], rank: Callable[[list[Any]], Leaderboard]
) -> list[EnsembleContribution]:
    """`rank` builds the boards with the given rows added.

    The ensembles with and without a model meet on one board. On separate boards, both could win
    every battle, and the model would seem to add nothing.
    """
    rows = [split.row for split in splits]
    finished = [split for split in splits if split.weights]
    weights = pd.DataFrame([s.weights for s in finished], index=[s.row["task"] for s in finished])
    contributions, boards, reduced = [], rank(rows).boards, f"{ENSEMBLE} but one"
    for name in weights.columns:
        without = filter(None, (split.rows_without.get(name, split.row) for split in splits))
        losses = {}
        for board in rank([*rows, *(row | {"model": reduced} for row in without)]).boards:
            elo = board.accuracy.set_index("model")["elo"]
            losses[board.name] = float(elo.get(ENSEMBLE, math.nan) - elo.get(reduced, math.nan))
        for board in boards:
            on_board = weights.loc[weights.index.isin(board.by_task["task"]), name]
            if ENSEMBLE in set(board.accuracy["model"]) and on_board.notna().any():
                weight = float(on_board.fillna(0).groupby(level=0).mean().mean())
                loss = losses.get(board.name, math.nan)
                contributions.append(EnsembleContribution(board.name, name, weight, loss))
    return sorted(contributions, key=lambda each: -each.mean_weight)


def _tuned_rows(results: pd.DataFrame) -> pd.DataFrame:
    """The jobs of the models named `NAME (tuned)`, with one device for each model and split."""
    is_tuned = results.reindex(columns=[TUNE_TRIALS])[TUNE_TRIALS].notna()
    is_tuned &= ~results["model"].str.contains(TUNED_SUFFIXES[1], regex=False)
    rows = results[is_tuned & (results["status"] != "unsupported")]
    return rows.drop_duplicates([*SPLIT, "seed", "model"])


def _why_no_ensemble(without_trials: set[str]) -> str:
    if not without_trials:
        return (
            "--ensemble needs tuned models that have finished: run them with --tune 1 or more, "
            'and if you give -m, name them as "NAME (tuned)"'
        )
    return (
        "--ensemble needs stored trials, which a pruned, published or older folder lacks: give a "
        "run folder that has them first, or run the search again with --force"
    )


def _read_member(row: dict[str, Any], open_database: Callable[[str], Database]) -> _Member | None:
    """None unless all the trials behind the row are stored."""
    if pd.isna(row.get("job")):
        return None
    database = open_database(row["folder"])
    if (search := stored.read_search(database, row["job"])) is None:
        return None
    search_id, labels = search
    trials = stored.read_trials(database, search_id, int(row[TUNE_TRIALS]))
    finished = [t for t in stored.within_limit(trials, row["time_limit"]) if t.status == "ok"]
    if len(finished) < row[TUNE_FINISHED]:
        return None
    target = labels if row["problem"] == "regression" else labels.astype(np.int64)
    name = row["model"].replace(TUNED_SUFFIXES[0], "")
    return _Member(name, row, finished, target, database.predictions(row["job"]))


def _as_ensemble_row(tuned_row: dict[str, Any]) -> dict[str, Any]:
    empty = {name: "" if kind is str else math.nan for name, kind in TUNING_COLUMNS.items()}
    empty |= dict.fromkeys(["job", "details", "plugin_distribution", "plugin_version"], "")
    return tuned_row | empty | {"model": ENSEMBLE}


def _ensemble_row(
    members: Sequence[_Member], metric: Metric, registry: Registry, stored_metrics: Iterable[str]
) -> tuple[dict[str, Any], dict[str, float]]:
    """The ensemble's result on one split, and the weight of each member in it."""
    first = members[0]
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

    row = _as_ensemble_row(first.row)
    row |= dict.fromkeys(stored_metrics, math.nan)  # some of their plugins may not be loaded
    row |= score(predictions, first.row["problem"], registry.metrics.values())
    row |= {name: sum(member.row[name] for member in members) for name in _SEARCH_COSTS}
    row["peak_memory_mb"] = max(member.row["peak_memory_mb"] for member in members)
    row["predict_seconds"] = mean.predict_seconds
    weight_by_name = dict.fromkeys((member.name for member in members), 0.0)
    for at, weight in weights.items():
        weight_by_name[candidates[at][0]] += weight
    return row, weight_by_name
