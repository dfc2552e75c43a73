"""The style of all figures, and how they are saved. Importing this module imports Matplotlib."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib
import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from grovebench.reporting.blocks import printable

# The colours are from Okabe and Ito's palette. No meaning rests on colour alone.
BLUE = "#0072b2"
ORANGE = "#e69f00"
GREY = "#6b6b6b"
LIGHT_GREY = "#dddddd"
LINE_COLOURS = (BLUE, ORANGE, "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "black")
ROW_INCHES = 0.27
_MAX_LABEL_LENGTH = 60

_SETTINGS = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "grid.color": LIGHT_GREY,
    "grid.linewidth": 0.6,
    "text.parse_math": False,  # A name may contain dollar signs.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # Many publishers refuse Type 3 fonts.
    "savefig.dpi": 150,
    "savefig.bbox": "tight",
}
_NO_DATE = {
    "svg": dict.fromkeys(["Date", "Creator", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}


@contextmanager
def figure_style() -> Iterator[None]:
    """Applies our settings to Matplotlib's defaults, whatever style the user has chosen."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # A browser finds a font for any character. A PDF shows a box, as the manual says.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def plot_area(width: float, height: float) -> tuple[Figure, Axes]:
    """Makes axes of this size in inches. The saved figure grows to hold the labels around them."""
    figure = Figure(figsize=(width, height))
    return figure, figure.add_axes((0, 0, 1, 1))


def panels(n: int, width: float, height: float, gap: float) -> tuple[Figure, list[Axes]]:
    """Divides the area of `plot_area` into `n` axes, which stand side by side and share y."""
    figure = Figure(figsize=(width, height))
    layout = {"left": 0, "right": 1, "bottom": 0, "top": 1, "wspace": gap}
    return figure, list(figure.subplots(1, n, sharey=True, squeeze=False, gridspec_kw=layout)[0])


def label(name: str) -> str:
    """Shortens a long name in the middle, because model names differ in their last parameters."""
    half = _MAX_LABEL_LENGTH // 2
    return printable(name if len(name) <= _MAX_LABEL_LENGTH else f"{name[:half]}…{name[-half:]}")


def figure_bytes(figure: Figure, path: str) -> bytes:
    """Returns the figure in the format of the path's suffix, as the same bytes every time."""
    suffix = path.rpartition(".")[2]
    content = io.BytesIO()
    # The salt determines the SVG's ids, which must differ between the figures of one page.
    with matplotlib.rc_context({"svg.hashsalt": path}):
        figure.savefig(content, format=suffix, metadata=_NO_DATE.get(suffix))
    return content.getvalue()
