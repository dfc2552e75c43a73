"""The figures of a board. Importing this module imports Matplotlib."""

import math
from collections.abc import Sequence
from itertools import cycle, islice

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator
from scipy.optimize import isotonic_regression

from grovebench.ranking.elo import ANCHOR_RATING
from grovebench.ranking.leaderboard import Board
from grovebench.ranking.significance import SignificanceTests
from grovebench.ranking.timing import FIT_TIME, PARETO_FRONTS
from grovebench.reporting import plotting
from grovebench.reporting.blocks import fixed, printable
from grovebench.reporting.plotting import BLUE, GREY, LIGHT_GREY, ORANGE, ROW_INCHES, label
from grovebench.store.folder import figure_path

_MAX_ELO_GAP = 600
_MAX_MODELS_WITH_NUMBERS = 25
# Both ends are light enough to show black numbers.
_LOSS_TO_WIN = LinearSegmentedColormap.from_list("wins", [ORANGE, "white", "#56a0d3"])
_BAR_ROWS = 0.4  # This is the height of a critical-difference bar, in rows of names.
_NAME_INCHES = 0.17
_MARKERS = "os^DvP"
_LINE_MARKERS = "osDPX*"  # Triangles are kept for the points that are off the scale.
_MAX_TRIALS_ON_LINEAR_SCALE = 12
_MIN_SECONDS = 1e-6  # A log scale has no place for zero.


def draw_board(board: Board, tests: SignificanceTests, formats: Sequence[str]) -> dict[str, bytes]:
    """Returns the contents of the board's figure files, by path."""
    with plotting.figure_style():
        figures = {
            "elo": _draw_elo(board.accuracy),
            "wins": _draw_win_matrix(board.win_matrix, tests),
            "fronts": _draw_pareto_fronts(board.accuracy, board.timing),
        }
        if tests.sample.unit == "task" and tests.sample.size:
            figures["critical-difference"] = _draw_critical_difference(tests)
        if board.tuning_curves is not None:
            figures["tuning"] = _draw_tuning_curves(board.tuning_curves)
        return {
            (path := figure_path(board.name, kind, suffix)): plotting.figure_bytes(figure, path)
            for kind, figure in figures.items()
            for suffix in formats
        }


def _draw_elo(accuracy: pd.DataFrame) -> Figure:
    figure, axes = plotting.plot_area(5.5, ROW_INCHES * len(accuracy))
    rows = np.arange(len(accuracy))
    axes.axvline(ANCHOR_RATING, color=GREY, linewidth=0.8, linestyle=":")
    axes.hlines(rows, accuracy["elo_low"], accuracy["elo_high"], color=BLUE, linewidth=2)
    low, high = axes.set_xlim(_elo_range(accuracy, with_intervals=True))
    in_margin = axes.get_yaxis_transform()
    for row, elo in enumerate(accuracy["elo"]):
        marker = "<" if elo < low else ">" if elo > high else "o"
        shown = np.clip(elo, low, high)
        axes.plot(shown, row, marker, color=BLUE, mec="white", markersize=7, clip_on=False)
        axes.text(1.09, row, fixed(elo, 0), ha="right", va="center", transform=in_margin)
    axes.set_yticks(rows, list(map(label, accuracy["model"])))
    axes.set(ylim=(len(accuracy) - 0.5, -0.5), xlabel="Elo (higher is better)")
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid()
    return figure


def _elo_range(accuracy: pd.DataFrame, *, with_intervals: bool) -> tuple[float, float]:
    """Returns axis limits without outliers such as `constant`, which would squeeze the rest."""
    clusters = (accuracy["elo"].diff().abs() > _MAX_ELO_GAP).cumsum()
    main = accuracy[clusters == clusters.mode().iloc[0]]
    if len(main) < 3:
        main = accuracy
    ends = main[["elo", "elo_low", "elo_high"] if with_intervals else ["elo"]].stack()
    low = max(ends.min(), main["elo"].min() - _MAX_ELO_GAP)
    high = min(ends.max(), main["elo"].max() + _MAX_ELO_GAP)
    margin = max(0.1 * (high - low), 10)
    return low - margin, high + margin


