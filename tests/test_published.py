"""What is published in `results/`, and what the README repeats of it. `make publish` mends both."""

import re
from pathlib import Path

import pytest

import grovebench
from grovebench.contracts.metric import DEFAULT_METRICS
from grovebench.data.suite import find_suite
from grovebench.models.config import resolve_models, with_tuned_models
from grovebench.registry import Registry
from publish import index_page, open_published, readme_with_board
from support import ROOT

FOLDERS = sorted(path.parent for path in (ROOT / "results").glob("*/results.csv"))


def read(path):
    """Of a figure only the text, since Matplotlib's versions draw differently."""

    def words(svg):
        return str(re.findall(r">([^<]*)</text>", svg[0]))

    return re.sub(r"<svg.*?</svg>", words, path.read_text(encoding="utf-8"), flags=re.DOTALL)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_published_folder_follows_from_its_results(cli, folder):
    assert cli("report", folder, "--out=again").code == 0
    files = {path.relative_to(folder) for path in folder.rglob("*.*")}
    assert files == {path.relative_to("again") for path in Path("again").rglob("*.*")}
    for file in files:
        assert file.suffix == ".pdf" or read(folder / file) == read("again" / file), file

    results = grovebench.load(folder).results
    suite = find_suite(folder.name)
    title = f"# {suite.name}: {results['task'].nunique()} of {len(suite.tasks)} tasks"
    assert read(folder / "leaderboard.md").startswith(title)
    n_splits = results.groupby(["task", "model"]).size()
    assert set(n_splits) <= {"papers": {1, 3, 10}, "cc18-tuned": {3}}.get(suite.name, {10, 100})
    assert (n_splits.groupby("task").nunique() == 1).all()
    assert set(results["model"]) >= set(suite.models)


def test_the_index_and_the_readme_show_what_is_published():
    published = open_published(ROOT)
    assert read(ROOT / "results" / "README.md") == index_page(published)
    readme = read(ROOT / "README.md")
    assert readme == readme_with_board(readme, published)
    assert "| random-forest " in readme


def test_every_published_row_has_the_id_of_todays_model():
    texts = {
        "random-forest-200": "random-forest:n_estimators=200,label=random-forest-200",
        "flaml-20s": "flaml:label=flaml-20s",
    }
    registry = Registry()
    for folder in FOLDERS:
        results = grovebench.load(folder).results
        published = dict(results[["model", "model_id"]].drop_duplicates().to_numpy())
        defaults = [texts.get(label, label) for label in published if "(tuned" not in label]
        models = resolve_models(defaults, registry)
        if "tune_trials" in results:
            models = with_tuned_models(
                models, int(results["tune_trials"].max()), DEFAULT_METRICS, registry
            )
        assert published == {model.label: model.id for model in models}
    assert len(FOLDERS) >= 4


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
    assert any("Tasks left out: " in note and "and 50 more" in note for note in said.json["notes"])
