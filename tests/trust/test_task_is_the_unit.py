"""Rule 5: rank on each split, average within the task, then over tasks."""

import json
from pathlib import Path

import pytest

import grovebench
from support.results import job, write_results


def test_a_task_with_many_splits_weighs_no_more(board):
    jobs = [job("a", "few", accuracy=1), job("b", "few", accuracy=0)]
    for fold in range(9):
        jobs += [job("a", "many", fold, accuracy=0), job("b", "many", fold, accuracy=1)]
    ranked = board(jobs)
    assert ranked["mean_rank"].to_dict() == {"a": 1.5, "b": 1.5}
    assert ranked["mean_score"].to_dict() == {"a": 0.5, "b": 0.5}
    assert ranked["wins"].to_dict() == {"a": 1, "b": 1}


def test_ranks_come_from_splits_and_not_from_task_means(board):
    scores = {"steady": [0.6, 0.6, 0.6], "lucky": [0.59, 0.59, 1.0]}
    jobs = [job(m, fold=f, accuracy=score) for m in scores for f, score in enumerate(scores[m])]
    assert board(jobs)["mean_rank"].to_dict() == pytest.approx({"steady": 4 / 3, "lucky": 5 / 3})


def test_scores_that_differ_only_by_rounding_tie(board):
    ranked = board([job("a", accuracy=0.1 + 0.2), job("b", accuracy=0.3)])
    assert ranked["mean_rank"].to_dict() == {"a": 1.5, "b": 1.5}


def test_the_unit_of_a_target_changes_no_board(board):
    def jobs(unit):
        return [
            job("a", "x", rmse=1.0 * unit, r2=0.9),
            job("b", "x", rmse=2.0 * unit, r2=0.6),
            job("a", "y", rmse=4.0, r2=0.1),
            job("b", "y", rmse=3.0, r2=0.5),
        ]

    assert board(jobs(1)).equals(board(jobs(1e6)))
    assert board(jobs(1e-15))["mean_rank"].to_dict() == {"a": 1.5, "b": 1.5}
    assert board(jobs(1))["mean_score"].to_dict() == {"a": 0.5, "b": 0.55}


def test_classification_and_regression_are_ranked_apart(board):
    jobs = [
        job("a", accuracy=1),
        job("b", accuracy=0),
        job("a", "r", rmse=2),
        job("b", "r", rmse=1),
    ]
    ranked = board(jobs)
    firsts = ranked[ranked["mean_rank"] == 1]
    assert firsts["board"].to_dict() == {"a": "classification", "b": "regression"}


def test_auto_never_averages_auc_with_log_loss(board):
    jobs = [
        job("a", "two", roc_auc=0.9, log_loss=5),
        job("b", "two", roc_auc=0.8, log_loss=1),
        job("a", "many", problem="multiclass", roc_auc=0.1, log_loss=1),
        job("b", "many", problem="multiclass", roc_auc=0.9, log_loss=2),
    ]
    ranked = board(jobs, metric="auto")
    assert ranked["mean_rank"].to_dict() == {"a": 1, "b": 2}
    assert ranked["mean_score"].isna().all()
    assert list(ranked.loc["a", ["mean_roc_auc", "mean_log_loss"]]) == [0.9, 1]


def test_a_model_ranks_once_and_is_timed_on_each_device(cli):
    jobs = [job("a", accuracy=0.5), job("a", accuracy=1, device="cuda"), job("b", accuracy=0.7)]
    said = cli("report", write_results(Path("r"), jobs), "--format", "json")
    [board] = json.loads(said.out)["boards"]
    assert [(row["model"], row["mean_rank"]) for row in board["accuracy"]] == [("b", 1), ("a", 2)]
    timed = sorted((row["model"], row["device"]) for row in board["timing"])
    assert timed == [("a", "cpu"), ("a", "cuda"), ("b", "cpu")]


def test_two_machines_merge_in_accuracy_and_are_marked_in_times(cli):
    here = write_results(Path("here"), [job("a", accuracy=0.5, machine="laptop")])
    there = write_results(Path("there"), [job("b", accuracy=0.9, machine="server")])
    assert list(grovebench.load(here, there).leaderboard["model"]) == ["b", "a"]
    report = cli("report", here, there).out
    rows = [line.split() for line in report.splitlines() if line.startswith(("a  ", "b  "))]
    assert [(row[0], row[-1]) for row in rows] == [("b", "M1"), ("a", "M2")]
    assert "Machine M1 is server. Machine M2 is laptop." in report
    assert "2 different machines" in report
    alone = cli("report", here).out
    assert "fit s/1,000 rows" in alone
    assert "laptop" not in alone


def test_a_machines_cpu_and_gpu_are_one_machine(cli):
    jobs = [job("a", accuracy=1), job("b", accuracy=0, device="cuda", machine="one machine, H100")]
    report = cli("report", write_results(Path("r"), jobs), "--format=md").out
    assert "one machine, H100" in report.partition("## Timing")[2]
    assert "different machines" not in report
