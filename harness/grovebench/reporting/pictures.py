"""A board's drawn figures as blocks, with their captions."""

from collections.abc import Mapping

from grovebench.ranking.leaderboard import Board
from grovebench.reporting import findings
from grovebench.reporting.blocks import Block, Picture
from grovebench.store.folder import figure_path

_ELO = (
    "Elo, with its 95% interval from a bootstrap over tasks. The scale may leave out what lies "
    "far from the rest."
)
_ELO_OF_ONE_TASK = "Elo. A single task gives no interval."
_WINS = (
    "The share of their battles that the row's model wins against the column's, ties counting "
    "half. A star marks a pair that is told apart."
)
_FRONTS = (
    "Up and to the left is better. A model is on the front unless another is as accurate and "
    "as fast, and better in one. Each name belongs to the points at its height."
)


def pictures_of(board: Board, drawn: Mapping[str, bytes]) -> dict[str, list[Block]]:
    """For each kind of figure, its block if it has been drawn."""
    pictures: dict[str, list[Block]] = {}
    if (evidence := board.evidence) is not None:
        texts = {
            "elo": ("Elo", _ELO if board.accuracy["elo_low"].notna().any() else _ELO_OF_ONE_TASK),
            "critical-difference": (
                "Critical-difference diagram",
                findings.critical_difference_caption(evidence),
            ),
            "wins": ("Win matrix", _WINS),
            "fronts": ("Accuracy against time", _FRONTS),
        }
        for kind, (title, caption) in texts.items():
            if (path := figure_path(board.name, kind, "svg")) in drawn:
                pictures[kind] = [Picture(path, drawn[path].decode(), title, caption)]
    return pictures
