"""The guess at the time that a run has left."""

from types import SimpleNamespace

import pytest
from rich.progress import Progress

from grovebench import progress
from grovebench.jobs import Job


def job(n_train=2000, cost_per_row=10):
    sized = SimpleNamespace(n_train=n_train, task=SimpleNamespace(cost_per_row=cost_per_row))
    return SimpleNamespace(size=Job.size.fget(sized), n_fits=1)


@pytest.mark.parametrize(
    ("first", "left"),
    [(job(), "0:01:00"), (job(n_train=6000), "0:00:30"), (job(cost_per_row=270), "0:00:20")],
)
def test_a_longer_or_wider_task_counts_for_more_of_the_run(monkeypatch, first, left):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 60]).__next__))
    bar = Progress(disable=True)
    bar.add_task("", total=2)
    progress.JobProgress([first, job()], bar, log_lines=False).advance(first, failed=False)
    assert bar.tasks[0].description == f"0 failed, {left} left"
