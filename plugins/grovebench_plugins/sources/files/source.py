"""From a user's file and settings to a task."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api import types

from grovebench import InputError, Split, Task
from grovebench_plugins.sources.files.columns import ColumnReader
from grovebench_plugins.sources.files.formats import read_cells
from grovebench_plugins.sources.files.layout import Sheet, lay_out
from grovebench_plugins.sources.files.settings import Settings
from grovebench_plugins.sources.files.target import is_whole, problem_of, suspect_columns

log = logging.getLogger("grovebench")
_MOST_NAMED = 12
_MOST_FOLDS = 1000


def load_file(options: Mapping[str, Any], *, describe: bool) -> Task:
    settings = Settings(**{f.name: options[f.name] for f in fields(Settings) if f.name in options})
    name = Path(settings.file).name
    sheet, n_train, separator = _read_sheets(settings)
    with _blaming(settings.file):
        if settings.target is None:
            raise InputError(f"--target must name one of its columns: {_some(list(sheet.columns))}")
        roles = _roles(sheet, settings)
        reader = ColumnReader(
            settings,
            as_written={sheet.find(column) for column in settings.categorical}
            | {column for column, role in roles.items() if role == "group"},
            separator=separator,
            place=lambda at: f"row {sheet.rows[at]}" + " of the test file" * (at >= n_train),
        )
        kept = {name: cells for name, cells in sheet.columns.items() if roles.get(name) != "drop"}
        table = reader.read(kept)
        by_role = {role: table.pop(column) for column, role in roles.items() if role != "drop"}
        has_target = by_role["target"].notna().to_numpy()
        if not has_target.any():
            raise InputError(f"the target {by_role['target'].name!r} is empty in every row")
        if settings.test_file is not None and not has_target[n_train:].any():
            raise InputError(f"{settings.test_file} has no labels, and a test file needs them")
        for role, column in by_role.items():
            if (gaps := column.isna().to_numpy() & has_target).any():
                where = reader.place(int(gaps.argmax()))
                raise InputError(f"the {role} column {column.name!r} is empty in {where}")
            by_role[role] = column[has_target].reset_index(drop=True)
        features, target = table[has_target].reset_index(drop=True), by_role["target"]
        problem = problem_of(target, settings.problem)
        splits, how_split = _splits(by_role.get("fold"), np.flatnonzero(has_target) >= n_train)

    n_left_out = len(has_target) - len(target)
    left_out = f"{n_left_out:,} row{'s' * (n_left_out != 1)} with no target" * bool(n_left_out)
    if describe:
        log.info("%s: %s", name, ", ".join(filter(None, [f"{len(target):,} rows", sheet.remark])))
        for line in _understanding(features, target, problem, settings):
            log.info("  %s", line)
        warnings = [*reader.warnings, *suspect_columns(features, target, problem)]
        warnings += [f"left out {left_out}"] * bool(left_out)
        warnings += _groups_on_both_sides(by_role.get("group"), splits)
        for warning in warnings:
            log.warning("%s: %s", name, warning)
    return Task(
        features=features,
        target=target.astype(np.int64) if problem != "regression" and is_whole(target) else target,
        problem=problem,
        splits=splits,
        groups=by_role.get("group"),
        shape=settings.shape,
        origin=", ".join(filter(None, [name, left_out and f"without {left_out}", how_split])),
    )


@contextmanager
def _blaming(file: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def _read_sheets(settings: Settings) -> tuple[Sheet, int, str]:
    """With any test file's rows after the others, so that both get the same kinds of column."""
    with _blaming(settings.file):
        cells = read_cells(Path(settings.file), settings)
        sheet = lay_out(cells, settings)
    n_train = len(sheet.rows)
    if settings.test_file is not None:
        with _blaming(settings.test_file):
            test = lay_out(read_cells(Path(settings.test_file), settings), settings)
            dropped = {sheet.find(column) for column in settings.drop}
            if len(test.columns) < len(sheet.columns) - len(dropped):
                lacking = [name for name in sheet.columns if name not in {*test.columns, *dropped}]
                raise InputError(f"it lacks {_some(lacking)}; a test file needs its labels too")
            columns = {
                name: own if name in dropped else _joined(own, test.columns[test.find(name)])
                for name, own in sheet.columns.items()
            }
        sheet = Sheet(columns, np.concatenate([sheet.rows, test.rows]), sheet.remark)
    return sheet, n_train, cells.separator


