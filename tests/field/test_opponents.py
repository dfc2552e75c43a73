"""The strongest opponents, run for real in their own environments. `make field-check` runs this."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import grovebench
from support import TOY_TASKS

# AutoGluon's default preset would train for the whole time limit in each of some forty jobs.
MODELS = ["autogluon:presets=medium_quality", "realmlp", "tabm", "deep-forest"]


@pytest.mark.parametrize("model", MODELS)
def test_it_passes_every_check(cli, model):
    said = cli("check", model, "--time-limit=600")
    assert said.code == 0, said.out + said.err
    assert "passed  same-seed" in said.out


@pytest.mark.parametrize("model", MODELS)
def test_it_learns_from_awkward_columns(model):
    run = grovebench.run("toy/messy", model, folds=1, plugins=TOY_TASKS, time_limit=600)
    assert list(run.results["status"]) == ["ok"], run.results["error"].item()
    assert run.results["accuracy"].item() > 0.8


@pytest.mark.parametrize("structure", ["group", "time"])
@pytest.mark.parametrize("model", ["autogluon", "realmlp"])
def test_it_keeps_to_its_limit_on_grouped_or_timed_rows_and_leaves_nothing(
    model, structure, tmp_path, monkeypatch
):
    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=400), "visit": np.arange(400) // 4})
    table.assign(y=table["x"] > 0).to_csv("table.csv", index=False)
    options = {structure: "visit", "target": "y", "folds": 1, "time_limit": 40, "out": "run"}
    results = grovebench.run("table.csv", model, **options).results
    assert list(results["status"]) == ["ok"], results["error"].item()
    assert results["accuracy"].item() > 0.8
    assert not psutil.Process().children(recursive=True)
    assert not list(Path("temporary").iterdir())
    # Importing Matplotlib, as fastai does, makes an empty folder for its settings.
    assert {path.parts[0] for path in Path().rglob("*") if path.is_file()} == {"run", "table.csv"}


@pytest.mark.parametrize("wrong", ["presets=finest", "preset=best_quality"])
def test_autogluon_refuses_a_wrong_parameter_before_any_job(wrong):
    with pytest.raises(grovebench.InputError, match="preset"):
        grovebench.run("sklearn/iris", f"autogluon:{wrong}")


def test_autogluon_goes_on_when_its_trial_of_stacking_fits_no_model():
    # The trial trains on 120 of the 135 rows, which is too few for so many neighbours.
    model = "autogluon:hyperparameters={'KNN':{'n_neighbors':125}}"
    results = grovebench.run("sklearn/iris", model, folds=1, time_limit=60).results
    assert list(results["status"]) == ["ok"], results["error"].item()
