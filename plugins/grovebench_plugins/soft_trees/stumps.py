"""Grows the structure of Hehn and Hamprecht's tree, one stump at a time, on the CPU."""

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

# A small node gets smaller batches, or its epochs would be too few steps to turn its split.
_LEAST_STEPS_AN_EPOCH = 16


class StumpSettings(NamedTuple):
    """`neighbours` are the pairs of pixels whose weights `smoothing` pulls together."""

    n_classes: int
    epochs: int
    batch_size: int
    rate: float
    steepness: float
    gain: float
    neighbours: Integers
    smoothing: float


@dataclass(frozen=True)
class Grown:
    """In the numbering of `structure`. A split is its weights and then its bias."""

    children: Integers
    splits: Floats
    class_counts: Floats


def grow(
    x: Floats,
    y: Integers,
    settings: StumpSettings,
    max_depth: int,
    max_leaves: float,
    deadline: float,
    random: np.random.Generator,
) -> Grown:
    """Best first, by information gain, so that a limit on leaves or time keeps the best splits."""
    rows_of, numbers = {0: random.permutation(len(x))}, count(1)
    offers: list[tuple[float, int, int, Floats, NDArray[np.bool_]]] = []
    taken: dict[int, tuple[Floats, list[int]]] = {}

    def offer(node: int, depth: int) -> None:
        rows = rows_of[node]
        labels = y[rows]
        if depth == max_depth or labels.min() == labels.max() or time.monotonic() > deadline:
            return
        direction = random.standard_normal(x.shape[1])
        split = np.append(direction / np.linalg.norm(direction), 0).astype(np.float32)
        goes_right = fit_stump(x[rows], labels, split, settings)
        if goes_right.any() and not goes_right.all():
            loss = _entropy(labels[goes_right]) + _entropy(labels[~goes_right]) - _entropy(labels)
            heapq.heappush(offers, (loss, node, depth, split, goes_right))

    offer(0, 0)
    while offers and len(rows_of) < max_leaves:
        _, node, depth, split, goes_right = heapq.heappop(offers)
        rows, taken[node] = rows_of.pop(node), (split, [next(numbers), next(numbers)])
        for child, side in zip(taken[node][1], (~goes_right, goes_right), strict=True):
            rows_of[child] = rows[side]
            offer(child, depth + 1)
    places = {node: place for place, node in enumerate([*taken, *rows_of])}
    children = [[places[child] for child in pair] for _, pair in taken.values()]
    counts = [np.bincount(y[rows], minlength=settings.n_classes) for rows in rows_of.values()]
    return Grown(
        np.array(children, np.int64).reshape(-1, 2),
        np.array([split for split, _ in taken.values()], np.float32).reshape(-1, x.shape[1] + 1),
        np.array(counts, np.float32),
    )


def _entropy(labels: Integers) -> float:
    counts = np.bincount(labels)
    return len(labels) * math.log(len(labels)) - float(counts @ np.log(np.maximum(counts, 1)))


def grid_neighbours(shape: tuple[int, ...]) -> Integers:
    """Each pair of adjacent pixels of one channel. Their squared differences sum to w' L w."""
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
def fit_stump(x: Floats, y: Integers, split: Floats, settings: StumpSettings) -> NDArray[np.bool_]:
    """EM on one split and two leaves. It centres `x` in place, and gives the rows that go right."""
    n_rows, n_columns = x.shape
    centre = np.zeros(n_columns, float32)
    for row in range(n_rows):
        for column in range(n_columns):
            centre[column] += x[row, column] / float32(n_rows)
    for row in range(n_rows):
        for column in range(n_columns):
            x[row, column] -= centre[column]
    leaves, counts = np.ones((2, settings.n_classes)), np.empty((2, settings.n_classes))
    on_right, gradient = np.empty(n_rows, float32), np.zeros(n_columns + 1, float32)
    means, squares = np.zeros(n_columns + 1, float32), np.zeros(n_columns + 1, float32)
    n_batches = min(n_rows, max(_LEAST_STEPS_AN_EPOCH, -(-n_rows // settings.batch_size)))
    old_mean = old_square = 1.0
    for epoch in range(settings.epochs):
        steepness = float32(settings.steepness + epoch * settings.gain)
        counts[:] = 1e-9
        for row in range(n_rows):
            odds_left = np.exp(min(-steepness * _logit(x, row, split), float32(60)))
            on_right[row] = leaves[1, y[row]] / (leaves[1, y[row]] + odds_left * leaves[0, y[row]])
            counts[0, y[row]] += 1 - on_right[row]
            counts[1, y[row]] += on_right[row]
        for side in range(2):
            total = counts[side].sum()
            for label in range(settings.n_classes):
                leaves[side, label] = counts[side, label] / total
        # With even leaves the posteriors are the routing itself, and the gradient is only rounding.
        for batch in range(n_batches if epoch else 0):
            start, end = n_rows * batch // n_batches, n_rows * (batch + 1) // n_batches
            for row in range(start, end):
                chance = 1 / (1 + np.exp(min(-steepness * _logit(x, row, split), float32(60))))
                error = float32(steepness * (chance - on_right[row]) / (end - start))
                for column in range(n_columns):
                    gradient[column] += error * x[row, column]
                gradient[n_columns] += error
            for pair in range(len(settings.neighbours) if settings.smoothing else 0):
                one, other = settings.neighbours[pair, 0], settings.neighbours[pair, 1]
                pull = 2 * settings.smoothing * (split[one] - split[other])
                gradient[one] += pull
                gradient[other] -= pull
            old_mean, old_square = 0.9 * old_mean, 0.999 * old_square
            size, unbias = float32(settings.rate / (1 - old_mean)), float32(1 / (1 - old_square))
            for at in range(n_columns + 1):
                means[at] += float32(0.1) * (gradient[at] - means[at])
                squares[at] += float32(0.001) * (gradient[at] * gradient[at] - squares[at])
                split[at] -= size * means[at] / (np.sqrt(squares[at] * unbias) + float32(1e-8))
                gradient[at] = 0
    goes_right = np.empty(n_rows, np.bool_)
    for row in range(n_rows):
        goes_right[row] = _logit(x, row, split) > 0
    for column in range(n_columns):
        split[n_columns] -= split[column] * centre[column]
    return goes_right
