"""The harness's side of a job: what a worker is given, and what its answers mean."""

import numpy as np

from grovebench.contracts.model import Context
from grovebench.data.table import Table
from grovebench.execution.messages import Assignment, Outcome
from grovebench.planning.jobs import Job, Settings
from grovebench.scoring import Predictions, constant_predictions


def assign(job: Job, table: Table, settings: Settings) -> Assignment:
    train_rows, test_rows = table.splits[job.split_index].shuffled(job.seed)
    target, n_classes, groups = table.target[train_rows], None, None
    if table.classes:
        present, target = np.unique(target, return_inverse=True)
        n_classes = len(present)
    if table.groups is not None:
        groups = np.unique(table.groups[train_rows], return_inverse=True)[1].astype(np.int64)
    context = Context(
        problem=table.problem,
        n_classes=n_classes,
        seed=job.seed,
        threads=settings.threads,
        device=job.device,
        time_limit=settings.time_limit,
        memory_limit=settings.memory_limit,
        metric=settings.metrics[table.problem],
        shape=table.shape,
        groups=groups,
    )
    return Assignment(
        recipe_hash=job.recipe.hash,
        pickled_recipe=job.recipe.pickled,
        context=context,
        train_rows=train_rows,
        train_target=target,
        test_rows=test_rows,
    )


def predictions_of(outcome: Outcome, job: Job, table: Table) -> Predictions:
    """The answers over the task's own classes; the constant predictor's, if the job failed."""
    split = table.splits[job.split_index]
    if outcome.predicted is None:
        return constant_predictions(table.target, table.classes, split.train, split.test)
    rows = split.shuffled_test(job.seed)
    predicted, probabilities = outcome.predicted, None
    if table.classes:
        present = np.flatnonzero(np.bincount(table.target[split.train]))
        predicted = present[predicted]
        if outcome.probabilities is not None:
            probabilities = np.zeros((len(rows), len(table.classes)))
            probabilities[:, present] = outcome.probabilities
    shuffled = Predictions(rows, table.target[rows], predicted, probabilities, table.classes)
    return shuffled.in_row_order()
