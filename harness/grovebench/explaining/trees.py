"""Describes a fitted decision tree in the column names and units of its task."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from grovebench.explaining.columns import ColumnMapping

_MAX_LEVELS_NAMED = 3
_MAX_COLUMNS_NAMED = 2


@dataclass
class Node:
    """`children` are for yes and then no. A node at the depth limit counts its `hidden_leaves`."""

    prediction: str
    n_rows: int
    question: str = ""
    children: list["Node"] = field(default_factory=list)
    hidden_leaves: int = 0


@dataclass(frozen=True)
class Tree:
    root: Node
    depth: int
    n_leaves: int
    is_oblique: bool = False


def _prediction(value: NDArray[Any], classes: list[str]) -> str:
    if classes:
        return f"{classes[value.argmax()]} ({value.max() / value.sum():.0%})"
    return f"{value[0]:.4g}"


def read_tree(
    estimator: Any, mapping: ColumnMapping, classes: list[str], max_depth: int
) -> Tree | None:
    """Reads scikit-learn's `tree_`, or returns None if the estimator has none."""
    tree: Any = getattr(estimator, "tree_", None)
    if not hasattr(tree, "children_left"):
        return None
    # The tree itself compares float32 values with its thresholds.
    features = mapping.features.to_numpy(dtype=np.float32, na_value=np.nan)

    def count_leaves(index: int) -> int:
        subtree = [index]
        for parent in subtree:  # The list grows, since a tree can be too deep for recursion.
            if tree.children_left[parent] >= 0:
                subtree += [tree.children_left[parent], tree.children_right[parent]]
        return int((tree.children_left[subtree] < 0).sum())

    def read_node(index: int, rows: NDArray[np.intp], depth: int) -> Node:
        node = Node(_prediction(tree.value[index, 0], classes), int(tree.n_node_samples[index]))
        if tree.children_left[index] < 0:
            return node
        if depth == max_depth:
            node.hidden_leaves = count_leaves(index)
            return node
        values = features[rows, tree.feature[index]]
        is_left = np.where(
            np.isnan(values), tree.missing_go_to_left[index], values <= tree.threshold[index]
        ).astype(bool)
        node.question, left_is_yes = _question(mapping, tree.feature[index], rows, is_left)
        left = read_node(tree.children_left[index], rows[is_left], depth + 1)
        right = read_node(tree.children_right[index], rows[~is_left], depth + 1)
        node.children = [left, right] if left_is_yes else [right, left]
        return node

    return Tree(read_node(0, np.arange(len(features)), 0), int(tree.max_depth), int(tree.n_leaves))


def _question(
    mapping: ColumnMapping, feature: int, rows: NDArray[np.intp], is_left: NDArray[np.bool_]
) -> tuple[str, bool]:
    """Returns a split's question, and whether the left child is the answer yes.

    It looks at the training rows on each side, so it needs no inverse of the preprocessor.
    """
    if len(mapping.sources[feature]) == 1:
        [name] = mapping.sources[feature]
        column = mapping.original[name].iloc[rows]
        for left_is_yes in (True, False):
            yes, no = column[is_left == left_is_yes], column[is_left != left_is_yes]
            if condition := _condition(yes, no, is_date=name in mapping.dates):
                if yes.isna().any() and yes.notna().any():
                    condition += " or missing"
                return f"{name} {condition}", left_is_yes
    largest = mapping.features.iloc[rows[is_left], feature].max()
    return f"transformed column {feature} ≤ {largest:.4g}", True


def _condition(yes: pd.Series, no: pd.Series, *, is_date: bool) -> str:
    """Says what sets the `yes` values apart, or returns "" if `no` is easier to describe."""
    if yes.isna().all() or no.isna().all():
        return "is missing" if yes.isna().all() else ""
    if not isinstance(yes.dtype, pd.CategoricalDtype):
        if yes.max() >= no.min():
            return ""
        if is_date:
            last = str(np.datetime64(int(yes.max()), "s")).replace("T", " ")
            return f"≤ {last.removesuffix(' 00:00:00')}"
        return f"≤ {_midpoint(yes.max(), no.min())}"
    if yes.nunique() > no.nunique():
        return ""
    levels = [str(level) for level in yes.value_counts().index[: yes.nunique()]]
    if len(levels) > _MAX_LEVELS_NAMED:
        levels[_MAX_LEVELS_NAMED:] = [f"{len(levels) - _MAX_LEVELS_NAMED} more"]
    return "is " + " or ".join(levels)


