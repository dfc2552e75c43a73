"""Builds a task from a data file and the user's options for it."""

import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray
from pandas.api import types

from grovebench import InputError, Split, Task
from grovebench_plugins.sources.files.columns import ColumnParser
from grovebench_plugins.sources.files.config import FileConfig
from grovebench_plugins.sources.files.formats import read_cells
from grovebench_plugins.sources.files.layout import RawTable, extract_table
from grovebench_plugins.sources.files.target import (
    has_whole_numbers,
    infer_problem,
    leakage_warnings,
)

log = logging.getLogger("grovebench")
_MAX_NAMES_SHOWN = 12
_MAX_FOLDS = 1000


def load_file(options: Mapping[str, Any], *, describe: bool) -> Task:
    """Load a data file as a task.

    Args:
        options: The fields of `FileConfig`. Other keys are ignored.
        describe: Whether to log a summary of the table, and any warnings about it.
    """
    known_keys = {field.name for field in fields(FileConfig)}
    config = FileConfig(**{key: value for key, value in options.items() if key in known_keys})
    raw, n_train, separator = _read_train_and_test(config)

    def row_name(position: int) -> str:
        if position >= n_train:
            return f"row {raw.row_numbers[position]} of the test file"
        return f"row {raw.row_numbers[position]}"

    with _prefix_errors(config.file):
        if config.target is None:
            names = _join_names(list(raw.columns))
            raise InputError(f"--target must name one of its columns: {names}")
        roles = _column_roles(raw, config)
        categorical = {raw.find_column(column) for column in config.categorical}
        categorical |= {column for column, role in roles.items() if role == "group"}
        parser = ColumnParser(config, categorical, separator, row_name)
        table = parser.parse(
            {name: cells for name, cells in raw.columns.items() if roles.get(name) != "drop"}
        )
        by_role = {role: table.pop(column) for column, role in roles.items() if role != "drop"}
        has_target = by_role["target"].notna().to_numpy()
        if not has_target.any():
            raise InputError(f"the target {by_role['target'].name!r} is empty in every row")
        if config.test_file is not None and not has_target[n_train:].any():
            raise InputError(f"{config.test_file} has no labels, and a test file needs them")
        for role, column in by_role.items():
            if (is_missing := column.isna().to_numpy() & has_target).any():
                where = row_name(int(is_missing.argmax()))
                raise InputError(f"the {role} column {column.name!r} is empty in {where}")
            by_role[role] = column[has_target].reset_index(drop=True)
        features, target = table[has_target].reset_index(drop=True), by_role["target"]
        problem = infer_problem(target, config.problem)
        in_test_file = np.flatnonzero(has_target) >= n_train
        splits, splits_origin = _user_splits(by_role.get("fold"), in_test_file)

    file_name, groups = Path(config.file).name, by_role.get("group")
    origin, table_warnings = [file_name], []
    if n_unlabelled := len(has_target) - len(target):
        unlabelled_rows = "1 row" if n_unlabelled == 1 else f"{n_unlabelled:,} rows"
        origin.append(f"without {unlabelled_rows} with no target")
        table_warnings.append(f"left out {unlabelled_rows} with no target")
    if splits is not None:
        origin.append(splits_origin)
    if describe:
        log.info("%s: %s", file_name, ", ".join([f"{len(target):,} rows", *raw.layout_notes]))
        for line in [*_describe_features(features), _describe_target(target, problem, config)]:
            log.info("  %s", line)
        if groups is not None and splits is not None and _splits_share_groups(splits, groups):
            table_warnings.append(
                f"some groups of {groups.name!r} are in both the training and the test rows"
            )
        leaks = leakage_warnings(features, target, problem)
        for warning in [*parser.warnings, *leaks, *table_warnings]:
            log.warning("%s: %s", file_name, warning)
    if problem != "regression" and has_whole_numbers(target):
        target = target.astype(np.int64)
    return Task(
        features=features,
        target=target,
        problem=problem,
        splits=splits,
        groups=groups,
        shape=config.shape,
        origin=", ".join(origin),
    )


