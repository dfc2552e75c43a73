"""The torch modules behind the estimators: a network, a routing layer, leaves and a loss."""

import copy
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from grovebench_plugins.soft_trees.kernels import MIN_LIKELIHOOD
from grovebench_plugins.soft_trees.leaves import normalise_counts, one_hot, update_leaves
from grovebench_plugins.soft_trees.networks import MLP
from grovebench_plugins.soft_trees.routing import RoutingLayer

_VALUES_PER_BATCH = 2**19


class TreeModel(nn.Module):
    """The interface that training uses.

    Targets are class numbers, or standardised values if `n_classes` is 0.
    """

    def __init__(self, network: nn.Module, routing: RoutingLayer, n_classes: int) -> None:
        super().__init__()
        self.network, self.routing, self.n_classes = network, routing, n_classes

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        """Return the mean training loss of a batch."""
        raise NotImplementedError

    def outputs(self, x: Tensor) -> Tensor:
        """Predict without gradients. The shape is (n_rows, n_classes), or (n_rows, 1)."""
        raise NotImplementedError

    def update_between_epochs(self, x: Tensor, class_sizes: Sequence[int]) -> None:
        """Do the updates that are not gradient steps, before the first epoch and after each.

        The rows of `x` are sorted by class, and `class_sizes` counts the rows of each class.
        """

    def leaf_weights(self, x: Tensor, *, position_invariant: bool = True) -> Tensor:
        """Return leaf weights of shape (n_leaves, n_trees, n_rows), without gradients."""
        return self.routing._leaf_weights_no_grad(
            self.network(x), position_invariant=position_invariant
        )

    @property
    def prediction_batch_size(self) -> int:
        """The number of rows to predict together: enough to fill a CPU's cache or occupy a GPU."""
        on_cpu = self.routing.weight.device.type == "cpu"
        max_values = _VALUES_PER_BATCH if on_cpu else 32 * _VALUES_PER_BATCH
        n_rows = max_values // (self.routing.n_trees * self.routing.n_leaves)
        return int(min(max(n_rows // 64 * 64, 64), 256 if on_cpu else 4096))


class LeafMixture(TreeModel):
    """A model whose leaves hold class distributions. Each tree has its own log-loss."""

    def distributions(self) -> Tensor:
        """Return the leaves' distributions, with shape (n_trees, n_leaves, n_classes)."""
        return self.leaves

    def joint(self, weights: Tensor, y: Tensor) -> Tensor:
        """Return each leaf's weight times the probability that it gives to the row's class."""
        return weights * (self.distributions() @ one_hot(y, self.n_classes).T).transpose(0, 1)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        likelihoods = self.joint(self.routing._leaf_weights(self.network(x)), y).sum(dim=0)
        return -(likelihoods + MIN_LIKELIHOOD).log().mean()

    def outputs(self, x: Tensor) -> Tensor:
        leaves = self.distributions().transpose(0, 1).flatten(0, 1)
        # With rows on the last axis, a row's rounding does not depend on its position in the batch.
        return (leaves.T @ self.leaf_weights(x).flatten(0, 1)).T / self.routing.n_trees


class SoftmaxLeaves(LeafMixture):
    """Each leaf is a softmax over logits, which are trained by gradient descent."""

    def __init__(self, network: nn.Module, routing: RoutingLayer, n_classes: int) -> None:
        super().__init__(network, routing, n_classes)
        self.logits = nn.Parameter(0.1 * torch.randn(routing.n_trees, routing.n_leaves, n_classes))

    def distributions(self) -> Tensor:
        return self.logits.softmax(dim=2)


class AlternatingLeaves(LeafMixture):
    """The leaves are fixed during each epoch, and are updated by EM between epochs."""

    def __init__(
        self, network: nn.Module, routing: RoutingLayer, n_classes: int, iterations: int, warm: bool
    ) -> None:
        super().__init__(network, routing, n_classes)
        self.iterations, self.warm = iterations, warm
        size = (routing.n_trees, routing.n_leaves, n_classes)
        self.register_buffer("leaves", torch.full(size, 1 / n_classes))

    def update_between_epochs(self, x: Tensor, class_sizes: Sequence[int]) -> None:
        if not self.warm:
            self.leaves.fill_(1 / self.n_classes)
        # The weights are only summed over the rows, so the faster product is good enough.
        weights = partial(self.leaf_weights, position_invariant=False)
        update_leaves(
            self.leaves, weights, x, class_sizes, self.prediction_batch_size, self.iterations
        )


class EMTree(LeafMixture):
    """A single tree trained by EM, which predicts by hard routing.

    The leaf posteriors are fixed during each epoch. Storing them for every row and leaf would take
    too much memory, so they are recomputed from `frozen`, a copy of the splits at the start of the
    epoch.
    """

    def __init__(
        self,
        routing: RoutingLayer,
        leaves: Tensor,
        steepness_gain: float,
        neighbours: Tensor,
        smoothing: float,
    ) -> None:
        super().__init__(MLP(routing.in_features), routing, leaves.shape[2])
        self.steepness_gain, self.smoothing, self._is_started = steepness_gain, smoothing, False
        self.frozen = copy.deepcopy(routing).requires_grad_(False)
        self.register_buffer("leaves", leaves)
        self.register_buffer("counts", torch.zeros_like(leaves), persistent=False)
        self.register_buffer("neighbours", neighbours, persistent=False)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        with torch.no_grad():
            joint = self.joint(self.frozen._leaf_weights(x), y)
            posteriors = joint / (joint.sum(dim=0) + MIN_LIKELIHOOD)
            self.counts += posteriors.transpose(0, 1) @ one_hot(y, self.n_classes) / len(x)
        loss = -(posteriors * self.routing._log_leaf_weights(x)).sum() / len(x)
        if self.smoothing:
            one, other = (self.routing.weight[:, :, pixels] for pixels in self.neighbours.T)
            loss = loss + self.smoothing * (one - other).square().sum()
        return loss

    def update_between_epochs(self, x: Tensor, class_sizes: Sequence[int]) -> None:
        if self._is_started:
            self.leaves.copy_(normalise_counts(self.counts, self.leaves))
            self.counts.zero_()
            self.frozen.load_state_dict(self.routing.state_dict())
            steepness = self.routing.steepness + self.steepness_gain
            self.routing.steepness = self.frozen.steepness = steepness
        self._is_started = True

    def outputs(self, x: Tensor) -> Tensor:
        return self.leaves[0, self.routing.hard(x)[:, 0]]


class DenseHead(TreeModel):
    """A model in which the leaf weights are the inputs of a dense network."""

    def __init__(
        self, network: nn.Module, routing: RoutingLayer, n_classes: int, widths: Sequence[int]
    ) -> None:
        super().__init__(network, routing, n_classes)
        self.hidden = MLP(routing.n_leaves * routing.n_trees, widths)
        self.last = nn.Linear(self.hidden.width, n_classes or 1)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        scores = self._scores(self.routing._leaf_weights(self.network(x)))
        if not self.n_classes:
            return (scores[:, 0] - y).square().mean()
        return -(scores.log_softmax(dim=1) * one_hot(y, self.n_classes)).sum() / len(x)

    def outputs(self, x: Tensor) -> Tensor:
        scores = self._scores(self.leaf_weights(x))
        return scores.softmax(dim=1) if self.n_classes else scores

    def _scores(self, weights: Tensor) -> Tensor:
        return self.last(self.hidden(weights.flatten(0, 1).T))
