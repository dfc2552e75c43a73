"""Finds the split of one tree node.

A random forest scores every threshold of its candidate features, using histograms. A
completely-random forest draws one threshold per candidate. Scores differ from the decrease in
impurity only by a constant per node, and higher is better.

Throughout, `n_present` is the number of classes in the node, and is 0 in regression.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy import float32, uint64
from numpy.typing import NDArray

from grovebench_plugins.compiling import inline_helper
from grovebench_plugins.gcforest import simd
from grovebench_plugins.gcforest.binning import N_BINS
from grovebench_plugins.gcforest.examples import (
    Floats,
    Target,
    Uint64s,
    draw_next,
    label_of,
    offset_of,
    uniform,
    value_of,
    weight_of,
)
from grovebench_plugins.gcforest.samples import Samples
from grovebench_plugins.gcforest.simd import N_LANES
from grovebench_plugins.gcforest.workspace import FEATURES_PER_PASS, HISTOGRAM_BLOCK_SIZE, Workspace

# A node whose rows fit in this much CPU cache reads the row-major copy of the table.
_CACHE_BYTES = 400_000


class TreeParams(NamedTuple):
    """The parameters of one tree.

    Attributes:
        n_candidates: The number of features evaluated at each node.
        random_thresholds: Whether a feature is evaluated at one random threshold, or at all of
            them.
        max_depth: The maximum depth of a leaf.
        min_split: The minimum number of distinct examples in a node that is split.
        min_leaf: The minimum total weight of a leaf.
    """

    n_candidates: int
    random_thresholds: bool
    max_depth: int
    min_split: int
    min_leaf: int


@inline_helper
def choose_split(
    samples: Samples,
    positions: NDArray[np.float32],
    target: Target,
    params: TreeParams,
    examples: Uint64s,
    rng_state: Uint64s,
    workspace: Workspace,
) -> tuple[int, int, float]:
    """Return the best split's feature, threshold and impurity decrease.

    The feature is -1 if the node has no valid split.
    """
    size, features, candidates = len(examples), workspace.feature_order, workspace.candidates
    if target.n_classes:
        block = N_LANES if params.random_thresholds else HISTOGRAM_BLOCK_SIZE
        n_present, weight, unsplit_score, perfect_score = _summarise_classes(
            examples, block, workspace
        )
    else:
        n_present, weight, unsplit_score, perfect_score = _summarise_values(
            examples, target.values, samples.step, workspace
        )
    use_row_major = len(samples.row_major) > 0 and size * len(features) < _CACHE_BYTES
    row_stride = uint64(len(features) if use_row_major else 1)
    for i in range(size):
        workspace.offsets[i] = offset_of(examples[i]) * row_stride
    # In a small node of a sparse table most features are constant, so find and skip those.
    skip_constants = use_row_major and len(samples.sparsity_mask) > 0
    if skip_constants:
        _find_varying_features(samples.sparsity_mask, examples, workspace.may_vary)

    best_score, best_feature, low, high, n_tried = float32(-1), -1, 0, 0, 0
    n_wanted, max_left_weight = min(params.n_candidates, len(features)), weight - params.min_leaf
    max_in_pass = FEATURES_PER_PASS if size > FEATURES_PER_PASS or params.random_thresholds else 1
    while (
        n_tried < len(features)
        and params.min_leaf <= max_left_weight
        and best_score < perfect_score * (1 - 1e-6)
    ):
        # After `n_wanted` features, keep searching only while no valid split has been found.
        if best_score >= 0 and n_tried >= n_wanted:
            break
        n_in_pass, try_until = 0, max(n_wanted, n_tried + 1)
        while n_in_pass < max_in_pass and n_tried < try_until:
            candidates[n_in_pass] = drawn = draw_next(features, n_tried, rng_state)
            if skip_constants:
                n_in_pass += np.int64(workspace.may_vary[drawn >> 6]) >> (drawn & 63) & 1
            else:
                n_in_pass += 1
            n_tried += 1
        if n_in_pass == 0:
            continue
        _gather_bins(samples, use_row_major, n_in_pass, size, workspace)
        if params.random_thresholds:
            _draw_thresholds(n_in_pass, size, positions, rng_state, workspace)
            _score_random_thresholds(size, n_present, weight, workspace)
            for i in range(n_in_pass):
                if (
                    workspace.scores[i] > best_score
                    and params.min_leaf <= workspace.left_weights[i] <= max_left_weight
                ):
                    best_score, best_feature = workspace.scores[i], candidates[i]
                    low = high = int(workspace.thresholds[i])
            continue
        weights, histograms = workspace.weights[:size], workspace.class_histograms
        if not n_present:
            residuals = workspace.residuals[:size]
            _fill_histograms(n_in_pass, residuals, workspace.residual_histograms, 1, workspace)
        elif n_in_pass == FEATURES_PER_PASS:
            # Passing the constant lets the compiler unroll the loop.
            _fill_histograms(FEATURES_PER_PASS, weights, histograms, N_LANES, workspace)
        else:
            _fill_histograms(n_in_pass, weights, histograms, N_LANES, workspace)
        for candidate in range(n_in_pass):
            n_bins = _list_used_bins(candidate * N_BINS, workspace)
            if n_present:
                _score_by_gini(candidate * N_BINS, n_bins, n_present, weight, workspace)
            else:
                _score_by_variance(candidate * N_BINS, n_bins, weight, workspace)
            for i in range(n_bins - 1):
                if (
                    workspace.scores[i] > best_score
                    and params.min_leaf <= workspace.left_weights[i] <= max_left_weight
                ):
                    best_score, best_feature = workspace.scores[i], candidates[candidate]
                    low, high = workspace.used_bins[i], workspace.used_bins[i + 1]
    return (
        best_feature,
        _threshold_between(positions[best_feature], low, high, 0.5),
        max(float(best_score) - unsplit_score, 0.0),
    )


@inline_helper
def _gather_bins(
    samples: Samples, use_row_major: bool, n_features: int, size: int, workspace: Workspace
) -> None:
    """Pack each example's bins of the candidate features into `workspace.packed_bins`.

    This is kept apart from the histogram loop. On many server CPUs a load waits until the addresses
    of all earlier stores are known, so a store whose address depends on a load would allow only one
    load at a time.
    """

    def start(i: int) -> Any:
        feature = workspace.candidates[min(i, n_features - 1)]
        return uint64(feature) if use_row_major else samples.feature_offsets[feature]

    bins = samples.row_major if use_row_major else samples.bins
    starts = (start(0), start(1), start(2), start(3))
    for i in range(size):
        word = uint64(0)
        for feature in range(FEATURES_PER_PASS):
            word |= uint64(bins[starts[feature] + workspace.offsets[i]]) << uint64(8 * feature)
        workspace.packed_bins[i] = word


@inline_helper
def _summarise_classes(
    examples: Uint64s, block: int, workspace: Workspace
) -> tuple[int, int, float, float]:
    """Total the weight of each class, and record where each example is to be counted.

    Returns:
        The number of classes present, the node's weight, its score without a split, and the score
        of a perfect split.
    """
    slot_of = workspace.class_slots
    slot_of[:] = 0
    for example in examples:
        slot_of[label_of(example)] += weight_of(example)
    n_present = weight = squares = 0
    for label in range(len(slot_of)):
        total = slot_of[label]
        slot_of[label] = n_present // N_LANES * block + n_present % N_LANES
        workspace.class_totals[uint64(n_present)] = total
        n_present, weight, squares = n_present + (total > 0), weight + total, squares + total**2
    for i in range(len(examples)):
        example_label, example_weight = label_of(examples[i]), weight_of(examples[i])
        workspace.slots[i], workspace.weights[i] = slot_of[example_label], example_weight
    return n_present, weight, squares / weight, weight


@inline_helper
def _summarise_values(
    examples: Uint64s, values: Floats, step: int, workspace: Workspace
) -> tuple[int, int, float, float]:
    """Record each example's residual, and return the same four values as `_summarise_classes`."""
    weight, total, squares = 0, 0.0, 0.0
    for example in examples:
        weight += weight_of(example)
        total += weight_of(example) * value_of(example, values, step)
    for i in range(len(examples)):
        example_weight = weight_of(examples[i])
        residual = value_of(examples[i], values, step) - total / weight
        workspace.residuals[i] = complex(example_weight, example_weight * residual)
        squares += example_weight * residual * residual
    return 0, weight, 0.0, squares


