"""A job's peak memory is the same as a worker's first job and as a later one."""

import sys
from pathlib import Path

import numpy as np
import pytest

import grovebench
from grovebench.checking.model_runner import ModelRunner, numeric_dataset

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux keeps the peak")


def model(name, in_fit=lambda: None, in_predict=lambda: None):
    class Estimator:
        def fit(self, X, y):
            in_fit()

        def predict(self, X):
            in_predict()
            return np.zeros(len(X))

    return grovebench.Model(name=name, build=lambda context: Estimator(), preprocessor="untouched")


@pytest.fixture
def heavy_modules(monkeypatch, tmp_path):
    """Each holds 60 MiB, and takes long enough for the supervisor's polling to see that."""
    for name in ("heavy_a", "heavy_b"):
        Path(f"{name}.py").write_text("import time\nheld = b'x' * 60 * 2**20\ntime.sleep(0.25)")
    monkeypatch.syspath_prepend(tmp_path)


def test_what_loads_on_first_use_is_charged_to_no_job(run_toys, heavy_modules):
    def ever_larger_blocks():
        for mib in (10, 15, 20, 25):
            block, _pinned = np.ones(mib * 2**17), np.ones(2**15)
            del block

    def multiply():
        np.ones((1000, 400)) @ np.ones((400, 4000))

    models = [
        model("blocks", ever_larger_blocks),
        model("imports", lambda: __import__("heavy_a"), lambda: __import__("heavy_b")),
        model("blas", multiply),
    ]
    results = run_toys("easy", *models, folds=2, memory_limit="55M").results
    assert set(results["status"]) == {"ok"}
    peaks = results.groupby("model")["peak_memory_mb"]
    assert (peaks.max() - peaks.min()).max() < 2.5
    assert peaks.max()["imports"] < 2


def test_a_built_in_reads_the_same_in_a_new_worker():
    runner, data = ModelRunner("linear", (), 60), numeric_dataset("binary").with_levels()
    first, second = (runner.run(data, "cpu").peak_memory for _ in range(2))
    runner.close()
    assert abs(first - second) < 2**20


def test_an_import_hides_nothing_that_the_model_allocates(run_toys, heavy_modules):
    def hold_across_an_import():
        held = np.ones(50 * 2**17)
        __import__("heavy_b")
        return held, np.ones(50 * 2**17)

    before = model("before", lambda: np.ones(40 * 2**17), lambda: __import__("heavy_a"))
    run = run_toys("easy", before, model("across", hold_across_an_import), memory_limit="80M")
    results = run.results.set_index("model")
    assert results["status"].to_dict() == {"before": "ok", "across": "memory"}
    assert results["peak_memory_mb"]["before"] == pytest.approx(40, abs=3)
