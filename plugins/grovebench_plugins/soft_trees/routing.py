"""The routing that all the soft trees and forests share."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from grovebench_plugins.soft_trees import kernels
from grovebench_plugins.soft_trees.structure import checked_tree, full_tree, levels_of


class RoutingLayer(nn.Module):
    """Maps `(..., in_features)` to `(..., n_trees, n_leaves)`: each tree's weights of its leaves.

    A split sends a row right with the chance sigmoid(steepness * (weight . x + bias)), and a
    leaf's weight is the product of the chances on its path. A tree's weights sum to 1.

    Args:
        depth: Of full trees, which have 2 ** depth leaves.
        feature_fraction: Each tree sees its own random share of the features.
        children: In place of `depth`, each split's left and right child. With S splits, the
            numbers from S up are the leaves.
    """

    def __init__(
        self,
        in_features: int,
        depth: int | None = None,
        *,
        n_trees: int = 1,
        feature_fraction: float = 1.0,
        steepness: float = 1.0,
        children: Any = None,
    ) -> None:
        super().__init__()
        if (depth is None) == (children is None):
            raise ValueError("give either a depth or the children of each split")
        if min(in_features, n_trees) < 1 or (depth or 0) < 0 or not 0 < feature_fraction <= 1:
            raise ValueError(
                "in_features and n_trees must be at least 1, depth at least 0, "
                "and feature_fraction above 0 and at most 1"
            )
        self._tree = checked_tree(children) if depth is None else full_tree(depth)
        levels = levels_of(self._tree)
        self.in_features, self.n_trees, self.steepness = in_features, n_trees, steepness
        self.depth, self.n_leaves = len(levels), len(self._tree) + 1
        self._level_sizes = [level.shape[1] for level in levels]

        n_seen = n_features_seen(in_features, feature_fraction)
        self.weight = nn.Parameter(torch.empty(n_trees, len(self._tree), n_seen))
        self.bias = nn.Parameter(torch.zeros(n_trees, len(self._tree)))
        nn.init.uniform_(self.weight, -(n_seen**-0.5), n_seen**-0.5)
        drawn = torch.rand(n_trees, in_features).argsort(dim=1)[:, :n_seen]
        self.register_buffer("features", drawn.sort(dim=1).values)
        paths = np.concatenate([np.zeros((2, 0), np.int64), *levels], axis=1)
        self.register_buffer("_paths", torch.tensor(paths), persistent=False)
        self.register_buffer("_children", torch.tensor(self._tree), persistent=False)

    def forward(self, x: Tensor) -> Tensor:
        weights = self._by_leaf(self._as_rows(x)).permute(2, 1, 0)
        return weights.reshape(*x.shape[:-1], self.n_trees, self.n_leaves)

    def hard(self, x: Tensor) -> Tensor:
        """`(..., n_trees)`: the leaf at the end of the likelier turns. It costs one path a tree."""
        n_splits, seen = self.n_leaves - 1, self._as_rows(x)[:, self.features]
        trees = torch.arange(self.n_trees, device=x.device)
        nodes = torch.zeros(seen.shape[:2], dtype=torch.long, device=x.device)
        for _ in range(self.depth):
            splits = nodes.clamp(max=n_splits - 1)
            logits = (self.weight[trees, splits] * seen).sum(dim=2) + self.bias[trees, splits]
            nodes = torch.where(
                nodes < n_splits, self._children[splits, (logits > 0).long()], nodes
            )
        return (nodes - n_splits).reshape(*x.shape[:-1], self.n_trees)

    def extra_repr(self) -> str:
        return f"in_features={self.in_features}, n_trees={self.n_trees}, n_leaves={self.n_leaves}"

    def _as_rows(self, x: Tensor) -> Tensor:
        if x.shape[-1] != self.in_features:
            raise ValueError(
                f"expected {self.in_features} features, not the shape {tuple(x.shape)}"
            )
        return x.reshape(-1, self.in_features)

    def _by_leaf(self, rows: Tensor) -> Tensor:
        """Leaves by trees by rows."""
        logits = self._logits(rows)
        return self._along_paths(torch.sigmoid(-logits), torch.sigmoid(logits), torch.mul, 1)

    def _by_leaf_quickly(self, rows: Tensor, *, evenly: bool = True) -> Tensor:
        """The same without a gradient, which the CPU has kernels for.

        `evenly` rounds a row alike wherever it stands, which NumPy's product does not on AVX2.
        """
        if rows.device.type != "cpu":
            return self._by_leaf(rows)
        seen = rows.numpy().T
        if self.weight.shape[2] < self.in_features:
            seen = np.ascontiguousarray(seen).take(self.features.numpy(), axis=0)
        weight = self.weight.detach()
        turns = (weight @ torch.from_numpy(seen)).numpy() if evenly else weight.numpy() @ seen
        reach = np.empty((2 * self.n_leaves - 1, self.n_trees, len(rows)), np.float32)
        kernels.squash(turns, self.bias.detach().numpy(), float(self.steepness))
        kernels.descend(turns, self._tree, reach)
        return torch.from_numpy(reach[self.n_leaves - 1 :])

    def _log_by_leaf(self, rows: Tensor) -> Tensor:
        logits, log_sigmoid = self._logits(rows), nn.functional.logsigmoid
        return self._along_paths(log_sigmoid(-logits), log_sigmoid(logits), torch.add, 0)

    def _logits(self, rows: Tensor) -> Tensor:
        """Splits by trees by rows."""
        weight = self.weight
        if weight.shape[2] < self.in_features:
            # One product with zeros in it: a GPU would sum the gradient of indexing in any order.
            places = self.features[:, None, :].expand_as(weight)
            weight = weight.new_zeros(*weight.shape[:2], self.in_features).scatter(
                2, places, weight
            )
        products = (weight.flatten(0, 1) @ rows.T).unflatten(0, weight.shape[:2])
        return (self.steepness * (products + self.bias[:, :, None])).transpose(0, 1)

    def _along_paths(
        self, left: Tensor, right: Tensor, join: Callable[[Tensor, Tensor], Tensor], neutral: int
    ) -> Tensor:
        level = left.new_full((1, *left.shape[1:]), neutral)
        branches = torch.cat([left, right, level]).index_select(0, self._paths[1])
        sizes = self._level_sizes
        if not sizes:
            return level
        for parents, taken in zip(self._paths[0].split(sizes), branches.split(sizes), strict=True):
            level = join(level.index_select(0, parents), taken)
        return level


def n_features_seen(in_features: int, feature_fraction: float) -> int:
    return max(1, round(in_features * feature_fraction))