@inline_helper
def _find_varying_features(sparsity_mask: Uint64s, examples: Uint64s, may_vary: Uint64s) -> None:
    """Set the bit of every feature for which some example is outside the first bin."""
    for word in range(len(may_vary)):
        bits = uint64(0)
        for example in examples:
            bits |= sparsity_mask[offset_of(example), word]
        may_vary[word] = bits


@inline_helper
def _fill_histograms(
    n_features: int,
    amounts: NDArray[Any],
    histograms: NDArray[Any],
    width: int,
    workspace: Workspace,
) -> None:
    """Add each example's amount to the histogram of every candidate, and flag the bins used."""
    word, slot = uint64(workspace.packed_bins[0]), uint64(workspace.slots[0])
    for i in range(len(amounts)):
        # The next example is loaded ahead of this one's stores, for the reason in `_gather_bins`.
        amount = amounts[i]
        next_word, next_slot = workspace.packed_bins[i + 1], workspace.slots[i + 1]
        for feature in range(n_features):
            offset = uint64(feature * N_BINS) + ((word >> uint64(8 * feature)) & uint64(0xFF))
            histograms[offset * uint64(width) + slot] += amount
            workspace.bin_is_used[offset] = 1
        word, slot = uint64(next_word), uint64(next_slot)


@inline_helper
def _list_used_bins(first: int, workspace: Workspace) -> int:
    """List a candidate's non-empty bins, clear their flags and return their number."""
    n_bins = 0
    for start in range(0, N_BINS, 64):
        bits = simd.pop_flags(workspace.bin_is_used, first + start)
        while bits:
            workspace.used_bins[uint64(n_bins)] = start + np.int64(trailing_zeros(bits))
            bits, n_bins = bits & (bits - uint64(1)), n_bins + 1
    return n_bins


