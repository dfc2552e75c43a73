"""The table of what tuning gains and costs."""

import math

from grovebench.ranking.leaderboard import Board
from grovebench.reporting.blocks import Block, Grid, Heading, Paragraph
from grovebench.reporting.number_text import significant


def tuning_blocks(board: Board) -> list[Block]:
    if board.tuning is None:
        return []
    gains = board.tuning
    columns = {"model": list(gains["model"]), "Elo": [_signed(elo, 0) for elo in gains["elo_gain"]]}
    if metric := board.accuracy["score_metric"].iloc[0]:
        columns[f"mean {metric}"] = [_signed(gain, 4) for gain in gains["score_gain"]]
    columns |= {
        "better": list(map(str, gains["tasks_better"])),
        "worse": list(map(str, gains["tasks_worse"])),
        "fit time": list(map(_times, gains["fit_ratio"])),
        "predict time": list(map(_times, gains["predict_ratio"])),
        "trials": [
            f"{round(finished, 1):g} of {trials}"
            for finished, trials in zip(gains["finished_trials"], gains["trials"], strict=True)
        ],
    }
    rows = [list(row) for row in zip(*columns.values(), strict=True)]
    return [
        Heading(f"What tuning gains and costs: {board.name}"),
        Paragraph(
            "Each row against its model's defaults. Better and worse count tasks, and trials is "
            "the mean number that finished. A tuned model averages its inner folds' models, so "
            "its gain includes that of averaging."
        ),
        Grid(list(columns), rows, numeric=range(1, len(columns))),
    ]


def _signed(number: float, places: int) -> str:
    return "" if math.isnan(number) else f"{number:+z.{places}f}"


def _times(ratio: float) -> str:
    return f"{significant(ratio)}×" if math.isfinite(ratio) else ""
