"""Grows the structure of the EM tree (Hehn and Hamprecht) on the CPU, one stump at a time."""

import heapq
import math
import time
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy import float32
from numpy.typing import NDArray

from grovebench_plugins.compiling import fastmath_kernel
from grovebench_plugins.soft_trees.kernels import Floats, Integers

# A small node uses smaller batches, so that each epoch still has enough steps to move its split.
_MIN_STEPS_PER_EPOCH = 16


class StumpConfig(NamedTuple):
    """How a stump, which is one split with two leaves, is trained.

    `smoothing` penalises differences between the weights of the pixel pairs in `neighbours`.
    """

    n_classes: int
    epochs: int
    batch_size: int
    learning_rate: float
    steepness: float
    steepness_gain: float
    neighbours: Integers
    smoothing: float


@dataclass(frozen=True)
class GrownTree:
    """A tree whose nodes are numbered as in `routing`.

    Attributes:
        children: Each split's left and right child, with shape (n_splits, 2).
        splits: Each split's weights followed by its bias, with shape (n_splits, n_columns + 1).
        class_counts: The training rows in each leaf, with shape (n_leaves, n_classes).
    """

    children: Integers
    splits: Floats
    class_counts: Floats


def grow_tree(
    x: Floats,
    y: Integers,
    settings: StumpConfig,
    max_depth: int,
    max_leaves: float,
    deadline: float,
    rng: np.random.Generator,
) -> GrownTree:
    """Grow a tree, always adding the split with the highest information gain next.

    In this order, a limit on leaves or time still keeps the most useful splits.
    """
    leaf_rows, node_ids = {0: rng.permutation(len(x))}, count(1)
    candidates: list[tuple[float, int, int, Floats, NDArray[np.bool_]]] = []
    accepted: dict[int, tuple[Floats, list[int]]] = {}

    def add_candidate(node: int, depth: int) -> None:
        """Fit a stump to the node, and queue it if it separates the rows."""
        rows = leaf_rows[node]
        labels = y[rows]
        if depth == max_depth or labels.min() == labels.max() or time.monotonic() > deadline:
            return
        direction = rng.standard_normal(x.shape[1])
        split = np.append(direction / np.linalg.norm(direction), 0).astype(np.float32)
        goes_right = fit_stump(x[rows], labels, split, settings)
        if goes_right.any() and not goes_right.all():
            entropy_change = (
                _entropy(labels[goes_right]) + _entropy(labels[~goes_right]) - _entropy(labels)
            )
            heapq.heappush(candidates, (entropy_change, node, depth, split, goes_right))

    add_candidate(0, 0)
    while candidates and len(leaf_rows) < max_leaves:
        _, node, depth, split, goes_right = heapq.heappop(candidates)
        rows, accepted[node] = leaf_rows.pop(node), (split, [next(node_ids), next(node_ids)])
        for child, side in zip(accepted[node][1], (~goes_right, goes_right), strict=True):
            leaf_rows[child] = rows[side]
            add_candidate(child, depth + 1)
    new_ids = {node: new_id for new_id, node in enumerate([*accepted, *leaf_rows])}
    children = [[new_ids[child] for child in pair] for _, pair in accepted.values()]
    counts = [np.bincount(y[rows], minlength=settings.n_classes) for rows in leaf_rows.values()]
    return GrownTree(
        np.array(children, np.int64).reshape(-1, 2),
        np.array([split for split, _ in accepted.values()], np.float32).reshape(-1, x.shape[1] + 1),
        np.array(counts, np.float32),
    )


def _entropy(labels: Integers) -> float:
    """Return the entropy of the labels, multiplied by their number."""
    counts = np.bincount(labels)
    return len(labels) * math.log(len(labels)) - float(counts @ np.log(np.maximum(counts, 1)))


def grid_neighbours(shape: tuple[int, ...]) -> Integers:
    """Return the column numbers of all adjacent pixels in a channel, with shape (n_pairs, 2)."""
    grid = np.arange(math.prod(shape)).reshape((1,) * (3 - len(shape)) + shape)
    pairs = [(grid[:, :-1], grid[:, 1:]), (grid[:, :, :-1], grid[:, :, 1:])]
    return np.concatenate([np.stack([one.ravel(), other.ravel()], axis=1) for one, other in pairs])


