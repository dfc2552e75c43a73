"""From a table to a task: its problem, its splits, and what the user is told."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import grovebench
from grovebench_plugins.sources.files.source import load_file
from support import SHARED, TOYS

DRY = ("-mconstant", "--dry-run")


@pytest.fixture
def table():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(60, 4))).add_prefix("x")
    return rows.assign(
        y=np.resize(["no", "yes"], 60), site=np.arange(60) // 5, part=np.arange(60) % 3
    )


def task(rows, **options):
    rows.to_csv("t.csv", index=False)
    return load_file({"file": "t.csv", "target": "y", **options}, describe=True)


def shared(name):
    if not (path := SHARED / "data" / name).exists():
        pytest.skip("the real tables are not beside this checkout")
    return path


@pytest.mark.parametrize(
    ("values", "stated", "problem"),
    [
        ([0.5, 1.5], None, "binary"),
        ([1, 2, 3], None, "multiclass"),
        ([1, 2, 3], "regression", "regression"),
        ([1, 2, 3.5], None, "regression"),
        (range(25), None, "regression"),
        (range(25), "multiclass", "multiclass"),
        (["a", "b", "c"], None, "multiclass"),
    ],
)
def test_the_problem_follows_from_the_target_unless_stated(table, values, stated, problem):
    assert task(table.assign(y=np.resize(values, 60)), problem=stated).problem == problem


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"problem": "regression"}, "holds labels"),
        ({"target": "part", "problem": "binary"}, "it has 3 values"),
        ({"drop": ["Y"]}, "both as target and as drop"),
        ({"drop": ["x9"]}, "unknown column 'x9'"),
        ({"target": "7"}, "count from 0 to 6"),
        ({"target": None}, "--target must name one of its columns: x0, x1"),
    ],
)
def test_options_that_do_not_fit_are_refused(table, options, words):
    with pytest.raises(grovebench.InputError, match=words):
        task(table, **options)


def test_ids_and_copies_of_the_target_get_a_warning_and_nothing_else_does(table, caplog):
    task(table)
    task(table, target="x0")
    assert caplog.messages == []
    task(table.assign(key=range(60), who=[f"p{at}" for at in range(60)], echo=table["y"] == "no"))
    task(table.assign(logged=np.exp(table["x0"])), target="x0")
    found = [
        message.split("'")[1] + " " + message.split(";")[0].split()[-1]
        for message in caplog.messages
    ]
    assert found == ["key id", "who id", "echo target", "logged target"]


def test_a_run_prints_the_summary_once(cli, table):
    table.loc[:2, "y"] = None
    table.assign(day="2024-01-31", town=np.resize(["A", "B", "C"], 60)).to_csv("t.csv", index=False)
    flags = ("--target", "Y", "--drop", "part", "--group", "site")
    result = cli("run", Path("t.csv").resolve(), *flags, "-mspy", "--folds=1", *TOYS)
    assert result.code == 0
    for line in [
        "t.csv: 57 rows\n  numbers: x0, x1, x2, x3\n  categories: town\n  dates: day\n",
        "  target: y, binary, with 2 classes: no, yes\n",
        "left out 3 rows with no target",
        "  splits: 10, of 12 groups",
    ]:
        assert result.err.count(line) == 1
    assert set(grovebench.load("runs/t").results["task_ref"]) == {"file/t.csv"}
    page = Path("runs/t/leaderboard.md").read_text()
    assert "without 3 rows with no target" in page
    assert "--target Y --drop part --group site" in page


def test_a_suite_file_names_tables_from_its_own_folder(run_toys, notes, table):
    Path("in").mkdir()
    table.to_csv("in/t.csv", index=False)
    table[:7].iloc[:, ::-1].to_parquet("in/later.parquet")
    table.assign(part=np.where(table["part"], "Train", "Test")).to_csv("in/h.csv", index=False)
    Path("in/mine.toml").write_text("""tasks = [
        { file = "t.csv", name = "folds", target = "y", fold_column = "part", drop = ["site"] },
        { file = "t.csv", name = "grouped", target = 4, group = "site", drop = 6, shape = [2, 2] },
        { file = "t.csv", target = "y", test_file = "later.parquet" },
        { file = "h.csv", target = "y", fold_column = "part" },
    ]""")
    run = grovebench.run("in/mine.toml", "spy", plugins=TOYS[1::2], workers=1)
    tested = run.predictions.groupby(["task", "fold"])["row"].agg(list)
    assert list(tested["folds"]) == [list(range(part, 60, 3)) for part in range(3)]
    assert sum(len({row // 5 for row in rows}) for rows in tested["grouped"]) == 12
    assert list(tested["t"]) == [list(range(60, 67))]
    assert list(tested["h"]) == [list(range(0, 60, 3))]
    folds = next(seen for seen in notes("spy") if len(seen["y"]) == 40 and seen["X"].shape[1] == 4)
    grouped = next(seen for seen in notes("spy") if seen["context"]["groups"] is not None)
    assert list(folds["X"]) == list(grouped["X"]) == ["x0", "x1", "x2", "x3"]
    assert grouped["context"]["shape"] == (2, 2)


def test_splits_that_divide_a_group_get_a_warning(table, caplog):
    task(table.assign(part=table["site"] % 3), group="site", fold_column="part")
    assert caplog.messages == []
    task(table, group="site", fold_column="part")
    assert caplog.messages == [
        "t.csv: some groups of 'site' are in both the training and the test rows"
    ]


@pytest.mark.parametrize(("n_unlabelled", "words"), [(1, "1 row"), (2, "2 rows")])
def test_the_origin_names_the_file_the_rows_left_out_and_the_splits(table, n_unlabelled, words):
    assert task(table).origin == "t.csv"
    table.loc[: n_unlabelled - 1, "y"] = None
    origin = task(table, fold_column="part").origin
    assert origin == f"t.csv, without {words} with no target, split by its column part"


def test_a_shape_that_does_not_fit_is_refused_with_the_numbers(cli, table):
    table.to_csv("t.csv", index=False)
    result = cli("run", "t.csv", "--target=y", "--shape=28x28", *DRY)
    assert result.code == 2
    assert "(28, 28) does not match the 6 columns" in result.err


def test_titanic():
    drop = ["PassengerId", "Name", "Ticket"]
    run = grovebench.run(shared("titanic.csv"), "linear", target="survived", drop=drop, workers=1)
    assert run.results["n_test"].sum() == 891
    assert 0.77 < run.leaderboard["mean_score"][0] < 0.84


def test_letter_has_no_header(cli):
    result = cli("run", shared("letter-recognition.data.gz"), "--target=0", *DRY)
    assert "20,000 rows, no header" in result.err
    assert "multiclass, with 26 classes: A, B" in result.err
    assert result.code == 0
    assert "warning" not in result.err


@pytest.mark.parametrize(
    "remove_labels", [lambda t: t.assign(y=None), lambda t: t.drop(columns="y")]
)
def test_a_test_file_without_labels_is_refused(table, remove_labels):
    remove_labels(table).to_csv("test.csv", index=False)
    with pytest.raises(grovebench.InputError, match=r"test\.csv.*labels"):
        task(table, test_file="test.csv")
