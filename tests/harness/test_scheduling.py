"""Shards, and the order in which jobs start."""

import numpy as np
import pandas as pd
import pytest

import grovebench
from grovebench.data import table
from support import TOYS

TASKS = "toy/easy+three+line"


def test_shards_part_the_jobs_and_merge_into_the_whole_run(cli):
    words = [
        "run",
        TASKS,
        "-mguesser",
        "-moracle",
        "--task=easy",
        "--task=three",
        "--folds=2",
        *TOYS,
    ]
    assert cli(*words, "--workers=1", "--out=whole").code == 0
    folders = [f"runs/toy-easy-three-line-shard-{number}-of-5" for number in range(1, 6)]
    for number in range(1, 6):
        assert cli(*words, "--workers=1", f"--shard={number}/5").code == 0
    assert [len(grovebench.load(folder).results) for folder in folders] == [2, 2, 2, 2, 0]
    whole, merged = (cli("report", *given, "--format=json").json for given in (["whole"], folders))
    assert merged["notes"] == whole["notes"]
    for part in ("accuracy", "by_task"):
        assert merged["boards"][0][part] == whole["boards"][0][part]
    assert "These results lack 2 of 5 shards: 1, 2." in cli("report", *folders[2:]).out
    cli(*words, "--workers=1", "--shard=2/5", "--seed=1", "--out=other")
    assert "The shards ran with different seeds." in cli("report", folders[0], "other").out


@pytest.mark.parametrize("shard", ["0/4", "5/4", "2", "a/b", "1/0"])
def test_a_shard_that_does_not_exist_is_refused(cli, shard):
    said = cli("run", f"--shard={shard}")
    assert (said.code, "with I from 1 to N" in said.err) == (2, True)


def test_the_largest_task_starts_first(run_toys, notes):
    run_toys("easy+sorted", "spy")
    assert [len(seen["y"]) for seen in notes("spy")] == [1800, 54]


def test_the_slowest_model_starts_first_once_it_is_known(run_toys, tmp_path):
    def order():
        files = sorted((tmp_path / "notes").iterdir(), key=lambda file: file.stat().st_mtime_ns)
        return [file.suffix for file in files]

    run_toys("easy", "oracle", "nap", folds=3)
    assert order() == [".fit", ".nap", ".nap", ".nap", ".fit", ".fit"]
    run_toys("easy", "oracle", "nap", folds=4)
    assert order()[6:] == [".nap", ".fit"]


@pytest.mark.parametrize("task", ["messy", "easy"])
def test_a_large_table_reaches_a_model_as_a_small_one_does(run_toys, notes, monkeypatch, task):
    run_toys(task, "spy", out="small")
    monkeypatch.setattr(table, "_CELLS_PER_BLOCK", 1)
    run_toys(task, "spy", out="large")
    small, large = notes("spy")
    assert small["X"].shape[1] > 1  # a single column would be one block in both runs
    if task == "messy":  # its test rows have levels that its training rows lack
        assert set(large["test"]["text"].cat.categories) > set(large["X"]["text"].cat.categories)
    for part in ("X", "test"):
        pd.testing.assert_frame_equal(large[part], small[part])
    assert np.array_equal(large["y"], small["y"])