@fastmath_kernel
def _logit(x: Floats, row: int, split: Floats) -> float32:
    total = split[x.shape[1]]
    for column in range(x.shape[1]):
        total += split[column] * x[row, column]
    return float32(total)


@fastmath_kernel
def fit_stump(x: Floats, y: Integers, split: Floats, settings: StumpConfig) -> NDArray[np.bool_]:
    """Train a stump by EM, and return a mask of the rows that go right.

    `split` holds the initial weights and bias, and receives the trained ones. `x` is centred in
    place.
    """
    n_rows, n_columns = x.shape
    centre = np.zeros(n_columns, float32)
    for row in range(n_rows):
        for column in range(n_columns):
            centre[column] += x[row, column] / float32(n_rows)
    for row in range(n_rows):
        for column in range(n_columns):
            x[row, column] -= centre[column]
    leaves, counts = np.ones((2, settings.n_classes)), np.empty((2, settings.n_classes))
    right_posteriors, gradient = np.empty(n_rows, float32), np.zeros(n_columns + 1, float32)
    means, squares = np.zeros(n_columns + 1, float32), np.zeros(n_columns + 1, float32)
    n_batches = min(n_rows, max(_MIN_STEPS_PER_EPOCH, -(-n_rows // settings.batch_size)))
    beta1_power = beta2_power = 1.0
    for epoch in range(settings.epochs):
        steepness = float32(settings.steepness + epoch * settings.steepness_gain)
        # The E step finds each row's posterior of the right leaf, and the leaves' class counts.
        counts[:] = 1e-9
        for row in range(n_rows):
            odds_left = np.exp(min(-steepness * _logit(x, row, split), float32(60)))
            right_posteriors[row] = leaves[1, y[row]] / (
                leaves[1, y[row]] + odds_left * leaves[0, y[row]]
            )
            counts[0, y[row]] += 1 - right_posteriors[row]
            counts[1, y[row]] += right_posteriors[row]
        for side in range(2):
            total = counts[side].sum()
            for label in range(settings.n_classes):
                leaves[side, label] = counts[side, label] / total
        # Skip the first epoch's steps: with uniform leaves, the gradient is only rounding error.
        for batch in range(n_batches if epoch else 0):
            start, end = n_rows * batch // n_batches, n_rows * (batch + 1) // n_batches
            for row in range(start, end):
                probability = 1 / (1 + np.exp(min(-steepness * _logit(x, row, split), float32(60))))
                error = float32(steepness * (probability - right_posteriors[row]) / (end - start))
                for column in range(n_columns):
                    gradient[column] += error * x[row, column]
                gradient[n_columns] += error
            for pair in range(len(settings.neighbours) if settings.smoothing else 0):
                one, other = settings.neighbours[pair, 0], settings.neighbours[pair, 1]
                penalty_gradient = 2 * settings.smoothing * (split[one] - split[other])
                gradient[one] += penalty_gradient
                gradient[other] -= penalty_gradient
            # The rest of the batch is one step of Adam.
            beta1_power, beta2_power = 0.9 * beta1_power, 0.999 * beta2_power
            step_size, bias_correction = (
                float32(settings.learning_rate / (1 - beta1_power)),
                float32(1 / (1 - beta2_power)),
            )
            for i in range(n_columns + 1):
                means[i] += float32(0.1) * (gradient[i] - means[i])
                squares[i] += float32(0.001) * (gradient[i] * gradient[i] - squares[i])
                split[i] -= (
                    step_size * means[i] / (np.sqrt(squares[i] * bias_correction) + float32(1e-8))
                )
                gradient[i] = 0
    goes_right = np.empty(n_rows, np.bool_)
    for row in range(n_rows):
        goes_right[row] = _logit(x, row, split) > 0
    # Adjust the bias so that the split applies to rows that are not centred.
    for column in range(n_columns):
        split[n_columns] -= split[column] * centre[column]
    return goes_right
