"""Decides which job starts next."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping

from grovebench.jobs import Job

# The jobs that one request answers: a single job, or the two rows of one search.
JobGroup = tuple[Job, ...]


class LongestFirst:
    """Starts long jobs first, so that a run does not end with one long job and idle workers.

    The largest task goes first. A task's jobs stay together, so that its table is loaded once,
    and among them the slowest model goes first. Models that have not been timed take turns.
    """

    def __init__(self, jobs: Iterable[Job], seconds_per_row: Mapping[str, float]) -> None:
        self._seconds_per_row = dict(seconds_per_row)
        groups: dict[object, JobGroup] = defaultdict(tuple)
        for job in jobs:
            default = job.model.tuning and job.model.tuning.default.label
            groups[(job.task.reference, job.split_index, default) if default else job.id] += (job,)
        self.n_waiting = len(groups)
        by_task: dict[str, dict[str, deque[JobGroup]]] = defaultdict(lambda: defaultdict(deque))
        costs: dict[str, int] = {}
        for group in groups.values():
            job = group[0]
            by_task[job.task.reference][job.model.label].append(group)
            costs.setdefault(job.task.reference, job.task.cost_per_row * job.n_train)
        self._tasks = deque(by_task[task] for task in sorted(costs, key=lambda task: -costs[task]))

    def take_next(self) -> JobGroup:
        by_model = self._tasks[0]
        label = max(by_model, key=lambda label: self._priority(by_model[label][0][0]))
        group = by_model[label].popleft()
        if not by_model[label]:
            del by_model[label]
        if not by_model:
            self._tasks.popleft()
        self.n_waiting -= 1
        return group

    def put_back(self, group: JobGroup) -> None:
        """Make these jobs the next to start, because they did not finish on their worker."""
        self._tasks.appendleft({group[0].model.label: deque([group])})
        self.n_waiting += 1

    def record_time(self, job: Job, seconds: float) -> None:
        self._seconds_per_row[job.model.label] = seconds / job.n_train

    def _priority(self, job: Job) -> tuple[float, bool, int]:
        estimate = self._seconds_per_row.get(job.model.label, math.inf)
        return estimate, job.model.tuning is not None, -job.split_index
