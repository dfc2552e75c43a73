"""The tables of a leaderboard, as blocks."""

import math

import pandas as pd

from grovebench.ranking.leaderboard import Board
from grovebench.ranking.timing import COSTS
from grovebench.reporting.blocks import Block, Grid, Heading, Paragraph, counted
from grovebench.scoring import FAILURES

_EMPTY = "n/a"
_MOST_FAILURE_ROWS = 30


def accuracy_blocks(board: Board) -> list[Block]:
    table = board.accuracy
    shown = table["score_metric"].iloc[0]
    means = {f"mean_{metric.name}": metric.name for metric in board.metrics}
    means = {"mean_score": shown} if shown else means
    rows = [
        [
            row["model"],
            _fixed(row["mean_rank"], 2),
            *(_fixed(row[column], 4) for column in means),
            str(row["wins"]),
            str(row["failures"]),
        ]
        for row in table.to_dict("records")
    ]
    header = [
        "model",
        "mean rank",
        *(f"mean {name}" for name in means.values()),
        "wins",
        "failures",
    ]
    ranked_by = " and ".join(metric.name for metric in board.metrics)
    size = f"{counted(table['tasks'].iloc[0], 'task')} and {counted(board.n_splits, 'split')}"
    return [
        Heading(f"Accuracy: {board.name}"),
        Paragraph(f"Ranked by {ranked_by} over {size}. Rank 1 is best."),
        Grid(header, rows, numeric=range(1, len(header))),
    ]


def timing_blocks(board: Board, *, mark_machines: bool) -> list[Block]:
    header = ["model", "device", "fit s/1,000 rows", "predict s/1,000 rows", "peak MiB"]
    fit, predict, memory = COSTS
    rows = [
        [
            row["model"],
            row["device"],
            _significant(row[fit]),
            _significant(row[predict]),
            _fixed(row[memory], 1),
            *([row["machine"]] if mark_machines else []),
        ]
        for row in board.timing.to_dict("records")
    ]
    return [
        Heading(f"Timing: {board.name}"),
        Paragraph("Medians over tasks, preprocessing included."),
        Grid(header + ["machine"] * mark_machines, rows, numeric=range(2, len(header))),
    ]


def task_blocks(board: Board) -> list[Block]:
    models = list(board.accuracy["model"])
    mixed = len(board.metrics) > 1
    rows: list[list[str]] = []
    strong = set()
    for task, group in board.by_task.groupby("task", sort=False):
        cells = group.set_index("model").loc[models]
        places = _decimal_places(cells["mean"])
        strong |= {(len(rows), at + 1) for at, won in enumerate(cells["wins"]) if won}
        name = f"{task} ({cells['metric'].iloc[0]})" if mixed else task
        rows.append([name, *(_task_cell(cell, places) for cell in cells.to_dict("records"))])
    what = "score" if mixed else board.metrics[0].name
    legend = f"Mean {what} ± standard deviation over folds."
    if board.by_task["failures"].any():
        legend += " A ! marks a mean that includes the stand-in score of a failed job."
    return [
        Heading(f"By task: {board.name}"),
        Paragraph(legend),
        Grid(["task", *models], rows, numeric=range(1, len(models) + 1), strong=strong),
    ]


def failure_blocks(results: pd.DataFrame) -> list[Block]:
    failed = results[results["status"].isin(FAILURES)]
    if failed.empty:
        return []
    causes = failed.groupby(["model", "status", "error"], sort=False)["task"]
    rows = [
        [model, status, str(len(tasks)), _some(list(tasks.unique())), error]
        for (model, status, error), tasks in causes
    ]
    header = ["model", "status", "jobs", "tasks", "cause"]
    blocks: list[Block] = [
        Heading("Failures"),
        Grid(header, rows[:_MOST_FAILURE_ROWS], numeric=range(2, 3)),
    ]
    if len(rows) > _MOST_FAILURE_ROWS:
        blocks.append(Paragraph(f"results.csv has {len(rows) - _MOST_FAILURE_ROWS} more causes."))
    return blocks


def _some(names: list[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def _task_cell(cell: dict[str, float], places: int) -> str:
    spread = "" if math.isnan(cell["std"]) else f" ± {_fixed(cell['std'], places)}"
    return _fixed(cell["mean"], places) + spread + (" !" if cell["failures"] else "")


def _decimal_places(means: pd.Series) -> int:
    """Enough for a task's smallest score, in whatever unit its target has."""
    smallest = means.abs()[means.abs() > 1e-9].min()
    if not 0 < smallest < math.inf:
        return 3
    magnitude = math.floor(math.log10(smallest))
    return max(0, (2 if magnitude < 0 else 3) - magnitude)


def _fixed(value: float, places: int) -> str:
    if math.isnan(value):
        return _EMPTY
    return f"{value:z.{places}f}" if abs(value) < 1e9 else f"{value:.3g}"


def _significant(value: float) -> str:
    if not 0 < value < math.inf:
        return _fixed(value, 0)
    return _fixed(value, max(0, 2 - math.floor(math.log10(value))))
