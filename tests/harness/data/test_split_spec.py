"""A suite's `test_rows`, `repeats` and `shape`."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import grovebench
from grovebench.data.splits import splits_from_spec
from grovebench.data.suite import SplitSpec
from support import TOY_TASKS, TOYS


def suite(keys, ref="toy/three"):
    Path("s.toml").write_text(f'tasks = [{{ ref = "{ref}", {keys} }}]')
    return "s.toml"


@pytest.mark.parametrize(("rows", "expected"), [("first 4", 0), (" Last  4", 56)])
def test_fixed_test_rows_are_repeated_with_new_seeds(cli, rows, expected):
    file = suite(f'test_rows = "{rows}", repeats = 3')
    assert "3 jobs to run" in cli("run", file, "-midle", "--dry-run", *TOYS).out
    assert cli("run", file, "-midle", "--workers=1", *TOYS).code == 0
    run = grovebench.load("runs/s")
    assert sorted(run.predictions["row"]) == sorted([*range(expected, expected + 4)] * 3)
    assert (run.results["seed"].nunique(), set(run.results["n_train"])) == (3, {56})
    assert "0 jobs to run, 3 already" in cli("run", file, "-midle", "--dry-run", *TOYS).out


@pytest.mark.parametrize("seed", range(5))
def test_random_test_rows_are_stratified_and_differ_by_repeat(seed):
    random = np.random.default_rng(seed)
    labels, n_test = random.geometric(0.4, 300), int(random.integers(20, 200))
    one, other = splits_from_spec(SplitSpec("random", n_test, 2), labels, has_groups=False)
    assert set(one.test) != set(other.test)
    assert (len(one.test), sorted([*one.train, *one.test])) == (n_test, list(range(300)))
    counts = np.bincount(labels[one.test], minlength=labels.max() + 1)
    assert np.abs(counts - np.bincount(labels) * n_test / 300).max() <= 1


def test_a_file_takes_test_rows_too():
    pd.DataFrame({"x": np.arange(30) % 7, "y": ["a", "b"] * 15}).to_csv("t.csv", index=False)
    Path("s.toml").write_text('tasks = [{ file = "t.csv", target = "y", test_rows = "last 2" }]')
    run = grovebench.run("s.toml", ["constant"], workers=1, progress=False)
    assert sorted(run.predictions["row"]) == [28, 29]


@pytest.mark.parametrize("shape", ['"2x2"', '["2", 2]'])
def test_a_shape_reaches_the_model(shape):
    def build(context):
        raise ValueError(context.shape)

    file, model = suite(f"shape = {shape}", "sklearn/iris"), grovebench.Model(name="m", build=build)
    run = grovebench.run(file, [model], folds=1, plugins=[TOY_TASKS], progress=False)
    assert run.results["error"].item().startswith("ValueError: (2, 2)")


@pytest.mark.parametrize(
    ("keys", "ref", "cause"),
    [
        ('test_rows = "half"', "toy/three", 'such as "last 4000"'),
        ("repeats = 2", "toy/three", "repeats needs test_rows"),
        ('test_rows = "last 60"', "toy/three", "60 of a task's 60 rows"),
        ('test_rows = "last 6"', "toy/grouped", "would part the task's groups"),
        ('shape = "3x3"', "sklearn/iris", "holds 9 values, but the task has 4 columns"),
    ],
)
def test_what_cannot_hold_is_refused(cli, keys, ref, cause):
    said = cli("run", suite(keys, ref), "-midle", *TOYS)
    assert said.code != 0
    assert cause in " ".join(said.err.split())
