"""Scratch arrays for growing a tree, allocated once and reused at every node.

The inner loops index these with unsigned integers, so that Numba omits its check for negative
indices.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grovebench_plugins.compiling import kernel
from grovebench_plugins.gcforest.binning import N_BINS
from grovebench_plugins.gcforest.examples import Integers, Uint64s
from grovebench_plugins.gcforest.samples import Samples
from grovebench_plugins.gcforest.simd import N_LANES

# Several histograms are filled in one pass over the examples. With only one, each increment of a
# frequent bin would have to wait for the previous increment.
FEATURES_PER_PASS = 4
# Class histograms are stored in blocks of eight classes, with shape (features, bins, 8).
HISTOGRAM_BLOCK_SIZE = FEATURES_PER_PASS * N_BINS * N_LANES


class Workspace(NamedTuple):
    """The scratch arrays of one tree.

    Attributes:
        feature_order: All feature numbers, shuffled in place as candidates are drawn.
        candidates: The features evaluated in the current pass.
        may_vary: For a sparse table, one bit per feature, which is 0 if the feature is known to be
            constant in the node.
        offsets: Per example, where its bins start.
        packed_bins: Per example, one byte for its bin in each candidate feature.
        slots: Per example, the offset at which its class is counted.
        weights: Per example, its bootstrap weight.
        residuals: Per example in regression, its weight and its weighted residual, stored as one
            complex number so that a single addition accumulates both.
        class_histograms: The weight of each class in each bin of each candidate.
        residual_histograms: In regression, the sum of `residuals` in each bin of each candidate.
        bin_is_used: Per candidate and bin, whether any example fell in the bin.
        used_bins: The non-empty bins of one candidate, in ascending order.
        class_slots: Per class, the offset at which it is counted.
        class_totals: The total weight of each class that is present in the node.
        left_counts: The weight of each class on the left of each threshold.
        thresholds: The random threshold of each candidate.
        left_weights: The total weight on the left of each threshold.
        scores: The score of each threshold. Higher is better.
    """

    feature_order: Integers
    candidates: Integers
    may_vary: Uint64s
    offsets: Uint64s
    packed_bins: NDArray[np.uint32]
    slots: NDArray[np.uint32]
    weights: NDArray[np.int32]
    residuals: NDArray[np.complex128]
    class_histograms: NDArray[np.int32]
    residual_histograms: NDArray[np.complex128]
    bin_is_used: NDArray[np.uint8]
    used_bins: Integers
    class_slots: Integers
    class_totals: NDArray[np.float32]
    left_counts: NDArray[np.float32]
    thresholds: NDArray[np.float32]
    left_weights: NDArray[np.float32]
    scores: NDArray[np.float32]


@kernel
def new_workspace(samples: Samples, size: int, n_classes: int) -> Workspace:
    """Allocate the workspace for a tree with `size` examples."""
    n_blocks = n_classes // N_LANES + 1
    n_residuals = 0 if n_classes else size
    return Workspace(
        feature_order=np.arange(len(samples.feature_offsets)),
        candidates=np.zeros(FEATURES_PER_PASS, np.int64),
        may_vary=np.empty(samples.sparsity_mask.shape[1], np.uint64),
        offsets=np.empty(size, np.uint64),
        packed_bins=np.empty(size + 1, np.uint32),
        slots=np.zeros(size + 1, np.uint32),
        weights=np.empty(size, np.int32),
        residuals=np.empty(n_residuals, np.complex128),
        class_histograms=np.zeros(n_blocks * HISTOGRAM_BLOCK_SIZE, np.int32),
        residual_histograms=np.zeros(FEATURES_PER_PASS * N_BINS, np.complex128),
        bin_is_used=np.zeros(FEATURES_PER_PASS * N_BINS, np.uint8),
        used_bins=np.empty(N_BINS, np.int64),
        class_slots=np.empty(n_classes, np.int64),
        class_totals=np.empty(n_classes + 1, np.float32),
        left_counts=np.zeros(n_blocks * N_BINS * N_LANES, np.float32),
        thresholds=np.empty(2 * N_LANES, np.float32),
        left_weights=np.empty(N_BINS, np.float32),
        scores=np.empty(N_BINS, np.float32),
    )
