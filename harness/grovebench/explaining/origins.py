"""Which of a task's columns each of a model's columns came from.

It is found by trying the transformer, so that it works for anyone's preprocessor.
"""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

_MOST_ROWS_TRIED = 500


@dataclass(frozen=True)
class Origins:
    """The training rows before and after the transformer.

    Attributes:
        sources: For each transformed column, the names of the columns that it depends on.
    """

    before: pd.DataFrame
    after: pd.DataFrame
    sources: list[list[str]]
    dates: Collection[str]

    def by_source(self, values: NDArray[Any]) -> pd.Series | None:
        """Values of the model's columns, summed by the task's. None if the columns are mixed."""
        if len(values) != len(self.sources) or any(len(names) > 1 for names in self.sources):
            return None
        sums = pd.Series(0.0, index=self.before.columns)
        for names, value in zip(self.sources, values, strict=True):
            sums[names] += value
        return sums


def trace(transformer: Any, train: pd.DataFrame, dates: Collection[str]) -> Origins:
    def transformed(rows: pd.DataFrame) -> pd.DataFrame:
        result = transformer.transform(rows.copy())
        return pd.DataFrame(result.toarray() if hasattr(result, "toarray") else result)

    after = transformed(train)
    sources: list[list[str]] = [[] for _ in after.columns]
    for name, column in train.items():
        # One row many times over, with this column's distinct values: all else stays still.
        values = column.drop_duplicates()[:_MOST_ROWS_TRIED].reset_index(drop=True)
        rows = train.iloc[[0] * len(values)].reset_index(drop=True)
        rows[name] = values
        outputs = transformed(rows).to_numpy()
        is_missing = pd.isna(outputs)
        varies = ((outputs != outputs[0]) & ~(is_missing & is_missing[0])).any(axis=0)
        for at in np.flatnonzero(varies):
            sources[at].append(str(name))
    return Origins(train, after, sources, dates)
