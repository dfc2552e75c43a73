"""Decides which boards there are, and which models and splits are on each."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import pandas as pd

from grovebench.contracts.task import CLASSIFICATION
from grovebench.ranking.accuracy import SPLIT, chosen_scores, rank_accuracy
from grovebench.ranking.caveats import caveats
from grovebench.ranking.timing import COSTS, rank_timing
from grovebench.scoring import MetricFacts

_FAMILIES = {"classification": CLASSIFICATION, "regression": ("regression",)}
_UNIT_FREE_STAND_IN = "r2"


@dataclass(frozen=True, kw_only=True)
class Board:
    name: str
    metrics: tuple[MetricFacts, ...]
    n_splits: int
    accuracy: pd.DataFrame
    timing: pd.DataFrame
    by_task: pd.DataFrame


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
            part.insert(1, "board", board.name)
            part.insert(2, "metric", "+".join(metric.name for metric in board.metrics))
            parts.append(part)
        if not parts:
            return pd.DataFrame(columns=["model", "board", "metric", "mean_rank", *COSTS])
        return pd.concat(parts, ignore_index=True)


def build_leaderboard(
    results: pd.DataFrame, chosen: Mapping[str, str], known: Mapping[str, MetricFacts]
) -> Leaderboard:
    """`chosen` names the metric that ranks each problem."""
    boards, notes = [], caveats(results)
    for family, problems in _FAMILIES.items():
        rows = _without_superseded_skips(results[results["problem"].isin(problems)])
        present = [problem for problem in problems if (rows["problem"] == problem).any()]
        metrics = {problem: known[chosen[problem]] for problem in present}
        barred = _barred(rows, metrics)
        for name, on_board in _board_problems(family, present, barred, set(rows["model"])):
            reasons = {m: why for problem in on_board for m, why in barred[problem].items()}
            notes += [f"{m} is not on the {name} board: {why}." for m, why in reasons.items()]
            entrants = rows[rows["problem"].isin(on_board) & ~rows["model"].isin(list(reasons))]
            board_metrics = {problem: metrics[problem] for problem in on_board}
            if board := _board(name, entrants, board_metrics, known, notes):
                boards.append(board)
    return Leaderboard(boards, notes)


def _without_superseded_skips(rows: pd.DataFrame) -> pd.DataFrame:
    """A model that was skipped on one device may since have run on another."""
    ran = rows["status"] != "unsupported"
    return rows[ran | ~ran.groupby([rows["model"], rows["problem"]]).transform("any")]


def _barred(rows: pd.DataFrame, metrics: Mapping[str, MetricFacts]) -> dict[str, dict[str, str]]:
    """For each problem, the models that cannot be ranked on it, and why."""
    finished = rows[rows["status"] == "ok"]
    scored = chosen_scores(finished, metrics).notna()
    barred = {}
    for problem, metric in metrics.items():
        alike = finished["problem"].isin([p for p in metrics if metrics[p] == metric])
        has_score = scored[alike].groupby(finished["model"][alike]).any()
        why = f"it has no {metric.name} scores"
        if metric.needs_probabilities:
            why += ", which need predict_proba and every class among the test rows"
        skipped = rows[(rows["problem"] == problem) & (rows["status"] == "unsupported")]
        barred[problem] = dict.fromkeys(has_score.index[~has_score], why) | dict(
            zip(skipped["model"], skipped["error"], strict=True)
        )
    return barred


def _board_problems(
    family: str, present: list[str], barred: Mapping[str, Mapping[str, str]], models: set[str]
) -> Iterator[tuple[str, list[str]]]:
    """The family's board, and one for a single problem if some model can enter only that."""
    yield family, present
    left_off = {model for problem in present for model in barred[problem]} & models
    for problem in present:
        if left_off - set(barred[problem]):
            yield problem, [problem]


def _board(
    name: str,
    rows: pd.DataFrame,
    metrics: Mapping[str, MetricFacts],
    known: Mapping[str, MetricFacts],
    notes: list[str],
) -> Board | None:
    if rows.empty:
        return None
    once = _one_device_a_model(rows)
    shared = _on_shared_splits(once, once["model"].nunique())
    n_splits, n_all = (len(table[SPLIT].drop_duplicates()) for table in (shared, once))
    if n_splits < n_all:
        jobs = once["model"].value_counts(sort=False)
        short = ", ".join(f"{model} has {n}" for model, n in jobs[jobs < n_all].items())
        notes.append(
            f"The {name} board uses the {n_splits} of {n_all} splits that all its models have "
            f"run ({short}). To leave a model out, name the others with report -m."
        )
    if shared.empty:
        return None
    shown = {
        problem: known.get(_UNIT_FREE_STAND_IN, metric)
        if problem == "regression" and not metric.scale_free
        else metric
        for problem, metric in metrics.items()
    }
    accuracy = rank_accuracy(shared, metrics, shown)
    if accuracy.undefined_splits:
        notes.append(
            f"The {name} board cannot rank {accuracy.undefined_splits} of its {n_splits} splits, "
            "whose test rows do not define the metric."
        )
    timed = rows.merge(shared[SPLIT].drop_duplicates())
    # A second device that has run only some of the splits would be timed on other tasks.
    whole = timed.groupby(["model", "device"])["task"].transform("size") == n_splits
    return Board(
        name=name,
        metrics=tuple({metric.name: metric for metric in metrics.values()}.values()),
        n_splits=n_splits,
        accuracy=accuracy.board,
        timing=rank_timing(timed[whole]),
        by_task=accuracy.by_task,
    )


def _one_device_a_model(rows: pd.DataFrame) -> pd.DataFrame:
    """The device with the most jobs, and the CPU on a tie; never the one that scores better."""
    counts = rows.groupby(["model", "device"], as_index=False).size()
    first = counts.sort_values(["size", "device"], ascending=[False, True]).drop_duplicates("model")
    return rows[rows["device"] == rows["model"].map(first.set_index("model")["device"])]


def _on_shared_splits(rows: pd.DataFrame, n_models: int) -> pd.DataFrame:
    return rows[rows.groupby(SPLIT)["model"].transform("size") == n_models]
