from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import grovebench
from grovebench.data.suite import find_suite
from grovebench.registry import Registry
from grovebench.reporting.files import write_derived_files
from grovebench.run_results import open_folders
from support.results import seeded_job, write_results


def failed(model, seed, *where, **changes):
    failure = {"status": "failed", "error": "no luck", "constant_accuracy": 0.5}
    return seeded_job(model, seed, *where, **failure | changes)


def seeds(model, scores, *where, **changes):
    """One job for each seed's score. None is a failure."""
    return [
        failed(model, seed, *where, **changes)
        if score is None
        else seeded_job(model, seed, *where, accuracy=score, **changes)
        for seed, score in enumerate(scores)
    ]


def notes(jobs):
    return " ".join(grovebench.load(write_results(Path("r"), jobs)).notes)


def test_scores_are_averaged_before_they_are_ranked(board):
    ranked = board(seeds("a", [0.7, 0.7, 0.1]) + seeds("b", [0.6, 0.6, 0.6]))
    assert ranked["mean_rank"].to_dict() == {"b": 1, "a": 2}
    assert ranked["mean_score"]["a"] == pytest.approx(0.5)


@pytest.mark.parametrize("n_tasks", [1, 7])
def test_copies_of_a_seed_are_no_more_evidence(board, n_tasks):
    random = np.random.default_rng(0)
    once, copied = [], []
    for model, task, fold in np.ndindex(3, n_tasks, 4):
        score = None if random.random() < 0.2 else random.integers(8) / 8
        where, seconds = (f"task {task}", fold), random.random()
        once += seeds(f"m{model}", [score], *where, fit_seconds=seconds)
        copied += seeds(f"m{model}", [score] * random.integers(1, 4), *where, fit_seconds=seconds)
    expected, found = (
        board(jobs, against="m0").drop(columns="failures") for jobs in (once, copied)
    )
    assert expected["p_value"].notna().any()
    pd.testing.assert_frame_equal(found.drop(columns=["seeds", "seed_std"]), expected)


def test_a_failed_seed_fails_its_split_and_counts_as_one_job(board):
    scores = {"whole": [0.6] * 3, "once": [1, 1, None], "twice": [0.2, None, None]}
    ranked = board([job for model, its in scores.items() for job in seeds(model, its)])
    assert ranked["mean_rank"].to_dict() == {"whole": 1, "once": 2, "twice": 3}
    assert ranked["failures"].to_dict() == {"whole": 0, "once": 1, "twice": 2}
    assert ranked["mean_score"].to_dict() == pytest.approx(
        {"whole": 0.6, "once": 0.2, "twice": 0.2}
    )


def test_a_seed_without_a_score_is_not_left_out_of_the_mean(board):
    jobs = [*seeds("a", [0.9]), seeded_job("a", 1), *seeds("b", [0.6, 0.6])]
    assert board(jobs)["mean_rank"].to_dict() == {"b": 1, "a": 2}


@pytest.mark.parametrize("seed", range(4))
def test_failing_a_seed_never_helps(board, seed):
    random = np.random.default_rng(seed)
    places = [
        (model, run_seed, task, fold)
        for model in "abc"
        for task in "xy"
        for fold in range(2)
        for run_seed in range(random.integers(1, 4))
    ]
    jobs = [
        seeded_job(*place, accuracy=random.integers(9) / 8, fit_seconds=random.random())
        for place in places
    ]
    before = board(jobs)
    # A model has most to gain from losing its worst jobs.
    for at in np.argsort([job["accuracy"] for job in jobs], kind="stable")[:5]:
        model = places[at][0]
        jobs[at] = failed(*places[at], fit_seconds=jobs[at]["fit_seconds"])
        after = board(jobs)
        assert after["mean_rank"][model] >= before["mean_rank"][model]
        assert after["wins"][model] <= before["wins"][model]
        assert after["failures"][model] == before["failures"][model] + 1
        before = after


def test_failing_the_worst_seed_wins_no_comparison(board):
    jobs = seeds("a", [0.9, None]) + seeds("b", [0.6, 0.6])
    assert board(jobs, against="b")["against_losses"]["a"] == 1


