"""Accuracy against fit time and against predict time, with the front of each."""

from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator
from scipy.optimize import isotonic_regression

from grovebench.ranking.timing import FRONTS
from grovebench.reporting.blocks import printable
from grovebench.reporting.figures.style import BLUE, FAINT, GREY, elo_range, label

_NAME_INCHES = 0.17
_MARKERS = "os^DvP"
# A log scale has no place for zero.
_LEAST_SECONDS = 1e-6


def draw_fronts(accuracy: pd.DataFrame, timing: pd.DataFrame) -> Figure:
    height = max(2.8, 1.3 * _NAME_INCHES * len(accuracy))
    figure = Figure(figsize=(5.8, height))
    fills_figure = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": 0.08}
    panels = figure.subplots(1, 2, sharey=True, gridspec_kw=fills_figure)
    low, high = panels[0].set_ylim(elo_range(accuracy, with_intervals=False))
    names = [
        label(model) if low <= elo <= high else f"{label(model)} (off the scale, at {elo:.0f})"
        for model, elo in accuracy[["model", "elo"]].to_numpy()
    ]
    accuracy = accuracy.assign(name=names, elo=accuracy["elo"].clip(low, high))
    points = timing.merge(accuracy[["model", "elo"]], on="model")
    points["place"] = points["device"] + " on " + points["machine"]
    markers = dict(zip(points["place"].unique(), cycle(_MARKERS), strict=False))
    for axes, (front, cost) in zip(panels, FRONTS.items(), strict=True):
        seconds = points[cost].clip(lower=_LEAST_SECONDS)
        _draw_panel(axes, points.assign(seconds=seconds, on_front=points[front]), markers)
        axes.set_xlabel(f"Seconds to {cost.partition('_')[0]} 1,000 rows")
        axes.hlines(accuracy["elo"], *axes.get_xlim(), color=FAINT, linewidth=0.6, zorder=0)
    panels[0].set_ylabel("Elo (higher is better)")
    _name_the_rows(panels[1], accuracy, height)

    keys = [Line2D([], [], color=BLUE, marker="o", label="on the front")]
    if len(markers) > 1:
        keys += [
            Line2D(
                [],
                [],
                color=GREY,
                linestyle="",
                marker=marker,
                fillstyle="none",
                label=printable(place),
            )
            for place, marker in markers.items()
        ]
    figure.legend(handles=keys, loc="lower left", bbox_to_anchor=(0, 1), frameon=False)
    return figure


def _draw_panel(axes: Axes, points: pd.DataFrame, markers: dict[str, str]) -> None:
    known = points["seconds"].dropna()
    left, right = (known.min() / 2.5, known.max() * 2.5) if len(known) else (0.1, 10)
    axes.set(xscale="log", xlim=(left, right))
    axes.xaxis.set_major_locator(LogLocator(subs=(1,) if right / left > 50 else (1, 3), numticks=7))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.minorticks_off()
    front = points[points["on_front"]].sort_values("seconds")
    if len(front):
        steps = [*front["seconds"], right], [*front["elo"], front["elo"].iloc[-1]]
        axes.step(*steps, where="post", color=BLUE, linewidth=1.2)
    for (place, on_front), group in points.groupby(["place", "on_front"]):
        axes.plot(
            group["seconds"],
            group["elo"],
            markers[place],
            color=BLUE if on_front else GREY,
            markerfacecolor=BLUE if on_front else "white",
            clip_on=False,
        )


def _name_the_rows(axes: Axes, accuracy: pd.DataFrame, height: float) -> None:
    """In the margin, where names cover no point, each as near its rating as the others allow."""
    bottom, top = axes.get_ylim()
    rising = accuracy[::-1]
    heights = (rising["elo"].to_numpy(float) - bottom) / (top - bottom)
    stacked = np.arange(len(heights)) * _NAME_INCHES / height
    spread = isotonic_regression(heights - stacked).x.clip(0, 1 - stacked[-1]) + stacked
    for name, true, shown in zip(rising["name"], heights, spread, strict=True):
        leader = Line2D([1, 1.07], [true, shown], color=GREY, linewidth=0.6, clip_on=False)
        leader.set_transform(axes.transAxes)
        axes.add_artist(leader)
        axes.text(1.09, shown, name, va="center", transform=axes.transAxes)
