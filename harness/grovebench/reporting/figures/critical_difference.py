"""The critical-difference diagram: models on an axis of rank, with bars for those that tie."""

import math

from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from grovebench.ranking.evidence import Evidence
from grovebench.reporting.figures.style import BLUE, GREY, ROW_INCHES, label, plot_area

_BAR_ROWS = 0.4


def draw_critical_difference(evidence: Evidence) -> Figure:
    ranks, groups = evidence.ranks, evidence.groups()
    n_left = math.ceil(len(ranks) / 2)
    first_name = _BAR_ROWS * (len(groups) + 1) + 0.4
    depth = first_name + n_left - 0.5
    figure, axes = plot_area(4.2, ROW_INCHES * depth)
    margin = 0.03 * (len(ranks) - 1)
    for place, (model, rank) in enumerate(ranks.items()):
        on_left = place < n_left
        row = first_name + (place if on_left else len(ranks) - 1 - place)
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
    for at, group in enumerate(groups, start=1):
        ends = [ranks[group[0]] - margin / 4, ranks[group[-1]] + margin / 4]
        axes.plot(ends, [_BAR_ROWS * at] * 2, color=BLUE, linewidth=3.5, clip_on=False)
    axes.set(xlim=(1, len(ranks)), ylim=(depth, 0), yticks=[])
    axes.xaxis.set_major_locator(MaxNLocator(12, integer=True))
    axes.xaxis.tick_top()
    axes.xaxis.set_label_position("top")
    axes.set_xlabel("Mean rank of the task means (lower is better)")
    axes.spines[["left", "bottom"]].set_visible(False)
    axes.spines["top"].set_visible(True)
    return figure
