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
    row = [results["model"], results["device"]]
    failed = results["status"].isin(FAILURES)
    finished = measured[~failed].reindex(measured.index)
    # Stopping early must not look cheap, not even for the dearest model.
    on_its_split = finished.groupby([results[name] for name in SPLIT]).transform("max")
    of_its_model = finished.groupby(row).transform("max")
    costs = finished.fillna(np.fmax(np.fmax(on_its_split, of_its_model), measured))
    at_limit = (results["status"] == "timeout") | (failed & costs[COSTS[0]].isna())
    costs.loc[at_limit, COSTS[0]] = 1000 * results["time_limit"] / results["n_train"]

    board = costs.groupby([*row, results["task"]]).mean().groupby(["model", "device"]).median()
    board["machine"] = results["machine"].groupby(row).agg(lambda names: " + ".join(names.unique()))
    return board.reset_index().sort_values([COSTS[0], "model"], ignore_index=True)
