"""A plain reference for the soft models' losses, one tree at a time, and random test models."""

import numpy as np
import pytest
import torch

from grovebench_plugins import soft_trees
from grovebench_plugins.soft_trees import RoutingLayer, models
from grovebench_plugins.soft_trees.networks import MLP
from grovebench_plugins.soft_trees.stumps import grid_neighbours

ESTIMATORS = [getattr(soft_trees, name) for name in soft_trees.__all__ if name != "RoutingLayer"]
KINDS = ["softmax", "alternating", "shallow", "em", "smoothed em", "head", "deep head", "values"]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def leaf_weights(x, weight, bias, steepness=1.0):
    """Return one full tree's leaf weights, with shape (n_rows, n_leaves)."""
    right = torch.sigmoid(steepness * (x @ weight.T + bias))
    both = torch.stack([1 - right, right], dim=2)
    weights = x.new_ones(len(x), 1)
    while (width := weights.shape[1]) <= len(weight):
        weights = (weights[:, :, None] * both[:, width - 1 : 2 * width - 1]).flatten(1)
    return weights


def each_tree(routing, x):
    trees = zip(routing.features, routing.weight, routing.bias, strict=True)
    return [leaf_weights(x[:, seen], *split, routing.steepness) for seen, *split in trees]


def dense(layers, x):
    for linear in layers.linears:
        x = linear(x).relu()
    return x


def loss(model, x, y):
    trees = each_tree(model.routing, dense(model.network, x))
    if isinstance(model, models.DenseHead):
        scores = model.last(dense(model.hidden, torch.stack(trees, dim=2).flatten(1)))
        if model.n_classes:
            return torch.nn.functional.cross_entropy(scores, y)
        return torch.nn.functional.mse_loss(scores[:, 0], y)
    if isinstance(model, models.EMTree):
        roughness = sum(
            (model.routing.weight[0, :, one] - model.routing.weight[0, :, other]).square().sum()
            for one, other in model.neighbours
        )
        cross_entropy = -(posteriors(model, x, y) * trees[0].log()).sum(dim=1).mean()
        return cross_entropy + model.smoothing * roughness
    pairs = zip(trees, model.distributions(), strict=True)
    losses = [torch.nn.functional.nll_loss((mu @ leaves).log(), y) for mu, leaves in pairs]
    return sum(losses) / len(losses)


def posteriors(model, x, y):
    joint = each_tree(model.frozen, x)[0] * model.leaves[0][:, y].T
    return joint / joint.sum(dim=1, keepdim=True)


def updated_leaves(weights, leaves, y):
    """Equation 11 of Kontschieder et al., for one tree."""
    likelihoods = (weights @ leaves)[torch.arange(len(y)), y]
    is_class = torch.nn.functional.one_hot(y, leaves.shape[1]).to(weights.dtype)
    counts = leaves * ((weights / likelihoods[:, None]).T @ is_class)
    return counts / counts.sum(dim=1, keepdim=True)


def random_model(kind, seed=0, n_rows=37):
    """A model with random parameters, and rows for it that are sorted by class."""
    torch.manual_seed(seed)
    depth = int(np.random.default_rng(seed).integers(1, 6)) if seed else 9
    x, y = torch.randn(n_rows, 6), torch.randint(3, (n_rows,)).sort().values
    network = MLP(6, () if kind in ("softmax", "shallow") else (7, 6))
    forest = RoutingLayer(6, depth, n_trees=5, feature_fraction=0.5, steepness=1.3)
    if kind == "softmax":
        model = models.SoftmaxLeaves(network, RoutingLayer(6, depth), 3)
    elif kind in ("alternating", "shallow"):
        model = models.AlternatingLeaves(network, forest, 3, iterations=1, warm=True)
    elif kind.endswith("em"):
        tree, pairs = RoutingLayer(6, depth, steepness=1.2), torch.tensor(grid_neighbours((2, 3)))
        smoothing = 0.0 if kind == "em" else 0.1
        model = models.EMTree(tree, torch.ones(1, 2**depth, 3), 0.1, pairs, smoothing)
    else:
        n_classes = 0 if kind == "values" else 3
        widths = [4] if kind == "deep head" else []
        model = models.DenseHead(network, forest, n_classes, widths)
        if kind == "values":
            y = torch.randn(n_rows)
    with torch.no_grad():
        for parameter in model.parameters():
            parameter += 0.2 * torch.randn_like(parameter)
        if hasattr(model, "leaves"):
            model.leaves.copy_(torch.randn_like(model.leaves).softmax(dim=2))
    return model, x, y
