"""What a supervisor is asked to do: one fit, or a search that answers two jobs."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import pandas as pd

from grovebench.data.table import Table
from grovebench.execution.assignments import assign
from grovebench.execution.messages import Assignment, Outcome
from grovebench.execution.supervisor import Supervisor
from grovebench.planning.jobs import Job, Settings
from grovebench.tuning.search import Search


@dataclass(frozen=True)
class Fit:
    n_outcomes: ClassVar[int] = 1
    job: Assignment

    def run(self, supervisor: Supervisor, features: pd.DataFrame, data_hash: str) -> list[Outcome]:
        return [supervisor.run(self.job, features, data_hash)]


def by_order(jobs: Iterable[Job]) -> list[list[Job]]:
    """The jobs that each order answers."""
    together: dict[object, list[Job]] = {}
    for job in jobs:
        tuning = job.recipe.tuning
        search = tuning and (job.task.reference, job.split_index, job.device, tuning.default.label)
        together.setdefault(search or job.id, []).append(job)
    return list(together.values())


def order_for(job: Job, table: Table, settings: Settings) -> Fit | Search:
    assignment, tuning = assign(job, table, settings), job.recipe.tuning
    if tuning is None:
        return Fit(assignment)
    return Search(assignment, tuning.n_trials, tuning.pickled_metrics[table.problem])


def outcome_for(job: Job, outcomes: list[Outcome]) -> Outcome:
    return outcomes[job.recipe.tuning.position if job.recipe.tuning else 0]
