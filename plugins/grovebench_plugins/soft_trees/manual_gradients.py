"""Training steps with hand-written gradients, for trees and MLP forests on the CPU.

On tabular data, autograd's overhead takes most of the time of a step. This module computes the same
step on NumPy views of the model's parameters. Rows are on the last axis of every array. `kernels`
describes the arrays `split_values` and `node_values`.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from grovebench_plugins.soft_trees import kernels
from grovebench_plugins.soft_trees.kernels import Floats
from grovebench_plugins.soft_trees.models import (
    DenseHead,
    EMTree,
    LeafMixture,
    SoftmaxLeaves,
    TreeModel,
)
from grovebench_plugins.soft_trees.networks import MLP

_CACHE_SIZE_IN_VALUES = 2**15


def supports_manual_gradients(model: TreeModel, x: Tensor) -> bool:
    """Return whether the hand-written gradients cover this model and device."""
    is_smoothed = isinstance(model, EMTree) and model.smoothing > 0
    return x.device.type == "cpu" and isinstance(model.network, MLP) and not is_smoothed


class ManualGradientTrainer:
    """A faster equivalent of `training.AutogradTrainer`. It updates the model in place."""

    def __init__(self, model: TreeModel, x: Tensor, y: Tensor, weight_decay: float) -> None:
        self._x, self._y, self._weight_decay = x.numpy(), y.numpy(), float(weight_decay)
        self._values, self._gradient = _flatten_parameters(model)
        self._moments, self._n_steps = np.zeros((2, len(self._values)), np.float32), 0
        routing = self._routing = model.routing
        self._weight, self._bias = _Parameter(routing.weight), _Parameter(routing.bias)
        self._features, self._children = routing.features.numpy(), routing._tree
        self._uses_all_features = self._features.shape[1] == routing.in_features
        self._network = _ManualMLP(model.network)
        self._leaf_backward = _leaf_backward_for(model)
        self._has_loss_per_tree = isinstance(model, LeafMixture)
        self._frozen = None
        if isinstance(model, EMTree):
            self._frozen = model.frozen.weight.numpy(), model.frozen.bias.numpy()

    def run_epoch(
        self, order: NDArray[np.intp], batch_bounds: list[int], learning_rate: float
    ) -> Iterator[None]:
        """Take one AdamW step per batch, and yield after each.

        Batch i consists of the rows `order[batch_bounds[i] : batch_bounds[i + 1]]`.
        """
        seeds = torch.randint(2**31, (len(batch_bounds) - 1,)).tolist()
        for (start, end), seed in zip(pairwise(batch_bounds), seeds, strict=True):
            rows = order[start:end]
            self.compute_gradient(self._x.take(rows, axis=0), self._y.take(rows), seed)
            self._n_steps += 1
            kernels.adamw(
                self._values,
                self._gradient,
                self._moments,
                self._n_steps,
                learning_rate,
                self._weight_decay,
            )
            yield

    def compute_gradient(self, x: Floats, y: NDArray[Any], seed: int) -> None:
        """Write one batch's gradient to the parameters' `grad`. `seed` seeds the dropout."""
        features = self._network.forward(x.T, seed)
        if not self._uses_all_features:
            features = np.ascontiguousarray(features)
        feature_gradient = np.zeros(features.shape, np.float32) if self._network.layers else None
        n_trees, n_splits, _ = self._weight.value.shape
        trees_per_group = n_trees
        # Trees with separate losses can be processed in groups that fit in the CPU cache.
        if self._has_loss_per_tree:
            trees_per_group = max(1, _CACHE_SIZE_IN_VALUES // ((n_splits + 1) * len(x)))
        for first in range(0, n_trees, trees_per_group):
            self._backpropagate_trees(
                slice(first, first + trees_per_group), features, y, feature_gradient
            )
        if feature_gradient is not None:
            self._network.backward(feature_gradient, to_input=False)

    def _backpropagate_trees(
        self, trees: slice, features: Floats, y: NDArray[Any], feature_gradient: Floats | None
    ) -> None:
        """Run the forward and backward passes of some trees, and add to `feature_gradient`."""
        weight, steepness = self._weight.value[trees], float(self._routing.steepness)
        tree_inputs = (
            features if self._uses_all_features else features.take(self._features[trees], axis=0)
        )
        split_values = routing_probabilities = weight @ tree_inputs
        kernels.apply_sigmoid(split_values, self._bias.value[trees], steepness)
        if self._frozen is not None:
            routing_probabilities = self._frozen[0] @ tree_inputs
            kernels.apply_sigmoid(routing_probabilities, self._frozen[1], steepness)
        n_trees, n_splits, n_rows = split_values.shape
        node_values = np.empty((2 * n_splits + 1, n_trees, n_rows), np.float32)
        kernels.route_forward(routing_probabilities, self._children, node_values)
        self._leaf_backward(node_values[n_splits:], y, trees)
        kernels.route_backward(
            split_values, self._children, node_values, steepness, self._bias.gradient[trees]
        )
        np.matmul(split_values, tree_inputs.swapaxes(-1, -2), out=self._weight.gradient[trees])
        if feature_gradient is not None:
            kernels.add_feature_gradients(
                feature_gradient, self._features[trees], weight.swapaxes(1, 2) @ split_values
            )


class _Parameter:
    """NumPy views of a torch parameter's value and gradient."""

    def __init__(self, parameter: Tensor) -> None:
        self.value: Floats = parameter.detach().numpy()
        self.gradient: Floats = parameter.grad.numpy()


