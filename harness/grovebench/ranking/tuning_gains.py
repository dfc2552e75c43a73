"""What tuning gains each model, and what it costs."""

from collections.abc import Mapping

import pandas as pd

from grovebench.ranking.accuracy import Accuracy, rounded
from grovebench.ranking.timing import COSTS
from grovebench.scoring import TUNE_BASE, TUNE_FINISHED, TUNE_METRIC, TUNE_TRIALS


def tuning_gains(
    ranked: pd.DataFrame, accuracy: Accuracy, standings: pd.DataFrame, timing: pd.DataFrame
) -> pd.DataFrame | None:
    """One row for each tuned model whose default is on the board too, by the default's rank."""
    if TUNE_BASE not in ranked:
        return None
    first_jobs = ranked.drop_duplicates("model").set_index("model")
    standing = standings.set_index("model")
    costs = timing.merge(first_jobs[["device"]].reset_index()).set_index("model")[COSTS[:2]]
    merits = rounded(accuracy.by_task.pivot(index="task", columns="model", values="merit"))
    rows = []
    for model, jobs in ranked[ranked[TUNE_TRIALS].notna()].groupby("model"):
        defaults = first_jobs.index[first_jobs["model_hash"] == first_jobs.at[model, TUNE_BASE]]
        if defaults.empty:
            continue
        # Under another label or seed, the same code may be on the board twice.
        default = max(defaults, key=lambda name: model.startswith(f"{name} (tuned"))
        fit_ratio, predict_ratio = costs.loc[model] / costs.loc[default]
        rows.append(
            {
                "model": model,
                "default": default,
                "trials": int(jobs[TUNE_TRIALS].max()),
                "finished_trials": jobs[TUNE_FINISHED].mean(),
                "elo_gain": standing.at[model, "elo"] - standing.at[default, "elo"],
                "score_gain": standing.at[model, "mean_score"] - standing.at[default, "mean_score"],
                "tasks_better": int((merits[model] > merits[default]).sum()),
                "tasks_worse": int((merits[model] < merits[default]).sum()),
                "fit_ratio": fit_ratio,
                "predict_ratio": predict_ratio,
            }
        )
    order = {model: at for at, model in enumerate(standing.index)}
    rows.sort(key=lambda row: (order[row["default"]], len(row["model"])))
    return pd.DataFrame(rows) if rows else None


def tuning_caveats(results: pd.DataFrame, chosen: Mapping[str, str]) -> list[str]:
    """`chosen` names the metric that ranks each problem."""
    if TUNE_BASE not in results:
        return []
    tuned = results[results[TUNE_TRIALS].notna() & (results["status"] != "unsupported")]
    ranked_by = tuned["problem"].map(chosen).rename("ranked_by")
    notes = [
        f"These are ranked by {now}, but were tuned for {then}, which may cost them: "
        f"{', '.join(models.unique())}."
        for (then, now), models in tuned.groupby([TUNE_METRIC, ranked_by])["model"]
        if then != now
    ]
    if tuned[TUNE_TRIALS].nunique() > 1:
        budgets = tuned.groupby(TUNE_TRIALS)["model"]
        listed = "; ".join(f"{count:g} for {', '.join(names.unique())}" for count, names in budgets)
        notes.append(f"The models were tuned with different numbers of trials: {listed}.")
    return notes
