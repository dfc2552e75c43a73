"""One forest: its settings, its training, and the class vectors that it predicts."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grovebench_plugins.gcforest.examples import Target, draw_examples
from grovebench_plugins.gcforest.holdout import Holdout
from grovebench_plugins.gcforest.parallel import even_slices, parallel_map
from grovebench_plugins.gcforest.samples import Samples
from grovebench_plugins.gcforest.splitting import TreeParams
from grovebench_plugins.gcforest.tree import Trees, add_votes, grow_tree

# Samples are predicted in blocks that fit in the CPU cache.
_CACHE_BYTES = 2**19
_MAX_SAMPLES_PER_BLOCK = 8192


@dataclass(frozen=True, kw_only=True)
class ForestConfig:
    """The settings of the cascade's forests, or of the scanning forests.

    The minimum sizes and the numbers of features are counts if they are integers, and fractions
    otherwise. `max_features` is for random forests, and `random_features` is for completely-random
    forests.
    """

    n_trees: int
    max_depth: int | None
    min_split: float
    min_leaf: float
    max_features: float | str
    random_features: float | str

    def tree_params(self, n_examples: int, n_features: int) -> tuple[TreeParams, TreeParams]:
        """Return the tree parameters of a random forest and of a completely-random forest."""
        limits = (
            int(self.max_depth or n_examples),
            max(2, _resolve_count(self.min_split, n_examples)),
            _resolve_count(self.min_leaf, n_examples),
        )
        return (
            TreeParams(_resolve_count(self.max_features, n_features), False, *limits),
            TreeParams(_resolve_count(self.random_features, n_features), True, *limits),
        )


def _resolve_count(setting: float | str, total: int) -> int:
    """Convert a count, a fraction of `total` or "sqrt" to a count."""
    if isinstance(setting, str):
        return math.isqrt(total)
    return int(setting) if isinstance(setting, Integral) else math.ceil(setting * total)


@dataclass(frozen=True)
class FitContext:
    """The state that all the forests of one call to `fit` share."""

    target: Target
    holdout: Holdout
    rng: np.random.Generator
    threads: int


@dataclass(frozen=True)
class Forest:
    """A fitted forest.

    Attributes:
        trees: The nodes and leaf values of all the trees.
        prior: The class vector given to a training sample that no tree held out.
        importances: Each feature's fraction of the total decrease in impurity.
    """

    trees: Trees
    prior: NDArray[np.float32]
    importances: NDArray[np.float64]

    def class_vectors(
        self,
        samples: Samples,
        threads: int,
        held_out: NDArray[np.bool_] | None = None,
        postprocess: Callable[[NDArray[np.float32]], NDArray[Any]] = np.asarray,
    ) -> NDArray[Any]:
        """Return the trees' mean prediction, with shape (n_samples, n_cells, n_outputs).

        A table has one cell. In scanning, a cell is a group of patches that are pooled.

        Args:
            samples: The binned samples to predict.
            threads: The number of threads to use.
            held_out: A mask of shape (n_trees, n_samples). If it is given, each sample is predicted
                only by the trees that held it out.
            postprocess: Applied to each block of results. Scanning bins them here, so that the
                whole result is never stored as floats.
        """
        patches_in_cell = np.bincount(samples.patch_cells).astype(np.float32)[:, None]

        def vote(block: slice) -> NDArray[Any]:
            size = block.stop - block.start
            tree_mask = np.ones((len(self.trees.first_nodes), size), dtype=bool)
            if held_out is not None:
                tree_mask[:] = held_out[:, block]
            votes = np.zeros((size, len(patches_in_cell), len(self.prior)), np.float32)
            add_votes(samples, block.start, self.trees, tree_mask, votes)
            n_voters = tree_mask.sum(axis=0, dtype=np.int32).astype(np.float32)
            votes /= np.maximum(n_voters, 1)[:, None, None] * patches_in_cell
            votes[n_voters == 0] = self.prior
            return postprocess(votes)

        samples_in_cache = _CACHE_BYTES * samples.size // len(samples.bins)
        block_size = np.clip(samples_in_cache, 256, _MAX_SAMPLES_PER_BLOCK)
        parts = even_slices(samples.size, block_size, threads)
        return np.concatenate(parallel_map(vote, parts, threads))


def grow_forest(
    samples: Samples,
    positions: NDArray[np.float32],
    context: FitContext,
    params: TreeParams,
    n_trees: int,
    patch_fraction: float = 1.0,
) -> tuple[Forest, NDArray[np.bool_]]:
    """Grow `n_trees` trees per fold.

    Returns:
        The forest, and a mask of trees by samples that is true where a tree held a sample out.
    """
    target, holdout = context.target, context.holdout
    groups_per_tree = [groups for groups in holdout.train_groups for _ in range(n_trees)]
    seeds = context.rng.integers(2**64, size=len(groups_per_tree), dtype=np.uint64)
    held_out = np.empty((len(groups_per_tree), samples.size), dtype=bool)
    gains = np.zeros((len(groups_per_tree), len(samples.feature_offsets)))
    n_patches = max(1, round(patch_fraction * len(samples.patch_offsets)))
    # A completely-random forest bootstraps only when there are no folds to hold samples out.
    bootstrap = holdout.out_of_bag or not params.random_thresholds

    def grow(tree: int) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        rng_state = seeds[tree : tree + 1].copy()
        examples = draw_examples(
            samples,
            target.labels,
            holdout.group_ids,
            groups_per_tree[tree],
            bootstrap,
            n_patches,
            rng_state,
            held_out[tree],
        )
        return grow_tree(samples, positions, target, params, examples, rng_state, gains[tree])

    grown = parallel_map(grow, range(len(groups_per_tree)), context.threads)
    nodes, values = zip(*grown, strict=True)
    if not holdout.out_of_bag:
        in_fold = [~np.isin(holdout.group_ids, groups) for groups in holdout.train_groups]
        held_out[:] = np.repeat(in_fold, n_trees, axis=0)
    trees = Trees(
        np.concatenate(nodes),
        _start_offsets(nodes),
        np.concatenate(values),
        _start_offsets(values),
        target.n_classes,
    )
    # The prior is uniform, because the training class frequencies would leak the sample's label.
    prior = np.full(target.n_classes or 1, 1 / target.n_classes if target.n_classes else 0)
    return Forest(trees, prior.astype(np.float32), normalise(gains.sum(axis=0))), held_out


def normalise(amounts: NDArray[np.float64]) -> NDArray[np.float64]:
    """Scale the amounts to sum to 1, unless they are all 0."""
    return np.asarray(amounts / (amounts.sum() or 1))


def _start_offsets(parts: tuple[NDArray[Any], ...]) -> NDArray[np.int64]:
    return np.cumsum([0, *map(len, parts[:-1])])
