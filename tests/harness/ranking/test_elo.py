import math

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import rankdata

import grovebench
from grovebench.ranking.elo import ratings
from support import ROOT
from support.peers import bencheval_board, bencheval_table
from support.results import job, random_tournament, tournament, write_results

ELO = ["elo", "elo_low", "elo_high"]


@pytest.mark.parametrize(
    ("suite", "metric"), [("cc18", "accuracy"), ("cc18", "log_loss"), ("ctr23", "rmse")]
)
def test_a_published_table_gives_benchevals_figures(suite, metric):
    run = grovebench.load(ROOT / "results" / suite, metric=metric)
    # A board has only the tasks that all its models have run.
    n_models = run.results.groupby("task")["model"].transform("nunique")
    results = run.results[n_models == n_models.max()]
    # Rounded, since bencheval tells apart scores that differ only by the order of a sum.
    errors = (1 - results[metric] if metric == "accuracy" else results[metric]).round(11)
    table = bencheval_table(results, errors)
    peer = bencheval_board(table, calibration_framework="random-forest", round_decimals=None)
    ours = run.leaderboard.set_index("model").loc[peer.index]
    assert len(ours) >= 6
    assert list(ours["elo"]) == pytest.approx(list(peer["elo"]), abs=0.05)
    for name, peers in {"mean_rank": "rank", "win_rate": "winrate"}.items():
        assert list(ours[name]) == pytest.approx(list(peer[peers]), abs=1e-9)
    assert list(ours["improvability"]) == pytest.approx(list(peer["improvability"]), abs=1e-6)


def test_odds_of_ten_to_one_are_400_points_with_ties_as_half(board):
    ranked = board(tournament({"a": [1] * 9 + [0.5] * 2, "random-forest": [0.5] * 11}))
    assert ranked["elo"].to_dict() == {"a": 1400, "random-forest": 1000}
    assert ranked["win_rate"]["a"] == pytest.approx(10 / 11)
    assert list(ranked.loc["random-forest", ELO]) == [1000] * 3


def test_a_task_with_many_splits_weighs_no_more_and_the_mean_is_1000(board):
    ranked = board(tournament({"a": [[1] * 9, 0, 0], "b": [[0] * 9, 1, 1]}))
    half_gap = 200 * math.log10(2)
    assert list(ranked["elo"]) == pytest.approx([1000 + half_gap, 1000 - half_gap], abs=0.01)


def test_winning_or_losing_every_battle_gives_a_finite_rating_and_says_why(cli, board):
    scores = {"all": [1] * 8, "a": [0.6, 0.4] * 4, "random-forest": [0.5] * 8, "none": [0] * 8}
    ranked = board(tournament(scores))
    assert np.isfinite(ranked[ELO].to_numpy()).all()
    assert ranked["elo"]["all"] > 2000 > ranked["elo"]["a"] == 1000 > 0 > ranked["elo"]["none"]
    assert board(tournament(scores)[::-1])[ELO].equals(ranked[ELO])
    page = cli("report", "made-up", "--format=md").out
    assert "all wins every battle" in page
    assert "none loses every battle" in page


@pytest.mark.parametrize("seed", range(12))
def test_the_fit_expects_the_wins_that_it_was_given(seed):
    random = np.random.default_rng(seed)
    n_tasks, n_models = random.integers(1, 30), random.integers(2, 25)
    skill = random.normal(0, [0.1, 3, 1000][seed % 3], n_models)
    wins = rankdata((skill + random.normal(size=(n_tasks, n_models))).round(), axis=1) - 1
    rating, low, high = ratings(wins, None)
    chances = expit((rating[:, None] - rating) * math.log(10) / 400)
    assert chances.sum(axis=1) - 0.5 == pytest.approx(wins.mean(axis=0), abs=1e-3)
    assert ((low <= rating) & (rating <= high)).all() or n_tasks == 1


def test_the_interval_covers_the_true_gap_19_times_in_20():
    random = np.random.default_rng(0)
    covered = []
    for _ in range(200):
        share = random.binomial(10, random.beta(6, 4, size=40)) / 10
        _, low, high = ratings(np.column_stack([share, 1 - share]), anchor=1)
        covered.append(low[0] <= 1000 + 400 * math.log10(6 / 4) <= high[0])
    assert 0.9 <= np.mean(covered) <= 0.98


