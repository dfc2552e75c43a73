"""What makes the rows of a board less alike than they look."""

import pandas as pd

# Shorter jobs are within the noise of the CPU clock.
_LONG_ENOUGH_SECONDS = 0.2
CPU_ALLOWANCE = 1.3
_MOST_NAMED = 3


def caveats(results: pd.DataFrame) -> list[str]:
    notes = []
    ran = results[results["status"] != "unsupported"]
    if (n_machines := count_machines(ran)) > 1:
        notes.append(
            f"These results come from {n_machines} different machines. Accuracy is comparable; "
            "times are marked with their machine, and are not comparable across machines."
        )
    for column, what in (("time_limit", "time limits, in seconds"), ("threads", "thread counts")):
        if ran[column].nunique() > 1:
            notes.append(f"The models ran with different {what}: {_by_value(ran, column)}.")
    if (ran.groupby("split")["seed"].nunique() > 1).any():
        notes.append("The models ran with different seeds, so they got the rows in other orders.")
    wall = ran["preprocess_seconds"] + ran["fit_seconds"] + ran["predict_seconds"]
    greedy = (wall > _LONG_ENOUGH_SECONDS) & (
        ran["cpu_seconds"] > wall * ran["threads"] * CPU_ALLOWANCE
    )
    for model in ran.loc[greedy & (ran["device"] == "cpu"), "model"].unique():
        notes.append(f"{model} used more cores than --threads allows, so its times look too good.")
    return notes


def _by_value(results: pd.DataFrame, column: str) -> str:
    """The exceptions first. Where many models share the usual value, they go unnamed."""
    *rest, (usual, most) = sorted(
        results.groupby(column)["model"].unique().items(), key=lambda pair: len(pair[1])
    )
    listed = [f"{model} {value:g}" for value, models in rest for model in models]
    if len(most) > _MOST_NAMED:
        return ", ".join([*listed, f"the others {usual:g}"])
    return ", ".join([*listed, *(f"{model} {usual:g}" for model in most)])


def count_machines(table: pd.DataFrame) -> int:
    """A GPU's rows name their host and then the GPU, and are of the same machine as the host's."""
    names = table["machine"].unique()
    return len(names) - sum(any(other.startswith(f"{name}, ") for other in names) for name in names)