def _midpoint(low: float, high: float) -> str:
    """Writes the midpoint with no more digits than it takes to separate the two values."""
    texts = (f"{(low + high) / 2:.{digits}g}" for digits in range(3, 18))
    text = next((text for text in texts if low <= float(text) < high), str(low))
    return f"{float(text):.15g}"


def read_oblique_tree(
    tree: Any, mapping: ColumnMapping, classes: list[str], max_depth: int
) -> Tree:
    """Reads an `oblique_tree_`, whose splits weigh all features. Rows take their likelier path."""
    features, n_splits = mapping.features.to_numpy(dtype=np.float64), len(tree.children)
    rows_at, depths = {0: np.arange(len(features))}, {0: 0}
    for split, (left, right) in enumerate(tree.children):
        rows = rows_at[split]
        goes_right = features[rows] @ tree.weights[split] + tree.bias[split] > 0
        rows_at[left], rows_at[right] = rows[~goes_right], rows[goes_right]
        depths[left] = depths[right] = depths[split] + 1
    deviations = features.std(axis=0)
    by_column: dict[str | int, list[int]] = {}
    for feature, names in enumerate(mapping.sources):
        by_column.setdefault(names[0] if len(names) == 1 else feature, []).append(feature)

    def question(weights: NDArray[np.float64]) -> str:
        """Ranks the columns by all their features, and describes each by its strongest one."""
        effects = np.abs(weights) * deviations

        def column_effect(own: list[int]) -> Any:
            return effects[own[0]] if len(own) == 1 else (features[:, own] @ weights[own]).std()

        columns = sorted(by_column.values(), key=column_effect, reverse=True)[:_MAX_COLUMNS_NAMED]
        strongest = [own[effects[own].argmax()] for own in columns]
        named = [feature for feature in strongest if effects[feature]] or strongest[:1]
        return ", ".join(_oblique_term(mapping, i, is_high=bool(weights[i] > 0)) for i in named)

    def leaves_below(index: int) -> list[int]:
        if index >= n_splits:
            return [index]
        return [leaf for child in tree.children[index] for leaf in leaves_below(child)]

    def read_node(index: int) -> Node:
        leaves = leaves_below(index)
        sizes = [len(rows_at[leaf]) for leaf in leaves] if len(rows_at[index]) else None
        value = np.average(tree.values[np.array(leaves) - n_splits], axis=0, weights=sizes)
        node = Node(_prediction(value, classes), len(rows_at[index]))
        if index < n_splits and depths[index] == max_depth:
            node.hidden_leaves = len(leaves)
        elif index < n_splits:
            node.question = question(tree.weights[index])
            node.children = [read_node(child) for child in reversed(tree.children[index])]
        return node

    return Tree(read_node(0), max(depths.values()), n_splits + 1, is_oblique=True)


def _oblique_term(mapping: ColumnMapping, feature: int, *, is_high: bool) -> str:
    """Says what a high or a low value of a feature means for its column, as in "age high"."""
    if len(mapping.sources[feature]) != 1:
        return f"transformed column {feature} {'high' if is_high else 'low'}"
    [name] = mapping.sources[feature]
    column, values = mapping.original[name], mapping.features.iloc[:, feature].to_numpy()
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column[values == values.max()].unique()
        # Encoders pool the rare levels into one feature.
        level = levels[0] if len(levels) == 1 else "rare"
        return f"{name} is {level}" if is_high else f"{name} is not {level}"
    is_reversed = bool(column.iloc[values.argmax()] < column.iloc[values.argmin()])
    low, high = ("early", "late") if name in mapping.dates else ("low", "high")
    return f"{name} {high if is_high != is_reversed else low}"