@inline_helper
def _score_by_gini(
    first: int, n_bins: int, n_present: int, weight: int, workspace: Workspace
) -> None:
    """Score the threshold after each non-empty bin by Gini impurity, and clear the histogram.

    The score is the sum, over both sides, of the squared class weights divided by the side's
    weight.
    """
    for block in range(-(-n_present // N_LANES)):
        running = simd.broadcast(0)
        for i in range(n_bins):
            offset = block * HISTOGRAM_BLOCK_SIZE + (first + workspace.used_bins[i]) * N_LANES
            running = running + simd.pop_counts(workspace.class_histograms, offset)
            simd.store(workspace.left_counts, (block * N_BINS + i) * N_LANES, running)
    for i in range(0, n_bins - 1, N_LANES):
        n_left = left_squares = right_squares = simd.broadcast(0)
        for slot in range(n_present):
            offset = (slot // N_LANES * N_BINS + i) * N_LANES + slot % N_LANES
            left = simd.load_strided(workspace.left_counts, offset)
            right = simd.broadcast(workspace.class_totals[slot]) - left
            n_left = n_left + left
            left_squares, right_squares = left_squares + left * left, right_squares + right * right
        n_right = simd.broadcast(weight) - n_left
        simd.store(workspace.left_weights, i, n_left)
        simd.store(workspace.scores, i, left_squares / n_left + right_squares / n_right)


@inline_helper
def _score_by_variance(first: int, n_bins: int, weight: int, workspace: Workspace) -> None:
    """Score the threshold after each non-empty bin by squared error, and clear the histogram."""
    left = 0j
    for i in range(n_bins):
        offset = uint64(first + workspace.used_bins[i])
        left += workspace.residual_histograms[offset]
        workspace.residual_histograms[offset], workspace.left_weights[i] = 0, left.real
        workspace.scores[i] = left.imag**2 * weight / (left.real * (weight - left.real))


@inline_helper
def _threshold_between(positions: NDArray[np.float32], low: int, high: int, fraction: float) -> int:
    """Return the last bin at or before the point `fraction` of the way from `low` to `high`."""
    point = positions[low] + fraction * (positions[high] - positions[low])
    while high - low > 1:
        middle = (low + high) >> 1
        low, high = (middle, high) if positions[uint64(middle)] <= point else (low, middle)
    return low


@inline_helper
def random_split(
    samples: Samples,
    positions: NDArray[np.float32],
    examples: Uint64s,
    rng_state: Uint64s,
    workspace: Workspace,
) -> tuple[int, int, float]:
    """Return a random non-constant feature, a random threshold and a gain of 0.

    The feature is -1 if all features are constant. This fast path scores nothing, and serves trees
    that evaluate one candidate per node.
    """
    for n_tried in range(len(workspace.feature_order)):
        feature = draw_next(workspace.feature_order, n_tried, rng_state)
        column, low, high = samples.bins[samples.feature_offsets[feature] :], N_BINS, 0
        for example in examples:
            value_bin = int(column[offset_of(example)])
            low, high = min(low, value_bin), max(high, value_bin)
        if low < high:
            threshold = _threshold_between(positions[feature], low, high, uniform(rng_state))
            return feature, threshold, 0.0
    return -1, 0, 0.0


@inline_helper
def _draw_thresholds(
    n_features: int,
    size: int,
    positions: NDArray[np.float32],
    rng_state: Uint64s,
    workspace: Workspace,
) -> None:
    """Draw a threshold for each candidate. For a constant feature, every example goes left."""
    lows = highs = simd.from_bytes(workspace.packed_bins[0])
    for i in range(1, size):
        bins = simd.from_bytes(workspace.packed_bins[uint64(i)])
        lows = simd.select_le(bins, lows, bins, lows)
        highs = simd.select_le(highs, bins, bins, highs)
    simd.store(workspace.thresholds, 0, lows)
    simd.store(workspace.thresholds, N_LANES, highs)
    for i in range(n_features):
        low, high = int(workspace.thresholds[i]), int(workspace.thresholds[N_LANES + i])
        workspace.thresholds[i] = _threshold_between(
            positions[workspace.candidates[i]], low, high, uniform(rng_state)
        )


@inline_helper
def _score_random_thresholds(size: int, n_present: int, weight: int, workspace: Workspace) -> None:
    """Score the random thresholds by the same criteria, with one SIMD lane per candidate."""
    thresholds, zeros = simd.load(workspace.thresholds, 0), simd.broadcast(0)
    left_counts = workspace.left_counts
    n_left = left_squares = right_squares = left = zeros
    for offset in range(2 * n_present):
        simd.store(left_counts, offset * N_LANES, zeros)
    for i in range(size):
        bins = simd.from_bytes(workspace.packed_bins[i])
        if n_present:
            # Alternate between two sums per class, so that consecutive additions are independent.
            offset = (2 * int(workspace.slots[i]) + i % 2) * N_LANES
            amount = simd.select_le(bins, thresholds, simd.broadcast(workspace.weights[i]), zeros)
            simd.store(left_counts, offset, simd.load(left_counts, offset) + amount)
        else:
            is_left = simd.select_le(bins, thresholds, simd.broadcast(1), zeros)
            n_left = n_left + is_left * simd.broadcast(workspace.residuals[i].real)
            left = left + is_left * simd.broadcast(workspace.residuals[i].imag)
    if not n_present:
        left_squares = right_squares = left * left
    for slot in range(n_present):
        offset = 2 * slot * N_LANES
        left = simd.load(left_counts, offset) + simd.load(left_counts, offset + N_LANES)
        right = simd.broadcast(workspace.class_totals[slot]) - left
        n_left = n_left + left
        left_squares, right_squares = left_squares + left * left, right_squares + right * right
    n_right = simd.broadcast(weight) - n_left
    simd.store(workspace.left_weights, 0, n_left)
    simd.store(workspace.scores, 0, left_squares / n_left + right_squares / n_right)
