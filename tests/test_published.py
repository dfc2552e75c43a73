"""What is published in `results/`, and what the README repeats of it. `make publish` mends both."""

import re
from pathlib import Path

import pytest

import grovebench
from grovebench.contracts.errors import InputError
from grovebench.data.suite import find_suite
from grovebench.models.identity import BUILT_IN
from grovebench.registry import Registry
from grovebench.run_results import open_folders
from grovebench.store.recorded_commands import untuned_label
from grovebench.store.rerun_inputs import ModelInputs
from grovebench.verifying.board_splits import jobs_that_ran
from index_page import BY_AUTO, html_index, markdown_index
from publish import open_published, readme_with_boards
from support import ROOT
from support.model_versions import earlier_versions
from support.results import job, write_results

FOLDERS = sorted(path.parent for path in (ROOT / "results").glob("*/results.csv"))


@pytest.fixture(scope="module")
def published():
    return open_published(ROOT)


def read(path):
    """Leaves out the PDFs in a page, whose bytes depend on the compression library."""
    return re.sub(r"data:application/pdf[^\"]*", "", path.read_text(encoding="utf-8"))


def assert_same_files(folder, again):
    def files(directory):
        paths = [*directory.glob("*.*"), *directory.glob("figures/*.svg")]
        return {path.relative_to(directory) for path in paths}

    assert files(folder) == files(again)
    assert [file for file in files(folder) if read(folder / file) != read(again / file)] == []


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_published_folder_follows_from_its_results(cli, folder):
    assert cli("report", folder, "--out=again").code == 0
    assert_same_files(folder, Path("again"))

    results = grovebench.load(folder).results
    suite = find_suite(folder.name)
    n_ranked = (results.groupby("task")["model"].nunique() == results["model"].nunique()).sum()
    title = f"# {suite.name}: {n_ranked} of {len(suite.tasks)} tasks"
    assert read(folder / "leaderboard.md").startswith(title)
    n_splits = results.groupby(["task", "model"]).size()
    assert set(n_splits) <= {"papers": {1, 3, 10}, "cc18-tuned": {3}, "quick": {3}}.get(
        suite.name, {10, 100}
    )
    assert (n_splits.groupby("task").nunique() == 1).all()
    assert set(results["model"]) >= set(suite.models)


@pytest.mark.parametrize("name", BY_AUTO)
def test_the_pages_ranked_by_auto_follow_from_their_boards_results(cli, name):
    board, pages = ROOT / "results" / name, ROOT / "results" / BY_AUTO[name]
    assert cli("report", board, "--metric=auto", "--out=again").code == 0
    for table in ("results.csv", "run.json"):
        Path("again", table).unlink()
    assert_same_files(pages, Path("again"))
    assert "models by AUC and log-loss over" in read(pages / "leaderboard.md")


def test_the_index_and_the_readme_show_what_is_published(published):
    assert read(ROOT / "results" / "README.md") == markdown_index(published)
    assert read(ROOT / "results" / "index.html") == html_index(published)
    readme = read(ROOT / "README.md")
    assert readme == readme_with_boards(readme, published)
    assert "| random-forest " in readme


def test_the_index_leads_to_files_that_exist(published):
    targets = set(re.findall(r'(?:href|src)="(\w[^":]*)"', html_index(published)))
    folders = [*(folder.name for folder in FOLDERS), *BY_AUTO.values()]
    assert targets >= {f"{folder}/report.html" for folder in folders}
    assert [target for target in targets if not (ROOT / "results" / target).is_file()] == []


def test_the_index_says_where_our_tree_models_lose():
    scores = {"<rival>": 0.9, "soft-tree (tuned)": 0.8, "gcforest": 0.7}
    jobs = [job(model, accuracy=score) for model, score in scores.items()]
    board = {"r": open_folders([write_results(Path("r"), jobs)], Registry())}
    said = (
        "the best of our tree models is soft-tree (tuned), in second place, behind &lt;rival&gt;."
    )
    assert said in html_index(board)
    assert said in markdown_index(board)


@pytest.mark.parametrize("name", [folder.name for folder in FOLDERS])
def test_every_built_in_row_is_of_todays_version(published, name):
    record, _ = published[name]
    assert earlier_versions(record) == []
    # The check goes by this column, so a built-in row without it would escape.
    jobs = jobs_that_ran(record)
    is_built_in = jobs["model"].map(untuned_label).isin(list(Registry().models))
    assert set(jobs.loc[is_built_in, "plugin_distribution"]) == {BUILT_IN}


def test_a_row_of_an_earlier_version_or_of_a_removed_model_is_found(cli):
    cli("run", "sklearn/iris", "-mcart:max_depth=2,label=small", "-mlinear", "--folds=1", "--out=r")
    record, _ = open_folders([Path("r")], Registry())
    is_linear = record.results["model"] == "linear"
    record.results.loc[is_linear, "model_id"] = "old"
    assert earlier_versions(record) == ["linear"]

    [model_hash] = record.results.loc[is_linear, "model_hash"]
    record.metadata.models[model_hash] = ModelInputs(text="removed")
    with pytest.raises(InputError, match="unknown model"):
        earlier_versions(record)


@pytest.mark.parametrize(
    ("text", "distribution"),
    [("my-model", "their-plugin"), ("their_package.Model:label=my-model", "")],
)
def test_a_contributed_row_is_checked_without_its_plugin(text, distribution):
    row = job("my-model", accuracy=1, model_id="theirs", plugin_distribution=distribution)
    record, _ = open_folders([write_results(Path("r"), [row])], Registry())
    record.metadata.models["code of my-model"] = ModelInputs(text=text)
    assert earlier_versions(record) == []


def test_searches_of_different_lengths_and_their_ensemble_are_of_todays_version(cli):
    for model, n_trials in (("cart", 1), ("linear", 2)):
        cli("run", "sklearn/iris", "-m", model, "--tune", n_trials, "--folds=1", "--out", model)
    assert cli("report", "cart", "linear", "--ensemble", "--out=board").code == 0
    record, _ = open_folders([Path("board")], Registry())
    assert record.results["model"].nunique() == 7
    assert earlier_versions(record) == []
    record.results.loc[record.results["model"] == "cart (tuned)", "model_id"] = "old"
    assert earlier_versions(record) == ["cart (tuned)"]


def test_a_new_model_joins_a_published_board_on_the_splits_that_it_ran(cli, mirror):
    tasks = ["--task=credit-g", "--task=wdbc"]
    models = ["-msklearn.naive_bayes.GaussianNB:label=mine", "-mrandom-forest", "-mcart"]
    cli("run", "cc18", *tasks, *models, "--folds=3", "--openml-server", mirror)
    said = cli("report", "runs/cc18", ROOT / "results" / "cc18", "--against=mine", "--format=json")
    [board] = said.json["boards"]
    assert board["splits"] == 6
    published = grovebench.load(ROOT / "results" / "cc18").results
    assert {row["model"] for row in board["accuracy"]} == {*published["model"], "mine"}
    same = ["task", "model", "fold", "data_hash", "split_hash", "seed", "model_id", "accuracy"]
    assert len(grovebench.load("runs/cc18").results[same].merge(published[same])) == 2 * 6
    assert any("Tasks left out: " in note and "and 49 more" in note for note in said.json["notes"])
