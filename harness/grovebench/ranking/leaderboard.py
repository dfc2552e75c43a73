"""Puts each board together from its accuracy, its timing and the evidence for its order."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import pandas as pd

from grovebench.ranking.accuracy import rank_accuracy
from grovebench.ranking.caveats import caveats
from grovebench.ranking.entrants import Entrants, find_entrants
from grovebench.ranking.evidence import Evidence, compare, take_sample, weigh_evidence
from grovebench.ranking.standings import standings, win_matrix
from grovebench.ranking.timing import COSTS, rank_timing, with_fronts
from grovebench.ranking.tuning_gains import tuning_caveats, tuning_gains
from grovebench.scoring import SPLIT, MetricMetadata

_UNIT_FREE_STAND_IN = "r2"
_AGAINST_COLUMNS = {
    "rival": "against",
    "wins": "against_wins",
    "ties": "against_ties",
    "losses": "against_losses",
}


@dataclass(frozen=True, kw_only=True)
class Board:
    """The models of one kind of problem, compared.

    Attributes:
        evidence: None if there is one model, or nothing that can be ranked.
        against: Each other model compared with the one that was asked for.
        without_dev: `accuracy` on the other tasks, if some of its tasks are `dev` tasks.
        tuning: Each tuned model against its defaults, if there are any.
    """

    name: str
    metrics: tuple[MetricMetadata, ...]
    n_splits: int
    accuracy: pd.DataFrame
    timing: pd.DataFrame
    by_task: pd.DataFrame
    win_matrix: pd.DataFrame
    evidence: Evidence | None
    against: pd.DataFrame | None
    without_dev: pd.DataFrame | None
    tuning: pd.DataFrame | None


@dataclass(frozen=True)
class Leaderboard:
    boards: list[Board]
    notes: list[str]

    def frame(self) -> pd.DataFrame:
        """One row a board and model, with the times of the model's first device."""
        parts = []
        for board in self.boards:
            timing = board.timing.sort_values("device").drop_duplicates("model")
            part = board.accuracy.merge(timing, on="model", how="left")
            if board.against is not None:
                # Nullable, so that counts stay whole beside the empty row of the rival itself.
                against = board.against.astype(dict.fromkeys(["wins", "ties", "losses"], "Int64"))
                part = part.merge(against.rename(columns=_AGAINST_COLUMNS), on="model", how="left")
            part.insert(1, "board", board.name)
            part.insert(2, "metric", "+".join(metric.name for metric in board.metrics))
            parts.append(part)
        if not parts:
            return pd.DataFrame(columns=["model", "board", "metric", "mean_rank", *COSTS])
        return pd.concat(parts, ignore_index=True)


def build_leaderboard(
    results: pd.DataFrame,
    chosen: Mapping[str, str],
    known: Mapping[str, MetricMetadata],
    *,
    against: str | None = None,
    dev_tasks: Collection[str] = (),
) -> Leaderboard:
    """`chosen` names the metric that ranks each problem. `dev_tasks` holds references."""
    results = results.assign(split=results.groupby(SPLIT, sort=False).ngroup())
    metrics = {problem: known[name] for problem, name in chosen.items() if name in known}
    dev_names = results.loc[results["task_ref"].isin(dev_tasks), "task"].unique()
    notes = caveats(results) + tuning_caveats(results, chosen)
    boards = [
        _board(entrants, known, against, dev_names, notes)
        for entrants in find_entrants(results, metrics, notes)
    ]
    return Leaderboard(boards, notes)


def _board(
    entrants: Entrants,
    known: Mapping[str, MetricMetadata],
    against: str | None,
    dev_names: Collection[str],
    notes: list[str],
) -> Board:
    name, metrics = entrants.name, entrants.metrics
    distinct_metrics = tuple({metric.name: metric for metric in metrics.values()}.values())
    shown = {
        problem: known.get(_UNIT_FREE_STAND_IN, metric)
        if problem == "regression" and not metric.scale_free
        else metric
        for problem, metric in metrics.items()
    }
    accuracy = rank_accuracy(entrants.ranked, metrics, shown)
    n_splits = entrants.ranked["split"].nunique()
    if accuracy.undefined_splits:
        notes.append(
            f"The {name} board cannot rank {accuracy.undefined_splits} of its {n_splits} splits, "
            "whose test rows do not define the metric."
        )
    table = standings(accuracy.by_task)
    models = list(table["model"])

    evidence = compared = None
    if table["elo"].notna().any():
        # Differences in unlike units cannot be ranked against each other as they are.
        sample = take_sample(accuracy, relative=name == "regression" or len(distinct_metrics) > 1)
        evidence = weigh_evidence(sample, models)
        if against is not None and against in models:
            compared = compare(sample, [(model, against) for model in models if model != against])
    if against is not None and compared is None:
        notes.append(f"The {name} board has no comparison with {against}.")

    is_dev = accuracy.by_task["task"].isin(dev_names)
    timing = with_fronts(rank_timing(entrants.timed), table)
    return Board(
        name=name,
        metrics=distinct_metrics,
        n_splits=n_splits,
        accuracy=table,
        timing=timing,
        by_task=accuracy.by_task,
        win_matrix=win_matrix(accuracy.jobs, table["model"]),
        evidence=evidence,
        against=compared,
        without_dev=standings(accuracy.by_task[~is_dev]) if 0 < is_dev.mean() < 1 else None,
        tuning=tuning_gains(entrants.ranked, accuracy, table, timing),
    )
