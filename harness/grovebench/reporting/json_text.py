"""A leaderboard as JSON."""

import json
import math

import pandas as pd

from grovebench.ranking.evidence import Evidence
from grovebench.ranking.leaderboard import Board, Leaderboard
from grovebench.reporting.document import notes_on
from grovebench.reporting.findings import summary
from grovebench.store.record import RunRecord

_BY_TASK = ["task", "model", "metric", "mean", "std", "rank", "failures"]


def leaderboard_json(record: RunRecord, leaderboard: Leaderboard) -> str:
    boards = list(map(_board, leaderboard.boards))
    return json.dumps({"boards": boards, "notes": notes_on(record, leaderboard)}, indent=2) + "\n"


def _board(board: Board) -> dict[str, object]:
    return {
        "name": board.name,
        "metrics": [metric.name for metric in board.metrics],
        "splits": board.n_splits,
        "accuracy": _rows(board.accuracy),
        "without_dev": _rows(board.without_dev),
        "timing": _rows(board.timing),
        "tuning": _rows(board.tuning),
        "by_task": _rows(board.by_task[_BY_TASK]),
        "win_matrix": board.evidence and board.win_matrix.round(12).to_dict("index"),
        "tests": board.evidence and _tests(board.evidence),
        "against": _rows(board.against),
    }


def _tests(evidence: Evidence) -> dict[str, object]:
    return {
        "summary": summary(evidence),
        "unit": evidence.sample.unit,
        "friedman_p": None if math.isnan(evidence.friedman_p) else evidence.friedman_p,
        "groups": evidence.groups(),
        "pairs": _rows(evidence.pairs),
    }


def _rows(table: pd.DataFrame | None) -> object:
    if table is None:
        return None
    finite = table.replace([math.inf, -math.inf], math.nan)
    return finite.astype(object).where(finite.notna(), None).to_dict("records")
