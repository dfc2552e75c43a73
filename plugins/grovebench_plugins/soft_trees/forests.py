"""The neural decision forest of Kontschieder et al., and its feature-extractor mode."""

from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils._param_validation import Interval, StrOptions
from torch import Tensor, nn

from grovebench_plugins.inputs import are_positive_integers
from grovebench_plugins.soft_trees.base import (
    BELOW_ONE,
    COUNT,
    SHAPE,
    Situation,
    SoftClassifier,
    SoftEstimator,
    SoftRegressor,
)
from grovebench_plugins.soft_trees.models import AlternatingLeaves, DenseHead, TreeModel
from grovebench_plugins.soft_trees.networks import Convolutions, Layers, own_network, width_of
from grovebench_plugins.soft_trees.routing import RoutingLayer, n_features_seen

_FOREST_CONSTRAINTS = {
    **SoftEstimator._parameter_constraints,
    "n_trees": [COUNT],
    "depth": [COUNT, None],
    "feature_fraction": [Interval(Real, 0, 1, closed="right")],
    "network": [StrOptions({"auto", "mlp", "cnn"}), nn.Module, None],
    "hidden_layers": ["array-like", COUNT],
    "dropout": [BELOW_ONE],
    "shape": SHAPE,
}


class _Forest(SoftEstimator):
    def _network_and_routing(
        self, situation: Situation, values_a_leaf: int
    ) -> tuple[nn.Module, RoutingLayer]:
        network = self._network(situation.n_columns, situation.shape)
        width, depth = width_of(network, situation.n_columns), situation.depth(self.depth, 2)
        n_seen = n_features_seen(width, self.feature_fraction)
        situation.room.require(self.n_trees, depth, n_seen + values_a_leaf)
        return network, RoutingLayer(
            width, depth, n_trees=self.n_trees, feature_fraction=self.feature_fraction
        )

    def _network(self, n_columns: int, shape: tuple[int, ...] | None) -> nn.Module:
        if self.network is None:
            return Layers(n_columns)
        if isinstance(self.network, nn.Module):
            return own_network(self.network, shape or (n_columns,))
        widths = _widths("hidden_layers", self.hidden_layers)
        if self.network == "mlp" or (self.network == "auto" and len(shape or ()) < 2):
            return Layers(n_columns, widths, self.dropout)
        if shape is None or not widths:
            raise ValueError("the CNN needs a shape, and hidden_layers for its dense layer's width")
        return Convolutions(shape, widths[-1], self.dropout)


class NeuralForestClassifier(SoftClassifier, _Forest):
    """Trains the network and splits with the leaves fixed, then the leaves, in turns."""

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_FOREST_CONSTRAINTS,
        "leaf_iterations": [COUNT],
        "warm_leaves": ["boolean"],
    }

    def __init__(
        self,
        *,
        n_trees: int = 8,
        depth: int | None = None,
        feature_fraction: float = 0.5,
        network: str | nn.Module | None = "auto",
        hidden_layers: Sequence[int] = (128, 128),
        dropout: float = 0.1,
        shape: Sequence[int] | None = None,
        leaf_iterations: int = 2,
        warm_leaves: bool = True,
        max_epochs: int = 100,
        patience: int | None = 10,
        batch_size: int | None = None,
        learning_rate: float = 0.003,
        weight_decay: float = 0.01,
        validation_fraction: float = 0.15,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        device: Any = "cpu",
        random_state: Any = None,
    ) -> None:
        self.n_trees = n_trees
        self.depth = depth
        self.feature_fraction = feature_fraction
        self.network = network
        self.hidden_layers = hidden_layers
        self.dropout = dropout
        self.shape = shape
        self.leaf_iterations = leaf_iterations
        self.warm_leaves = warm_leaves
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

    def _build(self, situation: Situation) -> TreeModel:
        n_classes = situation.n_classes
        network, routing = self._network_and_routing(situation, n_classes)
        return AlternatingLeaves(
            network, routing, n_classes, self.leaf_iterations, self.warm_leaves
        )


class _ForestFeatures(ClassNamePrefixFeaturesOutMixin, TransformerMixin, _Forest):
    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **_FOREST_CONSTRAINTS,
        "head_layers": ["array-like", COUNT],
    }

    def __init__(
        self,
        *,
        n_trees: int = 8,
        depth: int | None = None,
        feature_fraction: float = 0.5,
        network: str | nn.Module | None = "auto",
        hidden_layers: Sequence[int] = (128, 128),
        dropout: float = 0.1,
        shape: Sequence[int] | None = None,
        head_layers: Sequence[int] = (),
        max_epochs: int = 100,
        patience: int | None = 10,
        batch_size: int | None = None,
        learning_rate: float = 0.003,
        weight_decay: float = 0.01,
        validation_fraction: float = 0.15,
        time_limit: float | None = None,
        memory_limit: float | None = None,
        device: Any = "cpu",
        random_state: Any = None,
    ) -> None:
        self.n_trees = n_trees
        self.depth = depth
        self.feature_fraction = feature_fraction
        self.network = network
        self.hidden_layers = hidden_layers
        self.dropout = dropout
        self.shape = shape
        self.head_layers = head_layers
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

    def _build(self, situation: Situation) -> TreeModel:
        widths = _widths("head_layers", self.head_layers)
        network, routing = self._network_and_routing(
            situation, [*widths, situation.n_classes + 1][0]
        )
        return DenseHead(network, routing, situation.n_classes, widths)

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Rows by leaves, tree after tree: the weight with which each row reaches each leaf."""

        def by_row(model: TreeModel, x: Tensor) -> Tensor:
            return model.leaf_weights(x).permute(2, 1, 0).flatten(1)

        return self._apply(X, by_row, np.float32)

    @property
    def _n_features_out(self) -> int:
        return int(self.routing_.n_trees * self.routing_.n_leaves)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class NeuralForestFeaturesClassifier(SoftClassifier, _ForestFeatures):
    """The leaves' weights feed a dense head, and all of it trains on the log-loss."""


class NeuralForestFeaturesRegressor(SoftRegressor, _ForestFeatures):
    """The leaves' weights feed a dense head, and all of it trains on the squared error."""


def _widths(name: str, given: Any) -> list[int]:
    widths = np.ravel(given).tolist()
    if not are_positive_integers(widths):
        raise ValueError(f"{name} must be whole numbers above 0, not {given!r}")
    return list(widths)
