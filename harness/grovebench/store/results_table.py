"""The columns of the results table, and how it is written to and read from `results.csv`."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from grovebench.contracts.errors import InputError, one_line
from grovebench.contracts.task import PROBLEMS
from grovebench.scoring import (
    CONSTANT,
    GPU_MEMORY,
    STATUSES,
    TUNE_BASE,
    TUNE_CURVE,
    TUNE_FINISHED,
    TUNE_METRIC,
    TUNE_PARAMETERS,
    TUNE_TRIALS,
)

BEFORE_SCORES = {
    "task": str,
    "task_ref": str,
    "problem": str,
    "model": str,
    "repeat": int,
    "fold": int,
    "device": str,
    "status": str,
    "error": str,
    "n_train": int,
    "n_test": int,
}
AFTER_SCORES = {
    "preprocess_seconds": float,
    "fit_seconds": float,
    "predict_seconds": float,
    "cpu_seconds": float,
    "peak_memory_mb": float,
    "data_hash": str,
    "split_hash": str,
    "model_hash": str,
    "seed": int,
    "threads": int,
    "time_limit": float,
    "machine": str,
}
# Folders before format 3 lack these.
FORMAT_3_COLUMNS = {
    "model_id": str,
    "plugin_distribution": str,
    "plugin_version": str,
    "run_seed": int,
}
ORIGINAL_COLUMNS = BEFORE_SCORES | AFTER_SCORES
FIXED_COLUMNS = ORIGINAL_COLUMNS | FORMAT_3_COLUMNS
# Present if some row is tuned. The counts are floats, since they are empty in the other rows.
TUNING_COLUMNS = {
    TUNE_BASE: str,
    TUNE_METRIC: str,
    TUNE_TRIALS: float,
    TUNE_FINISHED: float,
    TUNE_PARAMETERS: str,
    TUNE_CURVE: str,
}
# The columns that together name one job.
JOB_COLUMNS = ["task", "model", "repeat", "fold", "device", "run_seed"]
PRIVATE_COLUMNS = ("job", "details", "folder")
_RESERVED = ("auto", "label", "split", "rank", "score", GPU_MEMORY, *TUNING_COLUMNS)
# A spreadsheet would run such text as a formula. An apostrophe is escaped too, to be reversible.
_NEEDS_MARK = re.compile(r"^(?=[=+\-@\t'])")


def column_order(metrics: Iterable[str]) -> list[str]:
    names = list(metrics)
    constants = [CONSTANT + name for name in names]
    return [*BEFORE_SCORES, *names, *AFTER_SCORES, *FORMAT_3_COLUMNS, *constants]


def check_metric_names(names: Iterable[str]) -> None:
    for name in names:
        if name in (*FIXED_COLUMNS, *PRIVATE_COLUMNS, *_RESERVED) or name.startswith(CONSTANT):
            raise InputError(f"a metric cannot be named {name!r}: grovebench uses that name")


def public_columns(results: pd.DataFrame) -> pd.DataFrame:
    return results.drop(columns=list(PRIVATE_COLUMNS), errors="ignore")


def to_csv(table: pd.DataFrame) -> str:
    """CSV in which text that starts like a formula has an apostrophe before it."""

    def safe(cell: object) -> object:
        # The csv module leaves a carriage return unquoted, and readers take it for a new row.
        return _NEEDS_MARK.sub("'", cell.replace("\r", " ")) if isinstance(cell, str) else cell

    marked = {name: column.map(safe) for name, column in table.items() if column.dtype.kind == "O"}
    counts = {
        name: table[name].astype("Int64") for name in (TUNE_TRIALS, TUNE_FINISHED) if name in table
    }
    return str(table.assign(**marked, **counts).to_csv(index=False, lineterminator="\n"))


def read_csv(path: Path) -> pd.DataFrame:
    try:
        cells = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    except (ValueError, OSError) as error:
        raise InputError(f"cannot read {path} as UTF-8 CSV: {one_line(error, 120)}") from error
    if absent := [name for name in ORIGINAL_COLUMNS if name not in cells]:
        raise InputError(
            f"{path} has no column {absent[0]!r}: its first line must be grovebench's header, "
            "separated by commas"
        )
    cells = cells.fillna("")
    cells = cells[cells.ne("").any(axis=1)]
    for name, valid in (("status", STATUSES), ("problem", PROBLEMS)):
        if (invalid := ~cells[name].isin(valid)).any():
            row = invalid.idxmax()
            raise InputError.unknown(name, cells[name][row], valid, f"in row {row + 2} of {path}")
    if TUNE_BASE in cells and TUNE_CURVE not in cells:  # it is new in format 3
        cells[TUNE_CURVE] = ""
    lacking = [name for name in TUNING_COLUMNS if name not in cells]
    if 0 < len(lacking) < len(TUNING_COLUMNS):
        raise InputError(f"{path} has some of the tuning columns, but not {lacking[0]!r}")
    named = [name for name in cells if not name.startswith("Unnamed: ")]
    return pd.DataFrame({name: _parse(cells[name], path) for name in named}).reset_index(drop=True)


def _parse(column: pd.Series, path: Path) -> pd.Series:
    kind = (FIXED_COLUMNS | TUNING_COLUMNS).get(column.name, float)
    if kind is str:
        return column.str.removeprefix("'")
    try:
        # Python's own parser gives back exactly the number that was written.
        return column.replace("", "nan").astype(object).astype(kind)
    except ValueError as error:
        raise InputError(
            f"the column {column.name!r} of {path} must hold numbers: {error}"
        ) from None
