"""Grows decision trees, and predicts with them.

A node is one 64-bit integer. From the highest bits down, a split node holds the index of its left
child (32 bits), its feature (24 bits) and its threshold, which is the last bin that goes left (8
bits). The right child is stored directly after the left one.

A leaf is negative. A leaf with a single class is stored as `~label`. Any other leaf, including
every regression leaf, is called mixed and is stored as `~(n_classes + row)`, where `row` indexes
the tree's array of leaf values.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from grovebench_plugins.compiling import inline_helper, kernel
from grovebench_plugins.gcforest.examples import (
    Floats,
    Integers,
    Target,
    Uint64s,
    label_of,
    offset_of,
    value_of,
    weight_of,
)
from grovebench_plugins.gcforest.samples import Samples
from grovebench_plugins.gcforest.splitting import TreeParams, choose_split, random_split
from grovebench_plugins.gcforest.workspace import Workspace, new_workspace

# Prediction moves about this many examples down a tree together.
_BATCH_SIZE = 512


@kernel
def grow_tree(
    samples: Samples,
    positions: NDArray[np.float32],
    target: Target,
    params: TreeParams,
    examples: Uint64s,
    rng_state: Uint64s,
    gains: Floats,
) -> tuple[Integers, NDArray[np.float32]]:
    """Return a tree's nodes and leaf values. Add each feature's impurity decrease to `gains`."""
    size = len(examples)
    workspace, stack = new_workspace(samples, size, target.n_classes), np.zeros((64, 4), np.int64)
    nodes, mixed_leaves = np.empty(2 * size, np.int64), np.empty((size, 2), np.int64)
    n_nodes, n_mixed = _grow(
        samples,
        positions,
        target,
        params,
        examples,
        rng_state,
        gains,
        workspace,
        nodes,
        mixed_leaves,
        stack,
    )
    leaf_values = _leaf_values(examples, mixed_leaves[:n_mixed], target, samples.step)
    return nodes[:n_nodes].copy(), leaf_values


@inline_helper
def _grow(
    samples: Samples,
    positions: NDArray[np.float32],
    target: Target,
    params: TreeParams,
    all_examples: Uint64s,
    rng_state: Uint64s,
    gains: Floats,
    workspace: Workspace,
    nodes: Integers,
    mixed_leaves: Integers,
    stack: Integers,
) -> tuple[int, int]:
    """Grow the tree depth first, and return the numbers of nodes and of mixed leaves.

    Each row of `stack` is a node still to be split: its index, the start and end of its examples,
    and its depth. Each row of `mixed_leaves` receives the start and end of a leaf's examples.
    """
    stack_size, n_nodes, n_mixed = 1, 1, 0
    stack[0, 2] = len(all_examples)
    while stack_size:
        stack_size -= 1
        node, start = stack[stack_size, 0], stack[stack_size, 1]
        end, depth = stack[stack_size, 2], stack[stack_size, 3]
        examples = all_examples[start:end]
        is_pure = _is_pure(examples, target, samples.step)
        if is_pure and target.n_classes:
            nodes[node] = ~np.int64(label_of(examples[0]))
            continue
        feature, threshold, gain = -1, 0, 0.0
        if not is_pure and depth < params.max_depth and end - start >= params.min_split:
            if params.random_thresholds and params.n_candidates == params.min_leaf == 1:
                feature, threshold, gain = random_split(
                    samples, positions, examples, rng_state, workspace
                )
            else:
                feature, threshold, gain = choose_split(
                    samples, positions, target, params, examples, rng_state, workspace
                )
        if feature < 0:
            nodes[node] = ~(target.n_classes + n_mixed)
            mixed_leaves[n_mixed, 0], mixed_leaves[n_mixed, 1] = start, end
            n_mixed += 1
            continue
        column = samples.bins[samples.feature_offsets[feature] :]
        middle = start + _partition(column, threshold, examples, workspace)
        gains[feature] += gain
        nodes[node] = n_nodes << 32 | feature << 8 | threshold
        for side in range(2):
            # The smaller child is popped first, which bounds the stack at log2(n_examples) rows.
            row = stack_size + (side == (end - middle < middle - start))
            stack[row, 0], stack[row, 3] = n_nodes + side, depth + 1
            stack[row, 1], stack[row, 2] = (middle, end) if side else (start, middle)
        n_nodes, stack_size = n_nodes + 2, stack_size + 2
    return n_nodes, n_mixed


@inline_helper
def _is_pure(examples: Uint64s, target: Target, step: int) -> bool:
    for i in range(1, len(examples)):
        if target.n_classes:
            if label_of(examples[i]) != label_of(examples[0]):
                return False
        else:
            first_value = value_of(examples[0], target.values, step)
            if value_of(examples[i], target.values, step) != first_value:
                return False
    return True


@inline_helper
def _partition(
    column: NDArray[np.uint8], threshold: int, examples: Uint64s, workspace: Workspace
) -> int:
    """Move the examples that go left to the front, and return their number.

    The loops have no branches. The partition is stable, so later reads of a column move forward
    through memory.
    """
    for i in range(len(examples)):
        workspace.packed_bins[i] = column[offset_of(examples[i])] > threshold
    right_examples, n_left, n_right = workspace.offsets, uint64(0), uint64(0)
    for i in range(len(examples)):
        goes_right = uint64(workspace.packed_bins[i])
        examples[n_left] = right_examples[n_right] = examples[i]
        n_left += uint64(1) - goes_right
        n_right += goes_right
    for i in range(n_right):
        examples[n_left + uint64(i)] = right_examples[i]
    return int(n_left)


@kernel
def _leaf_values(examples: Uint64s, leaves: Integers, target: Target, step: int) -> Any:
    """Return each mixed leaf's class frequencies, or its mean target in regression."""
    values = np.zeros((len(leaves), max(target.n_classes, 1)), np.float32)
    for leaf in range(len(leaves)):
        weight = 0
        for example in examples[leaves[leaf, 0] : leaves[leaf, 1]]:
            amount = 1.0 if target.n_classes else value_of(example, target.values, step)
            values[leaf, label_of(example)] += weight_of(example) * amount
            weight += weight_of(example)
        for label in range(values.shape[1]):
            values[leaf, label] /= weight
    return values


