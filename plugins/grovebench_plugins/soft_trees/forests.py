"""Neural decision forests (Kontschieder et al.), and a variant with a dense output head."""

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
    COMMON_ARGS_DOC,
    COMMON_ATTRIBUTES_DOC,
    COUNT,
    SHAPE,
    FitContext,
    SoftClassifier,
    SoftEstimator,
    SoftRegressor,
)
from grovebench_plugins.soft_trees.models import AlternatingLeaves, DenseHead, TreeModel
from grovebench_plugins.soft_trees.networks import CNN, MLP, output_width, wrap_user_network
from grovebench_plugins.soft_trees.routing import RoutingLayer, n_features_per_tree

_FOREST_ARGS_DOC = """
        n_trees: The number of trees.
        depth: The depth of each tree. None means ceil(log2(n_classes)) + 2, or 3 in regression.
        feature_fraction: The fraction of the network's outputs that each tree uses, drawn at random
            for each tree.
        network: The network that feeds the trees: "mlp", "cnn", None for no network, or an
            `nn.Module`, which is copied and receives batches of samples in `shape`. "auto" chooses
            the CNN if `shape` has two or three axes, and the MLP otherwise.
        hidden_layers: The widths of the MLP's layers. The CNN uses the last width for its one dense
            layer.
        dropout: The dropout rate after each dense layer of the network. The CNN also applies 2.5
            times this rate, up to 0.9, after its convolutions.
        shape: The shape of one sample: (length,), (height, width) or (channels, height, width). If
            it is given, all columns are standardised together.
""".strip()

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
    def _build_network_and_routing(
        self, context: FitContext, parameters_per_leaf: int
    ) -> tuple[nn.Module, RoutingLayer]:
        network = self._build_network(context.n_columns, context.shape)
        width = output_width(network, context.n_columns)
        depth = context.resolve_depth(self.depth, extra_levels=2)
        n_used = n_features_per_tree(width, self.feature_fraction)
        context.memory.require(self.n_trees, depth, n_used + parameters_per_leaf)
        return network, RoutingLayer(
            width, depth, n_trees=self.n_trees, feature_fraction=self.feature_fraction
        )

    def _build_network(self, n_columns: int, shape: tuple[int, ...] | None) -> nn.Module:
        if self.network is None:
            return MLP(n_columns)
        if isinstance(self.network, nn.Module):
            return wrap_user_network(self.network, shape or (n_columns,))
        widths = _check_widths("hidden_layers", self.hidden_layers)
        if self.network == "mlp" or (self.network == "auto" and len(shape or ()) < 2):
            return MLP(n_columns, widths, self.dropout)
        if shape is None or not widths:
            raise ValueError("the CNN needs a shape and at least one width in hidden_layers")
        return CNN(shape, widths[-1], self.dropout)


class NeuralForestClassifier(SoftClassifier, _Forest):
    __doc__ = f"""A neural decision forest: soft trees that split on a shared network's outputs.

    Each leaf holds a class distribution, and the prediction is the mean over the trees. Training
    alternates between an epoch of gradient descent with the leaves fixed, and EM updates of the
    leaves with everything else fixed.

    Args:
        {_FOREST_ARGS_DOC}
        leaf_iterations: The number of EM updates of the leaves after each epoch.
        warm_leaves: If true, those updates start from the current leaves. If false, they start from
            uniform distributions.
        {COMMON_ARGS_DOC}

    Attributes:
        classes_: The class labels, in the order of the columns of `predict_proba`.
        {COMMON_ATTRIBUTES_DOC}
    """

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

    def _build(self, context: FitContext) -> TreeModel:
        n_classes = context.n_classes
        network, routing = self._build_network_and_routing(context, n_classes)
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

    def _build(self, context: FitContext) -> TreeModel:
        widths = _check_widths("head_layers", self.head_layers)
        first_width = widths[0] if widths else context.n_classes + 1
        network, routing = self._build_network_and_routing(context, first_width)
        return DenseHead(network, routing, context.n_classes, widths)

    def transform(self, X: Any) -> NDArray[np.float32]:
        """Return the probability with which each row reaches each leaf.

        Args:
            X: Shape (n_samples, n_features).

        Returns:
            Shape (n_samples, n_trees * n_leaves), in float32. The columns are grouped by tree, and
            each tree's columns sum to 1.
        """

        def by_row(model: TreeModel, x: Tensor) -> Tensor:
            return model.leaf_weights(x).permute(2, 1, 0).flatten(1)

        return self._apply_in_batches(X, by_row, np.float32)

    @property
    def _n_features_out(self) -> int:
        return int(self.routing_.n_trees * self.routing_.n_leaves)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags


class NeuralForestFeaturesClassifier(SoftClassifier, _ForestFeatures):
    __doc__ = f"""A classifier that uses a neural decision forest as a feature extractor.

    The probabilities of reaching the leaves are the inputs of a dense head, and `transform` returns
    them. The network, the splits and the head are trained together on the log-loss.

    Args:
        {_FOREST_ARGS_DOC}
        head_layers: The widths of the head's hidden layers. With none, the head is linear.
        {COMMON_ARGS_DOC}

    Attributes:
        classes_: The class labels, in the order of the columns of `predict_proba`.
        {COMMON_ATTRIBUTES_DOC}
    """


class NeuralForestFeaturesRegressor(SoftRegressor, _ForestFeatures):
    __doc__ = f"""A regressor that uses a neural decision forest as a feature extractor.

    The probabilities of reaching the leaves are the inputs of a dense head, and `transform` returns
    them. The network, the splits and the head are trained together on the squared error.

    Args:
        {_FOREST_ARGS_DOC}
        head_layers: The widths of the head's hidden layers. With none, the head is linear.
        {COMMON_ARGS_DOC}

    Attributes:
        {COMMON_ATTRIBUTES_DOC}
    """


def _check_widths(name: str, given: Any) -> list[int]:
    widths = np.ravel(given).tolist()
    if not are_positive_integers(widths):
        raise ValueError(f"{name} must be positive integers, not {given!r}")
    return list(widths)
