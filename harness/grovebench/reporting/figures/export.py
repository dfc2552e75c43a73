"""Draws a board's figures into files' contents, the same bytes every time."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib
import matplotlib.style
from matplotlib.figure import Figure

from grovebench.ranking.evidence import Evidence
from grovebench.ranking.leaderboard import Board
from grovebench.reporting.figures.critical_difference import draw_critical_difference
from grovebench.reporting.figures.fronts import draw_fronts
from grovebench.reporting.figures.ratings import draw_elo, draw_win_matrix
from grovebench.reporting.figures.style import SETTINGS
from grovebench.store.folder import figure_path

_NO_DATE = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}


@contextmanager
def house_style() -> Iterator[None]:
    """From the defaults, whatever style the user's notebook has chosen."""
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        # A browser finds a font for any name. A PDF shows a box, as the manual says.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def as_file(figure: Figure, path: str) -> bytes:
    suffix = path.rpartition(".")[2]
    content = io.BytesIO()
    # Ids follow from the salt, and must differ between the figures of one page.
    with matplotlib.rc_context({"svg.hashsalt": path}):
        figure.savefig(content, format=suffix, metadata=_NO_DATE.get(suffix))
    return content.getvalue()


def export_figures(board: Board, evidence: Evidence, formats: Sequence[str]) -> dict[str, bytes]:
    with house_style():
        figures = {
            "elo": draw_elo(board.accuracy),
            "wins": draw_win_matrix(board.win_matrix, evidence),
            "fronts": draw_fronts(board.accuracy, board.timing),
        }
        if evidence.sample.unit == "task" and len(evidence.sample.merit):
            figures["critical-difference"] = draw_critical_difference(evidence)
        return {
            (path := figure_path(board.name, kind, suffix)): as_file(figure, path)
            for kind, figure in figures.items()
            for suffix in formats
        }
