"""The files that are derived from a run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from grovebench.ranking.entrants import BOARD_NAMES
from grovebench.ranking.leaderboard import Leaderboard
from grovebench.reporting.document import for_page
from grovebench.reporting.markdown import render_markdown
from grovebench.reporting.web_page import render_html
from grovebench.scoring import FAILURES
from grovebench.store import folder, results_table
from grovebench.store.record import RunRecord


def write_derived_files(
    directory: Path, record: RunRecord, leaderboard: Leaderboard, *, to_share: bool
) -> None:
    """A folder to share gets PDFs, which are slow, and no tracebacks, which name local paths."""
    # A later report of this folder alone must still say what a join renamed or left out.
    metadata = replace(record.metadata, notes=[*record.metadata.notes, *record.remarks])
    tables = {
        folder.RESULTS: results_table.to_csv(results_table.public_columns(record.results)),
        folder.METADATA: metadata.to_json(),
    }
    if not to_share:
        tables[folder.FAILURES] = _failure_log(record.results)
    # These first, so that a second Ctrl-C during the drawing does not cost them.
    folder.write_files(directory, {name: text.encode() for name, text in tables.items()})

    drawn = _draw(leaderboard, folder.FIGURE_FORMATS if to_share else ["svg"])
    page = for_page(record, leaderboard, drawn)
    pages = {
        folder.LEADERBOARD: render_markdown(page).encode(),
        folder.REPORT: render_html(page).encode(),
    }
    outdated = dict.fromkeys(folder.figure_paths(BOARD_NAMES), b"")
    folder.write_files(directory, outdated | drawn | pages)


def _draw(leaderboard: Leaderboard, formats: Sequence[str]) -> dict[str, bytes]:
    drawn: dict[str, bytes] = {}
    for board in leaderboard.boards:
        if board.evidence is not None:
            # Only now, since a run of one model has no figure to pay Matplotlib's import for.
            from grovebench.reporting.figures.export import export_figures

            drawn |= export_figures(board, board.evidence, formats)
    return drawn


def _failure_log(results: pd.DataFrame) -> str:
    lost_trials = results["details"].fillna("") != ""
    return "\n".join(
        f"=== {job.model} on {job.task}, repeat {job.repeat}, fold {job.fold}, {job.device}\n"
        f"{job.status}: {job.error}\n{job.details}"
        for job in results[results["status"].isin(FAILURES) | lost_trials].itertuples()
    )
