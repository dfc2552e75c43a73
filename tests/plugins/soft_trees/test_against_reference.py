"""Compares the fast code with the plain reference in `support.soft_trees`.

Seed 0 gives deep trees, which the hand-written gradients process in several groups.
"""

import copy

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from grovebench_plugins.soft_trees import kernels, leaves
from grovebench_plugins.soft_trees.manual_gradients import (
    ManualGradientTrainer,
    supports_manual_gradients,
)
from grovebench_plugins.soft_trees.stumps import StumpConfig, fit_stump, grid_neighbours
from grovebench_plugins.soft_trees.training import AutogradTrainer
from support import soft_trees as reference
from support.soft_trees import KINDS, random_model


def gradients(model):
    return {name: p.grad.float() for name, p in model.named_parameters() if p.requires_grad}


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_losses_and_gradients(kind, seed):
    model, x, y = random_model(kind, seed)
    plain, manual = copy.deepcopy(model).double(), copy.deepcopy(model)
    expected = reference.loss(plain, x.double(), y.double() if kind == "values" else y)
    found = model.loss(x, y)
    (expected + found).backward()
    assert found.item() == pytest.approx(expected.item(), rel=1e-5)
    assert gradients(plain)["routing.weight"].abs().max() > 1e-4
    assert_close(gradients(model), gradients(plain), rtol=1e-3, atol=1e-6)
    assert supports_manual_gradients(manual, x) == (kind != "smoothed em")
    if kind != "smoothed em":
        ManualGradientTrainer(manual, x, y, 0).compute_gradient(x.numpy(), y.numpy(), 0)
        assert_close(gradients(manual), gradients(plain), rtol=1e-3, atol=1e-6)


@pytest.mark.parametrize("kind", ["softmax", "alternating", "em", "head"])
def test_an_epoch_by_hand_equals_one_by_autograd_and_adamw(kind):
    results = []
    for trainer_class in (ManualGradientTrainer, AutogradTrainer):
        model, x, y = random_model(kind, seed=1)
        sizes, initial = y.bincount().tolist(), model.routing.weight.detach().clone()
        with torch.no_grad():
            model.update_between_epochs(x, sizes)
            list(
                trainer_class(model, x, y, 0.1).run_epoch(
                    np.arange(37)[::-1].copy(), [0, 12, 24, 37], 0.01
                )
            )
            model.update_between_epochs(x, sizes)
        assert (model.routing.weight - initial).abs().max() > 0.01
        results.append(model.state_dict())
    assert_close(*results, rtol=1e-3, atol=1e-4)


def test_a_forest_predicts_the_mean_of_its_trees():
    model, x, _ = random_model("alternating")
    with torch.no_grad():
        trees = reference.each_tree(model.routing, reference.dense(model.network, x))
        assert_close(model.outputs(x), (torch.stack(trees) @ model.leaves).mean(dim=0))


@pytest.mark.parametrize("seed", range(6))
def test_a_leaf_update_is_equation_11_and_never_lowers_the_likelihood(seed, monkeypatch):
    monkeypatch.setattr(leaves, "_MAX_CACHED_VALUES", 2**26 if seed % 2 else 0)
    model, x, y = random_model("shallow", seed, n_rows=300)
    model.iterations = 2
    with torch.no_grad():
        trees, history = reference.each_tree(model.routing, x), []
        for _ in range(10):
            expected = model.leaves.clone()
            for _ in range(2):
                pairs = zip(trees, expected, strict=True)
                expected = torch.stack([reference.updated_leaves(*pair, y) for pair in pairs])
                history.append((torch.stack(trees) @ expected)[:, range(300), y].log().mean(dim=1))
            model.update_between_epochs(x, y.bincount().tolist())
            assert_close(model.leaves, expected)
    assert torch.stack(history).diff(dim=0).min() > -1e-6
    assert (history[-1] > history[0]).all()


def test_the_em_tree_normalises_posteriors_into_leaves_and_raises_its_steepness():
    model, x, y = random_model("em", seed=2)
    with torch.no_grad():
        counts = reference.posteriors(model, x, y).T @ torch.nn.functional.one_hot(y).float()
        model.update_between_epochs(x, [])
        model.loss(x, y)
        model.update_between_epochs(x, [])
    assert_close(model.leaves[0], counts / counts.sum(dim=1, keepdim=True))
    assert model.routing.steepness == pytest.approx(1.3)


@pytest.mark.parametrize("smoothing", [0.0, 0.05])
def test_a_stump_follows_the_papers_em(smoothing):
    torch.manual_seed(0)
    x, start, pairs = torch.randn(64, 4), torch.randn(5), grid_neighbours((2, 2))
    x, y = x - x.mean(dim=0), (x[:, 0] > 0).long() + (x[:, 1] > 0.5)
    split, leaves = start.clone().requires_grad_(), torch.full((2, 3), 1 / 3)
    adam = torch.optim.Adam([split], lr=0.01)

    def weights(rows, epoch):
        return reference.leaf_weights(x[rows], split[None, :4], split[4:], 1 + 0.1 * epoch)

    for epoch in range(5):
        before = weights(slice(None), epoch).detach()
        joint = before * leaves[:, y].T
        posteriors = joint / joint.sum(dim=1, keepdim=True)
        leaves = reference.updated_leaves(before, leaves, y)
        for rows in torch.arange(64).split(4) if epoch else ():
            adam.zero_grad()
            roughness = (split[pairs[:, 0]] - split[pairs[:, 1]]).square().sum()
            cross_entropy = -(posteriors[rows] * weights(rows, epoch).log()).sum(dim=1).mean()
            (cross_entropy + smoothing * roughness).backward()
            adam.step()
    settings = StumpConfig(3, 5, 4, 0.01, 1.0, 0.1, pairs, smoothing)
    fit_stump(x.numpy().copy(), y.numpy(), start.numpy(), settings)
    assert_close(start, split.detach(), rtol=1e-3, atol=1e-4)


def test_dropout_drops_the_given_fraction_and_masks_the_gradient():
    values, gradient = np.ones((2, 200, 500), np.float32)
    kernels.relu_dropout_forward(values, np.zeros(200, np.float32), 0.2, 7)
    kernels.relu_dropout_backward(gradient, values, 0.2, np.zeros(200, np.float32))
    assert set(np.unique(values)) == {0, 1.25}
    assert np.mean(values == 0) == pytest.approx(0.2, abs=0.005)
    assert np.array_equal(gradient, values)
