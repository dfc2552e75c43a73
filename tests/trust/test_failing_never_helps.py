"""Rule 4: failing never helps."""

from pathlib import Path

import numpy as np
import pytest

from support.results import job, write_results


def failed(model, *where, status="failed", **changes):
    blank = dict.fromkeys(["preprocess_seconds", "fit_seconds", "predict_seconds"])
    return job(model, *where, status=status, error="no luck", **blank | changes)


@pytest.mark.parametrize("status", ["failed", "timeout", "memory", "crashed"])
def test_a_failed_job_ranks_below_the_worst_score(board, status):
    jobs = [job("good", accuracy=0.9), job("awful", accuracy=0.0), failed("broken", status=status)]
    ranked = board(jobs)
    assert ranked["mean_rank"].to_dict() == {"good": 1, "awful": 2, "broken": 3}
    assert ranked["failures"].to_dict() == {"good": 0, "awful": 0, "broken": 1}


@pytest.mark.parametrize(("constant", "stand_in"), [(0.5, 0.5), (0.8, 0.7)])
def test_the_mean_takes_the_worse_of_constant_and_worst_finished(board, constant, stand_in):
    jobs = [job("a", accuracy=0.9), job("b", accuracy=0.7), failed("c", constant_accuracy=constant)]
    assert board(jobs)["mean_score"]["c"] == stand_in


def test_worse_means_higher_for_a_loss(board):
    jobs = [job("a", log_loss=0.2), failed("b", constant_log_loss=0.7)]
    assert board(jobs, metric="log_loss")["mean_score"]["b"] == 0.7


def test_the_constant_predictor_stands_in_without_being_in_the_run(run_toys):
    ranked = run_toys("three", "oracle", "fail").leaderboard.set_index("model")
    assert ranked["mean_score"].to_dict() == {"oracle": 1, "fail": pytest.approx(1 / 3)}


def test_a_failure_wins_no_task_even_when_its_stand_in_ties(board):
    ranked = board([job("a", accuracy=0.5), failed("b", constant_accuracy=0.5)])
    assert ranked["wins"].to_dict() == {"a": 1, "b": 0}


def test_a_timeout_counts_at_the_limit_and_a_crash_as_the_slowest(board):
    jobs = [
        job("quick", accuracy=1),
        job("slow", accuracy=1, fit_seconds=5),
        failed("late", status="timeout"),
        failed("crashing", status="crashed"),
    ]
    seconds = board(jobs)["fit_seconds_per_1000"].to_dict()
    assert seconds == {"quick": 1, "slow": 5, "late": 60, "crashing": 5}


def test_failing_any_job_never_improves_a_rank_or_adds_a_win(board):
    random = np.random.default_rng(0)
    places = [(model, task, fold) for model in "abc" for task in "xy" for fold in range(3)]
    jobs = [job(*place, accuracy=random.integers(5) / 4) for place in places]
    before = board(jobs)
    for at in random.choice(len(jobs), 6, replace=False):
        after = board([*jobs[:at], failed(*places[at], constant_accuracy=0.5), *jobs[at + 1 :]])
        model = places[at][0]
        assert after["mean_rank"][model] >= before["mean_rank"][model]
        assert after["wins"][model] <= before["wins"][model]
        assert after["failures"][model] == 1


def test_a_model_is_only_on_boards_whose_problems_it_supports(board):
    jobs = [
        job("any", "two", accuracy=0.5),
        job("any", "many", accuracy=0.5, problem="multiclass"),
        job("binary-only", "two", accuracy=1),
        job("binary-only", "many", problem="multiclass", status="unsupported"),
    ]
    ranked = board(jobs).reset_index().set_index(["board", "model"])["mean_rank"]
    assert ranked.to_dict() == {
        ("classification", "any"): 1,
        ("binary", "binary-only"): 1,
        ("binary", "any"): 2,
    }


def test_a_model_without_probabilities_is_off_the_boards_that_need_them(cli, board):
    jobs = [job("soft", accuracy=0.5, roc_auc=0.5), job("hard", accuracy=1)]
    assert list(board(jobs).index) == ["hard", "soft"]
    assert list(board(jobs, metric="roc_auc").index) == ["soft"]
    report = cli("report", write_results(Path("r"), jobs), "--metric", "roc_auc").out
    assert "hard is not on the classification board" in report


def test_skipping_the_hard_splits_does_not_help(cli, board):
    jobs = [
        job("whole", fold=0, accuracy=0.9),
        job("whole", fold=1, accuracy=0.1),
        job("part", fold=0, accuracy=0.8),
    ]
    assert board(jobs)["mean_score"].to_dict() == {"whole": 0.9, "part": 0.8}
    assert "1 of 2 splits" in cli("report", "made-up").out


def test_the_dearest_model_is_no_cheaper_for_failing(board):
    jobs = [job("quick", fold=fold, accuracy=1) for fold in range(2)]
    jobs += [job("slow", accuracy=1, fit_seconds=9), failed("slow", "t", 1)]
    assert board(jobs)["fit_seconds_per_1000"]["slow"] == 9


def test_a_skip_on_one_device_does_not_bar_a_model_that_ran_on_another(board):
    jobs = [job("a", status="unsupported"), job("a", device="cuda", accuracy=1)]
    assert list(board(jobs).index) == ["a"]