class _ManualMLP:
    """The forward and backward passes of an `MLP`."""

    def __init__(self, module: MLP) -> None:
        self.layers = [
            (_Parameter(linear.weight), _Parameter(linear.bias)) for linear in module.linears
        ]
        self._dropout = module.dropout
        self._values: list[Floats] = []

    def forward(self, values: Floats, seed: int) -> Floats:
        self._values = [values]
        for weight, bias in self.layers:
            values = weight.value @ values
            kernels.relu_dropout_forward(values, bias.value, self._dropout, seed)
            self._values.append(values)
            # Advance the seed, so that each layer gets a different dropout mask.
            seed += values.size
        return values

    def backward(self, gradient: Floats, *, to_input: bool) -> Floats:
        for i, (weight, bias) in reversed(list(enumerate(self.layers))):
            kernels.relu_dropout_backward(
                gradient, self._values[i + 1], self._dropout, bias.gradient
            )
            np.matmul(gradient, self._values[i].T, out=weight.gradient)
            if i or to_input:
                gradient = weight.value.T @ gradient
        return gradient


LeafBackward = Callable[[Floats, NDArray[Any], slice], None]


def _leaf_backward_for(model: TreeModel) -> LeafBackward:
    """Return the backward pass of the part of the model that follows the routing.

    The function takes the leaf weights of some trees, and multiplies each in place by the loss's
    gradient with respect to it. It also writes the gradients of that part's own parameters.
    """
    if isinstance(model, DenseHead):
        return _dense_head_backward(model)
    n_trees, classes = model.routing.n_trees, np.arange(model.n_classes)

    def to_scaled_posteriors(leaf_weights: Floats, y: NDArray[Any], leaves: Floats) -> None:
        kernels.scaled_posteriors(leaf_weights, leaves, y, -1 / (len(y) * n_trees))

    def sum_by_class(leaf_weights: Floats, y: NDArray[Any]) -> Floats:
        return np.asarray(leaf_weights.swapaxes(0, 1) @ (y[:, None] == classes).astype(np.float32))

    if isinstance(model, SoftmaxLeaves):
        logits = _Parameter(model.logits)

        def backward_softmax_leaves(leaf_weights: Floats, y: NDArray[Any], trees: slice) -> None:
            leaves = _softmax(logits.value[trees], axis=2)
            to_scaled_posteriors(leaf_weights, y, leaves)
            sums = sum_by_class(leaf_weights, y)
            logits.gradient[trees] = sums - leaves * sums.sum(axis=2, keepdims=True)

        return backward_softmax_leaves
    leaves = model.leaves.numpy()
    counts = model.counts.numpy() if isinstance(model, EMTree) else None

    def backward_fixed_leaves(leaf_weights: Floats, y: NDArray[Any], trees: slice) -> None:
        to_scaled_posteriors(leaf_weights, y, leaves[trees])
        if counts is not None:
            counts[trees] -= sum_by_class(leaf_weights, y)

    return backward_fixed_leaves


def _dense_head_backward(model: DenseHead) -> LeafBackward:
    hidden = _ManualMLP(model.hidden)
    weight, bias = _Parameter(model.last.weight), _Parameter(model.last.bias)

    def backward(leaf_weights: Floats, y: NDArray[Any], trees: slice) -> None:
        weights = leaf_weights.reshape(-1, len(y))
        inputs = hidden.forward(weights, 0)
        errors = weight.value @ inputs + bias.value[:, None]
        if model.n_classes:
            errors = _softmax(errors, axis=0)
            errors[y, np.arange(len(y))] -= 1
            errors /= len(y)
        else:
            errors = (errors - y) * np.float32(2 / len(y))
        np.matmul(errors, inputs.T, out=weight.gradient)
        errors.sum(axis=1, out=bias.gradient)
        weights *= hidden.backward(np.dot(weight.value.T, errors), to_input=True)

    return backward


def _softmax(logits: Floats, axis: int) -> Floats:
    powers = np.exp(logits - logits.max(axis=axis, keepdims=True))
    return np.asarray(powers / powers.sum(axis=axis, keepdims=True))


def _flatten_parameters(model: TreeModel) -> tuple[Floats, Floats]:
    """Make the parameters views of one flat array, and their gradients views of another."""
    trainable = [parameter for parameter in model.parameters() if parameter.requires_grad]
    values = torch.cat([parameter.detach().flatten() for parameter in trainable])
    gradient, sizes = torch.zeros_like(values), [parameter.numel() for parameter in trainable]
    for parameter, value, its_gradient in zip(
        trainable, values.split(sizes), gradient.split(sizes), strict=True
    ):
        parameter.data, parameter.grad = value.view_as(parameter), its_gradient.view_as(parameter)
    return values.numpy(), gradient.numpy()