@contextmanager
def _prefix_errors(file: str) -> Iterator[None]:
    """Put the file's name in front of the message of any `InputError`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def _read_train_and_test(config: FileConfig) -> tuple[RawTable, int, str]:
    """Read the file and append the rows of any test file, so that both get the same column types.

    Returns:
        The table, the number of rows from the first file, and the first file's separator.
    """
    with _prefix_errors(config.file):
        cells = read_cells(Path(config.file), config)
        train = extract_table(cells, config)
    n_train = len(train.row_numbers)
    if config.test_file is None:
        return train, n_train, cells.separator
    with _prefix_errors(config.test_file):
        test = extract_table(read_cells(Path(config.test_file), config), config)
        dropped = {train.find_column(column) for column in config.drop}
        if len(test.columns) < len(train.columns) - len(dropped):
            absent = [name for name in train.columns if name not in {*test.columns, *dropped}]
            raise InputError(
                f"the test file lacks {_join_names(absent)}; it needs every column, "
                "including the labels"
            )
        columns = dict(train.columns)
        for name, column in train.columns.items():
            if name not in dropped:
                columns[name] = _concatenate(column, test.columns[test.find_column(name)])
    row_numbers = np.concatenate([train.row_numbers, test.row_numbers])
    return RawTable(columns, row_numbers, train.layout_notes), n_train, cells.separator


def _concatenate(train: pa.ChunkedArray, test: pa.ChunkedArray) -> pa.ChunkedArray:
    if train.type != test.type:
        train, test = train.cast(pa.string()), test.cast(pa.string())
    return pa.chunked_array([*train.chunks, *test.chunks])


def _column_roles(table: RawTable, config: FileConfig) -> dict[str, str]:
    """Map each column that is not a feature to "target", "group", "fold" or "drop"."""
    requested = [("target", config.target), ("group", config.group), ("fold", config.fold_column)]
    requested += [("drop", column) for column in config.drop]
    roles: dict[str, str] = {}
    for role, column in requested:
        if column is None:
            continue
        first_role = roles.setdefault(table.find_column(column), role)
        # A group or fold column is not a feature anyway, so dropping it as well does no harm.
        if first_role != role and (role != "drop" or first_role == "target"):
            raise InputError(f"the column {column!r} is named both as {first_role} and as {role}")
    return roles


def _user_splits(
    folds: pd.Series | None, in_test_file: NDArray[np.bool_]
) -> tuple[list[Split] | None, str]:
    """Return the splits that a test file or fold column defines, and a phrase for `origin`."""
    if in_test_file.any():
        test_masks, origin = [in_test_file], "tested on a separate file"
    elif folds is None:
        return None, ""
    else:
        values, origin = sorted(folds.unique()), f"split by its column {folds.name}"
        if not 2 <= len(values) <= _MAX_FOLDS:
            raise InputError(
                f"the fold column {folds.name!r} has {len(values):,} distinct values, "
                f"but it needs 2 to {_MAX_FOLDS:,}"
            )
        if [str(value).lower() for value in values] == ["test", "train"]:
            values = values[:1]
        test_masks = [(folds == value).to_numpy() for value in values]
    splits = [
        Split(train=np.flatnonzero(~is_test), test=np.flatnonzero(is_test), fold=fold)
        for fold, is_test in enumerate(test_masks)
    ]
    return splits, origin


def _splits_share_groups(splits: list[Split], groups: pd.Series) -> bool:
    return any(groups[split.test].isin(groups[split.train]).any() for split in splits)


def _describe_features(features: pd.DataFrame) -> Iterator[str]:
    """Yield a line for each column type, with the names of its columns."""
    type_checks = {
        "numbers": types.is_float_dtype,
        "categories": lambda dtype: isinstance(dtype, pd.CategoricalDtype),
        "dates": lambda dtype: dtype.kind in "mM",
    }
    for type_name, has_type in type_checks.items():
        if names := [name for name, dtype in features.dtypes.items() if has_type(dtype)]:
            yield f"{type_name}: {_join_names(names)}"


def _describe_target(target: pd.Series, problem: str, config: FileConfig) -> str:
    if problem == "regression":
        values = f"from {target.min():g} to {target.max():g}"
        other_problem = "multiclass"
    else:
        labels = [
            f"{label:g}" if isinstance(label, float) else label for label in sorted(set(target))
        ]
        values = f"with {len(labels)} classes: {_join_names(labels)}"
        other_problem = "regression"
    description = f"target: {target.name}, {problem}, {values}"
    # Whole numbers can be either classes or quantities, so the inferred problem may be wrong.
    if config.problem is None and problem != "binary" and has_whole_numbers(target):
        description += f" (or give --problem {other_problem})"
    return description


def _join_names(names: list[str]) -> str:
    """Join names with commas, and shorten a long list."""
    shown = ", ".join(names[:_MAX_NAMES_SHOWN])
    if len(names) > _MAX_NAMES_SHOWN:
        return f"{shown} and {len(names) - _MAX_NAMES_SHOWN:,} more"
    return shown
