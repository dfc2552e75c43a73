"""The order in which jobs start, so that a run does not end on one long job and idle workers."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping

from grovebench.planning.jobs import Job, TaskSummary
from grovebench.runner.orders import by_order


def largest_task_first(jobs: Iterable[Job]) -> list[tuple[TaskSummary, list[Job]]]:
    """A task's jobs stay together, so that its table is loaded and sent once."""
    by_task = defaultdict(list)
    for job in jobs:
        by_task[job.task.reference].append(job)
    tasks = [(its_jobs[0].task, its_jobs) for its_jobs in by_task.values()]
    return sorted(tasks, key=lambda pair: -pair[0].work_a_row * pair[1][0].n_train)


class Paces:
    """Each model's seconds for a training row, from stored results and then from its latest job."""

    def __init__(self, stored: Mapping[str, float]) -> None:
        self._paces = dict(stored)

    def note(self, job: Job, seconds: float) -> None:
        self._paces[job.recipe.label] = seconds / job.n_train

    def slowest_model_first(self, jobs: Iterable[Job]) -> Iterator[list[Job]]:
        """The jobs of each order, chosen as late as possible. Untimed models go first, in turns."""
        waiting: dict[str, deque[list[Job]]] = defaultdict(deque)
        for answered in by_order(jobs):
            waiting[answered[0].recipe.label].append(answered)

        def urgency(label: str) -> tuple[float, bool, int]:
            job = waiting[label][0][0]
            return self._paces.get(label, math.inf), bool(job.recipe.tuning), -job.split_index

        while waiting:
            label = max(waiting, key=urgency)
            yield waiting[label].popleft()
            if not waiting[label]:
                del waiting[label]
