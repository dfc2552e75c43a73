"""Estimators with a single soft tree with linear splits, trained by gradient descent or by EM."""

import math
import time
from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.utils._param_validation import Interval
from sklearn.utils.validation import check_is_fitted

from grovebench_plugins.soft_trees.base import (
    COMMON_ARGS_DOC,
    COMMON_ATTRIBUTES_DOC,
    COUNT,
    NOT_NEGATIVE,
    POSITIVE,
    SHAPE,
    FitContext,
    SoftClassifier,
    SoftEstimator,
    SoftRegressor,
)
from grovebench_plugins.soft_trees.leaves import normalise_counts
from grovebench_plugins.soft_trees.models import (
    DenseHead,
    EMTree,
    SoftmaxLeaves,
    TreeModel,
)
from grovebench_plugins.soft_trees.networks import MLP
from grovebench_plugins.soft_trees.routing import RoutingLayer
from grovebench_plugins.soft_trees.stumps import StumpConfig, grid_neighbours, grow_tree


class ObliqueTree(NamedTuple):
    """A fitted tree with linear splits.

    At split i, the right branch is the more probable one if `weights[i] @ row + bias[i] > 0`.

    Attributes:
        children: Each split's left and right child, with shape (n_splits, 2). The numbers from
            n_splits up are the leaves.
        weights: Shape (n_splits, n_features).
        bias: Shape (n_splits,).
        values: Each leaf's class probabilities or its one value, with shape (n_leaves, n_outputs).
    """

    children: NDArray[np.int64]
    weights: NDArray[np.float64]
    bias: NDArray[np.float64]
    values: NDArray[np.float64]


class _SingleTree(SoftEstimator):
    @property
    def oblique_tree_(self) -> ObliqueTree:
        """The fitted tree as NumPy arrays, in the units of the original data."""
        check_is_fitted(self)
        routing = self.routing_
        weights = _as_array(routing.weight[0]) / self._scaler.deviation
        bias = _as_array(routing.bias[0]) - (weights * self._scaler.mean).sum(axis=1)
        return ObliqueTree(routing._tree.copy(), weights, bias, self._leaf_values())

    def _leaf_values(self) -> NDArray[np.float64]:
        return _as_array(self._model.distributions()[0])


class _SoftTree(_SingleTree):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SoftEstimator._parameter_constraints,
        "depth": [COUNT, None],
        "shape": SHAPE,
    }

    def __init__(
        self,
        *,
        depth: int | None = None,
        shape: Sequence[int] | None = None,
        max_epochs: int = 100,
        patience: int | None = 10,
        batch_size: int | None = None,
        learning_rate: float = 0.01,
        weight_decay: float = 0.0,
        validation_fraction: float = 0.15,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        device: Any = "cpu",
        random_state: Any = None,
    ) -> None:
        self.depth = depth
        self.shape = shape
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.time_limit = time_limit
        self.memory_limit = memory_limit
        self.device = device
        self.random_state = random_state

    def _build(self, context: FitContext) -> TreeModel:
        n_columns, n_classes = context.n_columns, context.n_classes
        depth = context.resolve_depth(self.depth, extra_levels=4)
        context.memory.require(1, depth, n_columns + n_classes + 1)
        network, routing = MLP(n_columns), RoutingLayer(n_columns, depth)
        if n_classes:
            return SoftmaxLeaves(network, routing, n_classes)
        # The coefficients of a linear head serve as the leaves' values.
        return DenseHead(network, routing, 0, widths=())


class SoftTreeClassifier(SoftClassifier, _SoftTree):
    __doc__ = f"""A soft decision tree classifier, trained by gradient descent on the log-loss.

    The tree is full, its splits are linear, and each leaf holds a class distribution. The
    prediction is the mean of the leaves, weighted by the probability of reaching each.

    Args:
        depth: The depth of the tree. None means ceil(log2(n_classes)) + 4.
        shape: The shape of one sample: (length,), (height, width) or (channels, height, width). If
            it is given, all columns are standardised together.
        {COMMON_ARGS_DOC}

    Attributes:
        classes_: The class labels, in the order of the columns of `predict_proba`.
        oblique_tree_: The fitted tree as NumPy arrays, in the units of the original data.
        {COMMON_ATTRIBUTES_DOC}
    """


class SoftTreeRegressor(SoftRegressor, _SoftTree):
    __doc__ = f"""A soft decision tree regressor, trained by gradient descent on the squared error.

    The tree is full, its splits are linear, and each leaf holds one value. The prediction is the
    mean of the leaves, weighted by the probability of reaching each.

    Args:
        depth: The depth of the tree. None means 5.
        shape: The shape of one sample: (length,), (height, width) or (channels, height, width). If
            it is given, all columns are standardised together.
        {COMMON_ARGS_DOC}

    Attributes:
        oblique_tree_: The fitted tree as NumPy arrays, in the units of the original data.
        {COMMON_ATTRIBUTES_DOC}
    """

    def _leaf_values(self) -> NDArray[np.float64]:
        last = self._model.last
        return np.asarray(_as_array(last.weight.T + last.bias) * self._deviation + self._mean)


