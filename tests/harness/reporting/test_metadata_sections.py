"""The parts of a report that come from `run.json`: the budget's note and the ensemble's table."""

from pathlib import Path

import pytest

import grovebench
from grovebench.store.record import Command, EnsembleContribution, RunMetadata, TaskMetadata
from support.results import job, write_results


def folder_with(name, **metadata):
    jobs = [job(m, task, fold, accuracy=1) for m in "ab" for task in "xy" for fold in range(2)]
    folder = write_results(Path(name), [*jobs, job("a", "x", 2, accuracy=1)])
    (folder / "run.json").write_text(RunMetadata(suites=["s"], **metadata).to_json())
    return folder


def command(budget, text="grovebench run s"):
    settings = dict.fromkeys(["workers", "threads", "seed", "time_limit", "memory_limit_mb"], 1)
    return Command(
        command=text, started="", cpu="", gpus=[], packages={}, budget=budget, **settings
    )


@pytest.mark.parametrize(
    ("run", "waiting", "third_task", "expected"),
    [
        (command(60), 3, {"origin": "loaded"}, "budget"),
        (command(60), 0, {}, "budget"),
        (command(60), 0, {"missing": "no such table"}, None),
        (command(60), 0, {"origin": "loaded"}, None),
        (command(60, "grovebench run s --task x --task y"), 0, {}, None),
        (command(None), 3, {}, "unfinished"),
        (command(None), 0, {}, None),
    ],
)
def test_a_budget_that_ran_out_is_noted(run, waiting, third_task, expected):
    tasks = {"made-up/z": TaskMetadata(name="z", **third_task)}
    folder = folder_with("r", commands=[run], jobs_not_run=waiting, tasks=tasks)
    notes = " ".join(grovebench.load(folder).notes)
    covered = "budget ran out, so the boards cover 2 of 3 tasks and 4 splits"
    assert (covered in notes) == (expected == "budget")
    assert ("unfinished" in notes) == (expected == "unfinished")


@pytest.mark.parametrize("form", ["table", "md", "latex"])
def test_each_format_shows_what_a_model_adds_to_the_ensemble(cli, form):
    rows = [
        EnsembleContribution("classification", "a", 0.625, 731.4),
        EnsembleContribution("regression", "elsewhere", 1, 0),
    ]
    report = cli("report", folder_with("r", ensemble=rows), f"--format={form}").out
    assert all(text in report for text in ("adds to the ensemble of all", "62.5", "731"))
    assert "elsewhere" not in report
    assert "ensemble" not in cli("report", folder_with("plain"), f"--format={form}").out


def test_stored_contributions_are_shown_only_on_their_own_board(cli):
    folder = folder_with("r", ensemble=[EnsembleContribution("classification", "a", 1, 2)])

    def contributions(*words):
        [board] = cli("report", folder, *words, "--format=json").json["boards"]
        return board.get("ensemble")

    assert contributions() == [{"model": "a", "mean_weight": 1, "elo_loss": 2}]
    assert contributions(folder_with("plain")) is None
    assert contributions("--task=x") is None