def test_more_splits_of_the_same_tasks_do_not_narrow_the_interval(board):
    jobs = random_tournament(3, 12, 1)
    repeated = [row | {"repeat": repeat} for row in jobs for repeat in range(5)]
    once = board(jobs)[ELO]
    assert (once["elo_low"] < once["elo_high"]).all()
    assert board(repeated)[ELO].equals(once)


def test_a_nearly_hopeless_model_does_not_widen_the_others_intervals(board):
    jobs = random_tournament(3, 30, 3)
    hopeless = tournament({"hopeless": [[0.75, 0, 0]] + [[0] * 3] * 29})
    before, after = (b["elo_high"] - b["elo_low"] for b in map(board, (jobs, jobs + hopeless)))
    assert after["m2"] < 2 * before["m2"]


def test_one_task_gives_no_interval_and_one_model_no_rating(board):
    assert board(random_tournament(2, 1, 10))[ELO].count().tolist() == [2, 0, 0]
    assert board([job("a", accuracy=1)])[[*ELO, "win_rate"]].isna().all(axis=None)


def test_improvability_is_averaged_within_and_then_over_tasks(board):
    ranked = board(tournament({"a": [[0.9, 0.8], 1], "b": [[0.8, 0.8], 1]}))
    assert ranked["improvability"].to_dict() == pytest.approx({"a": 0, "b": 0.125})


def test_a_failure_loses_its_battles_and_counts_as_imputed(board):
    jobs = tournament({"a": [[0.9, 0.9], 0.9], "b": [[0.9, 0.9], 0.9]})
    jobs[-1] |= {"status": "failed", "accuracy": None, "constant_accuracy": 0.5}
    ranked = board(jobs)
    assert list(ranked.loc["b", ["imputed", "win_rate"]]) == [0.5, 0.25]
    assert ranked["improvability"]["b"] == pytest.approx(0.4)
    assert ranked["imputed"]["a"] == 0


def test_the_front_holds_what_nothing_beats_in_both(board):
    ranked = board(
        [
            job("best", accuracy=0.9, fit_seconds=9, predict_seconds=1),
            job("as-good-but-slower", accuracy=0.9, fit_seconds=10, predict_seconds=1),
            job("middling", accuracy=0.8, fit_seconds=5, predict_seconds=2),
            job("worse-and-as-slow", accuracy=0.7, fit_seconds=5, predict_seconds=0.5),
        ]
    )
    assert set(ranked.index[ranked["on_fit_front"]]) == {"best", "middling"}
    assert set(ranked.index[~ranked["on_predict_front"]]) == {"middling"}


def test_the_board_without_dev_tasks_is_that_of_the_others(cli, tmp_path):
    jobs = random_tournament(3, 6, 2)
    dev = tournament({"m0": [1], "m1": [0], "m2": [0]})
    dev = [row | {"task": "credit-g", "task_ref": "openml/t/31"} for row in dev]
    whole, rest = (
        cli("report", write_results(tmp_path / "r", its), "--format=json").json["boards"][0]
        for its in (jobs + dev, jobs)
    )
    assert whole["without_dev"] == rest["accuracy"] != whole["accuracy"]
    assert rest["without_dev"] is None


def test_a_long_strict_order_stays_finite():
    rating, _, _ = ratings(np.arange(200.0)[None], None)
    assert np.isfinite(rating).all()
    assert (np.diff(rating) > 400).all()


def test_a_row_that_fails_is_not_on_the_front(board):
    failed = {"status": "timeout", "time_limit": 0.1, "constant_accuracy": 0.5}
    ranked = board([job("works", accuracy=1), job("never", **failed)])
    assert list(ranked["on_fit_front"]) == [True, False]


def test_a_task_that_cannot_be_ranked_is_not_counted_and_bars_no_model(board):
    jobs = tournament({"a": [0.9, None], "b": [0.8, None]}, "roc_auc")
    jobs[2] |= {"status": "failed", "roc_auc": None}
    assert board(jobs, metric="roc_auc")["tasks"].to_dict() == {"a": 1, "b": 1}