class SoftTreeEMClassifier(SoftClassifier, _SingleTree):
    __doc__ = f"""An oblique decision tree trained by expectation maximisation (Hehn and Hamprecht).

    The tree is grown one split at a time and then fine-tuned as a whole. Routing is soft in
    training, but a prediction follows a single path. `max_epochs` applies to the training of each
    split, and again to the fine-tuning.

    Args:
        max_depth: The maximum depth of the tree. None means ceil(log2(n_classes)) + 5.
        max_leaves: The maximum number of leaves, or None for no limit. The splits with the highest
            information gain are added first.
        steepness: The initial factor on the splits' logits.
        steepness_gain: The amount added to the steepness after each epoch.
        shape: The shape of one sample: (length,), (height, width) or (channels, height, width). If
            it is given, all columns are standardised together.
        smoothing: The weight of a penalty on differences between the split weights of neighbouring
            pixels. It requires a `shape`.
        {COMMON_ARGS_DOC}

    Attributes:
        classes_: The class labels, in the order of the columns of `predict_proba`.
        oblique_tree_: The fitted tree as NumPy arrays, in the units of the original data.
        {COMMON_ATTRIBUTES_DOC}
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **SoftEstimator._parameter_constraints,
        "max_depth": [COUNT, None],
        "max_leaves": [Interval(Integral, 2, None, closed="left"), None],
        "steepness": [POSITIVE],
        "steepness_gain": [NOT_NEGATIVE],
        "shape": SHAPE,
        "smoothing": [NOT_NEGATIVE],
    }

    def __init__(
        self,
        *,
        max_depth: int | None = None,
        max_leaves: int | None = None,
        steepness: float = 1.0,
        steepness_gain: float = 0.1,
        shape: Sequence[int] | None = None,
        smoothing: float = 0.0,
        max_epochs: int = 20,
        patience: int | None = None,
        batch_size: int | None = None,
        learning_rate: float = 0.01,
        weight_decay: float = 0.0,
        validation_fraction: float = 0.1,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        device: Any = "cpu",
        random_state: Any = None,
    ) -> None:
        self.max_depth = max_depth
        self.max_leaves = max_leaves
        self.steepness = steepness
        self.steepness_gain = steepness_gain
        self.shape = shape
        self.smoothing = smoothing
        self.max_epochs = max_epochs
        self.patience = patience
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.validation_fraction = validation_fraction
        self.time_limit = time_limit
        self.memory_limit = memory_limit
        self.device = device
        self.random_state = random_state

    def _build(self, context: FitContext) -> TreeModel:
        if self.smoothing and context.shape is None:
            raise ValueError("smoothing needs a shape, to know which columns are neighbours")
        rows, config, n_classes = context.rows, context.config, context.n_classes
        settings = StumpConfig(
            n_classes=n_classes,
            epochs=int(self.max_epochs),
            batch_size=int(config.batch_size),
            learning_rate=float(self.learning_rate),
            steepness=float(self.steepness),
            steepness_gain=float(self.steepness_gain),
            neighbours=grid_neighbours(context.shape or (1,)),
            smoothing=float(self.smoothing),
        )
        depth = context.resolve_depth(self.max_depth, extra_levels=5)
        max_leaves = self.max_leaves or math.inf
        # Growing may use half of the remaining time, which leaves half for fine-tuning.
        growth_deadline = (time.monotonic() + config.deadline) / 2
        grown = grow_tree(
            rows.x.numpy(),
            rows.y.numpy(),
            settings,
            depth,
            max_leaves,
            growth_deadline,
            context.rng,
        )
        n_leaves = len(grown.class_counts)
        context.memory.require(1, depth, context.n_columns + n_classes + 1, n_leaves)
        routing = RoutingLayer(context.n_columns, children=grown.children, steepness=self.steepness)
        routing.weight[0] = torch.from_numpy(grown.splits[:, :-1])
        routing.bias[0] = torch.from_numpy(grown.splits[:, -1])
        # Add a pseudo-count, because EM cannot raise a class probability that starts at 0.
        counts = torch.from_numpy(grown.class_counts)[None] + 0.5 / n_classes
        neighbours = torch.from_numpy(settings.neighbours)
        return EMTree(
            routing,
            normalise_counts(counts, counts),
            self.steepness_gain,
            neighbours,
            self.smoothing,
        )


def _as_array(values: torch.Tensor) -> NDArray[np.float64]:
    return np.array(values.detach().cpu().numpy(), dtype=np.float64)
