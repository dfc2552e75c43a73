from pathlib import Path

import pytest

import grovebench
from support import TOYS

PLUGIN = """
import grovebench

class Always:
    label = 0
    def set_params(self, label=0, shift=0):
        self.label = shift
    def fit(self, X, y):
        pass
    def predict(self, X):
        import {name}_helper
        return [{name}_helper.CLASS + self.label] * len(X)

@grovebench.hookimpl
def grovebench_models():
    return [grovebench.Model(name="{name}", build=lambda _: Always(), preprocessor="untouched")]
"""


def write_plugin(name, predicted_class):
    Path(f"{name}.py").write_text(PLUGIN.format(name=name))
    # Longer for each class, since Python trusts bytecode of the same size and second.
    Path(f"{name}_helper.py").write_text(f"CLASS = {predicted_class}" + "\n" * predicted_class)
    return "--plugin", f"{name}.py"


def said_by(model):
    rows = grovebench.load("run", models=model).predictions
    return rows.groupby("fold")["prediction"].first().to_dict()


def test_a_failure_is_shown_again_and_runs_only_when_retried(cli, notes, monkeypatch):
    command = ("run", "toy/easy", "-mfail", "-midle", "--folds=1", "--out=run", *TOYS)
    first, second = cli(*command), cli(*command)
    for said in (first, second):
        assert said.code == 1
        assert "ValueError: no luck" in said.out
    assert len(notes("fit")) == 1
    log = Path("run/failures.log").read_text()
    assert 'raise ValueError("no luck")' in log
    assert "about to fail" in log

    monkeypatch.setenv("TOY_MENDED", "1")
    retried = cli(*command, "--retry-failed")
    assert retried.code == 0
    assert "1 job to run, 1 already done" in retried.err
    assert not Path("run/failures.log").exists()
    assert "2 jobs to run" in cli(*command, "--force", "--dry-run").out


def test_changed_code_runs_again_and_old_folds_are_never_mixed_in(cli):
    plugins = (*write_plugin("one", 0), *write_plugin("two", 0), *TOYS)
    command = ("run", "toy/three", "-mone", "-mtwo", "--out=run", "--workers=1", *plugins)
    cli(*command, "--folds=2")
    assert said_by("one") == {0: "a", 1: "a"}

    write_plugin("one", 1)
    said = cli(*command, "--folds=1")
    assert "1 job to run, 1 already done" in said.err
    assert "hides 1 job of one" in said.err
    assert said_by("one") == {0: "b"}
    assert said_by("two") == {0: "a", 1: "a"}

    write_plugin("one", 0)
    assert "0 jobs to run" in cli(*command, "--folds=2").err
    assert said_by("one") == {0: "a", 1: "a"}


def test_changed_parameters_under_one_label_run_again(cli):
    plugins = (*write_plugin("one", 0), *TOYS)
    for shift, label in enumerate("ab"):
        cli("run", "toy/three", f"-mone:shift={shift},label=m", "--folds=1", "--out=run", *plugins)
        assert said_by("m") == {0: label}


def test_what_can_change_a_result_is_in_its_identity(cli, monkeypatch):
    monkeypatch.setattr("joblib.cpu_count", lambda: 4)
    command = ("run", "toy/easy", "-midle", "--folds=1", "--out=run", *TOYS)
    cli(*command)
    changes = ["--seed=1", "--threads=2", "--time-limit=9", "--metric=log_loss"]
    for flag in [*changes, "--workers=1", "--memory-limit=1G", "--metric=accuracy"]:
        expected = "1 job to run" if flag in changes else "0 jobs to run"
        assert expected in cli(*command, flag, "--dry-run").out, flag


def test_changed_data_hides_every_old_result_of_the_task(cli):
    source = """
import grovebench, pandas

def load(request):
    features = pandas.DataFrame({{"x": range({0}, {0} + 20)}})
    return grovebench.Task(features=features, target=[0, 1] * 10, problem="binary")

@grovebench.hookimpl
def grovebench_sources():
    listing = grovebench.Listing(reference="mine/t", name="t")
    return [grovebench.Source(name="mine", list_tasks=lambda request: [listing], load_task=load)]
"""
    for start, model in enumerate(["idle", "by-position"]):
        Path("source.py").write_text(source.format(start))
        cli("run", "mine/t", "-m", model, "--folds=1", "--out=run", "--plugin=source.py", *TOYS)
        assert list(grovebench.load("run").results["model"]) == [model]


@pytest.mark.parametrize(("version", "fits"), [(None, 2), ("1", 1)])
def test_a_model_object_runs_again_unless_it_has_a_version(run_toys, version, fits):
    class Counting:
        def fit(self, X, y):
            with Path("fits").open("a") as file:
                file.write("x")

        def predict(self, X):
            return [0] * len(X)

    for _ in range(2):
        model = grovebench.Model(
            name="m", build=lambda context: Counting(), preprocessor="untouched", version=version
        )
        assert len(run_toys("easy", model).results) == 1
    assert len(Path("fits").read_text()) == fits


def test_an_edit_during_a_run_does_not_reach_its_jobs(cli):
    plugins = (*write_plugin("one", 0), *TOYS)
    edit = 'open("one_helper.py", "w").write("CLASS = 2 # edited")'
    Path("one.py").write_text(Path("one.py").read_text().replace("pass", edit))
    cli("run", "toy/three", "-mone", "--folds=1", "--out=run", *plugins)
    assert "edited" in Path("one_helper.py").read_text()
    assert said_by("one") == {0: "a"}


def test_two_plugins_cannot_share_a_helpers_name_unnoticed(cli):
    flags = []
    for name in ("one", "two"):
        Path(name).mkdir()
        Path(name, f"{name}.py").write_text(PLUGIN.format(name=name).replace(f"{name}_h", "h"))
        Path(name, "helper.py").write_text("CLASS = 0")
        flags += ["-m", name, "--plugin", f"{name}/{name}.py"]
    said = cli("run", "toy/three", *flags, *TOYS)
    assert said.code == 2
    assert "imports 'helper' and would get" in said.err
