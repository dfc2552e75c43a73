"""A network, its routing and what follows the leaves, as the loss that each model minimises."""

import copy
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from grovebench_plugins.soft_trees.kernels import SMALLEST_LIKELIHOOD
from grovebench_plugins.soft_trees.leaves import leaves_from, one_hot, update_leaves
from grovebench_plugins.soft_trees.networks import Layers
from grovebench_plugins.soft_trees.routing import RoutingLayer

_VALUES_AT_ONCE = 2**19


class TreeModel(nn.Module):
    """Targets are class numbers, or scaled values if `n_classes` is 0."""

    def __init__(self, network: nn.Module, routing: RoutingLayer, n_classes: int) -> None:
        super().__init__()
        self.network, self.routing, self.n_classes = network, routing, n_classes

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        raise NotImplementedError

    def outputs(self, x: Tensor) -> Tensor:
        """Rows by probabilities, or by one value. It has no gradient."""
        raise NotImplementedError

    def settle(self, x: Tensor, class_sizes: Sequence[int]) -> None:
        """What is learnt between epochs, and before the first, from rows sorted by class."""

    def leaf_weights(self, x: Tensor, *, evenly: bool = True) -> Tensor:
        """Leaves by trees by rows. It has no gradient."""
        return self.routing._by_leaf_quickly(self.network(x), evenly=evenly)

    @property
    def rows_at_once(self) -> int:
        """As many as keep a CPU's work in its cache, or a GPU busy."""
        on_cpu = self.routing.weight.device.type == "cpu"
        fitting = (
            _VALUES_AT_ONCE
            * (1 if on_cpu else 32)
            // (self.routing.n_trees * self.routing.n_leaves)
        )
        return int(min(max(fitting // 64 * 64, 64), 256 if on_cpu else 4096))


class Mixture(TreeModel):
    """Each leaf has a distribution over the classes, and each tree has its own log-loss."""

    def distributions(self) -> Tensor:
        """Trees by leaves by classes."""
        return self.leaves

    def joint(self, weights: Tensor, y: Tensor) -> Tensor:
        """Each leaf's weight times its chance of the row's class."""
        return weights * (self.distributions() @ one_hot(y, self.n_classes).T).transpose(0, 1)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        likelihoods = self.joint(self.routing._by_leaf(self.network(x)), y).sum(dim=0)
        return -(likelihoods + SMALLEST_LIKELIHOOD).log().mean()

    def outputs(self, x: Tensor) -> Tensor:
        leaves = self.distributions().transpose(0, 1).flatten(0, 1)
        # With rows on the last axis, a row is rounded alike wherever it stands.
        return (leaves.T @ self.leaf_weights(x).flatten(0, 1)).T / self.routing.n_trees


class SoftmaxLeaves(Mixture):
    def __init__(self, network: nn.Module, routing: RoutingLayer, n_classes: int) -> None:
        super().__init__(network, routing, n_classes)
        self.logits = nn.Parameter(0.1 * torch.randn(routing.n_trees, routing.n_leaves, n_classes))

    def distributions(self) -> Tensor:
        return self.logits.softmax(dim=2)


class AlternatingLeaves(Mixture):
    """The leaves stand still for an epoch, and then the routing stands still for them."""

    def __init__(
        self, network: nn.Module, routing: RoutingLayer, n_classes: int, iterations: int, warm: bool
    ) -> None:
        super().__init__(network, routing, n_classes)
        self.iterations, self.warm = iterations, warm
        size = (routing.n_trees, routing.n_leaves, n_classes)
        self.register_buffer("leaves", torch.full(size, 1 / n_classes))

    def settle(self, x: Tensor, class_sizes: Sequence[int]) -> None:
        if not self.warm:
            self.leaves.fill_(1 / self.n_classes)
        weights = partial(self.leaf_weights, evenly=False)  # they are only summed over the rows
        update_leaves(self.leaves, weights, x, class_sizes, self.rows_at_once, self.iterations)


class ExpectationMaximisation(Mixture):
    """One tree, whose posteriors are held fixed for an epoch. It predicts by hard routing.

    Rows by leaves would be too much to store, so `frozen` keeps the splits that gave them.
    """

    def __init__(
        self,
        routing: RoutingLayer,
        leaves: Tensor,
        gain: float,
        neighbours: Tensor,
        smoothing: float,
    ) -> None:
        super().__init__(Layers(routing.in_features), routing, leaves.shape[2])
        self.gain, self.smoothing, self._is_started = gain, smoothing, False
        self.frozen = copy.deepcopy(routing).requires_grad_(False)
        self.register_buffer("leaves", leaves)
        self.register_buffer("counts", torch.zeros_like(leaves), persistent=False)
        self.register_buffer("neighbours", neighbours, persistent=False)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        with torch.no_grad():
            joint = self.joint(self.frozen._by_leaf(x), y)
            posteriors = joint / (joint.sum(dim=0) + SMALLEST_LIKELIHOOD)
            self.counts += posteriors.transpose(0, 1) @ one_hot(y, self.n_classes) / len(x)
        loss = -(posteriors * self.routing._log_by_leaf(x)).sum() / len(x)
        if self.smoothing:
            one, other = (self.routing.weight[:, :, pixels] for pixels in self.neighbours.T)
            loss = loss + self.smoothing * (one - other).square().sum()
        return loss

    def settle(self, x: Tensor, class_sizes: Sequence[int]) -> None:
        if self._is_started:
            self.leaves.copy_(leaves_from(self.counts, self.leaves))
            self.counts.zero_()
            self.frozen.load_state_dict(self.routing.state_dict())
            self.routing.steepness = self.frozen.steepness = self.routing.steepness + self.gain
        self._is_started = True

    def outputs(self, x: Tensor) -> Tensor:
        return self.leaves[0, self.routing.hard(x)[:, 0]]


class DenseHead(TreeModel):
    """The leaves' weights are the features of a dense network."""

    def __init__(
        self, network: nn.Module, routing: RoutingLayer, n_classes: int, widths: Sequence[int]
    ) -> None:
        super().__init__(network, routing, n_classes)
        self.hidden = Layers(routing.n_leaves * routing.n_trees, widths)
        self.last = nn.Linear(self.hidden.width, n_classes or 1)

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        scores = self._scores(self.routing._by_leaf(self.network(x)))
        if not self.n_classes:
            return (scores[:, 0] - y).square().mean()
        return -(scores.log_softmax(dim=1) * one_hot(y, self.n_classes)).sum() / len(x)

    def outputs(self, x: Tensor) -> Tensor:
        scores = self._scores(self.leaf_weights(x))
        return scores.softmax(dim=1) if self.n_classes else scores

    def _scores(self, weights: Tensor) -> Tensor:
        return self.last(self.hidden(weights.flatten(0, 1).T))
