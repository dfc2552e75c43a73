"""The cascade, in which each level learns from the input and the previous level's class vectors."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grovebench_plugins.gcforest.binning import Binner
from grovebench_plugins.gcforest.examples import Target
from grovebench_plugins.gcforest.forest import FitContext, Forest, ForestConfig, grow_forest
from grovebench_plugins.gcforest.samples import layout_for_prediction, layout_for_training

Binned = NDArray[np.uint8]
Vectors = NDArray[np.float32]


@dataclass(frozen=True, kw_only=True)
class StoppingCriteria:
    """When to stop adding levels. `deadline` is a value of `time.monotonic()`."""

    min_levels: int
    max_levels: int
    tolerance: float
    patience: int
    deadline: float


@dataclass
class Cascade:
    """Levels of forests, trained on one or more binned input tables.

    Scanning produces one input per window size, and the levels use those inputs round-robin.

    Attributes:
        vector_binner: Bins the class vectors that one level passes to the next.
        levels: The forests of each level that was kept. The last level predicts.
        scores: The held-out score of every level that was grown, including discarded ones.
        widths: The number of columns of every level that was grown.
    """

    vector_binner: Binner
    levels: list[list[Forest]] = field(default_factory=list)
    scores: list[float] = field(default_factory=list)
    widths: list[int] = field(default_factory=list)

    def fit(
        self,
        inputs: list[Binned],
        input_positions: list[NDArray[np.float32]],
        context: FitContext,
        config: ForestConfig,
        n_forests: int,
        stopping: StoppingCriteria,
    ) -> None:
        """Add levels until a stopping criterion is met, then drop those after the best one.

        To avoid storing the data twice, each item of `inputs` is replaced by a view of the last
        level's table that contained it.
        """
        vectors: list[Vectors] = []
        n_kept = 0
        while True:
            started, input_index = time.monotonic(), len(self.levels) % len(inputs)
            table = self._append_vectors(inputs[input_index], vectors, context.threads)
            inputs[input_index], vectors = table[:, : inputs[input_index].shape[1]], []
            vectors = self._add_level(
                table, input_positions[input_index], context, config, n_forests
            )
            self.scores.append(_score(_mean(vectors), context.target, context.holdout.is_scored))
            is_required = len(self.levels) <= stopping.min_levels
            if is_required or self.scores[-1] > self.scores[n_kept - 1] + stopping.tolerance:
                n_kept = len(self.levels)
            now = time.monotonic()
            if (
                len(self.levels) == stopping.max_levels
                or len(self.levels) - n_kept >= stopping.patience * len(inputs)
                or self.scores[n_kept - 1] + stopping.tolerance >= 1
                # Allow twice this level's time, because the next level may have more columns.
                or now + 2 * (now - started) > stopping.deadline
            ):
                del self.levels[n_kept:]
                return

    def predict(self, inputs: list[Binned], threads: int) -> NDArray[np.float64]:
        """Return the mean class vector of the last level, with shape (n_samples, n_outputs)."""
        vectors: list[Vectors] = []
        for level, forests in enumerate(self.levels):
            table = self._append_vectors(inputs[level % len(inputs)], vectors, threads)
            rows = layout_for_prediction(table)
            vectors = [forest.class_vectors(rows, threads)[:, 0] for forest in forests]
        return _mean(vectors)

    def importances(self, widths: list[int]) -> list[NDArray[np.float64]]:
        """Return the importances of each input's columns, given the inputs' widths.

        The importance that a level gives to its class-vector columns is passed back to the previous
        level, which produced them.
        """
        per_input, level_weight = [np.zeros(width) for width in widths], 1.0
        for level in reversed(range(len(self.levels))):
            input_importances = per_input[level % len(widths)]
            # Completely-random forests choose their features at random, so they are left out.
            random_forests = self.levels[level][::2]
            level_importances = np.mean([forest.importances for forest in random_forests], axis=0)
            input_importances += level_weight * level_importances[: len(input_importances)]
            level_weight *= level_importances[len(input_importances) :].sum()
        return per_input

    def _add_level(
        self,
        table: Binned,
        input_positions: NDArray[np.float32],
        context: FitContext,
        config: ForestConfig,
        n_forests: int,
    ) -> list[Vectors]:
        """Grow one level, and return each forest's held-out class vectors."""
        samples, rows = layout_for_training(table), layout_for_prediction(table)
        width = table.shape[1]
        vector_positions = self.vector_binner.positions.repeat(width - len(input_positions), axis=0)
        positions = np.concatenate([input_positions, vector_positions])
        forests, vectors = [], []
        for params in config.tree_params(samples.size, width) * (n_forests // 2):
            forest, held_out = grow_forest(samples, positions, context, params, config.n_trees)
            forests.append(forest)
            vectors.append(forest.class_vectors(rows, context.threads, held_out)[:, 0])
        self.levels.append(forests)
        self.widths.append(width)
        return vectors

    def _append_vectors(self, table: Binned, vectors: list[Vectors], threads: int) -> Binned:
        return np.hstack(
            [table, *(self.vector_binner.transform(part, threads) for part in vectors)]
        )


def class_vector_binner(target: Target) -> Binner:
    """Return bins for class vectors, which are fixed before any forest is grown.

    They divide the range of possible predictions evenly. In regression, half of them are placed at
    the target's quantiles instead.
    """
    steps = np.linspace(0, 1, 255 if target.n_classes else 127)
    if target.n_classes:
        return Binner.fit(steps[:, None])
    even = target.values.min() + steps * np.ptp(target.values)
    return Binner.fit(np.concatenate([even, np.quantile(target.values, steps)])[:, None])


def _mean(vectors: list[Vectors]) -> NDArray[np.float64]:
    total: Any = sum(vectors[1:], vectors[0].astype(np.float64))
    return np.asarray(total / len(vectors))


def _score(predicted: NDArray[np.float64], target: Target, is_scored: NDArray[np.bool_]) -> float:
    """Return the accuracy, or in regression R², which assumes a target of variance 1."""
    if target.n_classes:
        return float(np.mean(predicted.argmax(axis=1)[is_scored] == target.labels[is_scored]))
    return float(1 - np.mean((predicted[is_scored, 0] - target.values[is_scored]) ** 2))
