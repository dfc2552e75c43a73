"""One row a model: what its tasks add up to."""

import numpy as np
import pandas as pd

from grovebench.ranking.elo import ANCHOR, ratings


def standings(by_task: pd.DataFrame) -> pd.DataFrame:
    """Best first."""
    board = by_task.groupby("model", sort=False).agg(
        mean_rank=("rank", "mean"),
        improvability=("improvability", "mean"),
        wins=("wins", "sum"),
        failures=("failures", "sum"),
        imputed=("imputed", "mean"),
        tasks=("rank", "count"),
    )
    n_rivals = len(board) - 1
    board.insert(1, "win_rate", (len(board) - board["mean_rank"]) / (n_rivals or np.nan))
    for at, (name, column) in enumerate(_elo(by_task).items(), start=1):
        board.insert(at, name, column)
    means = by_task.groupby(["shown_metric", "model"], sort=False)["shown"].mean()
    names = list(by_task["shown_metric"].unique())
    board.insert(1, "mean_score", means[names[0]] if len(names) == 1 else np.nan)
    board.insert(2, "score_metric", names[0] if len(names) == 1 else "")
    if len(names) > 1:  # a mean over unlike metrics would mean nothing
        for name in names:
            board[f"mean_{name}"] = means[name]
    return board.reset_index().sort_values(["mean_rank", "model"], ignore_index=True)


def win_matrix(jobs: pd.DataFrame, models: pd.Series) -> pd.DataFrame:
    """The share of its battles with the column's model that the row's model wins."""
    ranks = jobs.pivot(index="split", columns="model", values="rank")[models].dropna()
    tasks = jobs.drop_duplicates("split").set_index("split")["task"].loc[ranks.index]
    weights = 1 / (tasks.map(tasks.value_counts()).to_numpy(float) * tasks.nunique())
    values = ranks.to_numpy()
    edges = np.array([weights @ np.sign(values - own[:, None]) for own in values.T])
    return pd.DataFrame((1 + edges) / 2, index=list(models), columns=list(models))


def unbeaten_groups(board: pd.DataFrame) -> list[int]:
    """Each k for which the best k models win every battle with the rest."""
    sizes = np.arange(1, len(board))
    least_possible = sizes * (sizes + 1) / 2
    is_least = np.isclose(board["mean_rank"].cumsum()[:-1], least_possible, rtol=0, atol=1e-9)
    return [int(size) for size in sizes[is_least]]


def _elo(by_task: pd.DataFrame) -> pd.DataFrame:
    # Sorted by task, so that the bootstrap does not depend on the order of the results.
    ranks = by_task.pivot(index="task", columns="model", values="rank").dropna()
    models = list(ranks.columns)
    table = pd.DataFrame(np.nan, index=models, columns=["elo", "elo_low", "elo_high"])
    if len(ranks) and len(models) > 1:
        anchor = models.index(ANCHOR) if ANCHOR in models else None
        table.loc[:, :] = np.transpose(ratings(len(models) - ranks.to_numpy(float), anchor))
    return table
