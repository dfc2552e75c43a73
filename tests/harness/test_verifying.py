"""`verify` on a folder without predictions, such as a stranger sends."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import grovebench
from grovebench.registry import Registry
from grovebench.reporting.files import write_derived_files
from grovebench.run_results import open_folders


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    root = tmp_path_factory.mktemp("honest")
    grovebench.run("quick", "cart:max_depth=2", tasks="iris", out=root / "run", progress=False)
    write_derived_files(root / "sent", *open_folders([root / "run"], Registry()), to_share=True)
    return root / "sent"


@pytest.fixture
def sent(honest):
    return shutil.copytree(honest, Path("sent"))


def edit_rows(folder, change):
    table = pd.read_csv(folder / "results.csv", dtype=str, keep_default_na=False)
    change(table).to_csv(folder / "results.csv", index=False)


def set_cell(column, value):
    return lambda table: table.assign(**{column: table[column].mask(table["fold"] == "1", value)})


def test_an_honest_folder_passes(cli, sent):
    said = cli("verify", sent, "--rerun=2")
    assert said.out.splitlines() == [
        "Compared the data and splits of 3 jobs with the boards': 0 differences.",
        "Ran 2 jobs again: 0 differences.",
    ]
    assert (said.code, "another processor" in said.err) == (0, False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (set_cell("split_hash", "abc"), "fold 1: split_hash is abc, but the board has "),
        (set_cell("data_hash", "abc"), "fold 1: data_hash is abc, but the board has "),
        (set_cell("n_train", "149"), "fold 1: n_train is 149, but the board has 135"),
        (set_cell("seed", "5"), "fold 1: its seed does not follow"),
        (lambda table: table[table["fold"] != "1"], "it has only 2 of the first 3 splits"),
    ],
)
def test_other_splits_are_caught_without_a_run(cli, sent, change, message):
    edit_rows(sent, change)
    said = cli("verify", sent)
    assert (said.code, message in said.out) == (1, True), said.out


def test_a_forged_score_is_caught_when_its_job_is_drawn(cli, sent):
    edit_rows(sent, set_cell("accuracy", "0.999"))
    assert cli("verify", sent).code == 0
    said = cli("verify", sent, "--rerun=99")
    assert "fold 1: accuracy is 0.999, but a new run gives " in said.out
    assert (said.code, "Ran 3 jobs again: 1 difference." in said.out) == (1, True)
    assert "On another processor" in said.err


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("strangers.Model", "is not installed"),
        ("sent.strangers.Model", "is not installed"),
        ("strangers", "is not installed"),
        ("autogluon", "needs its own environment"),
        ("flaml:log_file_name=ran", "has text among its parameters"),
        ("cart:max_depth=3", "was made by another version"),
    ],
)
def test_nothing_that_only_the_folder_names_is_imported_or_built(cli, sent, text, message):
    for file in (Path("strangers.py"), sent / "strangers.py"):
        file.write_text("open('ran', 'w')")
    metadata = json.loads((sent / "run.json").read_text())
    for inputs in metadata["models"].values():
        inputs |= {"text": text, "plugin_files": ["strangers.py"], "module_folder": "."}
    (sent / "run.json").write_text(json.dumps(metadata))
    said = cli("verify", sent, "--rerun=1")
    assert (said.code, message in said.err) == (2, True), said.err
    assert not Path("ran").exists()


def test_a_tuned_model_that_the_user_names_runs_again(cli):
    model = "cart:criterion=entropy"
    grovebench.run("sklearn/iris", model, folds=1, tune=2, out="run", workers=1, progress=False)
    cli("report", "run", "--out=sent")
    edit_rows(
        Path("sent"),
        lambda table: table.assign(accuracy=table["accuracy"].mask(table.index == 1, "0.5")),
    )
    said = cli("verify", "sent", "--rerun=3", "-m", model)
    assert f"{model} (tuned) on iris, repeat 0, fold 0: accuracy is 0.5" in said.out
    assert "Ran 3 jobs again: 1 difference." in said.out