def test_a_split_with_more_seeds_has_no_more_weight_in_the_times(board):
    jobs = [*seeds("a", [1, 1, 1], fit_seconds=1), *seeds("a", [1], "t", 1, fit_seconds=5)]
    assert board(jobs)["fit_seconds_per_1000"]["a"] == 3


def test_devices_are_compared_by_splits_and_not_by_jobs(cli):
    jobs = [job for fold in range(2) for job in seeds("a", [0.6], "t", fold, fit_seconds=4)]
    jobs += seeds("a", [0.9] * 3, device="cuda")
    [board] = cli("report", write_results(Path("r"), jobs), "--format=json").json["boards"]
    assert (board["splits"], len(board["timing"])) == (2, 1)
    jobs += seeds("a", [0.9], "t", 1, device="cuda", fit_seconds=3)
    [board] = cli("report", write_results(Path("r"), jobs), "--format=json").json["boards"]
    assert board["accuracy"][0]["mean_score"] == 0.6
    assert board["timing"][0]["fit_speed_up"] == 2


def test_the_spread_uses_the_splits_that_all_seeds_have(cli, board):
    jobs = seeds("a", [0.5, 0.7], "x") + seeds("a", [0.6, 0.8], "y") + seeds("a", [0.0], "y", 1)
    jobs += [job for where in (("x", 0), ("y", 0), ("y", 1)) for job in seeds("b", [0.9], *where)]
    ranked = board(jobs)
    assert ranked["seeds"].to_dict() == {"b": 1, "a": 2}
    assert ranked["seed_std"]["a"] == pytest.approx(np.std([0.55, 0.75], ddof=1))
    [found] = cli("report", "made-up", "--format=json").json["boards"]
    assert found["accuracy"][0]["seed_std"] is None
    report = cli("report", "made-up").out
    assert all(text in report for text in ("seed std", "0.1414", "Seed std is"))


def test_the_board_without_dev_tasks_has_its_own_spread(cli):
    jobs = seeds("a", [0.5, 0.6, 0.7])
    jobs += seeds("a", [0, 1, 0], "dev", task_ref=find_suite("dev").tasks[0].ref)
    [board] = cli("report", write_results(Path("r"), jobs), "--format=json").json["boards"]
    assert board["without_dev"][0]["seed_std"] == pytest.approx(0.1)


def test_mixed_metrics_have_a_spread_each(cli, board):
    jobs = [seeded_job("a", s, "x", roc_auc=0.5 + s / 10) for s in range(3)]
    jobs += [seeded_job("a", s, "y", problem="multiclass", log_loss=s) for s in range(3)]
    row = board(jobs, metric="auto").loc["a"]
    assert [row["seed_std_roc_auc"], row["seed_std_log_loss"]] == pytest.approx([0.1, 1])
    assert "seed std log_loss" in cli("report", "made-up", "--metric=auto").out


@pytest.mark.parametrize(
    ("of_a", "of_b", "uneven", "different"),
    [
        ([0, 1], [0, 1], False, False),
        ([0, 1], [0], True, False),
        ([0], [1], False, True),
        ([0, 1], [1, 2], False, True),
    ],
)
def test_the_notes_on_seeds_appear_where_they_are_true(of_a, of_b, uneven, different):
    jobs = [seeded_job(m, s, accuracy=1) for m, its in (("a", of_a), ("b", of_b)) for s in its]
    said = notes(jobs)
    assert ("different numbers of seeds on a split: 1 for b; 2 for a." in said) == uneven
    assert ("ran with different seeds" in said) == different


def test_more_seeds_do_not_make_up_for_a_missing_split():
    jobs = seeds("a", [1, 1]) + seeds("b", [1, 1]) + seeds("a", [1, 1], "t", 1)
    assert "uses the 1 of 2 splits that all its models have run (b has 1)" in notes(jobs)


@pytest.mark.parametrize(("scores", "named"), [([1, None], True), ([None], False)])
def test_a_failure_names_its_seed_if_there_are_several(scores, named):
    record, leaderboard = open_folders([write_results(Path("r"), seeds("a", scores))], Registry())
    record.results["details"] = ""
    write_derived_files(Path("out"), record, leaderboard, to_share=False)
    assert ("fold 0, cpu, seed " in Path("out/failures.log").read_text()) == named
    page = " ".join(Path("out/leaderboard.md").read_text().split())
    assert ("| a | failed | 1 | t | 1 | no luck |" in page) == named
