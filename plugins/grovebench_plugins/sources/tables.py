"""Reads ARFF files and OpenML's Parquet files, so that both formats give the same table.

The `openml` client's own reader narrows numbers to uint8 or float32, turns `true` into a boolean,
and fails on a sparse file with a nominal column.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import arff
import numpy as np
import pandas as pd

_CELLS_PER_CHUNK = 2_000_000
_DATE_ATTRIBUTE = re.compile(
    r"""^(@attribute\s+(?:'[^']*'|"[^"]*"|\S+))\s+date\b.*""", re.IGNORECASE
)


def read_arff(path: Path) -> pd.DataFrame:
    with path.open(encoding="utf-8") as file:
        return parse_arff(file)


def parse_arff(lines: Iterable[str]) -> pd.DataFrame:
    """Parse ARFF. In a sparse row, an omitted cell is 0 or a nominal column's first level."""
    # The `arff` library does not support the date type, so dates are read as strings.
    lines = (_DATE_ATTRIBUTE.sub(r"\1 string", line) for line in lines)
    content = arff.load(lines, encode_nominal=True, return_type=arff.DENSE_GEN)
    attributes = content["attributes"]
    chunks = []
    while rows := list(islice(content["data"], 1 + _CELLS_PER_CHUNK // len(attributes))):
        columns = zip(attributes, zip(*rows, strict=True), strict=True)
        chunks.append(
            pd.DataFrame({name: _arff_column(kind, cells) for (name, kind), cells in columns})
        )
    if not chunks:
        raise ValueError("the ARFF file has no rows")
    return pd.concat(chunks, ignore_index=True)


def _arff_column(kind: str | list[str], cells: Sequence[Any]) -> Any:
    if kind == "STRING":
        return pd.Series(cells, dtype=object)
    numbers = np.array(cells, dtype=np.float64)
    if isinstance(kind, str):
        return numbers
    return pd.Categorical.from_codes(np.nan_to_num(numbers, nan=-1).astype(np.int64), kind)


def read_parquet(file: BinaryIO, nominal_levels: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """Read one of OpenML's Parquet files.

    Args:
        nominal_levels: The declared levels of each nominal column. The file may store such a
            column as numbers or booleans.
    """
    table = pd.read_parquet(file).reset_index(drop=True)
    columns = {}
    for name, column in table.items():
        if name in nominal_levels:
            columns[name] = _to_declared_levels(column, nominal_levels[name])
        else:
            columns[name] = _widen_float32(column)
    return pd.DataFrame(columns)


def _widen_float32(column: pd.Series) -> pd.Series:
    if column.dtype == np.float32:  # convert through text, so that 0.1 stays 0.1
        return pd.Series(column.to_numpy().astype(str).astype(np.float64))
    return column


def _to_declared_levels(column: pd.Series, levels: Sequence[str]) -> Any:
    """Turn numbers and booleans back into the declared levels, such as 1.0 into "1"."""
    level_by_value: dict[object, str] = {level.lower(): level for level in levels}
    numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce")
    level_by_value |= dict(zip(numbers, levels, strict=True))

    def to_level(value: object) -> str:
        if isinstance(value, str):
            return value
        key = str(value).lower() if isinstance(value, bool | np.bool_) else value
        return level_by_value.get(key, str(key))

    codes, values = pd.factorize(column)
    # A missing value has the code -1, which selects the None at the end.
    return pd.Categorical(np.array([*map(to_level, values), None], dtype=object)[codes])