def _joined(train: pa.ChunkedArray, test: pa.ChunkedArray) -> pa.ChunkedArray:
    if train.type != test.type:
        train, test = train.cast(pa.string()), test.cast(pa.string())
    return pa.chunked_array([*train.chunks, *test.chunks])


def _roles(sheet: Sheet, settings: Settings) -> dict[str, str]:
    """Of each column that is not a feature."""
    named = [("target", settings.target), ("group", settings.group), ("fold", settings.fold_column)]
    roles: dict[str, str] = {}
    for role, wanted in [*named, *(("drop", column) for column in settings.drop)]:
        taken = role if wanted is None else roles.setdefault(sheet.find(wanted), role)
        # A group or fold column is no feature anyway, so dropping it as well does no harm.
        if taken != role and (role != "drop" or taken == "target"):
            raise InputError(f"the column {wanted!r} is named both as {taken} and as {role}")
    return roles


def _splits(folds: pd.Series | None, in_test_file: Any) -> tuple[list[Split] | None, str]:
    if in_test_file.any():
        tests, how = [in_test_file], "tested on a separate file"
    elif folds is None:
        return None, ""
    else:
        values, how = sorted(folds.unique()), f"split by its column {folds.name}"
        if not 2 <= len(values) <= _MOST_FOLDS:
            raise InputError(
                f"the fold column {folds.name!r} has {len(values):,} distinct values, "
                f"and needs 2 to {_MOST_FOLDS:,}"
            )
        if [str(value).lower() for value in values] == ["test", "train"]:
            values = values[:1]
        tests = [(folds == value).to_numpy() for value in values]
    splits = [
        Split(train=np.flatnonzero(~test), test=np.flatnonzero(test), fold=fold)
        for fold, test in enumerate(tests)
    ]
    return splits, how


def _groups_on_both_sides(groups: pd.Series | None, splits: list[Split] | None) -> list[str]:
    if groups is None:
        return []
    leaks = any(groups[split.test].isin(groups[split.train]).any() for split in splits or ())
    return [f"its own splits train and test on the same {groups.name!r}"] * leaks


def _understanding(
    features: pd.DataFrame, target: pd.Series, problem: str, settings: Settings
) -> Iterator[str]:
    kinds = {
        "numbers": types.is_float_dtype,
        "categories": lambda dtype: isinstance(dtype, pd.CategoricalDtype),
        "dates": lambda dtype: dtype.kind in "mM",
    }
    for kind, is_kind in kinds.items():
        if names := [name for name, dtype in features.dtypes.items() if is_kind(dtype)]:
            yield f"{kind}: {_some(names)}"
    if problem == "regression":
        values, other = f"from {target.min():g} to {target.max():g}", "multiclass"
    else:
        labels = [
            f"{label:g}" if isinstance(label, float) else label for label in sorted(set(target))
        ]
        values, other = f"with {len(labels)} classes: {_some(labels)}", "regression"
    is_a_guess = settings.problem is None and problem != "binary" and is_whole(target)
    advice = f" (or give --problem {other})" * is_a_guess
    yield f"target: {target.name}, {problem}, {values}{advice}"


def _some(names: list[str]) -> str:
    more = len(names) - _MOST_NAMED
    return ", ".join(names[:_MOST_NAMED]) + f" and {more:,} more" * (more > 0)
