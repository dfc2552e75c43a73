"""The one board under the verdict: each model's rank, fit time and scores."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import pandas as pd

from grovebench.models.imported import IMPORTED_FROM
from grovebench.ranking.caveats import count_machines
from grovebench.ranking.elo import ANCHOR, ANCHOR_RATING
from grovebench.ranking.leaderboard import MIN_TASKS_FOR_ELO, Board
from grovebench.ranking.other_metrics import OtherRanking
from grovebench.ranking.timing import FIT_TIME
from grovebench.reporting import tables
from grovebench.reporting.blocks import Paragraph, Table, counted, fixed, three_digits
from grovebench.reporting.wording import STAND_IN, metric_words, with_spread
from grovebench.scoring import AUTO, MetricMetadata

_FIT = "fit s/1,000 rows"


@dataclass(frozen=True)
class _Column:
    """`cells` is the text that is shown, and `values` has the numbers behind it, by header."""

    header: str
    cells: list[str]
    values: dict[str, pd.Series] = field(default_factory=dict)
    higher_is_better: bool = False


def headline_table(board: Board) -> Table:
    accuracy = board.accuracy.set_index("model", drop=False)
    models = accuracy.index
    formatted = tables.accuracy_columns(board, accuracy)

    def shared(header: str, *names: str, higher_is_better: bool = False) -> _Column:
        values = {name: accuracy[name] for name in names}
        return _Column(header, list(map(str, formatted[header])), values, higher_is_better)

    columns = [shared("model", "model")]
    if board.shows_elo:
        columns.append(shared("Elo", "elo", higher_is_better=True))
        columns.append(shared("95% interval", "elo_low", "elo_high", higher_is_better=True))
    elif board.tests is not None:
        columns.append(shared("mean rank", "mean_rank"))
    columns += _fit_times(board, models)
    if board.has_few_tasks:
        columns += _scores_by_task(board.by_task, board.metrics, models)
    else:
        for header, (name, metric) in tables.mean_score_headers(board, accuracy).items():
            columns.append(shared(header, name, higher_is_better=metric.higher_is_better))
    for other in board.other_rankings:
        columns += _other_scores(board, other, models, {column.header for column in columns})
    for header, name in tables.seed_headers(board, accuracy).items():
        columns.append(shared(header, name))
    if accuracy["failures"].any():
        columns.append(shared("failures", "failures"))
    numeric = range(1, len(columns))
    if short_names := _short_machine_names(board):
        machines = board.ranked_timing["machine"].reindex(models, fill_value="")
        cells = [short_names.get(machine, "") for machine in machines]
        columns.append(_Column("machine", cells, {"machine": machines}))
    return Table(
        [column.header for column in columns],
        [list(row) for row in zip(*(column.cells for column in columns), strict=True)],
        numeric,
        bold={(list(models).index(board.subject), 0)} if board.against is not None else set(),
        descending={at for at, column in enumerate(columns) if column.higher_is_better},
        data=pd.DataFrame({k: v for column in columns for k, v in column.values.items()}),
    )


def _short_machine_names(board: Board) -> dict[str, str]:
    """Empty for one machine. A whole description in every row would crowd out the scores."""
    timing = board.ranked_timing
    if count_machines(timing) <= 1:
        return {}
    machines = timing["machine"].reindex(board.accuracy["model"], fill_value="").unique()
    return {machine: f"M{at}" for at, machine in enumerate(filter(None, machines), start=1)}


def _fit_times(board: Board, models: pd.Index) -> Iterator[_Column]:
    for device, rows in board.timing.groupby("device"):
        header = _FIT if device == "cpu" else f"GPU {_FIT}"
        seconds = rows.set_index("model")[FIT_TIME].reindex(models)
        name = FIT_TIME if device == "cpu" else f"gpu_{FIT_TIME}"
        yield _Column(header, list(seconds.map(three_digits)), {name: seconds})


def _scores_by_task(
    by_task: pd.DataFrame, metrics: tuple[MetricMetadata, ...], models: pd.Index
) -> Iterator[_Column]:
    """On a board of one task, the columns are named for their metrics."""
    higher_is_better = {metric.name: metric.higher_is_better for metric in metrics}
    for task, rows in by_task.groupby("task", sort=False):
        metric = rows["metric"].iloc[0]
        header = metric if by_task["task"].nunique() == 1 else str(task)
        if len(metrics) > 1:
            header = f"{task} ({metric})"
        scores = rows.set_index("model").reindex(models)
        values = {f"{header} {name}": scores[name] for name in ("mean", "std")}
        yield _Column(header, with_spread(scores), values, higher_is_better[metric])


def _other_scores(
    board: Board, other: OtherRanking, models: pd.Index, shown: set[str]
) -> Iterator[_Column]:
    if board.by_task["task"].nunique() == 1:
        columns = list(_scores_by_task(other.by_task, other.metrics, models))
    else:
        columns = []
        for metric in other.metrics:
            means = other.mean_scores(metric).reindex(models)
            cells, values = list(means.apply(fixed, places=4)), {f"mean_{metric.name}": means}
            columns.append(_Column(f"mean {metric.name}", cells, values, metric.higher_is_better))
    # A board that is ranked by AUC has that column already, over all its tasks.
    yield from (column for column in columns if column.header not in shown)
    if board.tests is not None:
        places = other.places.reindex(models)
        values = {f"place_by_{other.choice}": places.astype("Int64")}
        yield _Column(f"place by {other.choice}", list(places.apply(fixed, places=0)), values)


def headline_legend(board: Board) -> Paragraph:
    splits = counted(board.n_splits, "split")
    sentences = [f"The models are ranked on {splits}."] if board.tests is not None else []
    if board.shows_elo:
        anchor = ANCHOR if ANCHOR in set(board.accuracy["model"]) else "the mean"
        sentences.append(
            f"Elo puts {anchor} at {ANCHOR_RATING:,}, and a lead of 400 means ten wins to one."
        )
    if board.has_few_tasks:
        scores = f"A task's score is the mean {metric_words(board.metrics)}"
        if board.by_task["task"].nunique() == 1:
            scores = "A score is the mean"
        if board.by_task["std"].notna().any():
            sentences.append(f"{scores} over folds ± its standard deviation.")
        elif board.by_task["task"].nunique() > 1:
            sentences.append(f"The scores of the tasks are in {metric_words(board.metrics)}.")
        if board.tests is not None:
            sentences.append(f"Elo is left out, since it needs {MIN_TASKS_FOR_ELO} tasks or more.")
    if len(board.timing):
        sentences.append("Fit time is the median over tasks, with preprocessing.")
    for machine, short_name in _short_machine_names(board).items():
        sentences.append(f"Machine {short_name} is {machine}.")
    if IMPORTED_FROM in board.accuracy:
        sentences.append("An imported row was not run here, and has no time; see the notes.")
    for metrics in (board.metrics, *(other.metrics for other in board.other_rankings)):
        if {metric.name for metric in metrics} == {"roc_auc", "log_loss"}:
            sentences.append(
                "The metric auto is AUC on the binary tasks and log-loss on the others, and each "
                "mean covers only those tasks."
            )
    if board.tests is not None:
        for other in board.other_rankings:
            if other.choice == AUTO and len(other.metrics) == 1:
                sentences.append(f"The metric auto is {metric_words(other.metrics)} here.")
    if board.against is not None:
        sentences.append("Bold marks the model that the others are compared with.")
    if "seeds" in board.accuracy:
        sentences.append("Seed std is the standard deviation of the mean score over seeds.")
    if board.accuracy["failures"].any():
        if board.has_few_tasks:
            sentences.append("A ! marks a mean that includes a stand-in score.")
        sentences.append(STAND_IN)
    return Paragraph(" ".join(sentences), style="legend")