def _draw_win_matrix(matrix: pd.DataFrame, tests: SignificanceTests) -> Figure:
    size, has_numbers = len(matrix), len(matrix) <= _MAX_MODELS_WITH_NUMBERS
    cell = (0.55, 0.34) if has_numbers else (0.17, 0.17)
    figure, axes = plotting.plot_area(cell[0] * size, cell[1] * size)
    shares = np.ma.masked_array(100 * matrix.to_numpy(), mask=np.eye(size, dtype=bool))
    edges = np.arange(size + 1) - 0.5
    axes.set_facecolor(LIGHT_GREY)
    mesh = axes.pcolormesh(edges, edges, shares, cmap=_LOSS_TO_WIN, vmin=0, vmax=100)
    if has_numbers:
        for row, column in np.argwhere(~shares.mask):
            star = "*" if tests.differ(matrix.index[row], matrix.index[column]) else ""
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


def _draw_critical_difference(tests: SignificanceTests) -> Figure:
    """Puts the models on an axis of mean rank, with a bar over each group that does not differ."""
    ranks, groups = tests.ranks, tests.groups()
    n_left = math.ceil(len(ranks) / 2)
    first_name_row = _BAR_ROWS * (len(groups) + 1) + 0.4
    depth = first_name_row + n_left - 0.5
    figure, axes = plotting.plot_area(4.2, ROW_INCHES * depth)
    margin = 0.03 * (len(ranks) - 1)
    for place, (model, rank) in enumerate(ranks.items()):
        on_left = place < n_left
        row = first_name_row + (place if on_left else len(ranks) - 1 - place)
        edge = 1 - margin if on_left else len(ranks) + margin
        axes.plot([rank, rank, edge], [0, row, row], color=GREY, linewidth=0.9, clip_on=False)
        axes.annotate(
            f"{label(model)} ({rank:.2f})",
            (edge, row),
            xytext=(-4 if on_left else 4, 0),
            textcoords="offset points",
            ha="right" if on_left else "left",
            va="center",
            annotation_clip=False,
        )
    for bar, group in enumerate(groups, start=1):
        ends = [ranks[group[0]] - margin / 4, ranks[group[-1]] + margin / 4]
        axes.plot(ends, [_BAR_ROWS * bar] * 2, color=BLUE, linewidth=3.5, clip_on=False)
    axes.set(xlim=(1, len(ranks)), ylim=(depth, 0), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.set_xlabel("Mean rank of the task means (lower is better)")
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    return figure


def _draw_pareto_fronts(accuracy: pd.DataFrame, timing: pd.DataFrame) -> Figure:
    """Plots Elo against fit time and against predict time."""
    height = max(2.8, 1.3 * _NAME_INCHES * len(accuracy))
    figure, panels = plotting.panels(2, 5.8, height, gap=0.08)
    low, high = panels[0].set_ylim(_elo_range(accuracy, with_intervals=False))
    names = [
        label(model) if low <= elo <= high else f"{label(model)} (off the scale, at {elo:.0f})"
        for model, elo in accuracy[["model", "elo"]].to_numpy()
    ]
    accuracy = accuracy.assign(name=names, colour=GREY, elo=accuracy["elo"].clip(low, high))
    points = timing.merge(accuracy[["model", "elo"]], on="model")
    points["hardware"] = points["device"] + " on " + points["machine"]
    markers = dict(zip(points["hardware"].unique(), cycle(_MARKERS), strict=False))
    for axes, (front, time) in zip(panels, PARETO_FRONTS.items(), strict=True):
        seconds = points[time].clip(lower=_MIN_SECONDS)
        _draw_pareto_panel(axes, points.assign(seconds=seconds, on_front=points[front]), markers)
        axes.set_xlabel(f"Seconds to {time.partition('_')[0]} 1,000 rows")
        axes.hlines(accuracy["elo"], *axes.get_xlim(), color=LIGHT_GREY, linewidth=0.6, zorder=0)
    panels[0].set_ylabel("Elo (higher is better)")
    _label_models(panels[1], accuracy, height)

    keys = [Line2D([], [], color=BLUE, marker="o", label="on the front")]
    if len(markers) > 1:
        for hardware, marker in markers.items():
            key = Line2D([], [], color=GREY, linestyle="", marker=marker, fillstyle="none")
            key.set_label(printable(hardware))
            keys.append(key)
    figure.legend(handles=keys, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    return figure


def _draw_pareto_panel(axes: Axes, points: pd.DataFrame, markers: dict[str, str]) -> None:
    known = points["seconds"].dropna()
    left, right = (known.min() / 2.5, known.max() * 2.5) if len(known) else (0.1, 10)
    _use_log_scale(axes, left, right)
    front = points[points["on_front"]].sort_values("seconds")
    if len(front):
        steps = [*front["seconds"], right], [*front["elo"], front["elo"].iloc[-1]]
        axes.step(*steps, where="post", color=BLUE, linewidth=1.2)
    for (hardware, on_front), group in points.groupby(["hardware", "on_front"]):
        axes.plot(
            group["seconds"],
            group["elo"],
            markers[hardware],
            color=BLUE if on_front else GREY,
            markerfacecolor=BLUE if on_front else "white",
            clip_on=False,
        )


def _draw_tuning_curves(curves: pd.DataFrame) -> Figure:
    """Plots each tuned model's Elo against its number of trials and against its fit time."""
    ends = curves.drop_duplicates("model", keep="last").sort_values("elo", ascending=False)
    height = max(2.8, 1.3 * _NAME_INCHES * len(ends))
    figure, (by_trials, by_time) = plotting.panels(2, 5.8, height, gap=0.08)
    # A point that loses or wins every battle is thousands away, and would flatten the lines.
    low = max(curves["elo"].min(), ends["elo"].min() - _MAX_ELO_GAP)
    high = min(curves["elo"].max(), ends["elo"].max() + _MAX_ELO_GAP)
    margin = max(0.06 * (high - low), 10)
    low, high = by_trials.set_ylim(low - margin, high + margin)
    curves = curves.assign(seconds=curves[FIT_TIME].clip(lower=_MIN_SECONDS))
    if (most := curves["trials"].max()) > _MAX_TRIALS_ON_LINEAR_SCALE:
        _use_log_scale(by_trials, 1 / 1.3, most * 1.3)
    else:
        by_trials.set_xlim(0.5, most + 0.5)
        by_trials.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    _use_log_scale(by_time, curves["seconds"].min() / 2, curves["seconds"].max() * 2)

    colours = list(islice(cycle(plotting.LINE_COLOURS), len(ends)))
    for model, colour, marker in zip(ends["model"], colours, cycle(_LINE_MARKERS), strict=False):
        curve = curves[curves["model"] == model]
        shown = curve["elo"].clip(low, high)
        marks = {marker: shown == curve["elo"], "v": curve["elo"] < low, "^": curve["elo"] > high}
        for axes, x in ((by_trials, curve["trials"]), (by_time, curve["seconds"])):
            axes.plot(x, shown, color=colour, linewidth=1.3)
            for mark, at in marks.items():
                if at.any():
                    axes.plot(x[at], shown[at], mark, color=colour, markersize=4, clip_on=False)
        # This leads the eye from the end of the line to its name in the margin.
        leader = curve["seconds"].iloc[-1], by_time.get_xlim()[1]
        by_time.hlines(shown.iloc[-1], *leader, color=colour, linewidth=0.7, linestyle=":")
    by_trials.set(xlabel="Trials", ylabel="Elo (higher is better)")
    by_time.set_xlabel("Seconds to fit 1,000 rows")
    for axes in (by_trials, by_time):
        axes.grid(axis="y")
    _label_models(by_time, ends.assign(name=ends["model"].map(label), colour=colours), height)
    return figure


def _use_log_scale(axes: Axes, left: float, right: float) -> None:
    axes.set(xscale="log", xlim=(left, right))
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if right / left > 50 else (1, 3), numticks=7))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()


def _label_models(axes: Axes, accuracy: pd.DataFrame, height: float) -> None:
    """Writes the names in the margin, each as near to its rating as it can be without overlap."""
    bottom, top = axes.get_ylim()
    worst_first = accuracy[::-1]
    heights = (worst_first["elo"].to_numpy(float) - bottom) / (top - bottom)
    # Subtracting each name's minimum offset turns the spacing into an isotonic regression.
    stacked = np.arange(len(heights)) * _NAME_INCHES / height
    spread = isotonic_regression(heights - stacked).x.clip(0, 1 - stacked[-1]) + stacked
    labels = zip(worst_first["name"], worst_first["colour"], heights, spread, strict=True)
    for name, colour, true, shown in labels:
        pointer = Line2D([1, 1.07], [true, shown], color=colour, linewidth=0.6, clip_on=False)
        pointer.set_transform(axes.transAxes)
        axes.add_artist(pointer)
        axes.text(1.09, shown, name, va="center", transform=axes.transAxes)
