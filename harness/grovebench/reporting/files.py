"""The files that are derived from a run."""

import json
from pathlib import Path

import pandas as pd

from grovebench.ranking.leaderboard import Leaderboard
from grovebench.reporting.document import for_page, notes_on
from grovebench.reporting.markdown import render_markdown
from grovebench.scoring import FAILURES
from grovebench.store import folder, results_table
from grovebench.store.record import Record


def write_derived_files(
    directory: Path, record: Record, leaderboard: Leaderboard, *, with_tracebacks: bool
) -> None:
    """Tracebacks name the user's own folders, so they stay out of a folder made to be shared."""
    texts = {
        folder.RESULTS: results_table.to_csv(results_table.public_columns(record.results)),
        folder.FACTS: record.facts.to_json(),
        folder.LEADERBOARD: render_markdown(for_page(record, leaderboard)),
    }
    if with_tracebacks:
        texts[folder.FAILURES] = _failure_log(record.results)
    folder.write_files(directory, texts)


def leaderboard_json(record: Record, leaderboard: Leaderboard) -> str:
    def rows(table: pd.DataFrame) -> object:
        return json.loads(table.to_json(orient="records", double_precision=15))

    by_task = ["task", "model", "metric", "mean", "std", "rank", "failures"]
    boards = [
        {
            "name": board.name,
            "metrics": [metric.name for metric in board.metrics],
            "splits": board.n_splits,
            "accuracy": rows(board.accuracy),
            "timing": rows(board.timing),
            "by_task": rows(board.by_task[by_task]),
        }
        for board in leaderboard.boards
    ]
    return json.dumps({"boards": boards, "notes": notes_on(record, leaderboard)}, indent=2) + "\n"


def _failure_log(results: pd.DataFrame) -> str:
    return "\n".join(
        f"=== {job.model} on {job.task}, repeat {job.repeat}, fold {job.fold}, {job.device}\n"
        f"{job.status}: {job.error}\n{job.details}"
        for job in results[results["status"].isin(FAILURES)].itertuples()
    )
