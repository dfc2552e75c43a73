"""Decides which job starts next. It goes by cost alone, and never sees a score."""

import math
from collections import defaultdict, deque
from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from grovebench.jobs import Job


class RuntimeEstimates:
    """Predicts a job's seconds from its model's jobs so far, and from the size of its task."""

    def __init__(
        self,
        jobs: Iterable[Job],
        stored: Mapping[tuple[str, str], float],
        cut_off: Mapping[tuple[str, str], float] | None = None,
    ) -> None:
        """Both mappings give seconds by label and task: of finished and of cut-off fits."""
        self._cut_off = cut_off or {}
        self._on_task: dict[tuple[str, str], float] = {}
        self._seconds: dict[str, float] = defaultdict(float)
        self._sizes: dict[str, float] = defaultdict(float)
        for job in jobs:
            key = job.model.label, job.task.reference
            if key in stored and key not in self._on_task:
                self.record(job, stored[key])

    def record(self, job: Job, seconds: float) -> None:
        if job.n_fits and seconds:
            label = job.untuned_model.label
            self._on_task[label, job.task.reference] = seconds / job.n_fits
            self._seconds[label] += seconds
            self._sizes[label] += job.size * job.n_fits

    def predict(self, job: Job, untimed: float = 0.0) -> float:
        """`untimed` is the answer for a model that has no finished job."""
        label = job.untuned_model.label
        if (key := (label, job.task.reference)) in self._on_task:
            return job.n_fits * self._on_task[key]
        if label not in self._sizes and key not in self._cut_off:
            return untimed
        by_size = job.size * self._seconds.get(label, 0) / self._sizes.get(label, 1)
        # A fit that was cut off is taken to have been half done, so it cannot block every rerun.
        return job.n_fits * max(by_size, 2 * self._cut_off.get(key, 0))


class Scheduler(Protocol):
    n_waiting: int

    def take_next(self, seconds_left: float, slots: int) -> Job: ...


class LongestFirst:
    """Starts long jobs first, so that a run does not end with one long job and idle workers.

    The largest task goes first. A task's jobs stay together, so that its table is loaded once,
    and among them the slowest model goes first. Models that have not been timed take turns.
    """

    def __init__(self, jobs: Sequence[Job], estimates: RuntimeEstimates) -> None:
        self._estimates = estimates
        self.n_waiting = len(jobs)
        by_task: dict[str, dict[str, deque[Job]]] = defaultdict(lambda: defaultdict(deque))
        costs: dict[str, int] = {}
        for job in jobs:
            by_task[job.task.reference][job.model.label].append(job)
            costs.setdefault(job.task.reference, job.task.cost_per_row * job.n_train)
        self._tasks = deque(by_task[task] for task in sorted(costs, key=lambda task: -costs[task]))

    def take_next(self, seconds_left: float, slots: int) -> Job:
        by_model = self._tasks[0]
        label = max(by_model, key=lambda label: self._priority(by_model[label][0]))
        job = by_model[label].popleft()
        if not by_model[label]:
            del by_model[label]
        if not by_model:
            self._tasks.popleft()
        self.n_waiting -= 1
        return job

    def _priority(self, job: Job) -> tuple[float, int, int]:
        return self._estimates.predict(job, untimed=math.inf), job.n_fits, -job.split_index


class CheapestSplitsFirst:
    """Gives the best board for a budget, by running more tasks before more splits of a task.

    A board can use a split only if every model has run it, so all the jobs of a split start
    together. Each round takes one more split of every task, the cheapest task first. A task is
    put off, with its later splits, once a split of it is not expected to finish in time.
    """

    def __init__(self, jobs: Sequence[Job], estimates: RuntimeEstimates) -> None:
        self._estimates = estimates
        self.n_waiting = len(jobs)
        rounds: dict[tuple[int, int], dict[str, list[Job]]] = defaultdict(lambda: defaultdict(list))
        for job in jobs:
            rounds[job.settings.seed, job.split_index][job.task.reference].append(job)
        self._rounds = deque(list(rounds[key].values()) for key in sorted(rounds))
        self._round: deque[list[Job]] = deque()
        self._split: deque[Job] = deque()
        self._put_off: deque[list[Job]] = deque()
        self._slow_tasks: set[str] = set()

    def take_next(self, seconds_left: float, slots: int) -> Job:
        if not self._split:
            jobs = self._next_split(seconds_left, slots)
            self._split = deque(sorted(jobs, key=self._order_in_split))
        self.n_waiting -= 1
        return self._split.popleft()

    def _next_split(self, seconds_left: float, slots: int) -> list[Job]:
        while self._round or self._rounds:
            if not self._round:
                self._round = deque(sorted(self._rounds.popleft(), key=self._cost))
            jobs = self._round.popleft()
            seconds = list(map(self._estimates.predict, jobs))
            if max(*seconds, sum(seconds) / slots) > seconds_left:
                self._slow_tasks.add(jobs[0].task.reference)
            if jobs[0].task.reference not in self._slow_tasks:
                return jobs
            self._put_off.append(jobs)
        # Nothing is expected to fit. The estimates may be wrong, and every finished job is kept.
        return self._put_off.popleft()

    def _order_in_split(self, job: Job) -> tuple[int, float]:
        """Untuned models go first and then the trials in turn, so that all models get as far."""
        return -1 if job.trial is None else job.trial, -self._estimates.predict(job)

    def _cost(self, jobs: list[Job]) -> tuple[float, float]:
        return sum(map(self._estimates.predict, jobs)), jobs[0].size
