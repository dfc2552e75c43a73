"""The sentences that open a report, and the board under them."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from grovebench.registry import Registry
from grovebench.reporting.verdict import verdict
from grovebench.run_results import open_folders
from support.results import job, random_tournament, tournament, write_results

GAPS = np.arange(1, 13) / 100


def sentences(jobs, against=None, **settings):
    folder = write_results(Path("r"), jobs)
    _, leaderboard = open_folders([folder], Registry(), against=against, **settings)
    [board] = leaderboard.boards
    return verdict(board)


def timed(jobs, **seconds):
    return [row | {"fit_seconds": seconds[row["model"]]} for row in jobs]


def test_it_says_who_wins_whether_that_is_real_and_what_it_costs():
    jobs = timed(tournament({"old": [0.5] * 12, "new": 0.5 + GAPS}), old=2, new=8)
    assert stats.wilcoxon(GAPS).pvalue == pytest.approx(0.0005, abs=2e-5)
    assert sentences(jobs) == [
        "new ranks first of 2 models by accuracy over 12 tasks.",
        "It is better than old, which is second: it wins 12 and loses 0 of 12 tasks (p = 0.0005).",
        "Per 1,000 rows, fitting takes it 8.00 s and old 2.00 s, so it is 4.0 times slower.",
    ]


def test_against_speaks_of_that_model_and_names_whom_it_beats():
    scores = {"mine": [0.5] * 12, "top": 0.5 + GAPS, "even": 0.5 + GAPS / 2 * ([1, -1] * 6)}
    scores |= {f"low{n}": 0.45 - n / 100 - GAPS for n in range(4)}
    standing, pair, _ = sentences(tournament(scores), against="mine")
    assert standing == (
        "mine ties for second of 7 models by accuracy over 12 tasks, and is shown to beat 4 of the "
        "others, including low0, and to lose to top."
    )
    assert pair.startswith("It is worse than top, which is first: it wins 0 and loses 12 of 12")


def test_a_place_that_contradicts_a_test_is_explained():
    # steady is just ahead on 17 tasks, and on the other three it falls below all of the fillers.
    scores = {"mine": [0.5] * 20, "steady": [0.55] * 17 + [0.49] * 3}
    scores |= {f"filler{n}": [0.1] * 17 + [0.495] * 3 for n in range(6)}
    jobs, reason = tournament(scores), "because a place depends on all the models and a test on"
    assert f"; it still ranks above steady, {reason}" in sentences(jobs)[0]
    assert f"; it still ranks below mine, {reason}" in sentences(jobs, against="steady")[0]
    assert "still" not in sentences(jobs, against="filler0")[0]


def test_the_terminal_lists_many_rivals_by_their_verdict(cli):
    scores = {"mine": [0.5] * 12, "top": 0.5 + GAPS} | {f"low{n}": 0.4 - GAPS for n in range(8)}
    report = cli("report", write_results(Path("r"), tournament(scores)), "--against=mine").out
    assert report.partition("Against mine: classification\n")[2].splitlines() == [
        "- These are better than mine: top.",
        "- These are worse than mine: low0, low1, low2, low3, low4, low5, low6, low7.",
    ]


def test_times_from_two_machines_get_no_ratio():
    jobs = [job("a", accuracy=1, fit_seconds=9), job("b", accuracy=0, machine="another")]
    assert sentences(jobs)[2].endswith("9.00 s and b 1.00 s, on different machines.")


def test_a_lead_that_rests_on_a_few_tasks_is_pointed_out():
    leads = np.array([0.2, 0.19, *[0.001] * 7, *[-0.01] * 3])
    _, pair, _ = sentences(tournament({"a": 0.5 + leads, "b": [0.5] * 12}))
    assert pair.endswith("in accuracy, +0.0306, rests on two tasks and is -0.0023 without them.")


@pytest.mark.parametrize(
    ("aucs", "expected"),
    [
        ([0.7, 0.9, 0.8], "The metrics disagree: by AUC (--metric auto) it is third, and b is "),
        ([0.9, 0.8, 0.7], "By AUC (--metric auto) it is first too."),
        ([0.9, None, 0.7], "By AUC (--metric auto) it is first of the 2 models that have such "),
        ([None, 0.8, 0.7], "It cannot be ranked by AUC (--metric auto), where b is first."),
    ],
)
def test_it_says_whether_accuracy_and_auc_agree(aucs, expected):
    jobs = [
        job(model, f"task {task}", accuracy=accuracy, roc_auc=auc)
        for task in range(6)
        for model, accuracy, auc in zip("abc", [0.9, 0.8, 0.7], aucs, strict=True)
    ]
    assert sentences(jobs)[3].startswith(expected)


def test_the_board_has_accuracy_beside_auc_and_log_loss_whichever_ranks_it(cli):
    jobs = [
        job(model, f"task {task}", problem=problem, accuracy=score, roc_auc=score, log_loss=score)
        for task, problem in enumerate(["binary", "multiclass", "multiclass"] * 2)
        for model, score in {"a": 0.75, "b": 0.5}.items()
    ]
    write_results(Path("r"), jobs)
    for metric, other in (("accuracy", "auto"), ("auto", "accuracy")):
        report = cli("report", "r", f"--metric={metric}").out
        [header] = [line for line in report.splitlines() if line.startswith("model ")]
        wanted = ["fit s/", "mean accuracy", "mean roc_auc", "mean log_loss", f"place by {other}"]
        assert [text for text in wanted if text not in header] == []
        assert "The metrics disagree" in report
        assert "each mean covers only those tasks" in report


@pytest.mark.parametrize("n_tasks", [1, 5])
def test_few_tasks_get_scores_with_their_spread_and_no_elo(cli, n_tasks):
    jobs = tournament({"good": [[0.8, 0.9]] * n_tasks, "poor": [[0.1, 0.3]] * n_tasks})
    said = cli("report", write_results(Path("r"), jobs), "--out=out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    for text in (said.out, page[page.index("<main>") : page.index("</main>")]):
        assert "0.850 ± 0.071" in text
        assert re.findall(r"\bElo\b.{0,12}", text) == ["Elo is left out"]


def test_the_terminal_has_one_board_and_names_the_file_with_the_rest(cli):
    said = cli("report", write_results(Path("r"), random_tournament(15, 8, 1)), "--out=out")
    assert sum(line.startswith("model ") for line in said.out.splitlines()) == 1
    assert len(said.out.splitlines()) < 15 + 15
    assert said.err == "The full report is out/report.html\n"


@pytest.mark.parametrize("seed", range(16))
def test_any_board_gets_at_most_four_whole_sentences(seed):
    random = np.random.default_rng(seed)
    shape = [random.choice(sizes) for sizes in ([1, 2, 5], [1, 3, 9], [1, 4])]
    jobs = random_tournament(*shape, seed)
    for row in jobs:
        row["roc_auc"] = random.random()
        if random.random() < seed / 30:
            row |= {"status": "failed", "constant_accuracy": 0.5, "constant_roc_auc": 0.5}
    said = sentences(jobs, against="m0" if seed % 2 else None)
    assert 1 <= len(said) <= 4
    for sentence in said:
        assert re.fullmatch(r"(?:(?!\. |\bnan\b|n/a|None).)+\.", sentence)


def test_the_released_columns_and_keys_remain(cli):
    folder = write_results(Path("r"), random_tournament(3, 1, 3))
    header = cli("report", folder, "--format=csv").out.splitlines()[0]
    assert header == (
        "model,board,metric,mean_rank,mean_score,score_metric,elo,elo_low,elo_high,win_rate,"
        "improvability,wins,failures,imputed,tasks,device,fit_seconds_per_1000,"
        "predict_seconds_per_1000,peak_memory_mb,machine,on_fit_front,on_predict_front"
    )
    [board] = cli("report", folder, "--format=json").json["boards"]
    released = "name metrics splits accuracy without_dev timing tuning by_task win_matrix tests"
    assert {*released.split(), "against"} <= set(board)
    assert {*board["accuracy"][0], *board["timing"][0], "board", "metric"} == {*header.split(",")}
