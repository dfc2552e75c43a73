"""Presents an explanation: its summary, its figures and its files."""

import textwrap
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from grovebench.contracts.errors import InputError
from grovebench.explaining.explanation import DEPTH_DRAWN, Explanation
from grovebench.explaining.trees import Node
from grovebench.reporting import plotting
from grovebench.reporting.blocks import Block, Heading, Image, Paragraph, Table, counted, fixed
from grovebench.reporting.plotting import BLUE, GREY, ORANGE, ROW_INCHES, label
from grovebench.reporting.web_page import render_html
from grovebench.store.folder import write_files
from grovebench.store.results_table import to_csv

PAGE = "explanation.html"
_CSV = "importances.csv"
_MAX_COLUMNS_SHOWN = 20
_MAX_POINTS_MARKED = 25
_NODE_INCHES = (1.85, 0.5)
_HEADERS = {"importance": "importance", "std": "deviation", "own_importance": "the model's own"}
_CAPTIONS = {
    "importances": (
        "Importances",
        "Each column is shuffled among the test rows, several times; the line is one standard "
        "deviation. Columns that repeat each other share or hide their importance.",
    ),
    "tree": (
        "The tree",
        "Each end gives its prediction and its training rows. A dashed one stands for the leaves "
        "below it.",
    ),
    "curve": (
        "The learning curve",
        "The model recorded this as it was fitted, without the test rows. A dashed line marks the "
        "step that predicts, if the model names one; the steps after it were dropped.",
    ),
    "levels": (
        "The levels",
        "Each level is scored on the training rows, by trees that did not see them. The last "
        "filled one predicts; those after it did not gain enough, and were dropped.",
    ),
}
_FIGURE_FILES = [f"{name}.{kind}" for name in _CAPTIONS for kind in ("svg", "pdf", "png")]


def check_usable(folder: Path) -> None:
    """Refuses to replace any file that is not part of an earlier explanation."""
    for name in [_CSV, *_FIGURE_FILES]:
        if (folder / name).exists() and not (folder / PAGE).exists():
            raise InputError(f"this would replace {folder / name}; choose another --out")


def summary_blocks(explanation: Explanation) -> list[Block]:
    job, tree, top = explanation.job, explanation.tree, explanation.importances[:_MAX_COLUMNS_SHOWN]
    sentences = [
        f"Fitted on {job.n_train:,} rows. On the {job.n_test:,} test rows of the first split, "
        f"{explanation.metric} is {explanation.score:.4g}."
    ]
    if tree is not None:
        leaves = f"{tree.n_leaves:,} {'leaf' if tree.n_leaves == 1 else 'leaves'}"
        sentences.append(f"The tree has depth {tree.depth} and {leaves}.")
        if tree.depth > DEPTH_DRAWN:
            sentences.append(f"It is drawn to depth {DEPTH_DRAWN}.")
        if tree.is_oblique:
            sentences.append(
                "Each split weighs every column, and is drawn with the two that count most. "
                "Rows are counted along their likelier turns."
            )
    if explanation.curve is not None:
        sentences += _curve_sentences(explanation.curve)
    if len(top) < len(explanation.importances):
        sentences.append(f"{_CSV} has all {len(explanation.importances):,} columns.")
    rows = [[str(name), *(fixed(value, 4) for value in row)] for name, row in top.iterrows()]
    header = ["column", *(_HEADERS[name] for name in top.columns)]
    return [
        Heading(f"{job.model.label} on {job.task.name}", level=1),
        Paragraph(" ".join(sentences + explanation.remarks)),
        Table(header, rows, numeric=range(1, len(header))),
    ]


def _is_by_level(curve: dict[str, Any]) -> bool:
    return bool(curve["step"] == "level")


def _curve_sentences(curve: dict[str, Any]) -> list[str]:
    step, steps, sentences = curve["step"], curve["steps"], []
    if _is_by_level(curve):
        for name, values in curve["values"].items():
            scores = ", ".join(fixed(score, 4) for score in np.array(values, dtype=float))
            sentences.append(f"By level, the {name} is {scores}.")
    else:
        sentences.append(f"Its learning curve ends at {step} {steps[-1]:,}.")
    if curve["kept"] is not None:
        sentences.append(f"{_capitalised(step)} {curve['kept']:,} predicts.")
    return sentences


def _capitalised(name: str) -> str:
    """An attribute's name stays as it is spelt."""
    return name if name.endswith("_") else name[:1].upper() + name[1:]


def write_explanation(folder: Path, explanation: Explanation) -> None:
    with plotting.figure_style():
        top = explanation.importances[:_MAX_COLUMNS_SHOWN]
        figures = {"importances": _draw_importances(top, explanation.metric)}
        if explanation.tree is not None:
            figures["tree"] = _draw_tree(explanation.tree.root)
        if (curve := explanation.curve) is not None:
            figures["levels" if _is_by_level(curve) else "curve"] = _draw_curve(curve)
        # Empty contents delete a file, which removes the figures of an earlier explanation.
        files = dict.fromkeys(_FIGURE_FILES, b"")
        for file in _FIGURE_FILES:
            if (name := Path(file).stem) in figures:
                files[file] = plotting.figure_bytes(figures[name], file)
    title, text, table = summary_blocks(explanation)
    images = [Image(f"{n}.svg", files[f"{n}.svg"].decode(), *_CAPTIONS[n]) for n in figures]
    files[_CSV] = to_csv(explanation.importances.reset_index(names="column")).encode()
    write_files(folder, {PAGE: render_html([title, text, *images, table]).encode(), **files})


