"""The time and memory of each model on each device: means per task, then the median over tasks."""

import numpy as np
import pandas as pd

from grovebench.ranking.seeds import is_first_seed
from grovebench.scoring import FAILURES, GPU_MEMORY

FIT_TIME = "fit_seconds_per_1000"
PREDICT_TIME = "predict_seconds_per_1000"
MEMORY = "peak_memory_mb"
SPEED_UP = "fit_speed_up"
# This maps the column that marks each Pareto front to the time that it trades against accuracy.
PARETO_FRONTS = {"on_fit_front": FIT_TIME, "on_predict_front": PREDICT_TIME}


def timing_table(
    results: pd.DataFrame, accuracy: pd.DataFrame, by_task: pd.DataFrame
) -> pd.DataFrame:
    """Returns one row per model and device, with the fastest fit first."""
    key = [results["model"], results["device"]]
    failed = results["status"].isin(FAILURES)
    costs = job_costs(results).assign(failed_share=failed.astype(float))
    if not (first_seed := is_first_seed(results)).all():
        costs = costs.groupby([*key, results["split"]]).transform("mean").where(first_seed)
    failed_share = costs.pop("failed_share")

    table = costs.groupby([*key, results["task"]]).mean().groupby(["model", "device"]).median()
    if (results["device"] == "cuda").any():
        table[[GPU_MEMORY, SPEED_UP]] = _gpu_memory_and_speed_up(results[~failed])
    totals = pd.DataFrame({"failures": failed_share, "finished": ~failed}).groupby(key).sum()
    table = table.assign(failures=totals["failures"], finished=totals["finished"] > 0)
    machines = results[["model", "device", "machine"]].drop_duplicates()
    table["machine"] = machines.groupby(["model", "device"])["machine"].agg(" + ".join)
    table = table.reset_index().sort_values([FIT_TIME, "model"], ignore_index=True)
    # Devices may differ in their numbers of seeds, so their failures are compared as shares.
    failures = by_task.groupby("model")["failed_share"].sum()
    ranked = accuracy.assign(failures=accuracy["model"].map(failures))
    return _mark_pareto_fronts(table, ranked).drop(columns=["failures", "finished"])


def job_costs(results: pd.DataFrame) -> pd.DataFrame:
    """Returns each job's times and memory, with stand-ins for those of a failed job."""
    fit = results["preprocess_seconds"] + results["fit_seconds"]
    measured = pd.DataFrame(
        {
            FIT_TIME: 1000 * fit / results["n_train"],
            PREDICT_TIME: 1000 * results["predict_seconds"] / results["n_test"],
            MEMORY: results[MEMORY],
        }
    )
    failed = results["status"].isin(FAILURES)
    if not failed.any() and measured.notna().all(axis=None):
        return measured
    key = [results["model"], results["device"]]
    finished = measured[~failed].reindex(measured.index)
    # A job that fails early must not look cheap, even if its model is the slowest on the split.
    split_max = finished.groupby(results["split"]).transform("max")
    model_max = finished.groupby(key).transform("max")
    costs = finished.fillna(np.fmax(np.fmax(split_max, model_max), measured))
    at_limit = (results["status"] == "timeout") | (failed & costs[FIT_TIME].isna())
    costs.loc[at_limit, FIT_TIME] = 1000 * results["time_limit"] / results["n_train"]
    return costs


def _gpu_memory_and_speed_up(finished: pd.DataFrame) -> pd.DataFrame:
    """The speed-up is a task's CPU time over its GPU time, on the splits that both finished."""
    key = ["model", "device", "task"]
    finished = finished.assign(fit=finished["preprocess_seconds"] + finished["fit_seconds"])
    by_seed = finished.reindex(columns=[*key, "split", "fit", GPU_MEMORY])
    finished = by_seed.groupby([*key, "split"], as_index=False, sort=False).mean()
    on_gpu = finished[finished["device"] == "cuda"]
    on_cpu = finished.loc[finished["device"] == "cpu", ["model", "split", "fit"]]
    both = on_gpu.merge(on_cpu, on=["model", "split"], suffixes=("", "_on_cpu")).groupby(key)
    memory = on_gpu.groupby(key)[GPU_MEMORY].mean()
    speed_up = (both["fit_on_cpu"].sum() / both["fit"].sum()).rename(SPEED_UP)
    return pd.concat([memory, speed_up], axis=1).groupby(["model", "device"]).median()


def _mark_pareto_fronts(timing: pd.DataFrame, accuracy: pd.DataFrame) -> pd.DataFrame:
    """A row is on a front unless another is as accurate and as fast, and better in one of them."""
    ranked = accuracy.set_index("model").loc[timing["model"]].reset_index()
    # The rank comes from one device, and does not hold for another device that fails more often.
    eligible = timing["finished"] & (timing["failures"].round(6) <= ranked["failures"].round(6))
    fronts = {}
    for name, time in PARETO_FRONTS.items():
        points = np.column_stack([ranked["mean_rank"].round(9), timing[time]])
        points[~eligible] = np.inf
        no_worse = np.asarray((points[None, :] <= points[:, None]).all(axis=2))
        dominated = (no_worse & ~no_worse.T).any(axis=1)
        fronts[name] = ~dominated & eligible & timing[time].notna()
    return timing.assign(**fronts)
