"""Decides which boards there are, and which models and splits are on each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from grovebench.contracts.task import CLASSIFICATION
from grovebench.ranking.accuracy import chosen_scores
from grovebench.scoring import MetricMetadata

_FAMILIES = {"classification": CLASSIFICATION, "regression": ("regression",)}
BOARD_NAMES = (*_FAMILIES, *CLASSIFICATION)
_MOST_TASKS_NAMED = 10


@dataclass(frozen=True)
class Entrants:
    """The jobs of one board: one a model and split in `ranked`, and every device's in `timed`."""

    name: str
    metrics: Mapping[str, MetricMetadata]
    ranked: pd.DataFrame
    timed: pd.DataFrame


def find_entrants(
    results: pd.DataFrame, chosen: Mapping[str, MetricMetadata], notes: list[str]
) -> Iterator[Entrants]:
    """Adds to `notes` what it leaves out."""
    for family, problems in _FAMILIES.items():
        rows = _without_superseded_skips(results[results["problem"].isin(problems)])
        metrics = {p: chosen[p] for p in problems if (rows["problem"] == p).any()}
        barred = _barred(rows, metrics)
        for name, on_board in _board_problems(family, barred):
            reasons = {m: why for problem in on_board for m, why in barred[problem].items()}
            notes += [f"{m} is not on the {name} board: {why}." for m, why in reasons.items()]
            able = rows[rows["problem"].isin(on_board) & ~rows["model"].isin(list(reasons))]
            ranked = _on_shared_splits(name, _one_device_a_model(able), notes)
            if not ranked.empty:
                timed = able[able["split"].isin(ranked["split"])]
                # A second device that has run only some of the splits would be timed on others.
                sizes = timed.groupby(["model", "device"])["split"].transform("size")
                whole = timed[sizes == ranked["split"].nunique()]
                yield Entrants(name, {p: metrics[p] for p in on_board}, ranked, whole)


def _without_superseded_skips(rows: pd.DataFrame) -> pd.DataFrame:
    """A model that was skipped on one device may since have run on another."""
    ran = rows["status"] != "unsupported"
    return rows[ran | ~ran.groupby([rows["model"], rows["problem"]]).transform("any")]


def _barred(rows: pd.DataFrame, metrics: Mapping[str, MetricMetadata]) -> dict[str, dict[str, str]]:
    """For each problem, the models that cannot be ranked on it, and why."""
    finished = rows[rows["status"] == "ok"]
    scored = chosen_scores(finished, metrics).notna()
    barred = {}
    for problem, metric in metrics.items():
        alike = finished["problem"].isin([p for p in metrics if metrics[p] == metric])
        # A split on which no model has a score says nothing of any, unless all splits are so.
        telling = alike & scored.groupby(finished["split"]).transform("any")
        judged = telling if telling.any() else alike
        has_score = scored[judged].groupby(finished["model"][judged]).any()
        why = f"it has no {metric.name} scores"
        if metric.needs_probabilities:
            why += ", which need predict_proba and every class among the test rows"
        skipped = rows[(rows["problem"] == problem) & (rows["status"] == "unsupported")]
        barred[problem] = dict.fromkeys(has_score.index[~has_score], why) | dict(
            zip(skipped["model"], skipped["error"], strict=True)
        )
    return barred


def _board_problems(
    family: str, barred: Mapping[str, Mapping[str, str]]
) -> Iterator[tuple[str, list[str]]]:
    """The family's board, and one for a single problem if some model can enter only that."""
    if barred:
        yield family, list(barred)
    left_off = {model for models in barred.values() for model in models}
    for problem, models in barred.items():
        if left_off - set(models):
            yield problem, [problem]


def _one_device_a_model(rows: pd.DataFrame) -> pd.DataFrame:
    """The device with the most jobs, and the CPU on a tie; never the one that scores better."""
    counts = rows.groupby(["model", "device"], as_index=False).size()
    first = counts.sort_values(["size", "device"], ascending=[False, True]).drop_duplicates("model")
    return rows[rows["device"] == rows["model"].map(first.set_index("model")["device"])]


def _on_shared_splits(name: str, rows: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    jobs = rows["model"].value_counts(sort=False)
    is_shared = rows.groupby("split")["split"].transform("size") == len(jobs)
    if not is_shared.all():
        n_shared, n_all = rows["split"][is_shared].nunique(), rows["split"].nunique()
        short = ", ".join(f"{model} has {n}" for model, n in jobs[jobs < n_all].items())
        kept = is_shared.groupby(rows["task"], sort=False).agg(["any", "all"])
        whole = _listed("Tasks left out", kept.index[~kept["any"]])
        partly = _listed("Tasks with splits left out", kept.index[kept["any"] & ~kept["all"]])
        notes.append(
            f"The {name} board uses the {n_shared} of {n_all} splits that all its models have "
            f"run ({short}).{whole}{partly} To leave a model out, name the others with report -m."
        )
    return rows[is_shared]


def _listed(what: str, tasks: pd.Index) -> str:
    more = f" and {len(tasks) - _MOST_TASKS_NAMED} more" if len(tasks) > _MOST_TASKS_NAMED else ""
    return f" {what}: {', '.join(tasks[:_MOST_TASKS_NAMED])}{more}." if len(tasks) else ""