def _draw_importances(table: pd.DataFrame, metric: str) -> Figure:
    has_own = "own_importance" in table
    n_panels, width = (2, 6.4) if has_own else (1, 4.5)
    figure, panels = plotting.panels(n_panels, width, ROW_INCHES * max(len(table), 3), gap=0.1)
    rows = np.arange(len(table))
    spread = {"ecolor": "black", "linewidth": 0.8}
    panels[0].barh(rows, table["importance"], xerr=table["std"], color=BLUE, error_kw=spread)
    panels[0].set_xlabel(f"How much {label(metric)} worsens if it is shuffled")
    if has_own:
        panels[1].barh(rows, table["own_importance"], color=ORANGE)
        panels[1].set_xlabel("The model's own importance")
    panels[0].set_yticks(rows, list(map(label, table.index)))
    panels[0].set_ylim(len(table) - 0.4, -0.6)
    for axes in panels:
        axes.axvline(0, color=GREY, linewidth=0.8)
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
        axes.locator_params(axis="x", nbins=5)
        axes.grid(axis="x")
    return figure


def _draw_curve(curve: dict[str, Any]) -> Figure:
    """Each series has its own panel, since a loss and a score share no scale."""
    steps, n_panels = np.array(curve["steps"]), len(curve["values"])
    figure = Figure(figsize=(4.5, 1.8 * n_panels))
    layout = {"left": 0, "right": 1, "bottom": 0, "top": 1, "hspace": 0.15}
    panels = figure.subplots(n_panels, sharex=True, squeeze=False, gridspec_kw=layout)[:, 0]
    is_kept = steps <= (steps[-1] if curve["kept"] is None else curve["kept"])
    style = "o-" if len(steps) <= _MAX_POINTS_MARKED else "-"
    for axes, (name, series) in zip(panels, curve["values"].items(), strict=True):
        values = np.array(series, dtype=float)
        axes.plot(steps, values, style, color=GREY, markerfacecolor="white", linewidth=0.8)
        axes.plot(steps[is_kept], values[is_kept], style, color=BLUE)
        if curve["kept"] is not None:
            axes.axvline(curve["kept"], color=GREY, linestyle="--", linewidth=0.8, zorder=1)
        axes.set_ylabel(textwrap.fill(label(_capitalised(name)), 26))
        axes.ticklabel_format(axis="y", useOffset=False)
        axes.grid(axis="y")
    margin = max(0.5, 0.02 * (steps[-1] - steps[0]))
    panels[-1].set_xlim(steps[0] - margin, steps[-1] + margin)
    panels[-1].set_xlabel(label(_capitalised(curve["step"])))
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5], min_n_ticks=1))
    return figure


def _draw_tree(root: Node) -> Figure:
    """Draws the tree from left to right, which leaves room for long names."""
    places: list[tuple[Node, int, float, list[float]]] = []
    next_row = count()

    def place(node: Node, depth: int) -> float:
        rows = [place(child, depth + 1) for child in node.children]
        row = float(np.mean(rows)) if rows else next(next_row)
        places.append((node, depth, row, rows))
        return row

    place(root, 0)
    n_columns, n_rows = 1 + max(depth for _, depth, _, _ in places), next(next_row)
    figure, axes = plotting.plot_area(_NODE_INCHES[0] * n_columns, _NODE_INCHES[1] * n_rows)
    for node, depth, row, child_rows in places:
        for word, child_row in zip(("yes", "no"), child_rows, strict=False):
            elbow = depth + 0.44
            axes.plot(
                [depth, elbow, elbow, depth + 1], [row, row, child_row, child_row], c=GREY, lw=0.8
            )
            axes.text(elbow + 0.02, child_row, word, fontsize=7, color=GREY, va="bottom")
        box = {
            "boxstyle": "round,pad=0.3",
            "facecolor": "white" if node.children else "#e3f0f8",
            "edgecolor": GREY if node.children else BLUE,
            "linestyle": "--" if node.hidden_leaves else "-",
        }
        axes.text(depth, row, _node_text(node), ha="center", va="center", fontsize=7.5, bbox=box)
    axes.set(xlim=(-0.5, n_columns - 0.5), ylim=(n_rows - 0.5, -0.5))
    axes.set_axis_off()
    return figure


def _node_text(node: Node) -> str:
    lines = textwrap.wrap(label(node.question or node.prediction), 22)
    size = counted(node.n_rows, "row")
    if node.hidden_leaves:
        size += f", {node.hidden_leaves:,} leaves"
    return "\n".join([*lines, size])
