"""Runs one model on small made-up tables, in a worker, as a real run would."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike

import numpy as np
import pandas as pd

from grovebench.contracts.model import Model
from grovebench.contracts.task import Split, Task
from grovebench.data.table import canonical_table
from grovebench.execution import machine
from grovebench.execution.assignments import assign
from grovebench.execution.messages import Outcome
from grovebench.execution.pinned_code import PinnedCode
from grovebench.execution.supervisor import Supervisor
from grovebench.planning import limits
from grovebench.planning.jobs import Settings, TaskSummary, jobs_of
from grovebench.planning.metric_choice import DEFAULT_METRICS
from grovebench.planning.recipe import resolve_recipes
from grovebench.registry import Registry

_ALL = slice(None)


@dataclass(frozen=True)
class Rows:
    """A table whose first `n_train` rows are for training."""

    problem: str
    features: pd.DataFrame
    target: pd.Series
    n_train: int

    def changed(self, **columns: object) -> "Rows":
        return replace(self, features=self.features.assign(**columns))

    def with_levels(self) -> "Rows":
        return self.changed(colour=np.resize(["red", "green", "blue"], len(self.target)))


def plain_rows(problem: str, n_rows: int = 240, n_columns: int = 5) -> Rows:
    """Noisy, so that a model's answers show any change in how it was fitted."""
    random = np.random.default_rng(0)
    features = pd.DataFrame(random.normal(size=(n_rows, n_columns))).add_prefix("x")
    target = features["x0"] + features["x1"] + random.normal(size=n_rows)
    if problem != "regression":
        target = pd.qcut(target, 2 if problem == "binary" else 3, labels=False)
    return Rows(problem, features, target, n_rows * 3 // 4)


class Trial:
    def __init__(
        self, model: str | Model, plugins: Sequence[str | PathLike[str]], time_limit: float
    ) -> None:
        registry = Registry(plugins)
        [self.recipe] = resolve_recipes([model], registry)
        self.problems = [p for p in self.recipe.model.problems if p not in self.recipe.misfits]
        self.device = min(self.recipe.model.devices)
        self._code = PinnedCode.of([self.recipe], registry.files)
        self._settings = Settings(
            seed=0,
            threads=1,
            time_limit=limits.seconds("--time-limit", time_limit),
            memory_limit=machine.default_memory_limit(1),
            metrics=DEFAULT_METRICS,
            devices=(),
            folds=None,
        )
        self.supervisors: dict[str, Supervisor] = {}
        self._plain: dict[tuple[str, str, bool], Outcome] = {}
        weakref.finalize(self, _close_all, self.supervisors)

    def plain(self, problem: str, device: str, *, with_levels: bool = False) -> Outcome:
        """Fitted once, since several checks start from it."""
        key = problem, device, with_levels
        if key not in self._plain:
            rows = plain_rows(problem)
            self._plain[key] = self.run(rows.with_levels() if with_levels else rows, device)
        return self._plain[key]

    def run(self, rows: Rows, device: str, pick: slice = _ALL) -> Outcome:
        """`pick` chooses which of the test rows to predict."""
        train, test = np.split(np.arange(len(rows.target)), [rows.n_train])
        split = Split(train=train, test=test)
        table = canonical_table(
            Task(features=rows.features, target=rows.target, problem=rows.problem, splits=[split])
        )
        settings = replace(self._settings, devices=(device,))
        [job] = jobs_of(TaskSummary.of(table, "", ""), table, [self.recipe], settings)
        assignment = assign(job, table, settings)
        assignment = replace(assignment, test_rows=assignment.test_rows[pick])
        if device not in self.supervisors:
            gpu = next(iter(machine.find_gpus())) if device == "cuda" else ""
            self.supervisors[device] = Supervisor(self._code, settings.threads, gpu)
        return self.supervisors[device].run(assignment, table.features, table.hash)

    def close(self) -> None:
        """Ends the workers. The next job starts a new one."""
        _close_all(self.supervisors)


def _close_all(supervisors: dict[str, Supervisor]) -> None:
    for supervisor in supervisors.values():
        supervisor.close()
