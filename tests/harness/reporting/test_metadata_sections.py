"""The parts of a report that come from `run.json`: its notes and the ensemble's table."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import grovebench
from grovebench.data.facts import TaskFacts
from grovebench.registry import Registry
from grovebench.run_results import open_folders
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
    assert contributions(write_results(Path("more"), [job("c", "x", accuracy=1)])) is None
    assert contributions("--task=x") is None


@pytest.mark.parametrize("form", ["table", "md", "latex", "json"])
def test_each_format_shows_a_tasks_warnings(cli, form):
    tasks = {"made-up/x": TaskMetadata(name="x", warnings=["A column gives the target away."])}
    report = cli("report", folder_with("r", tasks=tasks), f"--format={form}").out
    assert "x: A column gives the target away." in report


def test_the_page_lists_every_version_in_a_models_environment(cli):
    versions = {f"helper{n}": f"0.{n}" for n in range(10)} | {"python": "3.9.1", "b-core": "2.0"}
    folder = folder_with("r", environments={"code of b": versions, "code of c": {"python": "2.7"}})
    page = cli("report", folder, "--format=md").out
    [line] = [line for line in page.splitlines() if "environment" in line]
    assert line.startswith("- The environment of b: python 3.9.1, b-core 2.0, helper0 0.0")
    assert all(f"{name} {version}" in line for name, version in versions.items())


@pytest.mark.parametrize(
    ("model", "device", "is_noted"),
    [
        ("catboost", "cuda", True),
        ("catboost:depth=4", "cuda", True),
        ("catboost", "cpu", False),
        ("catboosted", "cuda", False),
    ],
)
def test_the_timing_board_says_that_catboost_predicts_on_the_cpu(cli, model, device, is_noted):
    folder = write_results(Path("r"), [job(model, accuracy=1, device=device)])
    timing = cli("report", folder, "--format=md").out.partition("## Timing")[2]
    assert ("predicts on the CPU" in timing) == is_noted


def test_the_title_counts_the_tasks_that_are_ranked(cli):
    jobs = [job(m, task, accuracy=1) for m in "ab" for task in "xy"] + [job("a", "z", accuracy=1)]
    assert cli("report", write_results(Path("r"), jobs)).out.startswith("r: 2 of 3 tasks\n")


def test_models_that_are_left_out_for_one_reason_share_a_note():
    jobs = [job(model, accuracy=1) for model in "abcd"] + [job("e", accuracy=1, roc_auc=1)]
    [note] = grovebench.load(write_results(Path("r"), jobs), metric="roc_auc").notes
    assert note.endswith("gives no probabilities, for which it needs predict_proba: a, b, c, d.")


@pytest.mark.parametrize(
    ("origins", "expected"),
    [
        (("a server", "a server"), [": a server"]),
        (("a server", "a file"), [" of x: a server", " of y: a file"]),
        (("", "a file"), [" of y: a file"]),
    ],
)
def test_tasks_of_different_origins_are_named_beside_them(cli, origins, expected):
    tasks = {
        f"made-up/{name}": TaskMetadata(name=name, origin=origin)
        for name, origin in zip("xy", origins, strict=True)
    }
    page = cli("report", folder_with("r", tasks=tasks), "--format=md").out
    assert re.findall(r"^- Data and splits(.*)", page, re.MULTILINE) == expected


@pytest.mark.parametrize("order", [("older", "newer"), ("newer", "older")])
def test_a_tasks_facts_and_warnings_survive_a_join_with_an_older_folder(order):
    older = TaskMetadata(name="x", origin="a server")
    facts = TaskFacts(
        rows=100, columns=5, classes=2, imbalance=1, categorical_columns=0, missing_share=0
    )
    newer = replace(older, facts=facts, warnings=["It leaks."])
    folder_with("older", tasks={"made-up/x": older})
    folder_with("newer", tasks={"made-up/x": newer})
    record, _ = open_folders([Path(name) for name in order], Registry())
    assert record.metadata.tasks["made-up/x"] == newer
