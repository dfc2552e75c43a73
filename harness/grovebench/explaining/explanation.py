"""Fits the first split of one task, and studies the fitted model."""

import sys
from contextlib import redirect_stdout
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from grovebench.contracts.errors import InputError
from grovebench.execution.answers import checked_predictions, checked_probabilities
from grovebench.execution.assignments import predictions_of
from grovebench.execution.fitting import Fitter
from grovebench.execution.messages import Outcome
from grovebench.execution.rows import take_rows
from grovebench.explaining.columns import map_columns, permutation_importances
from grovebench.explaining.trees import Tree, read_oblique_tree, read_tree
from grovebench.planning.jobs import Job
from grovebench.runner.debugging import fit_here
from grovebench.runner.preparation import Prepared
from grovebench.scoring import score

DEPTH_DRAWN = 4


@dataclass(frozen=True)
class Explanation:
    """`importances` has a row for each of the task's columns, the most important first.

    A cascade has `level_scores`, and keeps its first `n_levels`.
    """

    job: Job
    metric: str
    score: float
    importances: pd.DataFrame
    tree: Tree | None
    level_scores: list[float]
    n_levels: int
    remarks: list[str]


def explain(run: Prepared, job: Job) -> Explanation | None:
    """None if the model failed, once its traceback has been printed."""
    fitted: list[Any] = []
    with redirect_stdout(sys.stderr):  # standard output is for the table
        whole_score = fit_here(run, job, Fitter(), lambda *pair: fitted.extend(pair))
        return None if whole_score is None else _study(run, job, whole_score, *fitted)


def _study(
    run: Prepared, job: Job, whole_score: float, transformer: Any, estimator: Any
) -> Explanation:
    table = run.catalog.load(job.task.reference)
    metric = run.registry.metrics[run.settings.metrics[table.problem]]
    if not np.isfinite(whole_score):
        raise InputError(f"{job.recipe.label} has no {metric.name} on this split; give --metric")
    train_rows, test_rows = table.splits[0].shuffled(job.seed)
    train, test = take_rows(table.features, [train_rows, test_rows])
    present = np.unique(table.target[train_rows])
    classes = [str(table.classes[code]) for code in present] if table.classes else []

    def signed_score(rows: pd.DataFrame) -> float:
        transformed = transformer.transform(rows.copy())
        if metric.needs_probabilities:
            answer = estimator.predict_proba(transformed)
            shares = checked_probabilities(answer, len(rows), len(classes))
            outcome = Outcome(predicted=shares.argmax(axis=1), probabilities=shares)
        else:
            answer = estimator.predict(transformed)
            outcome = Outcome(
                predicted=checked_predictions(answer, len(rows), len(classes) or None)
            )
        value = score(predictions_of(outcome, job, table), table.problem, [metric])[metric.name]
        return value if metric.higher_is_better else -value

    importances, tree, remarks = permutation_importances(signed_score, test, job.seed), None, []
    own = getattr(estimator, "feature_importances_", None)
    oblique = getattr(estimator, "oblique_tree_", None)
    if own is not None or oblique is not None or hasattr(estimator, "tree_"):
        mapping = map_columns(transformer, train, table.dates)
        tree = read_tree(estimator, mapping, classes, DEPTH_DRAWN)
        if oblique is not None:
            tree = read_oblique_tree(oblique, mapping, classes, DEPTH_DRAWN)
        if own is not None and (sums := mapping.sum_by_column(np.asarray(own))) is not None:
            importances["own_importance"] = sums
        elif own is not None:
            remarks.append("Its own importances are left out, as its preprocessor mixes columns.")
    order = [name for name in ("importance", "own_importance") if name in importances]
    importances = importances.sort_values(order, ascending=False, kind="stable")
    levels = list(map(float, getattr(estimator, "level_scores_", [])))
    n_levels = int(getattr(estimator, "n_levels_", len(levels)))
    return Explanation(job, metric.name, whole_score, importances, tree, levels, n_levels, remarks)
