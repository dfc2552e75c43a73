"""The guess at the time that a run has left."""

import math
from types import SimpleNamespace

import pytest
from rich.progress import Progress

from grovebench import progress
from grovebench.jobs import Job


def job(n_train=2000, cost_per_row=10):
    sized = SimpleNamespace(n_train=n_train, task=SimpleNamespace(cost_per_row=cost_per_row))
    return SimpleNamespace(size=Job.size.fget(sized), n_fits=1)


def shown_after_a_minute(monkeypatch, first, seconds_allowed=math.inf):
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=iter([0, 60]).__next__))
    bar = Progress(disable=True)
    bar.add_task("", total=2)
    jobs = progress.JobProgress([first, job()], seconds_allowed, bar, log_lines=False)
    jobs.advance(first, failed=False)
    return bar.tasks[0].description


@pytest.mark.parametrize(
    ("first", "left"),
    [(job(), "0:01:00"), (job(n_train=6000), "0:00:30"), (job(cost_per_row=270), "0:00:20")],
)
def test_a_longer_or_wider_task_counts_for_more_of_the_run(monkeypatch, first, left):
    assert shown_after_a_minute(monkeypatch, first) == f"0 failed, {left} left"


@pytest.mark.parametrize(("allowed", "left"), [(600, "0:01:00"), (70, "0:00:10"), (50, "0:00:00")])
def test_no_more_time_is_left_than_the_budget_has(monkeypatch, allowed, left):
    assert shown_after_a_minute(monkeypatch, job(), allowed) == f"0 failed, {left} left"
