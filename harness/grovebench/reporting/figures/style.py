"""What the figures share."""

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grovebench.reporting.blocks import printable

# From Okabe and Ito's palette. No meaning rests on colour alone.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREY = "#6b6b6b"
FAINT = "#dddddd"
ROW_INCHES = 0.27
_LONGEST_NAME = 60
_WIDEST_GAP = 600

SETTINGS = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": FAINT,
    "grid.linewidth": 0.6,
    "text.parse_math": False,  # a name may have dollar signs
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # many publishers refuse Type 3 fonts
    "savefig.dpi": 150,
    "savefig.bbox": "tight",
}


def plot_area(width: float, height: float) -> tuple[Figure, Axes]:
    """Of this size in inches. Labels lie outside it, and the page grows to hold them."""
    figure = Figure(figsize=(width, height))
    return figure, figure.add_axes((0, 0, 1, 1))


def label(name: str) -> str:
    """A long name loses its middle, since parameters differ at the end."""
    half = _LONGEST_NAME // 2
    return printable(name if len(name) <= _LONGEST_NAME else f"{name[:half]}…{name[-half:]}")


def elo_range(accuracy: pd.DataFrame, *, with_intervals: bool) -> tuple[float, float]:
    """Leaves out a model far from the rest, such as `constant`, which would squeeze them."""
    clusters = (accuracy["elo"].diff().abs() > _WIDEST_GAP).cumsum()
    main = accuracy[clusters == clusters.mode().iloc[0]]
    if len(main) < 3:
        main = accuracy
    ends = main[["elo", "elo_low", "elo_high"] if with_intervals else ["elo"]].stack()
    low = max(ends.min(), main["elo"].min() - _WIDEST_GAP)
    high = min(ends.max(), main["elo"].max() + _WIDEST_GAP)
    margin = max(0.1 * (high - low), 10)
    return low - margin, high + margin
