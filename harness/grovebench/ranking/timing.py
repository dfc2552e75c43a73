"""The time and memory of each model on each device: means per task, then the median over tasks."""

import numpy as np
import pandas as pd

from grovebench.scoring import FAILURES, GPU_MEMORY

FIT_TIME = "fit_seconds_per_1000"
PREDICT_TIME = "predict_seconds_per_1000"
MEMORY = "peak_memory_mb"
SPEED_UP = "fit_speed_up"
# This maps the column that marks each Pareto front to the time that it trades against accuracy.
PARETO_FRONTS = {"on_fit_front": FIT_TIME, "on_predict_front": PREDICT_TIME}


def timing_table(results: pd.DataFrame, accuracy: pd.DataFrame) -> pd.DataFrame:
    """Returns one row per model and device, with the fastest fit first."""
    fit = results["preprocess_seconds"] + results["fit_seconds"]
    measured = pd.DataFrame(
        {
            FIT_TIME: 1000 * fit / results["n_train"],
            PREDICT_TIME: 1000 * results["predict_seconds"] / results["n_test"],
            MEMORY: results[MEMORY],
        }
    )
    key = [results["model"], results["device"]]
    failed = results["status"].isin(FAILURES)
    finished = measured[~failed].reindex(measured.index)
    # A job that fails early must not look cheap, even if its model is the slowest on the split.
    split_max = finished.groupby(results["split"]).transform("max")
    model_max = finished.groupby(key).transform("max")
    costs = finished.fillna(np.fmax(np.fmax(split_max, model_max), measured))
    at_limit = (results["status"] == "timeout") | (failed & costs[FIT_TIME].isna())
    costs.loc[at_limit, FIT_TIME] = 1000 * results["time_limit"] / results["n_train"]

    table = costs.groupby([*key, results["task"]]).mean().groupby(["model", "device"]).median()
    if (results["device"] == "cuda").any():
        table[[GPU_MEMORY, SPEED_UP]] = _gpu_memory_and_speed_up(results[~failed].assign(fit=fit))
    table["failures"] = failed.groupby(key).sum()
    table["finished"] = (~failed).groupby(key).any()
    machines = results[["model", "device", "machine"]].drop_duplicates()
    table["machine"] = machines.groupby(["model", "device"])["machine"].agg(" + ".join)
    table = table.reset_index().sort_values([FIT_TIME, "model"], ignore_index=True)
    return _mark_pareto_fronts(table, accuracy).drop(columns=["failures", "finished"])


def _gpu_memory_and_speed_up(finished: pd.DataFrame) -> pd.DataFrame:
    """The speed-up is a task's CPU time over its GPU time, on the splits that both finished."""
    on_gpu = finished[finished["device"] == "cuda"]
    on_cpu = finished.loc[finished["device"] == "cpu", ["model", "split", "fit"]]
    key = ["model", "device", "task"]
    both = on_gpu.merge(on_cpu, on=["model", "split"], suffixes=("", "_on_cpu")).groupby(key)
    memory = on_gpu.reindex(columns=[*key, GPU_MEMORY]).groupby(key)[GPU_MEMORY].mean()
    speed_up = (both["fit_on_cpu"].sum() / both["fit"].sum()).rename(SPEED_UP)
    return pd.concat([memory, speed_up], axis=1).groupby(["model", "device"]).median()


def _mark_pareto_fronts(timing: pd.DataFrame, accuracy: pd.DataFrame) -> pd.DataFrame:
    """A row is on a front unless another is as accurate and as fast, and better in one of them."""
    ranked = accuracy.set_index("model").loc[timing["model"]].reset_index()
    # The rank comes from one device, and does not hold for another device that fails more often.
    eligible = timing["finished"] & (timing["failures"] <= ranked["failures"])
    fronts = {}
    for name, time in PARETO_FRONTS.items():
        points = np.column_stack([ranked["mean_rank"].round(9), timing[time]])
        points[~eligible] = np.inf
        no_worse = np.asarray((points[None, :] <= points[:, None]).all(axis=2))
        dominated = (no_worse & ~no_worse.T).any(axis=1)
        fronts[name] = ~dominated & eligible & timing[time].notna()
    return timing.assign(**fronts)