class Trees(NamedTuple):
    """The concatenated nodes and leaf values of a forest, and where each tree's part starts."""

    nodes: NDArray[np.int64]
    first_nodes: NDArray[np.int64]
    values: NDArray[np.float32]
    first_values: NDArray[np.int64]
    n_classes: int


@inline_helper
def _find_leaves(
    samples: Samples,
    nodes: NDArray[np.int64],
    n_queued: int,
    queue: NDArray[np.uint64],
    current_nodes: NDArray[np.int64],
    leaves: NDArray[np.int64],
) -> None:
    """Write the leaf that each queued example reaches to `leaves`.

    A queue entry holds an example's offset above its 24-bit index in `leaves`. All examples move
    down one level together, so the CPU can overlap their loads and has no branch to mispredict.
    """
    bins, feature_offsets = samples.bins, samples.feature_offsets
    current_nodes[:n_queued] = leaves[:n_queued] = nodes[0]
    n_active = uint64(n_queued if nodes[0] >= 0 else 0)
    while n_active:
        for i in range(n_active):
            node = uint64(current_nodes[i])
            offset = feature_offsets[(node >> uint64(8)) & uint64(0xFFFFFF)]
            goes_right = bins[offset + (queue[i] >> uint64(24))] > (node & uint64(0xFF))
            current_nodes[i] = nodes[(node >> uint64(32)) + uint64(goes_right)]
        n_kept = uint64(0)
        for i in range(n_active):
            entry, child = queue[i], current_nodes[i]
            queue[n_kept], current_nodes[n_kept] = entry, child
            leaves[entry & uint64(0xFFFFFF)] = child
            n_kept += uint64(child >= 0)
        n_active = n_kept


@kernel
def add_votes(
    samples: Samples,
    first: int,
    trees: Trees,
    tree_mask: NDArray[np.bool_],
    votes: NDArray[np.float32],
) -> None:
    """Add every tree's predictions for a block of samples, starting at `first`, to `votes`.

    `tree_mask` has shape (n_trees, n_samples) and selects the trees that predict each sample.
    `votes` has shape (n_samples, n_cells, n_outputs).
    """
    n_samples, n_cells, width = votes.shape
    n_patches, by_cell = len(samples.patch_offsets), votes.reshape(-1, width)
    capacity = _BATCH_SIZE + n_patches
    queue, cells = np.empty(capacity, np.uint64), np.empty(capacity, np.uint64)
    current_nodes, leaves = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    for tree in range(len(trees.first_nodes)):
        nodes = trees.nodes[trees.first_nodes[tree] :]
        values = trees.values[trees.first_values[tree] :]
        sample = 0
        while sample < n_samples:
            n_queued = 0
            while sample < n_samples and n_queued < _BATCH_SIZE:
                for patch in range(n_patches if tree_mask[tree, sample] else 0):
                    offset = (first + sample) * samples.step + np.int64(
                        samples.patch_offsets[patch]
                    )
                    queue[uint64(n_queued)] = offset << 24 | n_queued
                    cells[uint64(n_queued)] = sample * n_cells + samples.patch_cells[patch]
                    n_queued += 1
                sample += 1
            _find_leaves(samples, nodes, n_queued, queue, current_nodes, leaves)
            for i in range(n_queued):
                leaf, cell = ~leaves[i], cells[i]
                if leaf < trees.n_classes:
                    by_cell[cell, uint64(leaf)] += np.float32(1)
                else:
                    for output in range(width):
                        by_cell[cell, output] += values[uint64(leaf - trees.n_classes), output]
