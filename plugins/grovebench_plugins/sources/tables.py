"""Reads ARFF, and OpenML's Parquet, to one frame whichever it is.

The `openml` client's own reader narrows numbers to uint8 or float32, turns `true` into a boolean,
and fails on a sparse file with a nominal column.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import arff
import numpy as np
import pandas as pd

_CELLS_AT_ONCE = 2_000_000
_DATE_ATTRIBUTE = re.compile(
    r"""^(@attribute\s+(?:'[^']*'|"[^"]*"|\S+))\s+date\b.*""", re.IGNORECASE
)


def read_arff(path: Path) -> pd.DataFrame:
    with path.open(encoding="utf-8") as file:
        return parse_arff(file)


def parse_arff(lines: Iterable[str]) -> pd.DataFrame:
    """Sparse rows come out dense: an omitted cell is 0, or a nominal column's first level."""
    # The library knows no date type, and a date is text to it.
    lines = (_DATE_ATTRIBUTE.sub(r"\1 string", line) for line in lines)
    content = arff.load(lines, encode_nominal=True, return_type=arff.DENSE_GEN)
    attributes = content["attributes"]
    chunks = []
    while rows := list(islice(content["data"], 1 + _CELLS_AT_ONCE // len(attributes))):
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


def read_parquet(path: Path, nominal: Mapping[str, Sequence[str]]) -> pd.DataFrame:
    """`nominal` has the declared levels of each nominal column, which Parquet may have retyped."""
    table = pd.read_parquet(path).reset_index(drop=True)
    return pd.DataFrame(
        {
            name: _as_declared(column, nominal[name]) if name in nominal else _widened(column)
            for name, column in table.items()
        }
    )


def _widened(column: pd.Series) -> pd.Series:
    if column.dtype == np.float32:  # by way of text, so that 0.1 stays 0.1
        return pd.Series(column.to_numpy().astype(str).astype(np.float64))
    return column


def _as_declared(column: pd.Series, levels: Sequence[str]) -> Any:
    spelling: dict[object, str] = {level.lower(): level for level in levels}
    numbers = pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce")
    spelling |= dict(zip(numbers, levels, strict=True))

    def spelt(value: object) -> str:
        if isinstance(value, str):
            return value
        key = str(value).lower() if isinstance(value, bool | np.bool_) else value
        return spelling.get(key, str(key))

    codes, found = pd.factorize(column)
    return pd.Categorical(np.array([*map(spelt, found), None], dtype=object)[codes])
