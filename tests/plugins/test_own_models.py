"""The soft trees, the neural forests and gcForest, as the harness runs them."""

import re
import subprocess
import sys

import numpy as np
import pytest

import grovebench
from grovebench.registry import Registry

MODELS = ["soft-tree", "soft-tree-em", "neural-forest", "neural-forest-features", "gcforest"]

COUNT_COMPILED = """
import sys
import numpy as np
from numba.core.dispatcher import Dispatcher
import grovebench
from grovebench.registry import Registry

def compiled():
    modules = [m for name, m in sys.modules.items() if name.startswith("grovebench_plugins")]
    kernels = {k for m in modules for k in vars(m).values() if isinstance(k, Dispatcher)}
    return sum(len(kernel.signatures) for kernel in kernels)

model, random = Registry().models[sys.argv[1]], np.random.default_rng(0)
for problem in model.problems[::-1]:
    for shape, n_rows, n_columns in [(None, 257, 1), (None, 33, 70), ((8, 8), 40, 64)]:
        context = grovebench.Context(**{**%r, "problem": problem, "shape": shape})
        model.warm_up(context)
        before = compiled()
        X = random.normal(size=(n_rows, n_columns)) * (random.random(n_columns) < 0.3)
        y = np.arange(n_rows) %% (2 if problem == "binary" else 11)
        model.build(context).fit(np.asfortranarray(X), y).predict(X[:1].astype(np.float32))
        assert 0 < before == compiled(), (problem, n_columns)
"""
CONTEXT = {
    "problem": "binary",
    "n_classes": 2,
    "seed": 0,
    "threads": 1,
    "device": "cpu",
    "time_limit": 60.0,
    "memory_limit": 2**32,
    "metric": "accuracy",
}


@pytest.mark.parametrize("name", MODELS)
def test_it_passes_the_checks_of_a_sound_model(cli, name):
    said = cli("check", name)
    assert said.code == 0, said.out
    counts = re.search(r"(\d+) passed, 0 failed", said.out)
    assert counts, said.out
    assert int(counts[1]) >= 10, said.out  # a skipped check is not a failure either


@pytest.mark.parametrize("name", MODELS)
def test_nothing_is_compiled_after_the_warm_up(name):
    subprocess.run([sys.executable, "-c", COUNT_COMPILED % CONTEXT, name], check=True)


@pytest.mark.parametrize("name", MODELS)
def test_it_is_told_the_tasks_shape_groups_and_time_limit(name):
    context = grovebench.Context(**CONTEXT | {"shape": (2, 2), "groups": np.arange(3)})
    estimator = Registry().models[name].build(context)
    assert (estimator.shape, estimator.time_limit < 60) == ((2, 2), True)
    with pytest.raises(ValueError, match=r"6 rows, but groups has shape \(3,\)"):
        estimator.fit(np.eye(6, 4), [0, 1] * 3)


def test_they_run_without_the_openml_client(monkeypatch, tmp_path):
    (tmp_path / "openml.py").write_text("raise ModuleNotFoundError('openml')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    words = ["run", "quick", "--task=iris", "--folds=1", "-msoft-tree", "--workers=1"]
    assert subprocess.run([sys.executable, "-m", "grovebench", *words]).returncode == 0
