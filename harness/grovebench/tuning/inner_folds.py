"""Cuts a job's training rows into the folds on which configurations are compared."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from grovebench.data.splits import default_splits
from grovebench.execution.messages import Assignment, Outcome

INNER_FOLDS = 5


@dataclass(frozen=True)
class InnerFold:
    """`held_out` has positions among the job's training rows, and `classes` among its classes."""

    assignment: Assignment
    held_out: NDArray[Any]
    classes: NDArray[Any]
    n_job_classes: int | None

    def answers(self, outcome: Outcome) -> NDArray[np.float64]:
        """In a form that can be averaged: a model without probabilities gives one whole vote."""
        assert outcome.predicted is not None
        if self.n_job_classes is None:
            return outcome.predicted
        shares = np.zeros((len(outcome.predicted), self.n_job_classes))
        if outcome.probabilities is None:
            shares[np.arange(len(shares)), self.classes[outcome.predicted]] = 1
        else:
            shares[:, self.classes] = outcome.probabilities
        return shares


def inner_folds(job: Assignment) -> Iterator[InnerFold]:
    """The same for every model, since all get their training rows in one order."""
    context = job.context
    strata = job.train_target if context.n_classes else np.zeros(len(job.train_rows), np.int64)
    for split in default_splits(strata, context.groups, INNER_FOLDS):
        kept, held_out = np.asarray(split.train), np.asarray(split.test)
        classes, codes = np.unique(strata[kept], return_inverse=True)
        groups = context.groups
        if groups is not None:
            groups = np.unique(groups[kept], return_inverse=True)[1].astype(np.int64)
        assignment = replace(
            job,
            context=replace(context, n_classes=context.n_classes and len(classes), groups=groups),
            train_rows=job.train_rows[kept],
            train_target=codes if context.n_classes else job.train_target[kept],
            validation_rows=job.train_rows[held_out],
        )
        yield InnerFold(assignment, held_out, classes, context.n_classes)
