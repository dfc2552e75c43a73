"""The cost of each model on each device: means within a task, then the median over tasks."""

import numpy as np
import pandas as pd

from grovebench.ranking.accuracy import SPLIT
from grovebench.scoring import FAILURES

COSTS = ["fit_seconds_per_1000", "predict_seconds_per_1000", "peak_memory_mb"]


def rank_timing(results: pd.DataFrame) -> pd.DataFrame:
    """One row a model and device, fastest fit first."""
    fit = results["preprocess_seconds"] + results["fit_seconds"]
    measured = pd.DataFrame(
        {
            "fit_seconds_per_1000": 1000 * fit / results["n_train"],
            "predict_seconds_per_1000": 1000 * results["predict_seconds"] / results["n_test"],
            "peak_memory_mb": results["peak_memory_mb"],
        }
    )
    # Stopping early must not look cheap: a failed job costs what the dearest finished one did.
    failed = results["status"].isin(FAILURES)
    finished = measured[~failed].reindex(measured.index)
    dearest = finished.groupby([results[name] for name in SPLIT]).transform("max")
    costs = finished.fillna(dearest)
    overran = results["status"] == "memory"
    costs.loc[overran, "peak_memory_mb"] = np.fmax(dearest, measured)["peak_memory_mb"]
    timed_out = results["status"] == "timeout"
    costs.loc[timed_out, "fit_seconds_per_1000"] = 1000 * results["time_limit"] / results["n_train"]

    row = [results["model"], results["device"]]
    board = costs.groupby([*row, results["task"]]).mean().groupby(["model", "device"]).median()
    board["machine"] = results["machine"].groupby(row).agg(lambda names: " + ".join(names.unique()))
    return board.reset_index().sort_values([COSTS[0], "model"], ignore_index=True)
