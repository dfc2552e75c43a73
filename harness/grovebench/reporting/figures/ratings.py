"""Elo with its intervals, and the win matrix."""

import numpy as np
import pandas as pd
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from grovebench.ranking.elo import ANCHOR_RATING
from grovebench.ranking.evidence import Evidence
from grovebench.reporting.figures.style import (
    BLUE,
    FAINT,
    GREY,
    ORANGE,
    ROW_INCHES,
    elo_range,
    label,
    plot_area,
)
from grovebench.reporting.number_text import fixed

_MOST_MODELS_WITH_NUMBERS = 25
# Light enough at both ends for black numbers.
_LOSS_TO_WIN = LinearSegmentedColormap.from_list("wins", [ORANGE, "white", "#56a0d3"])


def draw_elo(accuracy: pd.DataFrame) -> Figure:
    figure, axes = plot_area(5.5, ROW_INCHES * len(accuracy))
    rows = np.arange(len(accuracy))
    axes.axvline(ANCHOR_RATING, color=GREY, linewidth=0.8, linestyle=":")
    axes.hlines(rows, accuracy["elo_low"], accuracy["elo_high"], color=BLUE, linewidth=2)
    low, high = axes.set_xlim(elo_range(accuracy, with_intervals=True))
    beside = axes.get_yaxis_transform()
    for row, elo in enumerate(accuracy["elo"]):
        marker = "<" if elo < low else ">" if elo > high else "o"
        shown = np.clip(elo, low, high)
        axes.plot(shown, row, marker, color=BLUE, mec="white", markersize=7, clip_on=False)
        axes.text(1.09, row, fixed(elo, 0), ha="right", va="center", transform=beside)
    axes.set_yticks(rows, list(map(label, accuracy["model"])))
    axes.set(ylim=(len(accuracy) - 0.5, -0.5), xlabel="Elo (higher is better)")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid()
    return figure


def draw_win_matrix(matrix: pd.DataFrame, evidence: Evidence) -> Figure:
    size, has_numbers = len(matrix), len(matrix) <= _MOST_MODELS_WITH_NUMBERS
    cell = (0.55, 0.34) if has_numbers else (0.17, 0.17)
    figure, axes = plot_area(cell[0] * size, cell[1] * size)
    shares = np.ma.masked_array(100 * matrix.to_numpy(), mask=np.eye(size, dtype=bool))
    edges = np.arange(size + 1) - 0.5
    axes.set_facecolor(FAINT)
    mesh = axes.pcolormesh(edges, edges, shares, cmap=_LOSS_TO_WIN, vmin=0, vmax=100)
    if has_numbers:
        for row, column in np.argwhere(~shares.mask):
            star = "*" * evidence.differ(matrix.index[row], matrix.index[column])
            axes.text(column, row, f"{shares[row, column]:z.0f}%{star}", ha="center", va="center")
    else:
        mesh.set_rasterized(True)
        figure.colorbar(mesh, cax=axes.inset_axes((1.02, 0, 0.02, 1)), label="% of battles won")
    names = list(map(label, matrix.index))
    axes.xaxis.tick_top()
    axes.set_xticks(range(size), names, rotation=35, ha="left", rotation_mode="anchor")
    axes.set_yticks(range(size), names)
    axes.invert_yaxis()
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)
    return figure
