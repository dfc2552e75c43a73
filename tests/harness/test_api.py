import subprocess
import sys
from pathlib import Path

import pytest

import grovebench

SCRIPT = """
import grovebench
print("started")

class Majority:
    def fit(self, X, y):
        self.label = max(set(y), key=list(y).count)
    def predict(self, X):
        return [self.label] * len(X)

mine = grovebench.Model(name="mine", build=lambda context: Majority())
run = grovebench.run("sklearn/wine", [mine, "constant"], folds=2)
print(run.leaderboard["mean_rank"].tolist(), len(run.results), len(run.predictions))
"""


@pytest.mark.parametrize("arguments", [["script.py"], ["-c", SCRIPT]], ids=["file", "no file"])
def test_a_script_needs_no_main_guard(arguments):
    Path("script.py").write_text(SCRIPT)
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True)
    assert done.stdout == "started\n[1.5, 1.5] 4 72\n", done.stderr


@pytest.mark.parametrize("words", [["--help"], ["list", "models"], ["list", "suites"]])
def test_importing_and_listing_load_no_numerical_library(words):
    command = [sys.executable, "-X", "importtime", "-m", "grovebench", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "grovebench" in loaded
    assert not loaded & {"numpy", "pandas", "scipy", "sklearn", "torch", "openml"}


def test_scores_do_not_depend_on_the_workers_or_the_order(run_toys):
    models = ["extra-trees:n_estimators=3", "random-forest:n_estimators=3"]
    one = run_toys("messy", *models, folds=2, out="one").results
    two = run_toys("messy", *reversed(models), folds=2, workers=2, out="two").results
    scores = [run.set_index(["model", "fold"])["log_loss"].to_dict() for run in (one, two)]
    assert scores[0] == scores[1]
    assert len(set(scores[0].values())) > 1


@pytest.mark.parametrize(
    "settings", [{"models": [object()]}, {"folds": 1.5}, {"memory_limit": 4}, {"device": None}]
)
def test_bad_arguments_raise_before_anything_is_written(settings):
    with pytest.raises(grovebench.InputError):
        grovebench.run(**settings)
    assert not Path("runs").exists()
