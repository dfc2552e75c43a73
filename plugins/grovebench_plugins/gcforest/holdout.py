"""Decides which samples each tree may train on, so that every sample can be predicted held out."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Holdout:
    """The folds of one fit. A group of samples is held out whole, with all of its patches.

    Attributes:
        group_ids: Each sample's group number. If no groups were given, each sample is its own
            group.
        train_groups: For each fold, the groups that its trees train on. With out-of-bag prediction
            there is a single entry.
        is_scored: A mask of the samples on which a cascade level is scored.
    """

    group_ids: NDArray[np.int64]
    train_groups: list[NDArray[np.int64]]
    is_scored: NDArray[np.bool_]

    @property
    def out_of_bag(self) -> bool:
        return len(self.train_groups) == 1

    @classmethod
    def split(
        cls,
        strata: NDArray[Any],
        groups: NDArray[Any] | None,
        n_folds: int | None,
        validation_fraction: float | None,
        rng: np.random.Generator,
    ) -> Self:
        """Set aside the validation groups, if any, and divide the rest into stratified folds."""
        keys = np.arange(len(strata)) if groups is None else groups
        _, first_rows, group_ids = np.unique(keys, return_index=True, return_inverse=True)
        shuffled = rng.permutation(len(first_rows))
        # Groups are sorted by class and assigned round-robin, which stratifies every fold.
        train_groups = shuffled[np.argsort(strata[first_rows][shuffled], kind="stable")]
        is_scored = np.ones(len(strata), dtype=bool)
        n_groups = len(train_groups)
        if validation_fraction and n_groups > 1:
            n_validation = np.clip(round(validation_fraction * n_groups), 1, n_groups - 1)
            validation = ((np.arange(n_validation) + 0.5) * n_groups / n_validation).astype(np.intp)
            is_scored = np.isin(group_ids, train_groups[validation])
            train_groups = np.delete(train_groups, validation)
        n_folds = min(n_folds or 1, len(train_groups))
        if n_folds == 1:
            return cls(group_ids, [np.sort(train_groups)], is_scored)
        folds = [slice(fold, None, n_folds) for fold in range(n_folds)]
        return cls(group_ids, [np.sort(np.delete(train_groups, fold)) for fold in folds], is_scored)
