"""The EM update of the leaves' class distributions (Kontschieder et al., equation 11)."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise

import torch
from torch import Tensor

from grovebench_plugins.soft_trees.kernels import MIN_LIKELIHOOD

# The update is multiplicative, so a probability that reached 0 could never recover.
MIN_PROBABILITY = 1e-7
_MAX_CACHED_VALUES = 2**26


def one_hot(labels: Tensor, n_classes: int) -> Tensor:
    """Return one-hot rows. Multiplying by them replaces indexing by label.

    On a GPU, the gradient of indexing is summed in an arbitrary order and is not reproducible.
    """
    return (labels[:, None] == torch.arange(n_classes, device=labels.device)).float()


def normalise_counts(counts: Tensor, old: Tensor) -> Tensor:
    """Normalise class counts to distributions. A leaf that no row reaches keeps its `old` one."""
    totals = counts.sum(dim=2, keepdim=True)
    return torch.where(totals > MIN_LIKELIHOOD, counts / totals, old).clamp(min=MIN_PROBABILITY)


def update_leaves(
    leaves: Tensor,
    leaf_weights: Callable[[Tensor], Tensor],
    x: Tensor,
    class_sizes: Sequence[int],
    prediction_batch_size: int,
    iterations: int,
) -> None:
    """Apply EM updates to `leaves`, of shape (n_trees, n_leaves, n_classes), in place.

    The rows of `x` must be sorted by class. Each class is then processed separately, so that no
    array needs both a class axis and a row axis.
    """
    bounds = list(pairwise(accumulate(class_sizes, initial=0)))

    def class_chunks() -> Iterator[tuple[int, Tensor]]:
        for start in range(0, len(x), prediction_batch_size):
            weights = leaf_weights(x[start : start + prediction_batch_size]).transpose(0, 1)
            for label, (first, end) in enumerate(bounds):
                if max(first, start) < min(end, start + prediction_batch_size):
                    yield label, weights[:, :, max(first - start, 0) : end - start]

    should_cache = (
        iterations > 1 and len(x) * leaves.shape[0] * leaves.shape[1] <= _MAX_CACHED_VALUES
    )
    cached = list(class_chunks()) if should_cache else None
    for _ in range(iterations):
        leaves.copy_(normalise_counts(_expected_counts(leaves, cached or class_chunks()), leaves))


def _expected_counts(leaves: Tensor, class_chunks: Iterable[tuple[int, Tensor]]) -> Tensor:
    """Return each leaf's expected class counts, which is the E step."""
    by_class = leaves.permute(2, 0, 1).unsqueeze(2).contiguous()
    sums = torch.zeros_like(by_class)
    for label, weights in class_chunks:
        likelihoods = torch.bmm(by_class[label], weights).add_(MIN_LIKELIHOOD)
        sums[label].baddbmm_(likelihoods.reciprocal_(), weights.transpose(1, 2))
    return (sums * by_class).squeeze(2).permute(1, 2, 0)
