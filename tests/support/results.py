"""Made-up results, for the tests that need no model to run."""

import pandas as pd

from grovebench.store.results_table import to_csv

METRICS = ["accuracy", "balanced_accuracy", "roc_auc", "log_loss", "rmse", "mae", "r2"]


def job(model, task="t", fold=0, **changes):
    row = {
        "task": task,
        "task_ref": f"made-up/{task}",
        "problem": "regression" if "rmse" in changes else "binary",
        "model": model,
        "repeat": 0,
        "fold": fold,
        "device": "cpu",
        "status": "ok",
        "error": "",
        "n_train": 1000,
        "n_test": 100,
        **dict.fromkeys(METRICS),
        "preprocess_seconds": 0.0,
        "fit_seconds": 1.0,
        "predict_seconds": 0.1,
        "cpu_seconds": 1.0,
        "peak_memory_mb": 10.0,
        "data_hash": f"data of {task}",
        "split_hash": f"split {fold}",
        "model_hash": f"code of {model}",
        "seed": fold,
        "threads": 1,
        "time_limit": 60.0,
        "machine": "one machine",
    }
    return row | changes


def write_results(folder, jobs):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.csv").write_text(to_csv(pd.DataFrame(jobs)), encoding="utf-8")
    return folder
