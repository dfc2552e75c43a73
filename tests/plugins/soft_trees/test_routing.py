import pytest
import torch
from torch.testing import assert_close

from grovebench_plugins.soft_trees import RoutingLayer
from support.soft_trees import each_tree

# The root's left child has a leaf and a split below it. Nodes 4 to 8 are the leaves.
FIVE_LEAVES = [[1, 2], [4, 3], [7, 8], [5, 6]]


def with_and_without_kernels(layer, x):
    with torch.no_grad():
        return layer(x), layer._leaf_weights_no_grad(x).permute(2, 1, 0)


def test_the_five_leaf_vector():
    layer = RoutingLayer(1, children=FIVE_LEAVES)
    layer.bias.data[0] = torch.logit(1 - torch.tensor([0.9, 0.2, 0.3, 0.9]))
    for weights in with_and_without_kernels(layer, torch.zeros(1, 1)):
        assert weights[0, 0].tolist() == pytest.approx([0.18, 0.648, 0.072, 0.03, 0.07], abs=1e-6)
    assert layer.hard(torch.zeros(1, 1)).item() == 1


@pytest.mark.parametrize("depth", range(13))
def test_leaf_weights_sum_to_one_and_equal_the_reference(depth):
    torch.manual_seed(depth)
    layer = RoutingLayer(8, depth, n_trees=3, feature_fraction=0.6)
    x = torch.randn(6, 8) * torch.tensor([0, 1, 1, 3, 1e3, 1e9])[:, None]
    for weights in with_and_without_kernels(layer, x):
        assert weights.shape == (6, 3, 2**depth)
        assert_close(weights.sum(dim=2), torch.ones(6, 3))
        assert_close(weights[:4], torch.stack(each_tree(layer, x[:4]), dim=1))


@pytest.mark.parametrize("tree", [{"depth": 1}, {"depth": 6}, {"children": FIVE_LEAVES}])
def test_hard_routing_is_the_limit_of_soft(tree):
    torch.manual_seed(0)
    layer, x = RoutingLayer(5, n_trees=4, feature_fraction=0.8, **tree), torch.randn(200, 5)
    hard, gaps = torch.nn.functional.one_hot(layer.hard(x), layer.n_leaves), []
    for layer.steepness in (1, 10, 100, 1e7):
        gaps.append((layer(x) - hard).abs().mean().item())
    assert gaps == sorted(gaps, reverse=True)
    assert gaps[-1] < 1e-6 < 0.01 < gaps[0]


def test_it_is_a_layer_for_other_networks():
    def network():
        return torch.nn.Sequential(torch.nn.Linear(3, 6), RoutingLayer(6, 2, feature_fraction=0.5))

    one, other = network().double(), network().double()
    x = torch.randn(2, 5, 3, dtype=torch.float64, requires_grad=True)
    other.load_state_dict(one.state_dict())
    assert one(x).shape == (2, 5, 1, 4)
    assert_close(one(x), other(x))
    assert torch.autograd.gradcheck(one, x)


def test_bad_arguments_are_refused():
    with pytest.raises(ValueError, match="either a depth or"):
        RoutingLayer(3)
    with pytest.raises(ValueError, match="numbers 1 to 4, each once"):
        RoutingLayer(3, children=[[1, 2], [2, 3]])
    with pytest.raises(ValueError, match=r"expected 3 features, not the shape \(3, 4\)"):
        RoutingLayer(3, 2)(torch.zeros(3, 4))
