import shutil
from pathlib import Path

import pandas as pd
import pytest

import grovebench
from grovebench.comparing.verdict import cost_sentence, standing_sentences
from grovebench.registry import Registry
from grovebench.run_results import open_folders
from support import ROOT
from support.results import job, write_results

BAYES = "sklearn.naive_bayes.GaussianNB"


def test_the_verdict_comes_first_and_the_folder_has_the_run_and_the_joined_page(cli):
    said = cli("compare", f"{BAYES}:label=mine", "--on=quick", "--folds=2", "--out=out")
    assert said.code == 0, said.err
    verdict = said.out.splitlines()[0]
    assert verdict.startswith(("mine ranks ", "mine ties for "))
    assert "by accuracy, on 4 tasks of quick (8 splits). There is too little evidence" in verdict
    assert "times as long as cart here; on the board's machine, " in verdict

    results = pd.read_csv("out/results.csv")
    assert results.groupby("model").size().to_dict() == {"mine": 8, "cart": 8}
    published = grovebench.load("published/quick").results
    same = ["task", "model", "fold", "data_hash", "split_hash", "seed", "time_limit", "accuracy"]
    assert len(results[same].merge(published[same])) == 8
    for name in ("report.html", "leaderboard.md"):
        assert "random-forest" in Path("out", name).read_text(encoding="utf-8")
    assert cli("verify", "out").code == 0

    # A later command in that folder is not held to the splits of the earlier one.
    again = grovebench.compare("linear:C=10", on="quick", tasks="iris", out="out", progress=False)
    assert again.verdict.startswith("linear:C=10 ")
    assert "on 1 of the 4 tasks of quick (3 splits)" in again.verdict
    assert set(again.leaderboard["model"]) == {*published["model"], "linear:C=10"}


@pytest.mark.parametrize(
    ("model", "board"), [(BAYES, "cc18"), ("sklearn.linear_model.Ridge", "ctr23"), ("cart", "cc18")]
)
def test_the_default_board_suits_the_model_and_a_dead_server_is_one_message(
    cli, server, model, board
):
    server.stop()
    said = cli("compare", model, "--openml-server", server.url)
    assert (said.code, said.out) == (2, "")
    assert f"no task of published/{board} could be loaded" in said.err
    assert "--on quick" in said.err
    assert len(said.err.splitlines()) == 3
    assert not Path("runs").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name a model"),
        ([BAYES, "--on=cc19"], "cc18"),
        ([BAYES, "--on=ctr23"], "supports none of the tasks"),
        ([BAYES, "--on=quick", "--task=adult"], "adult"),
    ],
)
def test_bad_input_is_refused(cli, words, message):
    said = cli("compare", *words)
    assert (said.code, message in said.err) == (2, True), said.err


def test_a_folder_is_a_board_whose_settings_apply_and_whose_other_splits_are_left_out(cli):
    Path("two.toml").write_text('tasks = ["sklearn/iris", "sklearn/wine"]')
    settings = {"folds": 2, "seed": 7, "metric": "log_loss", "time_limit": 50, "progress": False}
    grovebench.run("two.toml", "constant", out="run", workers=1, **settings)
    cli("report", "run", "--out=board")
    table = pd.read_csv("board/results.csv", dtype=str, keep_default_na=False)
    table.loc[table["task"] == "wine", "data_hash"] = "other"
    table.to_csv("board/results.csv", index=False)

    said = cli("compare", BAYES, "--on=board", "--out=out", "--workers=1")
    assert "are left out: wine" in said.err
    assert "ranks first of 2 by log-loss, on 1 of the 2 tasks of board (2 splits)" in said.out
    results = pd.read_csv("out/results.csv")
    assert set(map(tuple, results[["task", "run_seed", "time_limit"]].values)) == {("iris", 7, 50)}


def made_up(scores, seconds):
    return [
        job(model, f"t{task}", accuracy=score(task), fit_seconds=seconds[model], predict_seconds=0)
        | {"preprocess_seconds": 0}
        for model, score in scores.items()
        for task in range(20)
    ]


def test_the_verdict_names_whom_it_beats_and_gives_costs_by_the_reference():
    scores = {
        "strong": lambda task: 0.9,
        "random-forest": lambda task: 0.7 + 0.01 * (-1) ** task,
        "cart": lambda task: 0.5,
    }
    published = made_up(scores, {"strong": 400, "random-forest": 40, "cart": 2})
    # This machine is twice as fast as the board's.
    run = made_up({"mine": lambda task: 0.7, "cart": scores["cart"]}, {"mine": 3, "cart": 1})
    folders = [write_results(Path("run"), run), write_results(Path("board"), published)]
    [board] = open_folders(folders, Registry(), against="mine")[1].boards
    run, published = (grovebench.load(folder).results for folder in folders)
    assert standing_sentences(board, "mine", "b", published) == [
        "mine ties for second of 4 by accuracy, on 20 tasks of b (20 splits).",
        "It is shown to beat cart, and to lose to strong (p < 0.05 after Holm's correction); "
        "it cannot be told apart from random-forest.",
    ]
    assert cost_sentence(board, "mine", run, published) == (
        "To fit and predict, it takes 3 times as long as cart here; on the board's machine, "
        "strong takes 200 times and random-forest takes 20 times as long as cart."
    )
    published.loc[published["model"] == "strong", "machine"] = "another"
    assert cost_sentence(board, "mine", run, published).endswith(
        "on the board's machine, random-forest takes 20 times as long as cart."
    )


def test_the_verdict_explains_a_place_above_a_rival_that_it_loses_to():
    scores = {"mine": lambda task: 0.5, "steady": lambda task: 0.55 if task < 17 else 0.49}
    scores |= {f"filler{n}": lambda task: 0.1 if task < 17 else 0.495 for n in range(6)}
    folder = write_results(Path("run"), made_up(scores, dict.fromkeys(scores, 1)))
    [board] = open_folders([folder], Registry(), against="mine")[1].boards
    place, proven = standing_sentences(board, "mine", "b", grovebench.load(folder).results)
    assert place.startswith("mine ranks first of 8")
    assert (
        "lose to steady (p < 0.05 after Holm's correction); it still ranks above steady" in proven
    )


def test_a_shipped_board_is_taken_wherever_a_folder_is_unless_the_user_has_one(cli):
    assert "published/cc18-automl " in cli("list", "boards").out
    assert cli("report", "published/quick").out == cli("report", ROOT / "results" / "quick").out
    assert "cc18" in cli("report", "published/cc19").err
    shutil.copytree(ROOT / "results" / "papers", "published/quick")
    assert cli("report", "published/quick").out.startswith("papers")


def test_a_model_joins_the_automl_systems_on_real_tasks(mirror):
    options = {"tasks": ["credit-g", "vehicle"], "folds": 1, "openml_server": mirror}
    joined = grovebench.compare(BAYES, on="cc18-automl", progress=False, **options)
    assert "by AUC and log-loss, on 2 of the " in joined.verdict
    assert joined.leaderboard["model"].str.contains("imported").any()
