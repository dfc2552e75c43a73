"""The CPU's inner loops. Rows are the last axis, so that every loop uses vector instructions.

`turns` is trees by splits by rows: first logits, then the chances of going right, and at last the
loss's gradient by the logits. `reach` is nodes by trees by rows: first each node's weight, and then
its flow, which is the sum over the leaves below of weight times the loss's gradient by that weight.
"""

import numpy as np
from numpy import float32, uint32
from numpy.typing import NDArray

from grovebench_plugins.compiling import fastmath_kernel

Floats = NDArray[np.float32]
Integers = NDArray[np.int64]
SMALLEST_LIKELIHOOD = 1e-20


def squash(turns: Floats, bias: Floats, steepness: float) -> None:
    """The sigmoid. NumPy's exp uses vector instructions, and Numba's does not."""
    _exponents(turns, bias, steepness)
    _chances(np.exp(turns, out=turns).reshape(-1))


@fastmath_kernel
def _exponents(turns: Floats, bias: Floats, steepness: float) -> None:
    for tree in range(turns.shape[0]):
        for split in range(turns.shape[1]):
            shift, scale = bias[tree, split], float32(-steepness)
            for row in range(turns.shape[2]):
                exponent = (turns[tree, split, row] + shift) * scale
                turns[tree, split, row] = min(max(exponent, float32(-40)), float32(40))


@fastmath_kernel
def _chances(odds_against: Floats) -> None:
    for at in range(len(odds_against)):
        odds_against[at] = float32(1) / (float32(1) + odds_against[at])


@fastmath_kernel
def descend(turns: Floats, children: Integers, reach: Floats) -> None:
    reach[0] = 1
    for split in range(turns.shape[1]):
        left, right = np.uint64(children[split, 0]), np.uint64(children[split, 1])
        for tree in range(turns.shape[0]):
            for row in range(turns.shape[2]):
                weight = reach[split, tree, row]
                goes_right = weight * turns[tree, split, row]
                reach[left, tree, row] = weight * (float32(1) - turns[tree, split, row])
                reach[right, tree, row] = goes_right


@fastmath_kernel
def ascend(
    turns: Floats, children: Integers, reach: Floats, steepness: float, bias_gradient: Floats
) -> None:
    for split in range(turns.shape[1] - 1, -1, -1):
        left, right = np.uint64(children[split, 0]), np.uint64(children[split, 1])
        for tree in range(turns.shape[0]):
            total = float32(0)
            for row in range(turns.shape[2]):
                on_right = reach[right, tree, row]
                flow = reach[left, tree, row] + on_right
                gradient = float32(steepness) * (on_right - flow * turns[tree, split, row])
                reach[split, tree, row], turns[tree, split, row] = flow, gradient
                total += gradient
            bias_gradient[tree, split] = total


@fastmath_kernel
def likelihood_flow(at_leaves: Floats, leaves: Floats, labels: Integers, scale: float) -> None:
    """Turn the leaves' weights into `scale` times their posteriors, given each row's class."""
    n_leaves, n_trees, n_rows = at_leaves.shape
    likelihoods, of_row = np.empty(n_rows, float32), np.empty(n_rows, float32)
    for tree in range(n_trees):
        likelihoods[:] = SMALLEST_LIKELIHOOD
        for leaf in range(n_leaves):
            for row in range(n_rows):
                of_row[row] = leaves[tree, leaf, np.uint64(labels[row])]
            for row in range(n_rows):
                joint = at_leaves[leaf, tree, row] * of_row[row]
                at_leaves[leaf, tree, row] = joint
                likelihoods[row] += joint
        for row in range(n_rows):
            likelihoods[row] = float32(scale) / likelihoods[row]
        for leaf in range(n_leaves):
            for row in range(n_rows):
                at_leaves[leaf, tree, row] *= likelihoods[row]


@fastmath_kernel
def activate(values: Floats, bias: Floats, dropout: float, seed: int) -> None:
    """Add the bias, then ReLU, then dropout by a hash of the place and the seed."""
    limit, scale = uint32(dropout * 2.0**32), float32(1 / (1 - dropout))
    for unit in range(values.shape[0]):
        shift, start = bias[unit], uint32(seed + unit * values.shape[1])
        for row in range(values.shape[1]):
            bits = uint32(uint32(start + uint32(row)) * uint32(0x9E3779B1))
            bits = uint32(uint32(bits ^ uint32(bits >> uint32(15))) * uint32(0x85EBCA6B))
            bits = uint32(uint32(bits ^ uint32(bits >> uint32(13))) * uint32(0xC2B2AE35))
            value = max(values[unit, row] + shift, float32(0)) * scale
            values[unit, row] = value if bits >= limit else float32(0)


@fastmath_kernel
def deactivate(gradient: Floats, values: Floats, dropout: float, bias_gradient: Floats) -> None:
    """Take a gradient back through `activate`."""
    scale = float32(1 / (1 - dropout))
    for unit in range(values.shape[0]):
        total = float32(0)
        for row in range(values.shape[1]):
            passed = gradient[unit, row] * (scale if values[unit, row] > 0 else float32(0))
            gradient[unit, row] = passed
            total += passed
        bias_gradient[unit] = total


@fastmath_kernel
def add_to_features(total: Floats, features: Integers, of_trees: Floats) -> None:
    for tree in range(features.shape[0]):
        for at in range(features.shape[1]):
            feature = np.uint64(features[tree, at])
            for row in range(total.shape[1]):
                total[feature, row] += of_trees[tree, at, row]


@fastmath_kernel
def adamw(
    values: Floats, gradient: Floats, moments: Floats, step: int, rate: float, weight_decay: float
) -> None:
    """As torch's, with its default betas and epsilon."""
    kept, size = float32(1 - rate * weight_decay), float32(rate / (1 - 0.9**step))
    unbias = float32(1 / (1 - 0.999**step))
    for at in range(len(values)):
        mean = float32(0.9) * moments[0, at] + float32(0.1) * gradient[at]
        square = float32(0.999) * moments[1, at] + float32(0.001) * gradient[at] * gradient[at]
        moments[0, at], moments[1, at] = mean, square
        values[at] = kept * values[at] - size * mean / (np.sqrt(square * unbias) + float32(1e-8))
