"""Decides whether each column holds numbers, dates or labels."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from grovebench import InputError
from grovebench_plugins.sources.files import text
from grovebench_plugins.sources.files.settings import Settings
from grovebench_plugins.sources.files.spellings import Readings, read_dates, read_numbers

# With no more distinct numbers than this, they may be labels beside such as "5more".
_FEW_VALUES = 10
_FEW_STRAYS = 0.05
_MOSTLY = 0.8
_HOW_TO_SETTLE = {
    "numbers": "its decimal mark could be a point or a comma; give --decimal . or --decimal ,",
    "dates": "its parts could be in another order; give --date-order dmy, mdy or ymd",
}


@dataclass
class ColumnReader:
    """Reads the columns of one table, which share their ways of writing numbers and dates.

    Attributes:
        as_written: The columns that the user has declared categorical.
        place: Names the row at a position.
    """

    settings: Settings
    as_written: Collection[str]
    separator: str
    place: Callable[[int], str]
    warnings: list[str] = field(default_factory=list)

    def read(self, columns: Mapping[str, pa.ChunkedArray]) -> pd.DataFrame:
        found = {name: self._read(name, cells) for name, cells in columns.items()}
        open_cases = {name: case for name, case in found.items() if isinstance(case, tuple)}
        shown = {
            convention
            for _, readings in open_cases.values()
            if len(readings.by_convention) == 1
            for convention in readings.by_convention
        }
        for name, (kind, readings) in open_cases.items():
            convention = self._convention(name, kind, readings, shown, columns[name])
            found[name] = readings.by_convention[convention]
        return pd.DataFrame(found)

    def _read(self, name: str, cells: pa.ChunkedArray) -> object:
        kind = cells.type
        if pa.types.is_nested(kind) or "binary" in str(kind) or "extension" in str(kind):
            raise InputError(f"the column {name!r} holds {kind}; leave it out with --drop")
        if name in self.as_written or pa.types.is_dictionary(kind):
            labels = text.tidied(cells.cast(pa.string()), ["", *self.settings.missing])
            return labels.to_pandas().astype("category")
        if pa.types.is_timestamp(kind) or pa.types.is_date(kind) or pa.types.is_duration(kind):
            return cells.to_pandas(date_as_object=False)
        # Typed numbers too go by way of text, so that 0.1 in float32 stays 0.1, as in a CSV.
        is_typed = not (pa.types.is_string(kind) or pa.types.is_large_string(kind))
        cells = text.tidied(cells.cast(pa.string()), [*text.MISSING, *self.settings.missing])
        if cells.null_count == len(cells):
            return np.full(len(cells), np.nan)
        values = text.without(cells, text.MISSING_AMONG_NUMBERS)
        readers: dict[str, Callable[[pa.ChunkedArray], Readings]] = {
            "numbers": read_numbers,
            "dates": partial(read_dates, stated_order=self.settings.date_order),
        }
        for what, read in readers.items():
            readings = read(values)
            if readings.by_convention and values.null_count < len(values):
                return readings.by_convention["."] if is_typed else (what, readings)
            self._refuse_strays(name, what, values, readings)
        starts_as_number = pc.match_substring_regex(cells, r"^[-+(<>$€£ ]*\d[-\d.,/:) ]*(\s\w+)?$")
        if pc.mean(starts_as_number).as_py() > _MOSTLY and len(cells.unique()) > _FEW_VALUES:
            odd = cells.filter(~read_numbers(values).readable)[0].as_py()[:40]
            self.warnings.append(
                f"the column {name!r} is read as labels, since {odd!r} is no number or date"
            )
        return self._labels(name, cells)

    def _refuse_strays(
        self, name: str, what: str, cells: pa.ChunkedArray, readings: Readings
    ) -> None:
        """A few odd cells would otherwise turn a column of numbers into one of labels."""
        strays, others = cells.filter(~readings.readable), cells.filter(readings.readable)
        n_others = len(others) - others.null_count
        are_few = len(strays) <= _FEW_STRAYS * n_others or pc.count_distinct(strays).as_py() <= 2
        is_lone = len(strays) == 1 and n_others > 3
        if len(strays) and (is_lone or (are_few and len(others.unique()) > _FEW_VALUES)):
            where = self.place(int(readings.readable.argmin()))
            raise InputError(
                f"the column {name!r} holds {what}, but {where} has {strays[0].as_py()[:40]!r}; "
                "mend it, or give --missing with that text, or --categorical with the column"
            )

    def _labels(self, name: str, cells: pa.ChunkedArray) -> pd.Series:
        labels = cells.to_pandas().astype(object)
        counts = Counter(labels.dropna())
        usual = text.respellings(counts)
        if set(map(str.lower, usual.values())) <= {"true", "false"}:
            usual = {label: spelling.lower() for label, spelling in usual.items()}
        first_with: dict[str, str] = {}
        for label, spelling in usual.items():
            if (other := first_with.setdefault(spelling, label)) != label:
                self.warnings.append(
                    f"the column {name!r} has spellings such as {other!r} and {label!r}, which "
                    "count as one; --categorical with the column keeps them apart"
                )
                break
        return labels.map(usual).astype("category")

    def _convention(
        self, name: str, kind: str, readings: Readings, shown: set[str], cells: pa.ChunkedArray
    ) -> str:
        """The one that the user states, or else the one that this column or the others show."""
        possible = list(readings.by_convention)
        stated = self.settings.decimal if kind == "numbers" else self.settings.date_order
        if stated in possible:
            return stated
        if possible == [","] and self.separator == ",":
            self.warnings.append(f"the column {name!r} is read as numbers with a decimal comma")
        if readings.agree:
            return possible[0]
        first, *others = map(pd.Series, readings.by_convention.values())
        at = int(np.argmax(np.any([first.ne(other) for other in others], axis=0) & first.notna()))
        example, agreed = cells[at].as_py(), shown.intersection(possible)
        has_only_points = kind == "numbers" and "," not in example
        if has_only_points and self.separator == ",":
            return "."
        if len(agreed) == 1:
            return agreed.pop()
        if has_only_points and self.separator != ";":
            return "."
        if kind == "dates" and "." in example[:3]:  # points go with the day first, as a rule
            return "dmy"
        raise InputError(
            f"the column {name!r} has {example!r} in {self.place(at)}, and {_HOW_TO_SETTLE[kind]}"
        )
